"""A log file of bounded size. Of endless output it keeps the start and the end."""

import os
from pathlib import Path

from frontier.disk import open_private

HEAD = 16 << 20  # bytes, written as they come
END = 4 << 20  # bytes, written when the log is closed


def gap_note(size: int) -> bytes:
    """Return the line that takes the place of output which is left out."""
    return f"\n[frontier: {size:,} bytes of output are left out here]\n".encode()


class CappedLog:
    def __init__(self, path: Path) -> None:
        self._file = open_private(path)
        self._room = HEAD
        self._end = bytearray()
        self._left_out = 0

    def write(self, data: bytes) -> None:
        head, rest = data[: self._room], data[self._room :]
        if head:
            self._file.write(head)
            self._room -= len(head)
        elif rest:
            os.utime(self._file.fileno())  # views tell a silent job by its log's time
        self._end += rest
        if len(self._end) > END:
            self._left_out += len(self._end) - END
            del self._end[:-END]

    def close(self) -> None:
        with self._file:
            if self._left_out:
                self._file.write(gap_note(self._left_out))
            if self._end:
                self._file.write(self._end)
