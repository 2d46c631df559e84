"""The named values in data: files that are too large or too many to parse, and are only searched."""

import re
import string
from collections.abc import Iterator
from pathlib import Path

from frontier.execute.secret_files import CODE, NamedValue, decoded

_BLOCK = 4 << 20  # bytes
_OVERLAP = 16 << 10  # longer than a private key
_LONGEST_NAME = 60
_OF_A_NAME = f"{string.ascii_letters}{string.digits}_.-".encode()
_ASSIGNMENT = rb"""(%s[\w.-]{0,40})\\?["']?[ \t]*(?:=>|[:=])[ \t]*(\\?["'])?([^\s"'`,;&\\<>()\[\]{}]{8,})"""
# One pattern for each word, since a pattern that starts with a literal is many times quicker.
_ASSIGNMENTS = [
    re.compile(_ASSIGNMENT % word) for word in (b"key", b"token", b"secret", b"pass", b"pwd", b"credential", b"auth")
]


def blocks_of(file: Path) -> Iterator[bytes]:
    """They overlap, and are in UTF-8. A binary or unreadable file has none."""
    try:
        with file.open("rb") as stream:
            start = stream.read(8000)
            if "\0" in decoded(start):
                return
            is_wide = b"\0" in start
            data = start + stream.read(_BLOCK)
            while True:
                yield decoded(start[:2] + data).encode() if is_wide else data
                if not (more := stream.read(_BLOCK)):
                    return
                data = data[-_OVERLAP:] + more
    except OSError:
        return


def values_in(file: Path, block: bytes) -> Iterator[NamedValue]:
    """Those whose names have a word such as `token`, wherever in a line they stand."""
    lower = block.lower()
    for pattern in _ASSIGNMENTS:
        for match in pattern.finditer(lower):
            if file.suffix in CODE and not match[2]:  # a bare value is an expression
                continue
            before = block[max(match.start() - _LONGEST_NAME, 0) : match.start()]
            name = before[len(before.rstrip(_OF_A_NAME)) :] + block[slice(*match.span(1))]
            yield NamedValue(name.decode(), block[slice(*match.span(3))].decode(errors="replace"))
