"""The paths that a ticket may write to."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


@dataclass(frozen=True)
class PathSet:
    """A set of repository paths, given as literal paths, globs and names of projects that do not exist yet."""

    paths: frozenset[str] = frozenset()  # files, and directories with all that is in them
    globs: tuple[str, ...] = ()
    new_projects: frozenset[str] = frozenset()  # names of directories that may be created anywhere
    existing_directories: frozenset[str] = frozenset()  # named as in `new_projects`, but exist and are no projects

    @cached_property
    def _glob_spec(self) -> "GitIgnoreSpec":
        from pathspec import GitIgnoreSpec

        return GitIgnoreSpec.from_lines("/" + glob for glob in self.globs)

    def match_depth(self, path: str) -> int:
        """Return how many leading parts of the path the most specific entry spells out.

        A glob or "." gives 0, and no match gives -1.
        """
        parts = path.split("/")
        for count in range(len(parts), 0, -1):
            prefix = "/".join(parts[:count])
            is_new_project = (
                count < len(parts) and parts[count - 1] in self.new_projects and prefix not in self.existing_directories
            )
            if is_new_project or prefix in self.paths:
                return count
        return 0 if "." in self.paths or (self.globs and self._glob_spec.match_file(path)) else -1


@dataclass(frozen=True)
class Boundary:
    """One Boundary section, resolved against the files of a repository."""

    allowed: PathSet
    forbidden: PathSet
    locks: frozenset[str] = frozenset()  # the lock files of the allowed manifests

    def allows(self, path: str) -> bool:
        """Return whether the path may be written. Where both sets match, the more specific entry wins."""
        allowed_depth = self.allowed.match_depth(path)
        forbidden_depth = self.forbidden.match_depth(path)
        if forbidden_depth < 0:
            return allowed_depth >= 0 or path in self.locks
        # "`src/a`, and nothing else in `src`" allows src/a.
        return allowed_depth >= forbidden_depth > 0


@dataclass(frozen=True)
class Footprint:
    """Everywhere that an assignment may write: the union of its Boundaries, or the whole repository."""

    entries: tuple[str, ...] = ()  # the paths as text, for messages and prompts
    everywhere: bool = False
    boundaries: tuple[Boundary, ...] = ()

    def allows(self, path: str) -> bool:
        return self.everywhere or any(boundary.allows(path) for boundary in self.boundaries)

    def names_exactly(self, path: str) -> bool:
        """Return whether a Boundary names this exact file, and does not merely cover it."""
        return any(path in boundary.allowed.paths for boundary in self.boundaries)

    @staticmethod
    def union(footprints: Iterable["Footprint"]) -> "Footprint":
        parts = list(footprints)
        return Footprint(
            tuple(dict.fromkeys(entry for part in parts for entry in part.entries)),
            any(part.everywhere for part in parts),
            tuple(dict.fromkeys(boundary for part in parts for boundary in part.boundaries)),
        )


EVERYWHERE = Footprint(everywhere=True)
