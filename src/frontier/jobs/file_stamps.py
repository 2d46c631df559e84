"""Telling whether anything has written in a directory, as git's index does: by each file's size, time and inode."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path
from stat import S_ISDIR

Stamps = dict[str, tuple[int, ...]]  # by absolute path; a directory's is empty


def read(places: Iterable[Path]) -> Stamps:
    """Return the stamps of these files and of all that is in these directories.

    `__pycache__` is left out. Python writes there whenever it imports, and checks what it finds against the source.
    """
    found: Stamps = {}
    pending = list(map(str, places))
    while pending:
        path = pending.pop()
        with contextlib.suppress(OSError):  # the file has gone, or cannot be read
            stat = os.lstat(path)
            if S_ISDIR(stat.st_mode):
                found[path] = ()
                pending += (os.path.join(path, name) for name in os.listdir(path) if name != "__pycache__")
            else:
                # Not the time of the last change of status, which another hard link to a package store's file moves.
                found[path] = stat.st_size, stat.st_mtime_ns, stat.st_ino, stat.st_mode
    return found
