"""A snapshot: all that git can see of a worktree, committed or not, as a tree in the object store.

Taking one changes nothing in the worktree or its index. No ref that a push could take ever names one.
"""

import contextlib
import os
import tempfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from frontier.git.git_dirs import git_dir
from frontier.git.objects import Change, is_submodule
from frontier.git.repo import Repo
from frontier.git.status import WorktreeStatus

MAX_FILE_BYTES = 20 << 20
# This ref is the worktree's own, and not under refs/, so not even `git push --mirror` takes it.
REF = "SNAPSHOT_HEAD"
# An LFS pointer would name content that is in no pack or bundle, and would hide it from the search for secrets.
_WITHOUT_LFS = ("-c", "filter.lfs.process=", "-c", "filter.lfs.clean=", "-c", "filter.lfs.required=false")
PLAIN_INDEX = ("-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false", "-c", "core.fsmonitor=false")


class Snapshot(Struct, frozen=True):
    """A worktree's HEAD, files, index and unfinished merge at one moment."""

    head: str
    tree: str  # the tree of `head`, with each file as it is on disk
    merging: str = ""  # the other side of a merge that is in progress
    staged: tuple[str, ...] = ()  # how the index differs from `head`, as lines for `update-index --index-info`
    left_out: tuple[str, ...] = ()  # the changed paths that are too large, unreadable, or other repositories


async def create(
    repo: Repo, worktree: Path, status: WorktreeStatus, paths: Iterable[str], largest: float = MAX_FILE_BYTES
) -> Snapshot:
    """Snapshot a worktree that has this status. Of its uncommitted paths, only `paths` count."""
    objects = repo.objects
    changes, present, left_out = [], [], []
    for path in sorted(set(paths)):
        file = worktree / path
        is_directory = file.is_dir() and not file.is_symlink()
        if is_directory and (file / ".git").exists():
            left_out.append(path)
        elif is_directory or is_behind_link(worktree, path) or not (file.is_symlink() or file.is_file()):
            changes.append(Change(path, "", ""))
        elif file.is_symlink() or (os.access(file, os.R_OK) and file.stat().st_size <= largest):
            present.append(path)
        else:
            left_out.append(path)
    if present:
        with _empty_index() as index:
            flags = ("--add", "--remove", "-z", "--stdin")
            stdin = join_with_nul(present)
            await repo.run(*_WITHOUT_LFS, *PLAIN_INDEX, "update-index", *flags, cwd=worktree, stdin=stdin, env=index)
            rows = await repo.run(*PLAIN_INDEX, "ls-files", "--stage", "-z", cwd=worktree, env=index)
        for row in os.fsdecode(rows).split("\0")[:-1]:
            fields, _, path = row.partition("\t")
            changes.append(Change(path, "", fields.removesuffix(" 0")))
    tree = objects.write_amended_tree(status.head, changes) if changes else objects.tree_id(status.head)
    merge_head = git_dir(worktree) / "MERGE_HEAD"
    merging = merge_head.read_text()[:40] if merge_head.exists() else ""
    return Snapshot(status.head, tree, merging, status.staged, tuple(left_out))


def to_commit(repo: Repo, snapshot: Snapshot, message: str = "Snapshot") -> str:
    """Return a commit with the snapshot's tree. That is its head if nothing was uncommitted."""
    if snapshot.tree == repo.objects.tree_id(snapshot.head) and not snapshot.merging:
        return snapshot.head
    parents = filter(None, (snapshot.head, snapshot.merging))
    return repo.objects.write_scratch_commit(snapshot.tree, *parents, message=f"{message}\n")


async def save_to_reflog(repo: Repo, worktree: Path, snapshot: Snapshot, message: str) -> str:
    """Keep a snapshot for as long as its worktree lasts, in the reflog of `REF`, and return its commit."""
    commit = to_commit(repo, snapshot, message)
    if commit != snapshot.head:
        await repo.run("update-ref", "--create-reflog", "-m", message, REF, commit, cwd=worktree)
    return commit


async def write_files(repo: Repo, worktree: Path, old: str, new: str) -> None:
    """Make the files that differ between two trees as they are in `new`. No other file is touched, nor the index."""
    changes = repo.objects.changes(old, new)
    remove_files(worktree, [change.path for change in changes if not change.new])
    lines = [f"{change.new} 0\t{change.path}" for change in changes if change.new and not is_submodule(change.new)]
    if lines:
        with _empty_index() as index:
            flags = ("-z", "--index-info")
            await repo.run(*PLAIN_INDEX, "update-index", *flags, cwd=worktree, stdin=join_with_nul(lines), env=index)
            await repo.run(*PLAIN_INDEX, "checkout-index", "--force", "--all", cwd=worktree, env=index)


async def restore(repo: Repo, worktree: Path, old: Snapshot, new: Snapshot) -> None:
    """Give a worktree that holds `old` the files, the index and the merge of `new`. The caller moves its HEAD."""
    await write_files(repo, worktree, old.tree, new.tree)
    if (old.head, old.staged) != (new.head, new.staged):
        await repo.run("read-tree", "--reset", new.head, cwd=worktree)
        if new.staged:
            await repo.run("update-index", "-z", "--index-info", cwd=worktree, stdin=join_with_nul(new.staged))
    if (old.head, old.staged, old.tree) != (new.head, new.staged, new.tree):
        # `git merge --abort` takes an entry with no file times for an edited one.
        await repo.run_or_empty("update-index", "-q", "--unmerged", "--refresh", cwd=worktree)
    admin_dir = git_dir(worktree)
    if new.merging:
        (admin_dir / "MERGE_HEAD").write_text(f"{new.merging}\n")
    else:
        for name in ("MERGE_HEAD", "MERGE_MSG", "MERGE_MODE"):
            (admin_dir / name).unlink(missing_ok=True)


def remove_files(worktree: Path, paths: Collection[str]) -> None:
    """Remove these files and empty directories, and each directory that this leaves empty."""
    parents = {str(parent) for path in paths for parent in Path(path).parents[:-1]}
    for path in sorted({*paths, *parents}, reverse=True):
        file = worktree / path
        if is_behind_link(worktree, path):
            continue
        if file.is_symlink() or file.is_file():
            if path not in parents:
                file.unlink()
        else:
            with contextlib.suppress(OSError):  # the directory has gone already, or holds something that stays
                file.rmdir()


def is_behind_link(worktree: Path, path: str) -> bool:
    """Return whether any directory on the way to a path is a symbolic link."""
    return any((worktree / parent).is_symlink() for parent in Path(path).parents[:-1])


def join_with_nul(lines: Iterable[str]) -> bytes:
    """Return the input for a git command that is given `-z`."""
    return b"".join(os.fsencode(line) + b"\0" for line in lines)


@contextlib.contextmanager
def _empty_index() -> Iterator[dict[str, str]]:
    """Yield the environment variables that give git a temporary, empty index."""
    with tempfile.TemporaryDirectory() as directory:
        yield {"GIT_INDEX_FILE": f"{directory}/index"}
