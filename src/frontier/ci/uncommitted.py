"""A snapshot of a ticket's worktree, as a commit that is never pushed. Nothing private goes into it."""

import math
from collections.abc import Awaitable, Callable

from frontier.git import snapshots
from frontier.workspace.files import PathPolicy
from frontier.workspace.worktree import Worktree

FindLeaks = Callable[[str], Awaitable[list[str]]]  # in a commit, and in those before it that have not landed


async def save(files: PathPolicy, worktree: Worktree, landed: str, leaks_in: FindLeaks) -> tuple[str, list[str]]:
    """Return the commit, or "" if there is no need of one; and the files that were left out as private.

    Where the worktree's own commits hold something private, this one takes their place.
    """
    repo, objects = files.repo, files.repo.objects
    status = await repo.status(worktree.path)
    if not status.head:
        return "", []
    # There is no limit on size, since the machine is about to go.
    snapshot = await snapshots.take(repo, worktree.path, status, worktree.uncommitted_work(files, status), math.inf)
    base = await repo.merge_base(landed, status.head) if await leaks_in(status.head) else status.head
    tree = snapshot.tree

    left_out = []
    if await leaks_in(objects.scratch_commit(tree, base)):
        changes = objects.changes(base, tree)
        for change in changes:
            if await leaks_in(objects.scratch_commit(objects.amended_tree(base, [change]), base)):
                left_out.append(change.path)
        tree = objects.amended_tree(base, [change for change in changes if change.path not in left_out])

    if tree == objects.tree_id(base) and status.branch == worktree.branch:
        return "", left_out
    parents = [base]
    if snapshot.merging and not await leaks_in(snapshot.merging):
        parents.append(snapshot.merging)
    return objects.scratch_commit(tree, *parents, message=f"Uncommitted work on {worktree.branch}\n"), left_out
