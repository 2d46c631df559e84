"""The ledger on disk: one JSON object a line, only ever appended to."""

import asyncio
import json
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import get_args

import msgspec
import psutil

from frontier.errors import Problem, Refusal
from frontier.ledger.history import History
from frontier.ledger.records import FORMAT, Record, Started
from frontier.process import open_private

NAME = "ledger.jsonl"
_TYPES = {kind.__name__: kind for kind in get_args(Record)}

Listener = Callable[[float, Record], None]


class Ledger:
    """A ledger open for writing. Only the holder of the repository's lock has one."""

    def __init__(self, directory: Path) -> None:
        self.path = directory / NAME
        self.history = read(directory)
        self.listeners: list[Listener] = []
        (directory / "logs").mkdir(parents=True, exist_ok=True)
        directory.chmod(0o700)
        self._file = open_private(self.path)
        self._size = self.path.read_bytes().rfind(b"\n") + 1
        self._file.truncate(self._size)  # a line that a kill cut short

    @classmethod
    def new(cls, store: Path) -> "Ledger":
        number = max((int(path.name) for path in store.glob("runs/*") if path.name.isdecimal()), default=0) + 1
        return cls(store / "runs" / f"{number:04}")

    def append(self, record: Record, at: float = 0) -> None:
        at = at or time.time()
        line = json.dumps({"type": type(record).__name__, "at": at, **msgspec.to_builtins(record)}).encode() + b"\n"
        try:
            rest = line
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError:
            self._file.truncate(self._size)  # a full disk must not leave half a line before the next
            raise
        self._size += len(line)
        self.history.apply(at, record)
        for listener in self.listeners:
            listener(at, record)

    async def sync(self) -> None:
        """Make what has been appended survive a power cut."""
        await asyncio.to_thread(os.fsync, self._file.fileno())

    def close(self) -> None:
        self._file.close()
        os.utime(self.path, (self.history.last, self.history.last))  # `runs` sorts by this, and `clean` writes too


def records(directory: Path, skip: int = 0) -> Iterator[tuple[float, Record]]:
    """Each whole line after the first `skip`, with its time."""
    path = directory / NAME
    if not path.exists():
        return
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if number <= skip or not line.endswith(b"\n"):
                continue
            try:
                data = json.loads(line)
                if data.get("format", FORMAT) > FORMAT:
                    what = f"This ledger has format {data['format']}, and this frontier reads up to {FORMAT}."
                    raise Refusal(Problem(what, "Upgrade frontier.", str(path)))
                yield data["at"], msgspec.convert(data, _TYPES[data["type"]])
            except (ValueError, LookupError, TypeError, AttributeError, msgspec.ValidationError):
                raise _damaged(directory, number) from None


def read(directory: Path) -> History:
    history = History(directory)
    for number, (at, record) in enumerate(records(directory), 1):
        try:
            history.apply(at, record)
        except (LookupError, StopIteration):
            raise _damaged(directory, number) from None
    return history


def _damaged(directory: Path, line: int) -> Refusal:
    remedy = "Delete it and the lines after it; git and the tickets still say what is done."
    return Refusal(Problem("This line of the ledger is damaged.", remedy, f"{directory / NAME}:{line}"))


def runs(store: Path) -> Iterator[tuple[Path, Started]]:
    """Every run's directory and first record, the latest to have run first."""
    for path in sorted(store.glob(f"runs/*/{NAME}"), key=lambda p: (p.stat().st_mtime_ns, p), reverse=True):
        for _, first in records(path.parent):
            if isinstance(first, Started):
                yield path.parent, first
            break


def is_live(history: History) -> bool:
    """Whether the latest invocation is still running. Its start time tells it from a process that reuses its pid."""
    try:
        process = psutil.Process(history.started.pid)
        same = abs(process.create_time() - history.started.pid_started) < 2
        return not history.ended and same and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
