"""A snapshot of a ticket's worktree, as a commit that is never pushed. Nothing private goes into it."""

import math
from collections.abc import Awaitable, Callable

from frontier.git import snapshots
from frontier.workspace.path_policy import PathPolicy
from frontier.workspace.worktree import Worktree

FindLeaks = Callable[[str], Awaitable[list[str]]]  # searches a commit and its unlanded ancestors


async def save(files: PathPolicy, worktree: Worktree, landed: str, find_leaks: FindLeaks) -> tuple[str, list[str]]:
    """Commit a snapshot of the worktree. Return the commit ("" if none is needed) and the private files left out.

    If the worktree's own commits hold something private, the snapshot replaces them.
    """
    repo, objects = files.repo, files.repo.objects
    status = await repo.status(worktree.path)
    if not status.head:
        return "", []
    # There is no limit on size, since the machine is about to go.
    snapshot = await snapshots.create(repo, worktree.path, status, worktree.uncommitted_work(files, status), math.inf)
    base = await repo.merge_base(landed, status.head) if await find_leaks(status.head) else status.head
    tree = snapshot.tree

    left_out = []
    if await find_leaks(objects.write_scratch_commit(tree, base)):
        changes = objects.changes(base, tree)
        for change in changes:
            if await find_leaks(objects.write_scratch_commit(objects.write_amended_tree(base, [change]), base)):
                left_out.append(change.path)
        tree = objects.write_amended_tree(base, [change for change in changes if change.path not in left_out])

    if tree == objects.tree_id(base) and status.branch == worktree.branch:
        return "", left_out
    parents = [base]
    if snapshot.merging and not await find_leaks(snapshot.merging):
        parents.append(snapshot.merging)
    return objects.write_scratch_commit(tree, *parents, message=f"Uncommitted work on {worktree.branch}\n"), left_out
