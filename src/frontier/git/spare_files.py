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

import psutil

from frontier.git.git_dirs import git_dir

if TYPE_CHECKING:
    from frontier.git.objects import Objects

_FILES_THAT_FILTER = (".gitattributes", ".lfsconfig")
_MIN_INDEX_BYTES = 25_000  # about 300 files. Fewer are written more quickly than they are looked over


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

        `old` has been renamed, so nobody can enter it any more. Whoever is in it would follow its directories.
        """
        if _is_in_use(old):
            return
        with contextlib.suppress(OSError):  # then nothing is kept
            garbage = old / target.name
            directories = _list_directories(tracked)
            touched = list(_find_touched(old, checkout, set(tracked), directories))
            garbage.mkdir()
            for n, path in enumerate(touched):
                os.rename(path, garbage / str(n))
            for directory in sorted(directories, reverse=True):
                with contextlib.suppress(OSError):  # it is not empty
                    os.rmdir(old / directory)
            target.mkdir()
            for name in directories.intersection(os.listdir(old)):
                (old / name).rename(target / name)
            self._spares.append((target, checkout))

    def move_into(self, worktree: Path, commit: str, objects: "Objects") -> None:
        """Give spare files, if there are any, to an empty worktree in which git is about to check out `commit`."""
        if not self._spares or _is_sparse(worktree):
            return
        directory, checkout = self._spares.pop()
        if are_files_written_differently(objects, checkout.commit, commit):
            return
        (git_dir(worktree) / "index").write_bytes(checkout.index)
        with contextlib.suppress(OSError):  # another run has emptied the trash. git writes whatever is missing
            for name in os.listdir(directory):
                (directory / name).rename(worktree / name)
            directory.rmdir()


def are_files_written_differently(objects: "Objects", old: str, new: str) -> bool:
    """Return whether a file that is the same in two commits may still be checked out as other bytes."""
    return any(path.rpartition("/")[2] in _FILES_THAT_FILTER for path in objects.changed_paths(old, new))


def is_worth_sparing(worktree: Path) -> bool:
    """Return whether a worktree that has just been checked out should give its files to another later."""
    return not _is_sparse(worktree) and (git_dir(worktree) / "index").stat().st_size >= _MIN_INDEX_BYTES


def _is_sparse(worktree: Path) -> bool:
    """Return whether a worktree is a sparse checkout, whose index holds only for its own patterns."""
    return (git_dir(worktree) / "info/sparse-checkout").exists()


def _is_in_use(directory: Path) -> bool:
    """Return whether a process is inside a directory with a unique name or, as a container may, has a part mounted."""
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            if directory.name in psutil.Process(pid).cwd():
                return True
        with contextlib.suppress(OSError):
            if os.fsencode(directory.name) in Path(f"/proc/{pid}/mountinfo").read_bytes():
                return True
    return False


def _list_directories(files: Collection[str]) -> set[str]:
    directories = set()
    for path in files:
        while (path := path.rpartition("/")[0]) and path not in directories:
            directories.add(path)
    return directories


def _find_touched(root: Path, checkout: FreshCheckout, files: set[str], directories: set[str]) -> Iterator[str]:
    """Yield whatever is in a worktree's tracked directories and is not as the checkout made it."""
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
