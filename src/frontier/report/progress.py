"""Progress on stderr, while a run goes on.

The run only drops its records in a queue. A thread folds them into a history of its own and does the writing,
so a slow, stopped or closed terminal cannot hold the run up.
"""

import asyncio
import contextlib
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec import structs

from frontier.ledger.records import Record
from frontier.ledger.storage import Feed, read
from frontier.model.facts import RunOutcome
from frontier.report import words
from frontier.report.activity import live_view
from frontier.report.events import Level, Narrator
from frontier.report.live.alerts import Alert, Alerts
from frontier.report.terminal.layout import Line
from frontier.report.terminal.screen import PlainScreen, Screen
from frontier.report.terminal.stderr import Stderr
from frontier.report.view import LiveView
from frontier.text import inert, one_line

if TYPE_CHECKING:  # a run with no terminal does not load them
    from frontier.report.live.controls import KeyControls, Submit
    from frontier.report.live.keyboard import Keyboard
    from frontier.report.live.keystrokes import Keystroke

TICK = 0.2  # seconds
PATIENCE = 3  # seconds for the last lines; after that they are written while the process ends


class Progress:
    def __init__(self, verbosity: int, submit: "Submit | None" = None) -> None:
        """`verbosity` is 0 for -q, 1, or 2 for -v. With `submit`, the live view takes keys."""
        self.verbosity = verbosity
        self._submit = submit
        self._records: deque[tuple[float, Record]] = deque()
        self._mentions: deque[str] = deque()
        self._keystrokes: deque[Keystroke] = deque()
        self._wake = threading.Event()
        self._lock = threading.Lock()  # around the screen, the history and the controls
        self._questions = 0
        self._screen: Screen | None = None
        self._keyboard: Keyboard | None = None
        self._controls: KeyControls | None = None
        self._is_bell_due = False

    @contextlib.contextmanager
    def watch(self, ledger: Feed) -> Iterator[None]:
        self._on_terminal = os.isatty(2) and os.environ.get("TERM") not in ("dumb", "unknown")
        live = self.verbosity > 0 and self._on_terminal
        self._level = _most_detail(self.verbosity, live)
        self._history = read(ledger.history.directory)
        self._narrator = Narrator(self._history)
        self._alerts = Alerts(self._history, self._ring)
        self._screen = _live_screen() if live else PlainScreen()
        over = threading.Event()
        thread = threading.Thread(target=self._keep_showing, args=(over,), name="progress")
        stop_listening = ledger.listen(self._hear)
        thread.start()
        try:
            with contextlib.ExitStack() as stack:
                if live and self._submit and sys.stdin and sys.stdin.isatty():
                    self._take_keys(stack, self._submit)
                yield
        finally:
            stop_listening()
            over.set()
            self._wake.set()
            thread.join(PATIENCE)

    def mention(self, text: str) -> None:
        """Something that the user should know, and that is not in the ledger."""
        if self._screen:
            self._mentions.append(text)
        else:
            _complain(text)

    async def until_not_typing(self) -> None:
        """The rest of a note must not become the answer to a prompt."""
        while self._screen and self._controls and self._controls.is_asking:
            await asyncio.sleep(TICK)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """While the user is asked something."""
        keyboard = self._keyboard
        if keyboard:
            keyboard.lend()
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
            if keyboard:
                keyboard.take_back()

    def _take_keys(self, stack: contextlib.ExitStack, submit: "Submit") -> None:
        from frontier.report.live.controls import KeyControls
        from frontier.report.live.keyboard import Keyboard

        self._controls = KeyControls(self._history, submit)
        keyboard = Keyboard(self._hear_key)
        with contextlib.suppress(OSError):  # with no watchdog there are no keys
            stack.enter_context(keyboard.opened())
            self._keyboard = keyboard

    def _hear(self, at: float, record: Record) -> None:
        if self._screen:
            self._records.append((at, record))

    def _hear_key(self, keystroke: "Keystroke") -> None:
        self._keystrokes.append(keystroke)
        self._wake.set()

    def _ring(self, alert: Alert) -> None:
        ended = self._history.ended
        if not ended or ended.outcome is not RunOutcome.INTERRUPTED:  # whoever pressed Ctrl-C is there already
            self._is_bell_due = self._on_terminal

    def _keep_showing(self, over: threading.Event) -> None:
        while not over.is_set():
            self._wake.wait(TICK)
            self._wake.clear()
            with self._lock:
                self._show()
        with self._lock:
            if self._controls and self._controls.note:
                self.mention(f"The run ended before you sent this to {self._controls.chosen}: {self._controls.note}")
            self._show(clear=True)
            self._screen = None

    def _show(self, clear: bool = False) -> None:
        if not self._screen or self._questions:
            return
        try:
            lines = list(self._lines())
            while self._controls and self._keystrokes:
                self._controls.press(self._keystrokes.popleft())
            self._screen.show(lines, self._live_view)
            if self._is_bell_due:
                self._is_bell_due = False
                Stderr().write("\a")
            if clear:
                self._screen.clear()
        except Exception as error:  # the run matters more than its view
            self._screen = None
            if self._keyboard:
                self._keyboard.lend()  # for good
            if not isinstance(error, OSError):
                _complain(f"Progress stops here, but the run goes on: {one_line(repr(error))}")

    def _lines(self) -> Iterator[Line]:
        for _ in range(len(self._records)):
            at, record = self._records.popleft()
            self._history.apply(at, record)
            self._alerts.hear(at, record)
            for level, text, tone in self._narrator.tell(record):
                if level <= self._level:
                    yield _stamped(at, text), tone
        while self._mentions:
            yield _stamped(time.time(), self._mentions.popleft()), "yellow"

    def _live_view(self, room: int) -> LiveView | None:
        if not self._history.starts:
            return None
        controls = self._controls
        if not (controls and self._keyboard and self._keyboard.listening):
            return live_view(self._history, room)
        view = live_view(self._history, room - 1, controls.chosen)
        controls.order = view.order
        return structs.replace(view, keys=controls.view(max(room - 1, 1))) if view.order else view


def _stamped(at: float, text: str) -> str:
    return f"{words.clock(at)} {one_line(text, 600)}"


def _complain(text: str) -> None:
    with contextlib.suppress(OSError):
        Stderr().write(inert(f"frontier: {one_line(text, 600)}\n"))


def _most_detail(verbosity: int, live: bool) -> Level:
    if verbosity == 0:
        return Level.NEED
    if verbosity == 1:
        return Level.NEWS if live else Level.ROUTINE
    return Level.DETAIL


def _live_screen() -> Screen:
    from frontier.report.terminal.live import LiveScreen  # it takes rich

    return LiveScreen(Stderr())
