"""Appending to a ledger. Only the engine does, and only while it holds the run's lock."""

import asyncio
import os
import time
from pathlib import Path

from frontier.disk import open_private
from frontier.ledger.records import FORMAT, Record, Upgraded, encode
from frontier.ledger.storage import Listener, Reader


class Ledger:
    """A run's ledger file, open for appending."""

    def __init__(self, directory: Path, replay: Listener) -> None:
        """Open or create the ledger in a run's directory, and give `replay` each record that it holds already."""
        reader = Reader(directory)
        reader.replay(replay)
        (directory / "logs").mkdir(parents=True, exist_ok=True)
        directory.chmod(0o700)
        self._path = reader.path
        self._format = reader.format
        self._size = reader.size
        self._file = open_private(self._path)
        self._file.truncate(self._size)  # a line that a kill cut short

    def append(self, record: Record, at: float = 0) -> float:
        """Write a record as a whole line, and return the record's time."""
        at = at or time.time()
        data = encode(at, record)
        if self._format < FORMAT:
            data = encode(at, Upgraded(FORMAT)) + data
        try:
            rest = data
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError:
            self._file.truncate(self._size)  # a full disk must not leave half a line before the next
            raise
        self._size += len(data)
        self._format = FORMAT
        return at

    async def sync(self) -> None:
        """Make what has been appended survive a power cut."""
        await asyncio.to_thread(os.fsync, self._file.fileno())

    def close(self, last_active: float) -> None:
        """Close the file and set its time to `last_active`. Runs are sorted by that, and tidying up must not count."""
        self._file.close()
        os.utime(self._path, (last_active, last_active))
