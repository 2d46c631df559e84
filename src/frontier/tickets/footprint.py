"""From the Boundary that a ticket states to its footprint in a repository."""

import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache

from frontier.model.footprint import EVERYWHERE, Boundary, Footprint, Places
from frontier.model.tickets import Ticket, TicketStatus
from frontier.tickets.lock_files import LockFiles

MANIFESTS = ("package.json", "pyproject.toml", "go.mod", "Cargo.toml", "pom.xml", "build.gradle", "build.gradle.kts")
PROJECT_FILES = (".csproj", ".fsproj", ".vbproj")
MOST_ALTERNATIVES = 256


def resolve(boundary: Sequence[str], files: Collection[str], locks: LockFiles | None = None) -> Footprint:
    """The footprint of one Boundary, in a repository that tracks these files."""
    if not boundary:
        return EVERYWHERE
    inside = _places([entry for entry in boundary if not entry.startswith("!")], files)
    banned = [entry[1:] for entry in boundary if entry.startswith("!")]
    ruled_out = _places([place for entry in banned for place in _at_any_depth(entry, files)], files)
    entries = tuple(f"not {entry[1:]}" if entry.startswith("!") else entry for entry in boundary)
    stated = Boundary(inside, ruled_out)
    whole = replace(stated, locks=(locks or LockFiles(files)).following(stated))
    gained = sorted(lock for lock in whole.locks if lock in files and whole.allows(lock) and not stated.allows(lock))
    return Footprint((*entries, *gained), boundaries=(whole,))


def footprint_of(ticket: Ticket, files: Collection[str], locks: LockFiles | None = None) -> Footprint:
    """The union of a ticket's Boundary and its tasks'. One that has none adds nothing, unless none has any."""
    parts = [part for part in (ticket, *ticket.tasks) if part.boundary and part.state is not TicketStatus.DROPPED]
    return Footprint.union(resolve(part.boundary, files, locks) for part in parts) if parts else EVERYWHERE


def _at_any_depth(entry: str, files: Collection[str]) -> list[str]:
    """Where `migrations` or `*.snap` is ruled out, so are `app/migrations` and `app/a.snap`."""
    name = entry.rstrip("/")
    if "/" in name or "\\" in name:
        return [entry]
    if re.search(r"[*?]", name):
        return [f"**/{entry}"]
    _, directories, top = _index(tuple(files))
    if name in top:
        return [entry]
    return [entry, *directories.get(name, ()), *(file for file in files if file.endswith(f"/{name}"))]


def _places(entries: list[str], files: Collection[str]) -> Places:
    paths: set[str] = set()
    globs: list[str] = []
    new: set[str] = set()
    not_new: set[str] = set()
    for entry in (choice for written in entries for choice in _alternatives(written.replace("\\", "/"))):
        path = posixpath.normpath(entry)
        paths.add(path)  # also of a glob: app/[id] is a real directory
        if re.search(r"[*?]|\[\w-\w\]", path):
            globs.append(re.sub(r"\[(?![^\]/]*\w-\w[^\]/]*\])", r"\\[", path))
        elif "/" not in entry and path != ".":
            projects, directories, top = _index(tuple(files))
            paths.update(projects.get(path, ()))
            if path not in projects and path not in top:
                new.add(path)
                not_new.update(directories.get(path, ()))
    return Places(frozenset(paths), tuple(globs), frozenset(new), frozenset(not_new))


def _alternatives(entry: str) -> list[str]:
    """`a.{c,h}` is a.c and a.h."""
    found = [""]
    for n, part in enumerate(re.split(r"\{([^{},]*,[^{}]*)\}", entry)):
        choices = [choice.strip() for choice in part.split(",")] if n % 2 else [part]
        found = [start + choice for start in found for choice in choices][:MOST_ALTERNATIVES]
    return [alternative for alternative in found if alternative]


@lru_cache(maxsize=1)
def _index(files: tuple[str, ...]) -> tuple[dict[str, set[str]], dict[str, set[str]], set[str]]:
    """Project directories by name, all directories by name, and the names at the root."""
    projects: dict[str, set[str]] = {}
    directories: dict[str, set[str]] = {}
    for file in files:
        directory, _, name = file.rpartition("/")
        if directory and (name in MANIFESTS or name.endswith(PROJECT_FILES)):
            projects.setdefault(posixpath.basename(directory), set()).add(directory)
        if name.endswith(PROJECT_FILES):
            projects.setdefault(name.rpartition(".")[0], set()).add(directory or ".")
        while directory:
            named = directories.setdefault(posixpath.basename(directory), set())
            if directory in named:
                break
            named.add(directory)
            directory = posixpath.dirname(directory)
    return projects, directories, {file.partition("/")[0] for file in files}
