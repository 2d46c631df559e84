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


class Journal:
    """The one writer of a run's ledger. It keeps the folds up to date with each line."""

    def __init__(self, directory: Path) -> None:
        """Open the ledger in a run's directory, and replay what it holds."""
        self.history = History(directory)
        self.state = self.history.state
        self._listeners: list[Listener] = []
        self._ledger = Ledger(directory, self.history.apply)

    def record(self, record: Record, at: float = 0) -> None:
        """Append a record that does not pass through the scheduler, and fold it into the history and the state."""
        at = self._ledger.append(record, at)
        self.history.apply(at, record)
        self._tell_listeners(at, record)

    def record_scheduled(self, record: Event | Request | Instruction, at: float = 0) -> None:
        """Append a record that the scheduler takes or gives, and so applies to the state by itself."""
        at = self._ledger.append(record, at)
        self.history.apply_without_state(at, record)
        self._tell_listeners(at, record)

    def _tell_listeners(self, at: float, record: Record) -> None:
        for listener in self._listeners:
            listener(at, record)

    def listen(self, listener: Listener) -> Callable[[], None]:
        """Call a listener with each record from now on, and return a function that stops the calls."""
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    async def sync(self) -> None:
        """Make what has been recorded survive a power cut."""
        await self._ledger.sync()

    def close(self) -> None:
        self._ledger.close(self.history.last_active)
