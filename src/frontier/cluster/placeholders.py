"""Installs and caches stay on the machine that made them. In the user's worktree, a stand-in takes each one's place.

So a lane needs to know nothing of clusters. It keeps or deletes a stand-in as it would the directory, and the machine
does the same before its next job there. A stand-in's mark changes with the directory, so any write there shows.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from frontier.git import git_dirs
from frontier.jobs import builds, file_stamps
from frontier.jobs.checkouts import is_python_environment
from frontier.jobs.environment import build_directory

BUILDS = ".git"  # names the worktree's own build directories, which are in its git directory
_LIST = "frontier-stand-ins.json"  # in the git directory of a worktree whose jobs have run on a machine
_CACHE_TAG = "CACHEDIR.TAG"
_FURNITURE = {".gitignore": "*\n"}  # only dot files, which a hook's build passes over
_NOTE = "What belongs in this directory is on a machine of the cluster. To work here, run your setup command.\n"


def directory(worktree: Path, path: str) -> Path:
    return build_directory(worktree) if path == BUILDS else worktree / path


def can_be_made_again(worktree: Path, path: str, caches: Collection[str]) -> bool:
    place = worktree / path
    is_named = any(name in caches for name in (path, f"{path}/", place.name, f"{place.name}/"))
    return (
        is_named
        or place.name in ("__pycache__", "node_modules")
        or (place / _CACHE_TAG).exists()
        or is_python_environment(place)
    )


def is_marked(worktree: Path, path: str) -> bool:
    return builds.is_stand_in(directory(worktree, path))


def marks_for(worktree: Path, paths: Iterable[str]) -> dict[str, str]:
    """On the machine that has the real directories."""
    marks = {}
    for path in paths:
        stamps = sorted(file_stamps.of([directory(worktree, path)]).items())
        marks[path] = hashlib.sha1(ascii(stamps).encode()).hexdigest()[:12]
    return marks


def put(worktree: Path, marks: Mapping[str, str], earlier: Iterable[str]) -> None:
    """On the user's machine, where `setup` may have made a real directory of the same name for the hooks."""
    listed = _listed(worktree)
    if not has_been_away(worktree) or marks.keys() - listed:
        new = _list_of(worktree).with_suffix(".new")
        new.write_text(json.dumps([*(listed | marks.keys())]))
        new.replace(_list_of(worktree))
    for path in {*earlier, *marks}:
        place = directory(worktree, path)
        wanted = place / f"{builds.STAND_IN}{marks[path]}" if path in marks else None
        for mark in set(place.glob(f"{builds.STAND_IN}*")) - {wanted}:
            mark.unlink()
        if wanted is None:
            if place.is_dir() and set(os.listdir(place)) <= _FURNITURE.keys():
                shutil.rmtree(place)
        elif not place.exists():
            place.mkdir(parents=True)
            for name, text in _FURNITURE.items():
                (place / name).write_text(text)
        if wanted and not wanted.exists():
            wanted.write_text(_NOTE)


def has_been_away(worktree: Path) -> bool:
    """Even with no stand-in, `setup` may have installed something in that machine's home directory."""
    return _list_of(worktree).exists()


def remove_all(worktree: Path) -> None:
    """Before `setup` runs on the user's machine, which might take a stand-in for an install."""
    if has_been_away(worktree):
        put(worktree, {}, _listed(worktree))
        _list_of(worktree).unlink()


def _list_of(worktree: Path) -> Path:
    return git_dirs.git_dir(worktree) / _LIST


def _listed(worktree: Path) -> set[str]:
    return set(json.loads(_list_of(worktree).read_bytes())) if has_been_away(worktree) else set()
