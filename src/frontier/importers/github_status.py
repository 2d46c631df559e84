"""Decides an issue's status from its state, labels and author. The issue's body has no say."""

from frontier.forge.github_issues import Issue
from frontier.model.tickets import TicketStatus
from frontier.tickets import words
from frontier.tickets.feature import choose_status_word
from frontier.tickets.status import Vocabulary

_DEFAULT_WORDS = {
    TicketStatus.READY: "ready-for-agent",
    TicketStatus.CLAIMED: "claimed",
    TicketStatus.HELD: "needs-triage",
    TicketStatus.DONE: "done",
    TicketStatus.DROPPED: "wontfix",
}


def is_completed(issue: Issue, vocabulary: Vocabulary) -> bool:
    """Return whether an issue was closed as done, or a pull request was merged."""
    if issue.pull_request:
        return bool(issue.pull_request.merged_at)
    return issue.state == "closed" and _decide_closed_state(issue, vocabulary)[0] is TicketStatus.DONE


def decide_status(
    issue: Issue, vocabulary: Vocabulary, triage_words: list[str], is_trusted: bool
) -> tuple[TicketStatus, str]:
    """Return the issue's state, and the value to write in its Status field.

    `is_trusted` says that the issue's author has standing, which matters only if the issue is open.
    """
    # No remark may hold a status word, or it would take back the word that the user later puts before it.
    if issue.state == "closed":
        state, remark = _decide_closed_state(issue, vocabulary)
    elif not is_trusted:
        state, remark = TicketStatus.HELD, "its author has no standing; read it first"
    else:
        state, remark = _decide_open_state(issue, vocabulary, triaged=bool(triage_words))
    preferred = [*triage_words, _DEFAULT_WORDS[state]]
    if state in (TicketStatus.HELD, TicketStatus.CLAIMED):
        labelled = [
            word.replace(" ", "-")
            for word, label_state in _status_labels(issue, vocabulary).items()
            if label_state is state
        ]
        preferred = labelled + preferred
    word = choose_status_word(state, preferred, vocabulary)
    return state, f"{word} ({remark})" if remark else word


def _decide_closed_state(issue: Issue, vocabulary: Vocabulary) -> tuple[TicketStatus, str]:
    """Return a closed issue's state, and a remark that explains it."""
    labelled = set(_status_labels(issue, vocabulary).values())
    if issue.state_reason in ("not_planned", "duplicate") or TicketStatus.DROPPED in labelled:
        return TicketStatus.DROPPED, ""
    # "Completed" is also what GitHub records when nobody chose a reason.
    if issue.state_reason in ("completed", None):
        return TicketStatus.DONE, ""
    return TicketStatus.HELD, "unknown close reason"


def _decide_open_state(issue: Issue, vocabulary: Vocabulary, triaged: bool) -> tuple[TicketStatus, str]:
    """Return the state of a trusted author's open issue, and a remark that explains it.

    `triaged` says that the repository uses triage labels.
    """
    labelled = set(_status_labels(issue, vocabulary).values())
    stated = labelled - {TicketStatus.READY}
    if len(stated) > 1 or (TicketStatus.READY in labelled and any(not state.is_open for state in stated)):
        return TicketStatus.HELD, "its labels disagree"
    if stated:
        return stated.pop(), ""
    kinds = {word for label in issue.labels for word in words.normalize(label.name).split()[-1:]}
    if kinds & {"hitl", "epic", "prd"} or words.PERSON_IN_TITLE.search(issue.title):
        return TicketStatus.HELD, "marked as work for a person"
    if issue.has_sub_issues:
        return TicketStatus.HELD, "it has sub-issues"
    if issue.assignees:
        return TicketStatus.CLAIMED, "it has an assignee"
    if triaged and not labelled:
        return TicketStatus.HELD, "it has no triage label"
    return TicketStatus.READY, ""


def _status_labels(issue: Issue, vocabulary: Vocabulary) -> dict[str, TicketStatus]:
    """Return the state for each label that is a status word, alone or as in "status: blocked"."""
    states = {}
    for label in issue.labels:
        word = words.normalize(label.name) or label.name.strip()
        prefix, _, rest = word.partition(" ")
        if word not in vocabulary and words.FIELDS.get(prefix) in ("status", "state"):
            word = rest
        if word in vocabulary:
            states[word] = vocabulary[word]
    return states
