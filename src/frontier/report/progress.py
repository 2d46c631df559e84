"""Progress on stderr, while a run goes on.

The run only drops its records in a queue. A thread folds them into a history of its own and does the writing,
so a slow, stopped or closed terminal cannot hold the run up.
"""

import contextlib
import os
import select
import sys
import threading
from collections import deque
from collections.abc import Iterator
from typing import Protocol

from frontier.ledger.history import History
from frontier.ledger.records import Record
from frontier.ledger.storage import Ledger, read
from frontier.report import words
from frontier.report.events import Level, tell
from frontier.report.terminal import Line, render
from frontier.text import one_line

TICK = 0.2  # seconds
PATIENCE = 3  # seconds for the last lines; after that they are written while the process ends


class Screen(Protocol):
    def show(self, lines: list[Line], history: History) -> None: ...

    def clear(self) -> None:
        """Take away whatever is not meant to stay."""


class Progress:
    def __init__(self, verbosity: int) -> None:
        """`verbosity` is 0 for -q, 1, or 2 for -v."""
        self.verbosity = verbosity
        self._records: deque[tuple[float, Record]] = deque()
        self._lock = threading.Lock()  # around the screen and the history
        self._questions = 0
        self._screen: Screen | None = None

    @contextlib.contextmanager
    def watch(self, ledger: Ledger) -> Iterator[None]:
        live = self.verbosity > 0 and os.isatty(2) and os.environ.get("TERM") not in ("dumb", "unknown")
        self._level = [Level.NEED, Level.NEWS if live else Level.ROUTINE, Level.DETAIL][self.verbosity]
        self._history = read(ledger.history.directory)
        self._screen = _live_screen() if live else Plain()
        over = threading.Event()
        thread = threading.Thread(target=self._keep_showing, args=(over,), name="progress")
        ledger.listeners.append(self._hear)
        thread.start()
        try:
            yield
        finally:
            ledger.listeners.remove(self._hear)
            over.set()
            thread.join(PATIENCE)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """While the user is asked something."""
        with self._lock:
            self._show(clear=True)
            self._questions += 1
        try:
            yield
        except BaseException:  # an interrupt leaves the cursor on the prompt's line
            with contextlib.suppress(OSError):
                Stderr().write("\n")
            raise
        finally:
            with self._lock:
                self._questions -= 1

    def _hear(self, at: float, record: Record) -> None:
        if self._screen:
            self._records.append((at, record))

    def _keep_showing(self, over: threading.Event) -> None:
        while not over.wait(TICK):
            with self._lock:
                self._show()
        with self._lock:
            self._show(clear=True)
            self._screen = None

    def _show(self, clear: bool = False) -> None:
        if not self._screen or self._questions:
            return
        try:
            self._screen.show(list(self._lines()), self._history)
            if clear:
                self._screen.clear()
        except Exception as error:  # the run matters more than its view
            self._screen = None
            if not isinstance(error, OSError):
                with contextlib.suppress(OSError):
                    Stderr().write(f"frontier: Progress stops here, but the run goes on: {one_line(repr(error))}\n")

    def _lines(self) -> Iterator[Line]:
        for _ in range(len(self._records)):
            at, record = self._records.popleft()
            self._history.apply(at, record)
            for level, text, tone in tell(self._history, record):
                if level <= self._level:
                    yield f"{words.clock(at)} {one_line(text, 600)}", tone


class Stderr:
    """Unbuffered: bytes left in `sys.stderr` by a broken pipe would change the process's exit code."""

    encoding = getattr(sys.__stderr__, "encoding", "utf-8")

    def write(self, text: str) -> int:
        data = text.encode(self.encoding, "replace") if sys.__stderr__ else b""  # if closed, 2 is some other file
        while data:
            try:
                data = data[os.write(2, data) :]
            except BlockingIOError:
                select.select([], [2], [])
        return len(text)

    def flush(self) -> None:
        pass


class Plain:
    def show(self, lines: list[Line], history: History) -> None:
        if lines:
            Stderr().write(render(lines, colour=False) + "\n")

    def clear(self) -> None:
        pass


def _live_screen() -> Screen:
    from frontier.report.live import LiveScreen

    return LiveScreen(Stderr())
