"""Progress on stderr, while a run goes on.

The run only drops its records in a queue. A thread folds them into a history of its own and does the writing,
so a slow, stopped or closed terminal cannot hold the run up.
"""

import contextlib
import os
import threading
from collections import deque
from collections.abc import Iterator

from frontier.ledger.records import Record
from frontier.ledger.storage import Feed, read
from frontier.report import words
from frontier.report.activity import live_view
from frontier.report.events import Level, tell
from frontier.report.terminal.layout import Line
from frontier.report.terminal.screen import PlainScreen, Screen
from frontier.report.terminal.stderr import Stderr
from frontier.report.view import LiveView
from frontier.text import one_line

TICK = 0.2  # seconds
PATIENCE = 3  # seconds for the last lines; after that they are written while the process ends


class Progress:
    def __init__(self, verbosity: int) -> None:
        """`verbosity` is 0 for -q, 1, or 2 for -v."""
        self.verbosity = verbosity
        self._records: deque[tuple[float, Record]] = deque()
        self._lock = threading.Lock()  # around the screen and the history
        self._questions = 0
        self._screen: Screen | None = None

    @contextlib.contextmanager
    def watch(self, ledger: Feed) -> Iterator[None]:
        live = self.verbosity > 0 and os.isatty(2) and os.environ.get("TERM") not in ("dumb", "unknown")
        self._level = _most_detail(self.verbosity, live)
        self._history = read(ledger.history.directory)
        self._screen = _live_screen() if live else PlainScreen()
        over = threading.Event()
        thread = threading.Thread(target=self._keep_showing, args=(over,), name="progress")
        stop_listening = ledger.listen(self._hear)
        thread.start()
        try:
            yield
        finally:
            stop_listening()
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
            self._screen.show(list(self._lines()), self._live_view)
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

    def _live_view(self, room: int) -> LiveView | None:
        return live_view(self._history, room) if self._history.starts else None


def _most_detail(verbosity: int, live: bool) -> Level:
    if verbosity == 0:
        return Level.NEED
    if verbosity == 1:
        return Level.NEWS if live else Level.ROUTINE
    return Level.DETAIL


def _live_screen() -> Screen:
    from frontier.report.terminal.live import LiveScreen  # it takes rich

    return LiveScreen(Stderr())
