"""Keeping a merge or a push from bringing back commits that somebody has taken off a branch, as by a rebase."""

import shlex

from frontier.commands.pull_request_branch import PullRequestBranch
from frontier.errors import Problem, Refusal
from frontier.git import branches
from frontier.git.repo import Repo

_REFLOG_ENTRIES = 500


async def refuse_if_rewritten(repo: Repo, branch: PullRequestBranch) -> None:
    """Raise a Refusal if the branch, here or on its remote, has commits that the other copy has had and lost."""
    name, remote, tip = branch.target.branch, branch.remote, branch.target.tip
    local_ref, remote_ref = f"refs/heads/{name}", f"refs/remotes/{remote}/{name}"
    pushed = await repo.resolve(remote_ref) if remote else ""
    if branch.target.is_new or pushed in ("", tip):
        return
    bases = await branches.list_copies(repo, {branch.base}, but=name)
    only_here = await _list_commits(repo, [tip], [pushed, *bases])
    only_there = await _list_commits(repo, [pushed], [tip, *bases])

    lost_there = await _list_lost_commits(repo, remote_ref, bases) if only_here else set()
    if newest := next((commit for commit in only_here if commit in lost_there), ""):
        what = f"Somebody has rewritten {remote}/{name}, and {name} still has the old commits, up to {newest[:12]}."
        rebase = shlex.join(["git", "rebase", "--onto", f"{remote}/{name}", newest[:12], name])
        remedy = f"If they should come back, merge and push by hand. To do without them: {rebase}"
        raise Refusal(Problem(what, remedy, code="rewritten-on-remote"))

    lost_here = await _list_lost_commits(repo, local_ref, bases) if only_there else set()
    if not lost_here.isdisjoint(only_there):
        what = f"{name} has been rewritten here since it was pushed, and a merge would bring the old commits back."
        push = shlex.join(["git", "push", "--force-with-lease", remote, name])
        remedy = f"Push it yourself first: {push}"
        if others := [commit[:12] for commit in reversed(only_there) if commit not in lost_here]:
            remedy = f"Others have pushed since, so first cherry-pick {' '.join(others)}. Then push it yourself: {push}"
        raise Refusal(Problem(what, remedy, code="rewritten-since-push"))


async def _list_lost_commits(repo: Repo, ref: str, bases: list[str]) -> set[str]:
    """Return the commits that a ref has had, by its reflog, and that neither it nor the base branch has now."""
    earlier = await repo.run_or_empty("rev-list", "--walk-reflogs", f"--max-count={_REFLOG_ENTRIES}", ref, "--")
    return set(await _list_commits(repo, [ref, *set(earlier.split())], [ref, *bases]))


async def _list_commits(repo: Repo, tips: list[str], excluded: list[str]) -> list[str]:
    """Return the commits that some of the `tips` have and none of the `excluded`, children before their parents."""
    return (await repo.run_text("rev-list", "--topo-order", *tips, *(f"^{each}" for each in excluded), "--")).split()
