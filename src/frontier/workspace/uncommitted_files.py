"""A worktree's files that are in no commit, and the record of those that `setup` has written."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from frontier.disk import replace_file
from frontier.git import git_dirs, worktrees
from frontier.git.repo import Repo
from frontier.jobs.builds import is_placeholder
from frontier.workspace.path_policy import is_installed

_CACHE_TAG = "CACHEDIR.TAG"  # a tool puts this file in a directory that can be made again
_SETUP_OUTPUT_FILE = "frontier-setup-output.json"  # in the worktree's git directory

Stamps = dict[str, list[int]]  # by path: what git's index would note of the file to see that it has changed


async def list_entries(repo: Repo, root: Path) -> list[str]:
    """Return what is untracked, in submodules too, and the edits that skip-worktree or assume-unchanged hides.

    A directory that holds nothing tracked is listed alone, and ends in "/".
    """
    paths = []
    hidden_ids = {}
    for row in await repo.run_fields("ls-files", "-z", "-v", "--stage", "--others", "--directory", cwd=root):
        if row[0] == "?":
            paths.append(row[2:])
            continue
        fields, _, path = row.partition("\t")
        tag, mode, id, _ = fields.split(" ")
        if mode == "160000" and (root / path / ".git").exists():
            paths += [f"{path}/{entry}" for entry in await list_entries(repo, root / path)]
        elif tag == "S" or tag.islower():
            hidden_ids[path] = id
    current_ids = await worktrees.hash_files(repo, root, hidden_ids)
    return paths + [path for path, id in current_ids.items() if id != hidden_ids[path]]


def walk_entry(root: Path, entry: str) -> Iterator[str]:
    """Yield the files in or at one entry of `list_entries`, less the directories that mark themselves as caches."""
    path = root / entry
    if path.is_symlink() or path.is_file() or path.name == ".git":  # a repository needs its empty directories too
        yield entry
    elif path.is_dir() and not _is_cache(path):
        for name in sorted(os.listdir(path)):
            yield from walk_entry(root, f"{entry.removesuffix('/')}/{name}")


def _is_cache(directory: Path) -> bool:
    return (directory / _CACHE_TAG).exists() or is_installed(directory) or is_placeholder(directory)


def read_stamps(root: Path, entries: list[str]) -> Stamps:
    """Return the stamp of each file in these entries of `list_entries`."""
    return {path: _read_stamp(root / path) for entry in entries for path in walk_entry(root, entry)}


def _read_stamp(path: Path) -> list[int]:
    """Return the size, change time and inode of a file, or of a directory with all that is in it."""
    inside = path.rglob("*") if path.is_dir() and not path.is_symlink() else ()  # a nested repository's .git
    stats = [file.lstat() for file in (path, *inside)]
    return [sum(stat.st_size for stat in stats), max(stat.st_ctime_ns for stat in stats), stats[0].st_ino]


def record_setup_output(root: Path, before: Stamps, after: Stamps) -> None:
    """Record the files that `setup` has written. A file that was somebody's before stays theirs, though changed."""
    earlier = read_setup_output(root)
    made = {path: stamp for path, stamp in after.items() if path not in before or earlier.get(path) == before[path]}
    if made != earlier:
        replace_file(git_dirs.git_dir(root) / _SETUP_OUTPUT_FILE, json.dumps(made).encode())


def read_setup_output(root: Path) -> Stamps:
    """Return the stamps that `record_setup_output` has recorded for a worktree."""
    file = git_dirs.git_dir(root) / _SETUP_OUTPUT_FILE
    made: Stamps = json.loads(file.read_bytes()) if file.exists() else {}
    return made
