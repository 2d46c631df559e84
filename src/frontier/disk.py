"""Writing files safely."""

import os
import tempfile
from pathlib import Path
from typing import IO


def open_private(path: Path) -> IO[bytes]:
    """Open for appending, unbuffered and readable by the user alone: logs hold whatever agents saw."""
    return open(path, "ab", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600))


def write_atomically(path: Path, text: str) -> None:
    """A reader, or a crash, sees the old file or the new one."""
    target = path.resolve()
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".frontier-") as directory:
        temporary = Path(directory, "new")
        with temporary.open("wb") as file:
            file.write(text.encode(errors="surrogateescape"))
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            temporary.chmod(target.stat().st_mode)
        temporary.replace(target)
