"""A job's output, on the machine's disk until the user's machine has fetched it."""

import asyncio
import os
import struct
import tempfile
from pathlib import Path

from frontier.execute.job import Printed
from frontier.execute.secrets import Secrets, Sieve

_HEADER = struct.Struct("!?I")  # whether it is stdout, and its size
_MOST_AT_ONCE = 4 << 20  # bytes


class Spool:
    """It hides this machine's secrets, which the user's does not know, and names the worktree as the user does."""

    def __init__(self, directory: Path, secrets: Secrets, copy: Path, worktree: str) -> None:
        self.has_news = asyncio.Event()
        self._file = tempfile.TemporaryFile(dir=directory)  # noqa: SIM115 (`close` does)
        self._fetched = self._written = 0
        self._sieves = {is_stdout: Sieve(secrets) for is_stdout in (True, False)}
        self._held = {True: b"", False: b""}  # what may be the start of the copy's path
        self._copy, self._worktree = os.fsencode(copy), os.fsencode(worktree)

    @property
    def is_empty(self) -> bool:
        return self._fetched == self._written

    def feed(self, printed: Printed, is_last: bool = False) -> None:
        stream = printed.is_stdout
        data = self._held[stream] + self._sieves[stream].feed(printed.data, is_last)
        data = data.replace(self._copy, self._worktree)
        held = 0 if is_last else max(n for n in range(len(self._copy)) if data.endswith(self._copy[:n]))
        data, self._held[stream] = data[: len(data) - held], data[len(data) - held :]
        if data:
            self._file.seek(self._written)
            self._written += self._file.write(_HEADER.pack(stream, len(data)) + data)
            self.has_news.set()

    def flush(self) -> None:
        for is_stdout in (True, False):
            self.feed(Printed(b"", is_stdout), is_last=True)
        self.has_news.set()

    def fetch(self) -> list[Printed]:
        pieces = []
        end = min(self._written, self._fetched + _MOST_AT_ONCE)
        self._file.seek(self._fetched)
        while self._fetched < end:
            is_stdout, size = _HEADER.unpack(self._file.read(_HEADER.size))
            pieces.append(Printed(self._file.read(size), is_stdout))
            self._fetched += _HEADER.size + size
        if self.is_empty:
            self.has_news.clear()
        return pieces

    def close(self) -> None:
        self._file.close()
