"""Which change is under review: the work's own, without what has come from the base branch."""

from collections.abc import Sequence
from dataclasses import dataclass

from frontier.git import branches
from frontier.git.repo import Repo
from frontier.git.tree_merge import write_merged_tree
from frontier.model.instructions import Reviewed


@dataclass(frozen=True)
class ReviewScope:
    """Where the change under review starts, and what is known of it already."""

    start: str
    base_branches: frozenset[str] = frozenset()  # what a merge or a rebase brings from these is left out
    builds_on_verdicts: bool = False  # once there is a verdict, only what has landed since is read
    earlier: Reviewed | None = None  # an earlier run's pass of the change from `start`
    is_follow_up: bool = False  # an earlier run of the same feature has had a pass
    has_one_reviewer: bool = False  # however large the change is
    merges: Sequence[str] = ()  # the landings that are under review


async def bring_up_to_date(repo: Repo, scope: ReviewScope, branch: str, old: str, head: str) -> str:
    """Return a commit like `old` that also has what `head` has taken in from the base branch since.

    The change from that commit to `head` is then the branch's own. Where the two sides conflict, the file is the base
    branch's, so that all of the resolution is read.
    """
    tips = await branches.list_copies(repo, set(scope.base_branches), but=branch)
    tips = [tip for tip in tips if not await _has_work_under_review(repo, scope, await repo.merge_base(tip, head))]
    if not tips:
        return old
    old_fork, new_fork = [await repo.run_or_empty("merge-base", commit, *tips) for commit in (old, head)]
    if not old_fork or not new_fork or await repo.contains(old, new_fork):
        return old
    if old == old_fork:
        return new_fork
    return repo.objects.write_scratch_commit(write_merged_tree(repo.objects, old_fork, old, new_fork), old, new_fork)


async def _has_work_under_review(repo: Repo, scope: ReviewScope, fork: str) -> bool:
    """Return whether a commit of the base branch has some of the very work that is to be read, as after a push."""
    if not fork:
        return True
    objects = repo.objects
    for merge in scope.merges:
        changes = objects.changes(objects.commit(merge).parents[0], merge)
        if any(change.new and objects.entry(fork, change.path) == change.new for change in changes):
            return True
        if await repo.contains(fork, merge):
            return True
    return False
