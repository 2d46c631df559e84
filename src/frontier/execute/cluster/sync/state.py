"""All that a worktree holds, as a value that can be compared with that of its copy on another machine."""

import asyncio
import hashlib
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from enum import StrEnum
from pathlib import Path

from msgspec import Struct

from frontier.git import worktrees
from frontier.git.repo import Repo, WorktreeStatus

# In a worktree's git directory: a merge or the like that is in progress, and its private stash.
_GIT_FILES = (
    *("MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "CHERRY_PICK_HEAD", "REVERT_HEAD"),
    *("rebase-merge/*", "rebase-apply/*", "sequencer/*", "fence-refs/stash", "fence-logs-refs/stash"),
)

Stays = Callable[[str], bool]  # whether a directory stays where it is, provided that git ignores it


class FileForm(StrEnum):
    FILE = "file"
    PROGRAM = "program"
    LINK = "link"
    DIRECTORY = "directory"
    GONE = "gone"


class LooseFile(Struct, frozen=True):
    form: FileForm
    digest: str = ""


class WorktreeState(Struct, frozen=True):
    head: str
    tip: str = ""  # of the branch that its jobs may commit to
    on_branch: bool = False
    staged: tuple[str, ...] = ()  # how the index differs from `head`, as lines for `update-index --index-info`
    hidden: tuple[str, ...] = ()  # the tracked files that git has been told not to look at
    git_files: dict[str, bytes] = {}
    files: dict[str, LooseFile] = {}  # whatever is not as in `head`, ignored or not


async def read(repo: Repo, worktree: Path, branch: str, stays: Stays) -> tuple[WorktreeState, list[str]]:
    """Also returns the directories that stay, of which the state says nothing."""
    status, untracked = await asyncio.gather(repo.status(worktree), worktrees.untracked(repo, worktree))
    index = await repo.names("ls-files", "-z", "-v", "--stage", cwd=worktree) if branch else []  # a lane's is put back
    hidden = tuple(row.partition("\t")[2] for row in index if row[0] in "Ssh")
    changed = [*status.changed, *status.unmerged, *hidden]
    missing = [path for path in changed if not (worktree / path).is_file() and not is_behind_link(worktree, path)]
    replaced = [path for path in missing if (worktree / path).is_dir()]  # git lists nothing in these
    paths, staying = await _loose_paths(
        repo, worktree, [*untracked, *replaced, *_nested_repositories(worktree, index)], stays
    )
    paths += [*changed, *(str(parent) for path in missing for parent in Path(path).parents[:-1])]  # nor empty parents
    own = worktrees.git_dir(worktree)
    git_files = [file for pattern in _GIT_FILES for file in own.glob(pattern) if file.is_file()]
    tip = await repo.tip(branch) if branch else ""
    state = WorktreeState(
        head=status.head or tip,  # an orphan branch has none
        tip=tip,
        on_branch=bool(branch) and status.branch == branch,
        staged=await _staged(repo, worktree, status),
        hidden=hidden,
        git_files={str(file.relative_to(own)): file.read_bytes() for file in git_files},
        files=await asyncio.to_thread(lambda: {path: _describe(worktree, path) for path in paths}) if paths else {},
    )
    return state, staying


def _nested_repositories(worktree: Path, index: list[str]) -> list[str]:
    """Once one is added, git has only a pointer, and lists none of its files. A submodule can be cloned again."""
    if (worktree / ".gitmodules").exists():
        return []
    paths = (row.partition("\t")[2] for row in index if row.startswith("160000 ", 2))
    return [path for path in paths if (worktree / path).is_dir()]


async def _loose_paths(repo: Repo, worktree: Path, untracked: list[str], stays: Stays) -> tuple[list[str], list[str]]:
    paths: list[str] = []
    staying: list[str] = []
    level = [path.removesuffix("/") for path in untracked]
    while level:
        held: list[str] = []
        paths += await asyncio.to_thread(list, _walk(worktree, level, stays, held))
        ignored = await _ignored(repo, worktree, held)
        staying += [path for path in held if path in ignored]
        moving = [path for path in held if path not in ignored]
        paths += moving
        level = [child for path in moving for child in _children(worktree, path)]
    return paths, staying


def _walk(worktree: Path, paths: Iterable[str], stays: Stays, held: list[str]) -> Iterator[str]:
    for path in paths:
        mode = (worktree / path).lstat().st_mode
        if stat.S_ISREG(mode) or stat.S_ISLNK(mode):
            yield path
        elif stat.S_ISDIR(mode) and stays(path):
            held.append(path)
        elif stat.S_ISDIR(mode):
            yield path
            yield from _walk(worktree, _children(worktree, path), stays, held)


def _children(worktree: Path, directory: str) -> list[str]:
    return [f"{directory}/{name}" for name in os.listdir(worktree / directory)]


async def _ignored(repo: Repo, worktree: Path, paths: list[str]) -> set[str]:
    if not paths:
        return set()
    listing = b"".join(os.fsencode(f"./{path}") + b"\0" for path in paths)  # so that none reads as pathspec magic
    found = await repo.ask("check-ignore", "-z", "--stdin", cwd=worktree, stdin=listing)
    return {path.removeprefix("./") for path in found.split("\0")}


def _describe(worktree: Path, path: str) -> LooseFile:
    file = worktree / path
    if is_behind_link(worktree, path):
        return LooseFile(FileForm.GONE)
    if file.is_symlink():
        return LooseFile(FileForm.LINK, os.readlink(file))
    if not file.is_file():
        return LooseFile(FileForm.DIRECTORY if file.is_dir() else FileForm.GONE)
    with file.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha1").hexdigest()
    return LooseFile(FileForm.PROGRAM if file.stat().st_mode & stat.S_IXUSR else FileForm.FILE, digest)


def is_behind_link(worktree: Path, path: str) -> bool:
    return any((worktree / parent).is_symlink() for parent in Path(path).parents[:-1])


async def _staged(repo: Repo, worktree: Path, status: WorktreeStatus) -> tuple[str, ...]:
    if not status.head or not (status.unmerged or any(letters[0] != "." for letters in status.changed.values())):
        return ()
    rows = await repo.names("diff-index", "--cached", "-z", "--no-renames", "HEAD", cwd=worktree)
    lines = []
    for change, path in zip(rows[::2], rows[1::2], strict=True):
        _, mode, _, id, _ = change.split(" ")  # a conflict shows as a removal, which has to come before its stages
        lines.append(f"{mode} {id} 0\t{path}")
    return (*lines, *await repo.names("ls-files", "-z", "--unmerged", cwd=worktree))
