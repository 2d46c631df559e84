"""A worktree's files that are in no commit, and the record of those that `setup` has written."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from frontier.disk import replace_file
from frontier.git import git_dirs, worktrees
from frontier.git.repo import Repo
from frontier.jobs.builds import is_stand_in
from frontier.workspace.files import is_installed

_CACHE_TAG = "CACHEDIR.TAG"  # by which a tool says that a directory can be made again
_RECORD = "frontier-setup-output.json"  # in the worktree's git directory

Stamps = dict[str, list[int]]  # by path: what git's index would note of the file to see that it has changed


async def entries(repo: Repo, root: Path) -> list[str]:
    """Return what is untracked, in submodules too, and the edits that skip-worktree or assume-unchanged hides.

    A directory that holds nothing tracked is listed alone, and ends in "/".
    """
    found = []
    passed_over = {}
    for row in await repo.names("ls-files", "-z", "-v", "--stage", "--others", "--directory", cwd=root):
        if row[0] == "?":
            found.append(row[2:])
            continue
        fields, _, path = row.partition("\t")
        tag, mode, id, _ = fields.split(" ")
        if mode == "160000" and (root / path / ".git").exists():
            found += [f"{path}/{entry}" for entry in await entries(repo, root / path)]
        elif tag == "S" or tag.islower():
            passed_over[path] = id
    now = await worktrees.hash_files(repo, root, passed_over)
    return found + [path for path, id in now.items() if id != passed_over[path]]


def files_in(root: Path, entry: str) -> Iterator[str]:
    """Yield the files in or at one of the `entries`, less the directories that mark themselves as caches."""
    path = root / entry
    if path.is_symlink() or path.is_file() or path.name == ".git":  # a repository needs its empty directories too
        yield entry
    elif path.is_dir() and not _is_cache(path):
        for name in sorted(os.listdir(path)):
            yield from files_in(root, f"{entry.removesuffix('/')}/{name}")


def _is_cache(directory: Path) -> bool:
    return (directory / _CACHE_TAG).exists() or is_installed(directory) or is_stand_in(directory)


def stamps(root: Path, loose: list[str]) -> Stamps:
    """Return the stamp of each file in these `entries`."""
    return {path: _stamp(root / path) for entry in loose for path in files_in(root, entry)}


def _stamp(path: Path) -> list[int]:
    inside = path.rglob("*") if path.is_dir() and not path.is_symlink() else ()  # a nested repository's .git
    found = [file.lstat() for file in (path, *inside)]
    return [sum(one.st_size for one in found), max(one.st_ctime_ns for one in found), found[0].st_ino]


def record_setup_output(root: Path, before: Stamps, after: Stamps) -> None:
    """Note the files that `setup` has written. One that was somebody's before stays theirs, though it has changed."""
    earlier = setup_output(root)
    made = {path: stamp for path, stamp in after.items() if path not in before or earlier.get(path) == before[path]}
    if made != earlier:
        replace_file(git_dirs.git_dir(root) / _RECORD, json.dumps(made).encode())


def setup_output(root: Path) -> Stamps:
    file = git_dirs.git_dir(root) / _RECORD
    made: Stamps = json.loads(file.read_bytes()) if file.exists() else {}
    return made
