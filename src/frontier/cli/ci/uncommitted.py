"""What is only in a ticket's worktree, as a commit that is never pushed. Nothing private goes into it."""

import os
import tempfile
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from frontier.cli.ci import remote
from frontier.git import merge
from frontier.workspace.files import Files
from frontier.workspace.worktree import Worktree

# A pointer would hide the content from the search for secrets.
_WITHOUT_LFS = ("-c", "filter.lfs.process=", "-c", "filter.lfs.clean=", "-c", "filter.lfs.required=false")

FindLeaks = Callable[[str], Awaitable[list[str]]]  # in a commit, and in those before it that have not landed


async def save(files: Files, worktree: Worktree, landed: str, leaks_in: FindLeaks) -> tuple[str, list[str]]:
    """The commit, or "" if there is no need of one; and the files that were left out.

    Where the worktree's own commits hold something private, this one takes their place.
    """
    repo, objects = files.repo, files.repo.objects
    status = await repo.status(worktree.path)
    if not status.head:
        return "", []
    base = await repo.merge_base(landed, status.head) if await leaks_in(status.head) else status.head
    paths = [*objects.paths(base, status.head), *worktree.uncommitted_work(files, status)]
    tree = _tree_with(worktree.path, base, paths)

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
    if merge.in_progress(worktree.path):
        other = await repo.resolve("MERGE_HEAD", worktree.path)
        if not await leaks_in(other):
            parents.append(other)
    return await repo.commit_tree(tree, parents, f"Uncommitted work on {worktree.branch}"), left_out


def _tree_with(worktree: Path, base: str, paths: Sequence[str]) -> str:
    """That of `base`, with these files as they are now. The worktree's own index is left alone."""
    gone = {path for path in paths if not os.path.lexists(worktree / path)}
    with tempfile.TemporaryDirectory() as scratch:

        def git(*args: str, stdin: bytes = b"") -> str:
            return remote.git("-C", str(worktree), *_WITHOUT_LFS, *args, stdin=stdin, index=f"{scratch}/index")

        git("read-tree", base)
        for how, some in (("--force-remove", gone), ("--remove", set(paths) - gone)):
            listing = b"".join(os.fsencode(path) + b"\0" for path in sorted(some))
            git("update-index", "--add", "--replace", how, "-z", "--stdin", stdin=listing)
        return git("write-tree")
