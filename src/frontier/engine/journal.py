"""The open ledger of a run, with the two things that it folds into: the history, and the scheduler's state."""

from collections.abc import Callable
from pathlib import Path

from frontier.ledger.history import History
from frontier.ledger.records import Record
from frontier.ledger.storage import Listener
from frontier.ledger.writer import Ledger
from frontier.model.events import Event
from frontier.model.instructions import Instruction
from frontier.model.requests import Request
from frontier.schedule.state import RunState


class Journal:
    def __init__(self, directory: Path) -> None:
        """Replays what the ledger holds."""
        self.history = History(directory)
        self.state = RunState()
        self._listeners: list[Listener] = []
        self._ledger = Ledger(directory, self._replay)

    def _replay(self, at: float, record: Record) -> None:
        self.history.apply(at, record)
        self.state.apply(record)

    def record(self, record: Record, at: float = 0) -> None:
        """For what does not pass through the scheduler."""
        at = self._ledger.append(record, at)
        self.state.apply(record)
        self._announce(at, record)

    def write(self, message: Event | Request | Instruction, at: float = 0) -> None:
        """For the scheduler's events and instructions, which it applies to the state by itself."""
        self._announce(self._ledger.append(message, at), message)

    def _announce(self, at: float, record: Record) -> None:
        self.history.apply(at, record)
        for listener in self._listeners:
            listener(at, record)

    def listen(self, listener: Listener) -> Callable[[], None]:
        """Tell it of each record from now on. Returns what stops that."""
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    async def sync(self) -> None:
        await self._ledger.sync()

    def close(self) -> None:
        self._ledger.close(self.history.last)
