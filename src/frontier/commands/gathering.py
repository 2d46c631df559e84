"""What `frontier revise` gathers from outside before its run begins: other people's commits, and their feedback."""

import os
from dataclasses import dataclass, replace

from frontier.commands.pull_request_branch import PullRequestBranch, find_pull_request
from frontier.commands.rewritten_branch import refuse_if_rewritten
from frontier.config import Config
from frontier.errors import Problem, Refusal
from frontier.forge.protocol import Feedback, PullRequest
from frontier.forge.refusals import Forbidden
from frontier.git.repo import Repo
from frontier.model.assignments import feedback_key

# The variables from which gh, glab and frontier's own CI steps take a token.
FORGE_TOKENS = (
    *("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"),
    *("GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "GLAB_TOKEN", "OAUTH_TOKEN", "CI_JOB_TOKEN", "FRONTIER_CI_TOKEN"),
)


@dataclass(frozen=True)
class Incoming:
    """A commit of other people's that the branch should have."""

    name: str  # such as "origin/main"
    commit: str


async def find_incoming(repo: Repo, branch: PullRequestBranch, base: str) -> list[Incoming]:
    """Return the remote's commit of the branch, and then the base branch's. Raises a Refusal."""
    name, remote = branch.target.branch, branch.remote
    incoming = []
    await refuse_if_rewritten(repo, branch)
    if pushed := remote and await repo.resolve(f"refs/remotes/{remote}/{name}"):
        incoming.append(Incoming(f"{remote}/{name}", pushed))
    if commit := branch.base_remote and await repo.resolve(f"refs/remotes/{branch.base_remote}/{base}"):
        incoming.append(Incoming(f"{branch.base_remote}/{base}", commit))
    elif commit := await repo.branch_tip(base):
        incoming.append(Incoming(base, commit))
    else:
        raise Refusal(Problem(f"There is no branch {base}.", "Name the base with --base.", code="no-such-branch"))
    for each in incoming:
        if not await repo.merge_base(each.commit, branch.target.tip):
            remedy = "In a shallow clone, run `git fetch --unshallow`; else give another --base."
            raise Refusal(Problem(f"{each.name} and {name} have no commit in common.", remedy, code="no-common-commit"))
    return incoming


def read_pull_request(repo: Repo, branch: PullRequestBranch, config: Config) -> tuple[PullRequest, Feedback] | None:
    """Return the branch's open pull request and its unanswered feedback, or None if there is none. Raises a Refusal."""
    if not branch.remote_url or branch.remote_url.startswith(("/", ".", "file:")):
        return None
    try:
        forge, pull = find_pull_request(repo, branch, config)
    except Refusal as refusal:  # the remote may be on neither GitHub nor GitLab
        raise _offer_feedback_file(refusal) from None
    if pull is None:
        return None
    try:
        feedback = forge.read_feedback(pull, config.trusted_bots)
    except Forbidden as refusal:  # GitHub does not tell an outside contributor who may write
        raise _offer_feedback_file(refusal) from None
    # An item may have been answered from another clone.
    return pull, replace(
        feedback, items=tuple(each for each in feedback.items if feedback_key(each) not in feedback.marks)
    )


def _offer_feedback_file(refusal: Refusal) -> Refusal:
    way_on = "To revise without a pull request, give the feedback with --from FILE."
    return Refusal(*(replace(each, remedy=f"{each.remedy} {way_on}") for each in refusal.problems))


def forget_forge_tokens() -> None:
    """Take the forge's tokens out of this process's environment, so that no job inherits one."""
    for name in FORGE_TOKENS:
        os.environ.pop(name, None)
