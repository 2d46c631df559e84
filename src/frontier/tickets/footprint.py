"""Resolves a ticket's Boundary against the files of a repository, to give its footprint."""

import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache

from frontier.model.footprint import EVERYWHERE, Boundary, Footprint, PathSet
from frontier.model.tickets import Ticket, TicketStatus
from frontier.tickets.lock_files import LockFiles

_PROJECT_MANIFESTS = (
    "package.json",
    "pyproject.toml",
    "go.mod",
    "Cargo.toml",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
)
_PROJECT_SUFFIXES = (".csproj", ".fsproj", ".vbproj")
MAX_BRACE_EXPANSIONS = 256


def resolve_boundary(boundary: Sequence[str], files: Collection[str], locks: LockFiles | None = None) -> Footprint:
    """Return the footprint of one Boundary, in a repository that tracks `files`."""
    if not boundary:
        return EVERYWHERE
    allowed = _build_path_set([entry for entry in boundary if not entry.startswith("!")], files)
    banned = [entry[1:] for entry in boundary if entry.startswith("!")]
    forbidden = _build_path_set([place for entry in banned for place in _at_any_depth(entry, files)], files)
    entries = tuple(f"not {entry[1:]}" if entry.startswith("!") else entry for entry in boundary)
    stated = Boundary(allowed, forbidden)
    with_locks = replace(stated, locks=(locks or LockFiles(files)).locks_for(stated))
    added_locks = sorted(
        lock for lock in with_locks.locks if lock in files and with_locks.allows(lock) and not stated.allows(lock)
    )
    return Footprint((*entries, *added_locks), boundaries=(with_locks,))


def resolve_footprint(ticket: Ticket, files: Collection[str], locks: LockFiles | None = None) -> Footprint:
    """Return the union of the Boundaries of a ticket and its tasks, or the whole repository if none has one."""
    parts = [part for part in (ticket, *ticket.tasks) if part.boundary and part.state is not TicketStatus.DROPPED]
    return Footprint.union(resolve_boundary(part.boundary, files, locks) for part in parts) if parts else EVERYWHERE


def _at_any_depth(entry: str, files: Collection[str]) -> list[str]:
    """Expand a forbidden bare name to any depth: `migrations` also forbids `app/migrations`, and `*.snap` forbids
    `app/a.snap`.
    """
    name = entry.rstrip("/")
    if "/" in name or "\\" in name:
        return [entry]
    if re.search(r"[*?]", name):
        return [f"**/{entry}"]
    _, directories, top = _index_directories(tuple(files))
    if name in top:
        return [entry]
    return [entry, *directories.get(name, ()), *(file for file in files if file.endswith(f"/{name}"))]


def _build_path_set(entries: list[str], files: Collection[str]) -> PathSet:
    """Sort Boundary entries into paths and globs. A bare name may stand for a project anywhere in the tree."""
    paths: set[str] = set()
    globs: list[str] = []
    new_projects: set[str] = set()
    existing_directories: set[str] = set()
    for entry in (choice for written in entries for choice in _expand_braces(written.replace("\\", "/"))):
        path = posixpath.normpath(entry)
        paths.add(path)  # a glob is kept as a path too, since app/[id] is a real directory
        if re.search(r"[*?]|\[\w-\w\]", path):
            globs.append(re.sub(r"\[(?![^\]/]*\w-\w[^\]/]*\])", r"\\[", path))
        elif "/" not in entry and path != ".":
            projects, directories, top = _index_directories(tuple(files))
            paths.update(projects.get(path, ()))
            if path not in projects and path not in top:
                new_projects.add(path)
                existing_directories.update(directories.get(path, ()))
    return PathSet(frozenset(paths), tuple(globs), frozenset(new_projects), frozenset(existing_directories))


def _expand_braces(entry: str) -> list[str]:
    """Expand `a.{c,h}` to a.c and a.h."""
    expansions = [""]
    for n, part in enumerate(re.split(r"\{([^{},]*,[^{}]*)\}", entry)):
        choices = [choice.strip() for choice in part.split(",")] if n % 2 else [part]
        expansions = [start + choice for start in expansions for choice in choices][:MAX_BRACE_EXPANSIONS]
    return [alternative for alternative in expansions if alternative]


@lru_cache(maxsize=1)
def _index_directories(files: tuple[str, ...]) -> tuple[dict[str, set[str]], dict[str, set[str]], set[str]]:
    """Return the project directories by name, all directories by name, and the names at the root."""
    projects: dict[str, set[str]] = {}
    directories: dict[str, set[str]] = {}
    for file in files:
        directory, _, name = file.rpartition("/")
        if directory and (name in _PROJECT_MANIFESTS or name.endswith(_PROJECT_SUFFIXES)):
            projects.setdefault(posixpath.basename(directory), set()).add(directory)
        if name.endswith(_PROJECT_SUFFIXES):
            projects.setdefault(name.rpartition(".")[0], set()).add(directory or ".")
        while directory:
            named = directories.setdefault(posixpath.basename(directory), set())
            if directory in named:
                break
            named.add(directory)
            directory = posixpath.dirname(directory)
    return projects, directories, {file.partition("/")[0] for file in files}
