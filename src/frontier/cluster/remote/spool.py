"""A job's output, kept on its machine until the user's machine has fetched it."""

import asyncio
import os
from collections import deque
from pathlib import Path

from frontier.jobs.capped_log import gap_note
from frontier.jobs.job import OutputChunk
from frontier.jobs.secrets import Secrets, StreamRedactor

_MAX_QUEUED = 64 << 20  # bytes. If a job prints faster than the network carries, the oldest are dropped
_MAX_PER_REPLY = 4 << 20  # bytes


class Spool:
    """A bounded queue of a job's output.

    It hides this machine's secrets, which the user's machine does not know, and names the worktree as the user does.
    """

    def __init__(self, secrets: Secrets, copy: Path, worktree: str) -> None:
        self.has_output = asyncio.Event()
        self._pieces: deque[OutputChunk] = deque()
        self._size = self._left_out = 0
        self._redactors = {is_stdout: StreamRedactor(secrets) for is_stdout in (True, False)}
        self._held = {True: b"", False: b""}  # what may be the start of the copy's path
        self._copy, self._worktree = os.fsencode(copy), os.fsencode(worktree)

    @property
    def is_empty(self) -> bool:
        return not self._pieces

    def feed(self, printed: OutputChunk, is_last: bool = False) -> None:
        stream = printed.is_stdout
        data = self._held[stream] + self._redactors[stream].feed(printed.data, is_last)
        data = data.replace(self._copy, self._worktree)
        held = 0 if is_last else max(n for n in range(len(self._copy)) if data.endswith(self._copy[:n]))
        data, self._held[stream] = data[: len(data) - held], data[len(data) - held :]
        if data:
            self._pieces.append(OutputChunk(data, stream))
            self._size += len(data)
            self.has_output.set()
        while self._size > _MAX_QUEUED:
            dropped = len(self._pieces.popleft().data)
            self._size -= dropped
            self._left_out += dropped

    def flush(self) -> None:
        for is_stdout in (True, False):
            self.feed(OutputChunk(b"", is_stdout), is_last=True)
        self.has_output.set()

    def fetch(self) -> list[OutputChunk]:
        """Remove and return the oldest output, up to a size that suits one reply."""
        pieces = []
        if self._left_out:
            pieces.append(OutputChunk(gap_note(self._left_out), is_stdout=False))
            self._left_out = 0
        rest = max(self._size - _MAX_PER_REPLY, 0)
        while self._size > rest:
            pieces.append(self._pieces.popleft())
            self._size -= len(pieces[-1].data)
        if self.is_empty:
            self.has_output.clear()
        return pieces
