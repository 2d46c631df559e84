"""Writing files safely, and reading large ones in pieces."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

PIECE = 8 << 20  # bytes


def open_private(path: Path) -> IO[bytes]:
    """Open for appending, unbuffered and readable by the user alone: logs hold whatever agents saw."""
    return open(path, "ab", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600))


def write_atomically(path: Path, text: str) -> None:
    """Replace a file's text so that a reader, or a crash, sees the old file or the new one."""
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


def replace_file(file: Path, content: bytes) -> None:
    """Replace a file in a git directory in one step, so that a kill leaves the old content or the new."""
    draft = file.with_name(f"{file.name}.new")
    draft.write_bytes(content)
    draft.replace(file)


def update_file(file: Path, content: bytes) -> None:
    """Make a path a plain file with this content. Comparing is many times quicker than writing a file again."""
    if file.is_symlink() or not file.is_file() or file.read_bytes() != content:
        file.unlink(missing_ok=True)
        file.write_bytes(content)


def read_pieces(stream: IO[bytes]) -> Iterator[bytes]:
    """Yield a stream in pieces. Each ends at the end of a line, unless that line is very long."""
    while piece := stream.read(PIECE):
        yield piece + stream.readline(PIECE)


def with_overlap(pieces: Iterable[bytes], size: int) -> Iterator[bytes]:
    """Yield each piece after the end of the one before, so that any text of this size is whole in one of them."""
    end = b""
    for piece in pieces:
        yield end + piece
        end = piece[-size:]
