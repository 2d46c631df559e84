"""With no fence, a job can write in the user's checkout. So a run keeps a copy of their uncommitted work meanwhile."""

import asyncio
import contextlib
import filecmp
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from frontier.git.objects import entry_id, hash_file
from frontier.git.repo import Repo
from frontier.workspace import names

_MAX_COPIED_BYTES = 200 << 20  # in one refresh; the smallest files come first
_FOLDER = "your-work"  # in the store

Stamps = dict[str, tuple[int, int]]  # each uncommitted path's size and time; zeros if it is deleted


@dataclass(frozen=True)
class CheckoutChanges:
    """How the user's uncommitted files have changed during a run."""

    changed: list[str]  # the files that were made, edited or deleted
    saved: list[str]  # the files whose earlier content is now only in the copy
    folder: Path | None  # holds the saved files, under 1/, 2/ and so on, the oldest first


class CheckoutBackup:
    """A backup of the uncommitted files in the user's checkout, with a numbered directory for each refresh."""

    def __init__(self, repo: Repo, run: str) -> None:
        self._repo = repo
        self._folder = repo.state_dir / _FOLDER / f"current-{run}"  # if the run is killed, its next invocation looks
        self._first_stamps: Stamps | None = None
        self._latest_stamps: Stamps = {}
        self._lock = asyncio.Lock()

    async def refresh(self) -> None:
        """Copy each uncommitted file that has changed since the last time. No earlier copy is overwritten."""
        async with self._lock:
            now = await self._read_stamps()
            new = {
                path: size for path, (size, time) in now.items() if time and self._latest_stamps.get(path) != now[path]
            }
            if new:
                await asyncio.to_thread(self._copy, new)
            self._latest_stamps = now
            if self._first_stamps is None:
                self._first_stamps = now

    async def finish(self) -> CheckoutChanges:
        """Delete the copies whose content the checkout still has, and return what has changed in the checkout."""
        now = await self._read_stamps()
        first = self._first_stamps or {}
        head = await self._repo.resolve("HEAD")
        saved = await asyncio.to_thread(self._delete_redundant_copies, head)
        changed = {path for path in now if first.get(path) != now[path]}
        changed |= {path for path in first.keys() - now.keys() if not os.path.lexists(self._repo.root / path)}
        changed -= {path for path in first.keys() - now.keys() if not first[path][1]}  # a deletion, now committed
        if not saved:
            shutil.rmtree(self._folder, ignore_errors=True)
            return CheckoutChanges(sorted(changed), [], None)
        choices = (self._folder.with_name(name) for name in names.numbered_names("kept"))
        folder = self._folder.rename(next(choice for choice in choices if not choice.exists()))
        return CheckoutChanges(sorted(changed | saved), sorted(saved), folder)

    async def _read_stamps(self) -> Stamps:
        stamps = {}
        for path in (await self._repo.status(self._repo.root)).paths:
            try:
                stat = (self._repo.root / path).lstat()
                stamps[path.removesuffix("/")] = stat.st_size, stat.st_mtime_ns
            except OSError:
                stamps[path] = 0, 0
        return stamps

    def _copy(self, sizes: dict[str, int]) -> None:
        """Copy files into a new numbered directory, smallest first, until `_MAX_COPIED_BYTES` is reached."""
        self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder.mkdir(exist_ok=True)
        target = self._folder / str(len(os.listdir(self._folder)) + 1)
        room = _MAX_COPIED_BYTES
        for path in sorted(sizes, key=sizes.__getitem__):
            source = self._repo.root / path
            room -= sizes[path]
            if room >= 0 and source.is_file() and not source.is_symlink():
                (target / path).parent.mkdir(parents=True, exist_ok=True)
                with contextlib.suppress(FileNotFoundError, PermissionError):  # just deleted, or not the user's
                    shutil.copy2(source, target / path)

    def _delete_redundant_copies(self, head: str) -> set[str]:
        """Delete each copy whose content is in the checkout or in `head`, and return the paths of the others."""
        saved = set()
        for version in self._folder.glob("*"):
            for copy in [file for file in version.rglob("*") if file.is_file()]:
                path = str(copy.relative_to(version))
                file = self._repo.root / path
                is_there = file.is_file() and filecmp.cmp(copy, file, shallow=False)
                if is_there or (head and entry_id(self._repo.objects.entry(head, path)) == hash_file(copy)):
                    copy.unlink()
                else:
                    saved.add(path)
        return saved
