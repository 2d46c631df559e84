"""Finds the lock files that must change when a manifest changes."""

import fnmatch
import posixpath
from collections.abc import Callable, Collection, Iterator
from functools import cache, cached_property
from pathlib import PurePosixPath

from frontier.model.footprint import Boundary
from frontier.model.project_files import LOCKS
from frontier.tickets import manifests

_PLAIN_NAMES = {name for names in LOCKS.values() for name in names if "*" not in name}


class LockFiles:
    """The lock files of one tree.

    A lock covers the manifest beside it, and the manifests that one names, as a workspace does.
    """

    def __init__(self, files: Collection[str] = (), read: Callable[[str], bytes] = lambda _: b"") -> None:
        self._files = files
        self._read = read

    def locks_for(self, boundary: Boundary) -> frozenset[str]:
        """Return the lock files of the manifests that the boundary allows. The lock files need not exist yet."""
        allowed = {
            *filter(boundary.allows, self._manifests),
            *filter(boundary.allows, self._future_manifests(boundary)),
        }
        locks = {lock for manifest in allowed for lock in self._locks_beside(manifest)}
        above = {str(directory) for manifest in allowed for directory in PurePosixPath(manifest).parents}
        for manifest in self._dependents(allowed):
            is_root = _directory(manifest) in above  # a fellow member, which only uses the package, has no lock to make
            locks.update(lock for lock in self._locks_beside(manifest) if is_root or lock in self._files)
        return frozenset(locks)

    def _locks_beside(self, manifest: str) -> list[str]:
        """Return the lock files that a manifest could have in its own directory."""
        directory, name = posixpath.split(manifest)
        compiled = f"{manifest.removesuffix('.in')}.txt"  # by pip-compile
        if name.endswith(".in") and compiled in self._files:
            return [compiled]
        return [posixpath.join(directory, lock) for lock in _lock_names(name)]

    def _dependents(self, start: set[str]) -> set[str]:
        """Return the manifests that name a manifest in `start`, directly or through others."""
        dependents: set[str] = set()
        waiting = list(start)
        while waiting:
            named = waiting.pop()
            directory, kinds = _directory(named), _lock_names(posixpath.basename(named))
            globbing = (manifest for manifest, globs in self._member_globs.items() if _matches_any(globs, directory))
            for manifest in {*self._named_by.get(directory, ()), *globbing} - dependents:
                is_left_out = _matches_any(self._excluded_globs[manifest], directory, or_above=True)
                if kinds & _lock_names(posixpath.basename(manifest)) and not is_left_out:
                    dependents.add(manifest)
                    waiting.append(manifest)
        return dependents

    def _future_manifests(self, boundary: Boundary) -> Iterator[str]:
        """Yield the manifests of the packages that a ticket with this boundary may be about to create."""
        projects = {_directory(manifest) for manifest in self._manifests} - {"."}
        for path in boundary.allowed.paths:
            directory = PurePosixPath(path.removesuffix("/**"))
            if "*" in str(directory) or path in self._files:
                continue
            if _lock_names(directory.name):
                yield path
            elif not directory.suffix and projects.isdisjoint(map(str, (directory, *directory.parents))):
                yield from (str(directory / name) for name in _PLAIN_NAMES if str(directory) not in self._directories)

    @cached_property
    def _directories(self) -> set[str]:
        """Return every directory of the tree."""
        parents = {posixpath.dirname(file) for file in self._files}
        return {str(above) for parent in parents for above in (parent, *PurePosixPath(parent).parents)}

    @cached_property
    def _manifests(self) -> list[str]:
        return [
            file
            for file in self._files
            if _lock_names(file.rpartition("/")[2]) or (file.endswith(".in") and manifests.is_manifest(file))
        ]

    @cached_property
    def _named_paths(self) -> dict[str, list[str]]:
        """Map each manifest to the paths and globs that it names."""
        readable = filter(manifests.is_manifest, self._manifests)
        return {manifest: manifests.parse_local_paths(manifest, self._read(manifest)) for manifest in readable}

    @cached_property
    def _named_by(self) -> dict[str, list[str]]:
        """Map each path to the manifests that name it."""
        named_by: dict[str, list[str]] = {}
        for manifest, paths in self._named_paths.items():
            for path in paths:
                named_by.setdefault(path, []).append(manifest)
        return named_by

    @cached_property
    def _member_globs(self) -> dict[str, list[str]]:
        """Map each manifest to the paths that it names with a `*`, without exclusions or manifests that have none."""
        by_manifest = {
            manifest: [p for p in paths if "*" in p and p[0] != "!"] for manifest, paths in self._named_paths.items()
        }
        return {manifest: globs for manifest, globs in by_manifest.items() if globs}

    @cached_property
    def _excluded_globs(self) -> dict[str, list[str]]:
        """Map each manifest to the paths and globs that its workspace excludes."""
        return {
            manifest: [path[1:] for path in paths if path[0] == "!"] for manifest, paths in self._named_paths.items()
        }


def _lock_names(name: str) -> frozenset[str]:
    """Return the names of the lock files for a manifest with this name; empty if the file is no manifest."""
    return _lock_names_for_pattern(name if name in _PLAIN_NAMES else f"*.{name.rpartition('.')[2]}")


@cache
def _lock_names_for_pattern(pattern: str) -> frozenset[str]:
    return frozenset(lock for lock, patterns in LOCKS.items() if pattern in patterns)


def _directory(file: str) -> str:
    return posixpath.dirname(file) or "."


def _matches_any(globs: list[str], directory: str, or_above: bool = False) -> bool:
    """Return whether a glob matches the directory or, with `or_above`, one of its parents."""
    parts = directory.split("/")
    counts = range(1 if or_above else len(parts), len(parts) + 1)
    return any(_matches_glob(glob.split("/"), parts[:count]) for glob in globs for count in counts)


def _matches_glob(glob: list[str], parts: list[str]) -> bool:
    """Return whether a path's parts match a glob's.

    Unlike in a .gitignore, `packages/*` does not cover what is inside each package.
    """
    if not glob:
        return not parts
    if glob[0] == "**":
        return any(_matches_glob(glob[1:], parts[skipped:]) for skipped in range(len(parts) + 1))
    return bool(parts) and fnmatch.fnmatchcase(parts[0], glob[0]) and _matches_glob(glob[1:], parts[1:])
