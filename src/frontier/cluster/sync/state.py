"""All that a worktree holds, as a value that can be compared with that of its copy on another machine.

That is a snapshot, and the files that no snapshot has: ignored ones, copies, huge ones and nested repositories.
"""

import asyncio
import hashlib
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from enum import StrEnum
from pathlib import Path

from msgspec import Struct

from frontier.git import private, snapshots, worktrees
from frontier.git.repo import Repo
from frontier.git.snapshots import Snapshot

PathTest = Callable[[str], bool]


class FileForm(StrEnum):
    FILE = "file"
    PROGRAM = "program"
    LINK = "link"
    DIRECTORY = "directory"


class LooseFile(Struct, frozen=True):
    """A file, link or directory that is in no snapshot. A link's digest is its target."""

    form: FileForm
    digest: str = ""


class WorktreeState(Struct, frozen=True):
    snapshot: Snapshot
    tip: str = ""  # of the branch that the worktree's jobs may commit to
    on_branch: bool = False
    kept_refs: dict[str, str] = {}  # the stash and other branches that jobs have made
    hidden: tuple[str, ...] = ()  # the tracked files that git has been told not to look at
    files: dict[str, LooseFile] = {}  # the files that are not in the snapshot

    @property
    def head(self) -> str:
        return self.snapshot.head


def clean_state(repo: Repo, commit: str) -> WorktreeState:
    """Return the state of a worktree that holds this commit and nothing else."""
    return WorktreeState(Snapshot(commit, repo.objects.tree_id(commit)))


async def read(
    repo: Repo, worktree: Path, branch: str, stays_remote: PathTest, is_loose: PathTest
) -> tuple[WorktreeState, list[str]]:
    """Return a worktree's state, and the directories that the state leaves out.

    Those are the ignored ones that `stays_remote` names. An untracked file that `is_loose` names is kept out of git's
    objects.
    """
    status, untracked = await asyncio.gather(repo.status(worktree), worktrees.list_untracked(repo, worktree))
    # A lane's index is restored.
    index = await repo.run_fields("ls-files", "-z", "-v", "--stage", cwd=worktree) if branch else []
    hidden = tuple(row.partition("\t")[2] for row in index if row[0] in "Ssh")
    tip = await repo.branch_tip(branch) if branch else ""
    status = replace(status, head=status.head or tip)  # an orphan branch has none
    new = [path for path in status.untracked if not is_loose(path)]
    changed = [*status.changed, *status.unmerged, *hidden]
    snapshot = await snapshots.create(repo, worktree, status, (*changed, *new))
    replaced = [path for path in changed if _is_directory(worktree, path)]  # git lists nothing in these
    tops = [*untracked, *replaced, *snapshot.left_out, *_nested_repositories(worktree, index)]
    paths, remote_dirs = await _list_loose_paths(repo, worktree, tops, stays_remote)
    paths = list(set(paths) - (set(new) - set(snapshot.left_out)))
    files = await asyncio.to_thread(lambda: {path: _describe_file(worktree / path) for path in paths}) if paths else {}
    on_branch = bool(branch) and status.branch == branch
    return WorktreeState(snapshot, tip, on_branch, private.read_kept_refs(worktree), hidden, files), remote_dirs


def _is_directory(worktree: Path, path: str) -> bool:
    return (worktree / path).is_dir() and not snapshots.is_behind_link(worktree, f"{path}/any")


def _nested_repositories(worktree: Path, index: list[str]) -> list[str]:
    """Return the added repositories, of which git has only a pointer. Submodules can be cloned again instead."""
    if (worktree / ".gitmodules").exists():
        return []
    paths = (row.partition("\t")[2] for row in index if row.startswith("160000 ", 2))
    return [path for path in paths if (worktree / path).is_dir()]


async def _list_loose_paths(
    repo: Repo, worktree: Path, untracked: list[str], stays_remote: PathTest
) -> tuple[list[str], list[str]]:
    """Return every path under the untracked ones, and separately the ignored directories that stay remote."""
    paths: list[str] = []
    remote_dirs: list[str] = []
    level = [path.removesuffix("/") for path in untracked]
    while level:
        skipped: list[str] = []
        paths += await asyncio.to_thread(list, _walk(worktree, level, stays_remote, skipped))
        ignored = await _filter_ignored(repo, worktree, skipped)
        remote_dirs += [path for path in skipped if path in ignored]
        moving = [path for path in skipped if path not in ignored]
        paths += moving
        level = [child for path in moving for child in _children(worktree, path)]
    return paths, remote_dirs


def _walk(worktree: Path, paths: Iterable[str], stays_remote: PathTest, skipped: list[str]) -> Iterator[str]:
    """Yield these paths and all that is under them. Directories that may stay remote go to `skipped` instead."""
    for path in paths:
        mode = (worktree / path).lstat().st_mode
        if stat.S_ISREG(mode) or stat.S_ISLNK(mode):
            yield path
        elif stat.S_ISDIR(mode) and stays_remote(path):
            skipped.append(path)
        elif stat.S_ISDIR(mode):
            yield path
            yield from _walk(worktree, _children(worktree, path), stays_remote, skipped)


def _children(worktree: Path, directory: str) -> list[str]:
    return [f"{directory}/{name}" for name in os.listdir(worktree / directory)]


async def _filter_ignored(repo: Repo, worktree: Path, paths: list[str]) -> set[str]:
    if not paths:
        return set()
    listing = snapshots.join_with_nul(f"./{path}" for path in paths)  # so that none reads as pathspec magic
    found = await repo.run_or_empty("check-ignore", "-z", "--stdin", cwd=worktree, stdin=listing)
    return {path.removeprefix("./") for path in found.split("\0")}


def _describe_file(file: Path) -> LooseFile:
    if file.is_symlink():
        return LooseFile(FileForm.LINK, os.readlink(file))
    if file.is_dir():
        return LooseFile(FileForm.DIRECTORY)
    with file.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha1").hexdigest()
    return LooseFile(FileForm.PROGRAM if file.stat().st_mode & stat.S_IXUSR else FileForm.FILE, digest)
