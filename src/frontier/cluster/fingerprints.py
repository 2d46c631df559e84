"""Recognising the secrets of a cluster's machines, which stay there. Only a fingerprint of each is sent here.

They are kept with the repository, since a commit that a machine has made may be vetted by a run without that machine.
"""

import hashlib
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import msgspec

from frontier.disk import open_private
from frontier.jobs.secrets import HIDDEN, Secrets

_FILE = "fingerprints.json"
_PREFIX_SIZE = 2  # bytes


class Fingerprint(msgspec.Struct, frozen=True):
    """Enough of one spelling of a secret to recognise it in a text, and not enough to rebuild it."""

    start: bytes  # without this, a digest would be needed at every byte of a file
    size: int
    digest: bytes
    name: str = ""  # of the variable; earlier releases did not store it


def compute(secrets: Secrets) -> set[Fingerprint]:
    """Return a fingerprint for each spelling of each secret."""
    return {_fingerprint(text, secret.name) for secret, texts in secrets.spellings.items() for text in texts}


def load(store: Path, not_secret: Collection[str] = ()) -> set[Fingerprint]:
    """Return the stored fingerprints, except those of the names in `not_secret`."""
    file = store / _FILE
    stored = msgspec.json.decode(file.read_bytes(), type=set[Fingerprint]) if file.exists() else set()
    return {fingerprint for fingerprint in stored if fingerprint.name not in not_secret}


def add(store: Path, fingerprints: set[Fingerprint]) -> None:
    """Add fingerprints to the stored ones."""
    known = load(store)
    if fingerprints - known:
        # A fingerprint with no name is out of the reach of `not_secret`, so a named one replaces it.
        known -= {msgspec.structs.replace(fingerprint, name="") for fingerprint in fingerprints}
        new = store / f"{_FILE}.new"
        new.unlink(missing_ok=True)
        with open_private(new) as file:
            file.write(msgspec.json.encode(known | fingerprints))
        new.replace(store / _FILE)


def find_in(content: bytes, fingerprints: Iterable[Fingerprint]) -> Iterator[tuple[str, bytes]]:
    """Yield the name of each secret that the content holds, and its spelling there."""
    for fingerprint in fingerprints:
        at = -1
        while (at := content.find(fingerprint.start, at + 1)) >= 0:
            if _digest(spelling := content[at : at + fingerprint.size]) == fingerprint.digest:
                yield fingerprint.name, spelling
                break


def hide(text: str, fingerprints: Iterable[Fingerprint]) -> str:
    """Return the text with each fingerprinted secret replaced."""
    spellings = (spelling for _, spelling in find_in(text.encode(errors="replace"), fingerprints))
    for spelling in sorted(spellings, key=len, reverse=True):
        text = text.replace(spelling.decode(), HIDDEN)
    return text


def _fingerprint(text: str, name: str) -> Fingerprint:
    spelling = text.encode(errors="replace")
    return Fingerprint(spelling[:_PREFIX_SIZE], len(spelling), _digest(spelling), name)


def _digest(spelling: bytes) -> bytes:
    return hashlib.sha256(spelling).digest()
