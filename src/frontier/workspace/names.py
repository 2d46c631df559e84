"""Names for worktrees and branches, which hold across all the runs of a repository."""

import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from frontier.model.assignments import digest


def numbered_names(name: str) -> Iterator[str]:
    """Yield `name`, `name-2`, `name-3` and so on, from which the caller takes the first that is free."""
    return itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2)))


class NameClaims:
    """One run's claims to the paths of worktrees and the names of branches.

    A name is claimed before the ledger has it, and stays claimed for as long as the ledger does. So no run can find
    another's work under a name of its own. A claim is a link to the run's directory, and ends if that is deleted.
    """

    def __init__(self, store: Path, run: Path) -> None:
        self._directory = store / "names"
        self._owner = os.path.relpath(run, self._directory)

    def take(self, name: str) -> bool:
        """Claim a name, and return whether it is now this run's."""
        self._directory.mkdir(parents=True, exist_ok=True)
        link = self._directory / digest(name)
        try:
            link.symlink_to(self._owner)
        except FileExistsError:
            return _read_owner(link) == self._owner
        return True

    def release_all_but(self, kept: Iterable[str]) -> None:
        """Give up this run's other claims, and remove those of runs that have been deleted."""
        kept_links = set(map(digest, kept))
        for link in self._directory.glob("*"):
            owner = _read_owner(link)
            is_spare = owner == self._owner and link.name not in kept_links
            if is_spare or (owner and not (self._directory / owner).exists()):
                link.unlink(missing_ok=True)


def _read_owner(link: Path) -> str:
    try:
        return os.readlink(link)
    except OSError:  # its run has just given it up
        return ""
