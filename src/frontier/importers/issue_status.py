"""An issue's status, from what GitHub knows of it. Its body has no say."""

from frontier.forge.gh import Issue
from frontier.model.tickets import TicketStatus
from frontier.tickets import words
from frontier.tickets.feature import word_for
from frontier.tickets.status import Vocabulary

_STANDING = ("OWNER", "MEMBER", "COLLABORATOR")
_USUAL = {
    TicketStatus.READY: "ready-for-agent",
    TicketStatus.CLAIMED: "claimed",
    TicketStatus.HELD: "needs-triage",
    TicketStatus.DONE: "done",
    TicketStatus.DROPPED: "wontfix",
}


def has_standing(issue: Issue) -> bool:
    return issue.author_association in _STANDING and issue.user is not None and issue.user.type == "User"


def is_completed(issue: Issue, vocabulary: Vocabulary) -> bool:
    if issue.pull_request:
        return bool(issue.pull_request.merged_at)
    return issue.state == "closed" and _decide(issue, vocabulary, triaged=False)[0] is TicketStatus.DONE


def status_of(issue: Issue, vocabulary: Vocabulary, triage_words: list[str]) -> tuple[TicketStatus, str]:
    """The state, and the value of the Status field."""
    state, remark = _decide(issue, vocabulary, triaged=bool(triage_words))
    preferred = [*triage_words, _USUAL[state]]
    if state in (TicketStatus.HELD, TicketStatus.CLAIMED):
        labelled = [word.replace(" ", "-") for word, its in _labels(issue, vocabulary).items() if its is state]
        preferred = labelled + preferred
    word = word_for(state, preferred, vocabulary)
    return state, f"{word} ({remark})" if remark else word


def _decide(issue: Issue, vocabulary: Vocabulary, triaged: bool) -> tuple[TicketStatus, str]:
    # No remark may hold a status word, or it would take back the word that the user later puts before it.
    labelled = set(_labels(issue, vocabulary).values())
    if issue.state == "closed":
        # "Completed" is also what GitHub records when nobody chose a reason.
        if issue.state_reason in ("not_planned", "duplicate") or TicketStatus.DROPPED in labelled:
            return TicketStatus.DROPPED, ""
        if issue.state_reason in ("completed", None):
            return TicketStatus.DONE, ""
        return TicketStatus.HELD, "unknown close reason"
    if not has_standing(issue):
        return TicketStatus.HELD, "its author has no standing; read it first"
    stated = labelled - {TicketStatus.READY}
    if len(stated) > 1 or (TicketStatus.READY in labelled and any(not state.open for state in stated)):
        return TicketStatus.HELD, "its labels disagree"
    if stated:
        return stated.pop(), ""
    kinds = {word for label in issue.labels for word in words.key(label.name).split()[-1:]}
    if kinds & {"hitl", "epic", "prd"} or words.PERSON_IN_TITLE.search(issue.title):
        return TicketStatus.HELD, "marked as work for a person"
    if issue.has_sub_issues:
        return TicketStatus.HELD, "it has sub-issues"
    if issue.assignees:
        return TicketStatus.CLAIMED, "it has an assignee"
    if triaged and not labelled:
        return TicketStatus.HELD, "it has no triage label"
    return TicketStatus.READY, ""


def _labels(issue: Issue, vocabulary: Vocabulary) -> dict[str, TicketStatus]:
    """The labels that are status words, alone or as in "status: blocked"."""
    found = {}
    for label in issue.labels:
        word = words.key(label.name) or label.name.strip()
        prefix, _, rest = word.partition(" ")
        if word not in vocabulary and words.FIELDS.get(prefix) in ("status", "state"):
            word = rest
        if word in vocabulary:
            found[word] = vocabulary[word]
    return found
