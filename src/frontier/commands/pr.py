"""`frontier pr`: push a branch, open or update its pull request, and answer the feedback that has been dealt with."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from frontier.commands.pull_request_branch import PullRequestBranch, contact_remote
from frontier.config import Config
from frontier.forge import description
from frontier.forge.protocol import Forge, PullRequest
from frontier.git.repo import Repo
from frontier.model.assignments import feedback_key
from frontier.model.feedback import FeedbackItem, FeedbackKind
from frontier.model.reports import CriterionResult, Ruling
from frontier.presence.revisions import read_revisions


@dataclass(frozen=True)
class SettledItem:
    """An item of feedback whose revision has landed."""

    item: FeedbackItem
    key: str  # also the mark in its reply
    ruling: Ruling
    answer: str  # the worker's, if it changed nothing for this item
    commit: str
    has_changed: bool  # the revision needed a merge
    resolves: bool


@dataclass(frozen=True)
class Reply:
    """A reply that is ready to be posted."""

    settled: SettledItem
    text: str


async def find_settled_items(repo: Repo, branch: PullRequestBranch, pull: PullRequest) -> list[SettledItem]:
    """Return this pull request's items whose revisions the branch has."""
    worktree_prefix = re.compile(rf"{re.escape(str(repo.worktrees_dir))}/[\w-]+/")  # which means nothing to a reader
    settled = []
    for revision in read_revisions(repo.state_dir, branch.target.branch):
        planned, landing, judged = revision.planned, revision.landing, revision.judged
        if not (
            landing and judged and planned.pull == pull.number and await repo.contains(branch.target.tip, landing.new)
        ):
            continue
        answers = {answer.n: worktree_prefix.sub("", answer.text) for answer in judged.answers}
        for item, key, ruling in zip(planned.items, planned.keys, judged.rulings, strict=True):
            answer = answers.get(ruling.n, "")
            resolves = item.kind is FeedbackKind.THREAD and ruling.verdict is CriterionResult.MET and not answer
            ruling = replace(ruling, evidence=worktree_prefix.sub("", ruling.evidence))
            settled.append(SettledItem(item, key, ruling, answer, landing.new, bool(landing.merge), resolves))
    return settled


def drop_answered(forge: Forge, pull: PullRequest, settled: Sequence[SettledItem], config: Config) -> list[SettledItem]:
    """Return the items that have no reply yet. A thread in which more has been said since is not to be resolved."""
    marks = forge.posted_marks(pull) if settled else set()
    unanswered = [each for each in settled if each.key not in marks]
    if not any(each.resolves for each in unanswered):
        return unanswered
    current = set(map(feedback_key, forge.read_feedback(pull, config.trusted_bots).items))
    return [replace(each, resolves=each.resolves and each.key in current) for each in unanswered]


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
    if reply.settled.resolves:
        forge.resolve(pull, reply.settled.item)
    forge.reply(pull, reply.settled.item, reply.text, reply.settled.key)
