"""`frontier pr`: push a branch, open or update its pull request, and answer the feedback that has been dealt with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from frontier.commands.pull_request_branch import PullRequestBranch, contact_remote
from frontier.config import Config
from frontier.errors import Problem, Refusal
from frontier.forge import description
from frontier.forge.protocol import Answer, Forge, PullRequest
from frontier.forge.replies import fits_in_one_reply
from frontier.git.objects import Change, Objects
from frontier.git.repo import Repo
from frontier.model.assignments import feedback_key
from frontier.model.facts import Landing
from frontier.model.feedback import FeedbackItem, FeedbackKind, WorkState
from frontier.model.reports import CriterionResult, Ruling
from frontier.presence.ancestry import Ancestry
from frontier.presence.checker import PresenceChecker
from frontier.presence.remerge import RemergeResult, remerge
from frontier.presence.revisions import Revision, read_revisions


@dataclass(frozen=True)
class SettledItem:
    """An item of feedback whose revision has landed."""

    item: FeedbackItem
    key: str  # also the mark in its reply
    ruling: Ruling
    answer: str  # the worker's, if it changed nothing for this item
    commit: str  # one that the branch has
    state: WorkState
    resolves: bool
    revision_commit: str  # tells one revision from another


@dataclass(frozen=True)
class Reply:
    """A reply that is ready to be posted."""

    answers: list[Answer]  # the one for a thread, or those for a revision's other items
    resolves: bool = False


async def find_settled_items(repo: Repo, branch: PullRequestBranch, pull: PullRequest) -> list[SettledItem]:
    """Return this pull request's items whose revisions have landed, and have not been reverted or reset since."""
    tip = branch.target.tip
    checker = PresenceChecker(repo, Ancestry(repo.objects, tip))
    settled = []
    revisions = read_revisions(repo.state_dir, branch.target.branch)
    own_copy = f"{branch.remote}/{branch.target.branch}"
    base_merges = [each for each in revisions if each.planned.incoming and each.planned.source != own_copy]
    for revision in revisions:
        planned, landing, judged = revision.planned, revision.landing, revision.judged
        if not landing or not judged or planned.pull != pull.number or not repo.objects.has(landing.new):
            continue
        state = await _find_work_state(repo, checker, landing, tip, base_merges)
        if state is None:
            continue
        commit = landing.new if await repo.contains(tip, landing.new) else tip
        answers = {answer.n: repo.strip_worktree_paths(answer.text) for answer in judged.answers}
        for item, key, ruling in zip(planned.items, planned.keys, judged.rulings, strict=True):
            answer = answers.get(ruling.n, "")
            is_done = ruling.verdict is CriterionResult.MET and not answer and state is not WorkState.CHANGED_AGAIN
            ruling = replace(ruling, evidence=repo.strip_worktree_paths(ruling.evidence))
            resolves = is_done and item.kind is FeedbackKind.THREAD
            settled.append(SettledItem(item, key, ruling, answer, commit, state, resolves, landing.new))
    return settled


async def _find_work_state(
    repo: Repo, checker: PresenceChecker, landing: Landing, tip: str, base_merges: Sequence[Revision]
) -> WorkState | None:
    """Return what has become of a landing's change at a tip, or None if it has left the branch."""
    is_in_history = await repo.contains(tip, landing.new)
    if not landing.merge:
        return WorkState.NO_CHANGE if is_in_history else WorkState.CHANGED_AGAIN
    if await checker.find_absences([repo.objects.commit(landing.merge)]):
        return None
    changes = list(checker.changes[landing.merge])
    if not _has_changes(repo.objects, tip, changes):
        for each in base_merges:
            if each.landing and await _is_between(repo, landing.new, each.landing.new, tip):
                changes = _carry_through_merge(repo.objects, changes, each.landing, each.planned.incoming)
        if not _has_changes(repo.objects, tip, changes):
            return WorkState.CHANGED_AGAIN
    return WorkState.AS_LANDED if is_in_history else WorkState.REBASED


def _carry_through_merge(objects: Objects, changes: list[Change], merge: Landing, incoming: str) -> list[Change]:
    """Return the changes as a merge of the base branch has reworded them. Its judge found that both sides were kept."""
    if _has_changes(objects, merge.new, changes) or not _has_changes(objects, merge.old, changes):
        return changes
    merged = {change.path: change for change in objects.changes(incoming, merge.new)}
    return [merged.get(change.path, change) for change in changes]


def _has_changes(objects: Objects, commit: str, changes: Sequence[Change]) -> bool:
    return remerge(objects, changes, commit) is RemergeResult.NO_CHANGE


async def _is_between(repo: Repo, older: str, commit: str, newer: str) -> bool:
    return repo.objects.has(commit) and await repo.contains(commit, older) and await repo.contains(newer, commit)


async def refuse_if_nothing_to_propose(repo: Repo, branch: PullRequestBranch) -> None:
    """Raise a Refusal if the base branch has all of the branch's change: nothing has landed, or it has been merged."""
    base_name = f"{branch.base_remote}/{branch.base}"
    tip, base = branch.target.tip, await repo.resolve(f"refs/remotes/{base_name}")
    fork = await repo.merge_base(base, tip) if base else ""
    if fork and _has_changes(repo.objects, base, repo.objects.changes(fork, tip)):
        what = f"{branch.target.branch} has no change that {base_name} lacks, so nothing was pushed."
        remedy = "If it has been merged, delete the branch. Else `frontier status` shows what has yet to land."
        raise Refusal(Problem(what, remedy, code="nothing-to-propose"))


def drop_answered(forge: Forge, pull: PullRequest, settled: Sequence[SettledItem], config: Config) -> list[SettledItem]:
    """Return the items that have no reply yet. A thread in which more has been said since is not to be resolved."""
    if not settled:
        return []
    feedback = forge.read_feedback(pull, config.trusted_bots, with_checks=False)
    current = set(map(feedback_key, feedback.items))
    unanswered = (each for each in settled if each.key not in feedback.marks)
    return [replace(each, resolves=each.resolves and each.key in current) for each in unanswered]


def group_into_replies(answered: Sequence[tuple[SettledItem, str]]) -> list[Reply]:
    """Return a reply for each thread, and one for all the other items of each revision. Each item has its text."""
    replies: list[Reply] = []
    comments: dict[str, Reply] = {}  # by revision
    for settled, text in answered:
        answer = Answer(settled.item, text, settled.key)
        comment = comments.get(settled.revision_commit)
        if settled.item.kind is FeedbackKind.THREAD:
            replies.append(Reply([answer], settled.resolves))
        elif comment and fits_in_one_reply([*comment.answers, answer]):
            comment.answers.append(answer)
        else:
            replies.append(Reply([answer]))
            comments[settled.revision_commit] = replies[-1]
    return replies


def push(repo: Repo, branch: PullRequestBranch) -> None:
    """Push the very commit that the description and the replies are about, and never by force. Raises a Refusal."""
    name = branch.target.branch
    remedy = f"Nothing was posted. If others have pushed to {name}, `frontier revise` takes their commits in."
    refspec = f"{branch.target.tip}:refs/heads/{name}"
    contact_remote(repo, "push", "--no-follow-tags", "--", branch.remote, refspec, remedy=remedy)


def new_description(pull: PullRequest | None, ours: str) -> str:
    """Return the pull request's whole description, with what a person has added kept."""
    existing = pull.body if pull else ""
    return description.merge(existing, ours) if ours else existing


def post_reply(forge: Forge, pull: PullRequest, reply: Reply) -> None:
    """Post one reply. The thread is resolved first, so that the reply's mark shows that nothing is left to do."""
    if reply.resolves:
        forge.resolve(pull, reply.answers[0].item)
    forge.reply(pull, reply.answers)
