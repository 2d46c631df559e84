"""Locks between processes. Each is the kernel's lock on a file, so it ends with its owner."""

import asyncio
import contextlib
import fcntl
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

_RETRY_INTERVAL = 0.005  # seconds


@contextlib.contextmanager
def try_lock(file: Path, shared: bool = False) -> Iterator[bool]:
    """Hold a file's lock if nobody else does, and yield whether that is so. The file is made if it is missing."""
    with file.open("a") as opened:
        try:
            fcntl.flock(opened, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
            is_taken = True
        except BlockingIOError:
            is_taken = False
        yield is_taken


@contextlib.asynccontextmanager
async def wait_for_lock(file: Path) -> AsyncIterator[None]:
    """Hold a file's lock, once whoever has it lets go. The wait can be cancelled."""
    while True:
        with try_lock(file) as is_taken:
            if is_taken:
                yield
                return
        await asyncio.sleep(_RETRY_INTERVAL)


def is_locked(file: Path) -> bool:
    """Return whether somebody holds a file's lock."""
    if not file.exists():
        return False
    with try_lock(file) as is_taken:
        return not is_taken
