"""Where a ticket may write."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


@dataclass(frozen=True)
class Places:
    paths: frozenset[str] = frozenset()  # files, and directories with all that is in them
    globs: tuple[str, ...] = ()
    new_projects: frozenset[str] = frozenset()  # a directory of such a name may be made anywhere
    not_new: frozenset[str] = frozenset()  # directories of those names that exist, and are no projects

    @cached_property
    def spec(self) -> "GitIgnoreSpec":
        from pathspec import GitIgnoreSpec

        return GitIgnoreSpec.from_lines("/" + glob for glob in self.globs)

    def closeness(self, path: str) -> int:
        """How much of the path the nearest place spells out; -1 if none holds it."""
        parts = path.split("/")
        for count in range(len(parts), 0, -1):
            above = "/".join(parts[:count])
            new = count < len(parts) and parts[count - 1] in self.new_projects and above not in self.not_new
            if new or above in self.paths:
                return count
        return 0 if "." in self.paths or (self.globs and self.spec.match_file(path)) else -1


@dataclass(frozen=True)
class Boundary:
    inside: Places
    ruled_out: Places
    locks: frozenset[str] = frozenset()  # of the manifests that are inside

    def allows(self, path: str) -> bool:
        inside, out = self.inside.closeness(path), self.ruled_out.closeness(path)
        if path in self.locks and out < 0:
            return True
        # "`src/a`, and nothing else in `src`" allows src/a.
        return inside >= 0 and (out < 0 or inside >= out > 0)


@dataclass(frozen=True)
class Footprint:
    entries: tuple[str, ...] = ()  # for people and prompts
    everywhere: bool = False
    boundaries: tuple[Boundary, ...] = ()

    def allows(self, path: str) -> bool:
        return self.everywhere or any(boundary.allows(path) for boundary in self.boundaries)

    def names(self, path: str) -> bool:
        """Whether a Boundary names this very file, and does not merely cover it."""
        return any(path in boundary.inside.paths for boundary in self.boundaries)

    @staticmethod
    def union(footprints: Iterable["Footprint"]) -> "Footprint":
        parts = list(footprints)
        return Footprint(
            tuple(dict.fromkeys(entry for part in parts for entry in part.entries)),
            any(part.everywhere for part in parts),
            tuple(dict.fromkeys(boundary for part in parts for boundary in part.boundaries)),
        )


EVERYWHERE = Footprint(everywhere=True)
