"""Carrying a repository's ledgers to another clone, as from one CI job to the next. The logs stay behind."""

import os
from pathlib import Path

import msgspec

from frontier.ledger import storage

Archive = dict[str, tuple[float, str]]  # by run: its ledger's time, which says which was the last, and its text


def pack(store: Path, file: Path) -> None:
    """Write all of a repository's ledgers into one file."""
    archive: Archive = {}
    for directory, _ in storage.list_runs(store):
        path = directory / storage.NAME
        archive[directory.name] = (path.stat().st_mtime, path.read_text("utf-8"))
    file.write_bytes(msgspec.json.encode(archive))


def unpack(file: Path, store: Path) -> None:
    """Put the ledgers that `pack` wrote into another clone's state directory."""
    store.mkdir(mode=0o700, exist_ok=True)
    for name, (time, text) in msgspec.json.decode(file.read_bytes(), type=Archive).items():
        path = store / "runs" / f"{int(name):04}" / storage.NAME
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        os.utime(path, (time, time))
