"""The untouched files of finished worktrees, with which new worktrees begin, so that git need write only the rest.

A file counts as untouched if the file system has noted no change to it since git checked it out. The new worktree
also gets the index of that checkout, and not the one that jobs have had, so git compares each file once more.
"""

import contextlib
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from frontier.git.git_dirs import git_dir

if TYPE_CHECKING:
    from frontier.git.objects import Objects


@dataclass(frozen=True)
class FreshCheckout:
    """A worktree as git left it, before any hook or job."""

    commit: str
    index: bytes
    ended_ns: int  # by the file system's clock. Whatever is changed later has at least this change time
    directory_mode: int

    @classmethod
    def read(cls, worktree: Path, commit: str) -> "FreshCheckout":
        index = git_dir(worktree) / "index"
        return cls(commit, index.read_bytes(), index.stat().st_mtime_ns, worktree.stat().st_mode)


class SpareFiles:
    """The spare files that one invocation has collected. They are kept under trash names, so a kill leaves no task."""

    def __init__(self) -> None:
        self.checkouts: dict[Path, FreshCheckout] = {}  # by worktree, for those that may give their files later
        self._spares: list[tuple[Path, FreshCheckout]] = []

    def collect(self, old: Path, checkout: FreshCheckout, tracked: Collection[str], target: Path) -> None:
        """Move the untouched files of a worktree that has been given up to `target`, but for those at its top.

        The worktree's own directory is not used again, since a shell or a container may still be in it.
        """
        with contextlib.suppress(OSError):  # then nothing is kept
            garbage = old / target.name
            touched = list(_find_touched(old, checkout, tracked))
            garbage.mkdir()
            for n, path in enumerate(touched):
                os.rename(path, garbage / str(n))
            target.mkdir()
            for name in {path.partition("/")[0] for path in tracked if "/" in path}.intersection(os.listdir(old)):
                (old / name).rename(target / name)
            self._spares.append((target, checkout))

    def move_into(self, worktree: Path, commit: str, objects: "Objects") -> None:
        """Give spare files, if there are any, to an empty worktree in which git is about to check out `commit`."""
        if not self._spares:
            return
        directory, checkout = self._spares.pop()
        # New attributes change how a file is written, though its blob is the same.
        if any(Path(path).name == ".gitattributes" for path in objects.changed_paths(checkout.commit, commit)):
            return
        (git_dir(worktree) / "index").write_bytes(checkout.index)
        with contextlib.suppress(OSError):  # another run has emptied the trash. git writes whatever is missing
            for name in os.listdir(directory):
                (directory / name).rename(worktree / name)
            directory.rmdir()


def _find_touched(root: Path, checkout: FreshCheckout, tracked: Collection[str]) -> Iterator[str]:
    """Yield whatever is in a worktree's tracked directories and is not as the checkout made it."""
    files = set(tracked)
    directories = set()
    for path in files:
        while (path := path.rpartition("/")[0]) and path not in directories:
            directories.add(path)
    waiting = [""]
    while waiting:
        prefix = waiting.pop()
        with os.scandir(root / prefix) as entries:
            for entry in entries:
                path = prefix + entry.name
                if not prefix and path not in directories:
                    continue
                stat = entry.stat(follow_symlinks=False)
                if path in directories and stat.st_mode == checkout.directory_mode:
                    waiting.append(f"{path}/")
                elif path not in files or entry.is_dir(follow_symlinks=False) or stat.st_ctime_ns >= checkout.ended_ns:
                    yield entry.path
