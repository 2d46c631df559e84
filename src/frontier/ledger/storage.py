"""The ledger on disk, and reading it: one JSON object a line, only ever appended to."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Protocol

import msgspec
import psutil

from frontier.errors import Problem, Refusal
from frontier.ledger import format2, format3
from frontier.ledger.format1 import Format1
from frontier.ledger.history import History
from frontier.ledger.records import FORMAT, Line, Record, Upgraded, decode, line_prefixes, parse
from frontier.model.facts import Started

NAME = "ledger.jsonl"
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, AssertionError, msgspec.ValidationError)

Listener = Callable[[float, Record], None]


class LiveLedger(Protocol):
    """A ledger that this process is writing, as seen by those who only watch it."""

    @property
    def history(self) -> History: ...

    def listen(self, listener: Listener) -> Callable[[], None]:
        """Call a listener with each record from now on, and return a function that stops the calls."""


class Reader:
    """Reads a ledger of any format as records of the current one. It can be asked again as the ledger grows."""

    def __init__(self, directory: Path, needed: Collection[type] = ()) -> None:
        """Prepare to read a run's ledger. With `needed`, records of other types may be skipped, for speed."""
        self._unneeded = line_prefixes(without={Started, *needed}) if needed else frozenset()
        self.path = directory / NAME
        self.format = FORMAT  # of the last line that was read
        self.size = 0  # bytes, of the whole lines that were read
        self._lines = 0
        self._format1 = Format1()

    def records(self) -> Iterator[tuple[float, Record]]:
        """Yield the records that have not been read yet, each with its time."""
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            file.seek(self.size)
            for text in file:
                if not text.endswith(b"\n"):  # it is being written, or a kill cut it short
                    return
                self._lines += 1
                self.size += len(text)
                if self._unneeded and self.format > 1 and text.partition(b",")[0] in self._unneeded:
                    continue
                try:
                    line = parse(text)
                    records = [(line["at"], record) for record in self._decode(line)]
                except _DAMAGE:
                    raise self._damaged() from None
                yield from records

    def replay(self, listener: Listener) -> None:
        """Give the unread records to a listener that folds them. Raises a Refusal at a damaged line."""
        for at, record in self.records():
            try:
                listener(at, record)
            except (LookupError, AssertionError):  # it names something that no line before it does
                raise self._damaged() from None

    def _decode(self, line: Line) -> list[Record]:
        """Return the records, in the current format, that one stored line stands for."""
        self.format = line.get("format", self.format)
        if self.format > FORMAT:
            what = f"This ledger has format {self.format}, and this frontier reads up to {FORMAT}."
            raise Refusal(Problem(what, "Upgrade frontier.", str(self.path), code="ledger-too-new"))
        if line["type"] == Upgraded.__name__:
            return []
        lines = list(self._format1.migrate(line)) if self.format == 1 else [line]
        if self.format <= 2:
            lines = [migrated for old in lines for migrated in format2.migrate(old)]
        if self.format <= 3:
            lines = [migrated for old in lines for migrated in format3.migrate(old)]
        return [decode(line) for line in lines]

    def _damaged(self) -> Refusal:
        """Return the Refusal for the line that was read last."""
        remedy = (
            "If a newer frontier wrote it, upgrade. "
            "Otherwise delete it and the lines after it; git and the tickets still say what is done."
        )
        return Refusal(
            Problem(
                "This line of the ledger is damaged, or unknown to this release.",
                remedy,
                f"{self.path}:{self._lines}",
                code="ledger-damaged",
            )
        )


def read(directory: Path) -> History:
    """Return the history in a run's ledger."""
    history = History(directory)
    Reader(directory).replay(history.apply)
    return history


def list_runs(store: Path) -> Iterator[tuple[Path, Started]]:
    """Yield every run's directory and first record, the latest to have run first."""
    for path in sorted(store.glob(f"runs/*/{NAME}"), key=lambda p: (p.stat().st_mtime_ns, p), reverse=True):
        for _, first in Reader(path.parent).records():
            if isinstance(first, Started):
                yield path.parent, first
            break


def next_run_directory(store: Path) -> Path:
    """Return the directory for a new run, which does not exist yet."""
    numbers = [int(path.name) for path in store.glob("runs/*") if path.name.isdecimal()]
    return store / "runs" / f"{max(numbers, default=0) + 1:04}"


def is_live(history: History) -> bool:
    """Return whether the latest invocation is still running, and its pid has not merely been reused."""
    try:
        process = psutil.Process(history.started.pid)
        same = abs(process.create_time() - history.started.pid_started) < 2
        return not history.ended and same and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
