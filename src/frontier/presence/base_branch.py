"""The branch that another was made from, and into which it is meant to be merged."""

import contextlib

from frontier.errors import Refusal
from frontier.git.branches import Target, find_trunk, list_copies
from frontier.git.repo import Repo
from frontier.ledger import storage


async def find_base_branch(repo: Repo, target: Target) -> str:
    """Return the branch from which frontier makes or made the target, or else the trunk. The trunk itself has none."""
    if target.is_new and target.is_at_checkout and target.checked_out:
        return target.checked_out
    recorded = _find_recorded(repo, target.branch)
    if recorded and await list_copies(repo, {recorded}, but=target.branch):
        return recorded
    trunk = await find_trunk(repo)
    return "" if trunk == target.branch else trunk


def _find_recorded(repo: Repo, branch: str) -> str:
    with contextlib.suppress(Refusal):  # a damaged ledger is no reason to refuse another run
        for _, first in storage.list_runs(repo.state_dir):
            if first.branch == branch:
                return first.base_branch
    return ""
