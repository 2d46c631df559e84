"""Recognising the secrets of a cluster's machines, which stay there. Only a fingerprint of each is sent here.

They are kept with the repository, since a commit that a machine has made may be vetted by a run without that machine.
"""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from frontier.disk import open_private
from frontier.execute.secrets import HIDDEN, Secrets

_FILE = "fingerprints.json"
_START = 2  # bytes


class Fingerprint(msgspec.Struct, frozen=True):
    start: bytes  # or there would be a digest to take at every byte of a file
    size: int
    digest: bytes


def of(secrets: Secrets) -> set[Fingerprint]:
    spellings = (text.encode(errors="replace") for texts in secrets.spellings.values() for text in texts)
    return set(map(_of_spelling, spellings))


def load(store: Path) -> set[Fingerprint]:
    file = store / _FILE
    return msgspec.json.decode(file.read_bytes(), type=set[Fingerprint]) if file.exists() else set()


def add(store: Path, fingerprints: set[Fingerprint]) -> None:
    known = load(store)
    if fingerprints - known:
        new = store / f"{_FILE}.new"
        new.unlink(missing_ok=True)
        with open_private(new) as file:
            file.write(msgspec.json.encode(known | fingerprints))
        new.replace(store / _FILE)


def found_in(content: bytes, fingerprints: Iterable[Fingerprint]) -> Iterator[bytes]:
    """The secrets that it holds, as it spells them."""
    for fingerprint in fingerprints:
        at = -1
        while (at := content.find(fingerprint.start, at + 1)) >= 0:
            if _digest(spelling := content[at : at + fingerprint.size]) == fingerprint.digest:
                yield spelling
                break


def hide(text: str, fingerprints: Iterable[Fingerprint]) -> str:
    for spelling in sorted(found_in(text.encode(errors="replace"), fingerprints), key=len, reverse=True):
        text = text.replace(spelling.decode(), HIDDEN)
    return text


def _of_spelling(spelling: bytes) -> Fingerprint:
    return Fingerprint(spelling[:_START], len(spelling), _digest(spelling))


def _digest(spelling: bytes) -> bytes:
    return hashlib.sha256(spelling).digest()
