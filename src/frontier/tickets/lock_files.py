"""Which lock files must follow a change to which manifests."""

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
    """Of one tree. A lock covers the manifest beside it, and those which that one names, as a workspace does."""

    def __init__(self, files: Collection[str] = (), read: Callable[[str], bytes] = lambda _: b"") -> None:
        self._files = files
        self._read = read

    def following(self, boundary: Boundary) -> frozenset[str]:
        """The locks of the manifests that it allows. They need not exist yet."""
        own = {*filter(boundary.allows, self._manifests), *filter(boundary.allows, self._to_come(boundary))}
        found = {lock for manifest in own for lock in self._beside(manifest)}
        above = {str(directory) for manifest in own for directory in PurePosixPath(manifest).parents}
        for manifest in self._naming(own):
            is_root = _directory(manifest) in above  # a fellow member, which only uses the package, has no lock to make
            found.update(lock for lock in self._beside(manifest) if is_root or lock in self._files)
        return frozenset(found)

    def _beside(self, manifest: str) -> list[str]:
        directory, name = posixpath.split(manifest)
        compiled = f"{manifest.removesuffix('.in')}.txt"  # by pip-compile
        if name.endswith(".in") and compiled in self._files:
            return [compiled]
        return [posixpath.join(directory, lock) for lock in _locks_of(name)]

    def _naming(self, start: set[str]) -> set[str]:
        """The manifests that name one of these, directly or through others."""
        found: set[str] = set()
        waiting = list(start)
        while waiting:
            named = waiting.pop()
            directory, kinds = _directory(named), _locks_of(posixpath.basename(named))
            globbing = (manifest for manifest, globs in self._globs.items() if _matches(globs, directory))
            for manifest in {*self._named_by.get(directory, ()), *globbing} - found:
                is_left_out = _matches(self._left_out[manifest], directory, or_above=True)
                if kinds & _locks_of(posixpath.basename(manifest)) and not is_left_out:
                    found.add(manifest)
                    waiting.append(manifest)
        return found

    def _to_come(self, boundary: Boundary) -> Iterator[str]:
        """The manifests of the packages that a ticket may be about to make."""
        projects = {_directory(manifest) for manifest in self._manifests} - {"."}
        for path in boundary.inside.paths:
            directory = PurePosixPath(path.removesuffix("/**"))
            if "*" in str(directory) or path in self._files:
                continue
            if _locks_of(directory.name):
                yield path
            elif not directory.suffix and projects.isdisjoint(map(str, (directory, *directory.parents))):
                yield from (str(directory / name) for name in _PLAIN_NAMES if str(directory) not in self._directories)

    @cached_property
    def _directories(self) -> set[str]:
        holders = {posixpath.dirname(file) for file in self._files}
        return {str(above) for holder in holders for above in (holder, *PurePosixPath(holder).parents)}

    @cached_property
    def _manifests(self) -> list[str]:
        return [
            file
            for file in self._files
            if _locks_of(file.rpartition("/")[2]) or (file.endswith(".in") and manifests.is_manifest(file))
        ]

    @cached_property
    def _paths(self) -> dict[str, list[str]]:
        readable = filter(manifests.is_manifest, self._manifests)
        return {manifest: manifests.named_paths(manifest, self._read(manifest)) for manifest in readable}

    @cached_property
    def _named_by(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for manifest, paths in self._paths.items():
            for path in paths:
                found.setdefault(path, []).append(manifest)
        return found

    @cached_property
    def _globs(self) -> dict[str, list[str]]:
        found = {manifest: [p for p in paths if "*" in p and p[0] != "!"] for manifest, paths in self._paths.items()}
        return {manifest: globs for manifest, globs in found.items() if globs}

    @cached_property
    def _left_out(self) -> dict[str, list[str]]:
        return {manifest: [path[1:] for path in paths if path[0] == "!"] for manifest, paths in self._paths.items()}


def _locks_of(name: str) -> frozenset[str]:
    return _locks_of_pattern(name if name in _PLAIN_NAMES else f"*.{name.rpartition('.')[2]}")


@cache
def _locks_of_pattern(pattern: str) -> frozenset[str]:
    return frozenset(lock for lock, patterns in LOCKS.items() if pattern in patterns)


def _directory(file: str) -> str:
    return posixpath.dirname(file) or "."


def _matches(globs: list[str], directory: str, or_above: bool = False) -> bool:
    parts = directory.split("/")
    counts = range(1 if or_above else len(parts), len(parts) + 1)
    return any(_fits(glob.split("/"), parts[:count]) for glob in globs for count in counts)


def _fits(glob: list[str], parts: list[str]) -> bool:
    """Unlike in a .gitignore, `packages/*` does not cover what is inside each package."""
    if not glob:
        return not parts
    if glob[0] == "**":
        return any(_fits(glob[1:], parts[skipped:]) for skipped in range(len(parts) + 1))
    return bool(parts) and fnmatch.fnmatchcase(parts[0], glob[0]) and _fits(glob[1:], parts[1:])
