"""Installs and caches stay on the machine that made them. In the user's worktree, each has a placeholder.

So a lane needs to know nothing of clusters. It keeps or deletes a placeholder as it would the directory, and the
machine does the same before its next job there. A placeholder holds a marker file, whose name has a digest of the real
directory, so any write there shows.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from frontier.disk import replace_file
from frontier.git import git_dirs
from frontier.jobs import builds, file_stamps
from frontier.jobs.checkouts import is_python_environment
from frontier.jobs.environment import build_directory

BUILDS = ".git"  # names the worktree's own build directories, which are in its git directory
_LIST_FILE = "frontier-stand-ins.json"  # in the git directory of a worktree whose jobs have run on a machine
_CACHE_TAG = "CACHEDIR.TAG"
_FILLER_FILES = {".gitignore": "*\n"}  # only dot files, which a hook's build passes over
_NOTE = "What belongs in this directory is on a machine of the cluster. To work here, run your setup command.\n"


def resolve_directory(worktree: Path, path: str) -> Path:
    """Return the directory that a placeholder's path names."""
    return build_directory(worktree) if path == BUILDS else worktree / path


def is_rebuildable(worktree: Path, path: str, caches: Collection[str]) -> bool:
    """Return whether a directory is an install or a cache, and so need not be sent between machines."""
    directory = worktree / path
    is_named = any(name in caches for name in (path, f"{path}/", directory.name, f"{directory.name}/"))
    return (
        is_named
        or directory.name in ("__pycache__", "node_modules")
        or (directory / _CACHE_TAG).exists()
        or is_python_environment(directory)
    )


def is_placeholder(worktree: Path, path: str) -> bool:
    return builds.is_placeholder(resolve_directory(worktree, path))


def compute_digests(worktree: Path, paths: Iterable[str]) -> dict[str, str]:
    """Return a digest of each directory's file stamps. This runs on the machine that has the real directories."""
    digests = {}
    for path in paths:
        stamps = sorted(file_stamps.read([resolve_directory(worktree, path)]).items())
        digests[path] = hashlib.sha1(ascii(stamps).encode()).hexdigest()[:12]
    return digests


def update(worktree: Path, digests: Mapping[str, str], earlier: Iterable[str]) -> None:
    """Make a placeholder for each path in `digests`, and remove the other `earlier` ones.

    This runs on the user's machine, where `setup` may have made a real directory of the same name for the hooks. Such a
    directory only gains or loses the marker file.
    """
    listed = _read_list(worktree)
    if not has_run_remotely(worktree) or digests.keys() - listed:
        replace_file(_list_file(worktree), json.dumps([*(listed | digests.keys())]).encode())
    for path in {*earlier, *digests}:
        directory = resolve_directory(worktree, path)
        wanted = directory / f"{builds.PLACEHOLDER_PREFIX}{digests[path]}" if path in digests else None
        for marker in set(directory.glob(f"{builds.PLACEHOLDER_PREFIX}*")) - {wanted}:
            marker.unlink()
        if wanted is None:
            if directory.is_dir() and set(os.listdir(directory)) <= _FILLER_FILES.keys():
                shutil.rmtree(directory)
        elif not directory.exists():
            directory.mkdir(parents=True)
            for name, text in _FILLER_FILES.items():
                (directory / name).write_text(text)
        if wanted and not wanted.exists():
            wanted.write_text(_NOTE)


def has_run_remotely(worktree: Path) -> bool:
    """Return whether a job of this worktree has run on a machine.

    Even with no placeholder, `setup` may then have installed something in that machine's home directory.
    """
    return _list_file(worktree).exists()


def remove_all(worktree: Path) -> None:
    """Remove a worktree's placeholders, so that a `setup` on the user's machine cannot take one for an install."""
    if has_run_remotely(worktree):
        update(worktree, {}, _read_list(worktree))
        _list_file(worktree).unlink()


def _list_file(worktree: Path) -> Path:
    return git_dirs.git_dir(worktree) / _LIST_FILE


def _read_list(worktree: Path) -> set[str]:
    return set(json.loads(_list_file(worktree).read_bytes())) if has_run_remotely(worktree) else set()
