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
from frontier.ledger.storage import LiveLedger, read
from frontier.model.facts import RunOutcome
from frontier.report import display
from frontier.report.alerts import AlertDetector
from frontier.report.progress_lines import Level, RecordDescriber
from frontier.report.run.activity import build_live_view
from frontier.report.terminal.layout import Line, render_lines
from frontier.report.terminal.stderr import Stderr, format_error
from frontier.report.view import LiveView
from frontier.text import one_line

if TYPE_CHECKING:  # a run with no terminal does not load these
    from frontier.cli.live.controls import KeyControls
    from frontier.cli.live.keyboard import Keyboard
    from frontier.cli.live.keystrokes import Keystroke
    from frontier.report.terminal.live import LiveScreen

TICK = 0.2  # seconds between redraws
SHUTDOWN_TIMEOUT = 3  # seconds to wait for the last lines; after that they are written while the process ends


class Progress:
    """Shows a run's progress: as lines in a log, or on a terminal as a live view that can take keys."""

    def __init__(self, verbosity: int, takes_keys: bool = False) -> None:
        """`verbosity` is 0 for -q, 1, or 2 for -v."""
        self.verbosity = verbosity
        self._takes_keys = takes_keys
        self._records: deque[tuple[float, Record]] = deque()
        self._warnings: deque[str] = deque()
        self._keystrokes: deque[Keystroke] = deque()
        self._wake = threading.Event()
        self._lock = threading.Lock()  # around the screen, the history and the controls
        self._open_prompts = 0
        self._is_active = False
        self._live_screen: LiveScreen | None = None
        self._keyboard: Keyboard | None = None
        self._controls: KeyControls | None = None
        self._is_bell_due = False

    @contextlib.contextmanager
    def watch(self, ledger: LiveLedger) -> Iterator[None]:
        """Show the ledger's new records for the length of the `with` block."""
        self._on_terminal = os.isatty(2) and os.environ.get("TERM") not in ("dumb", "unknown")
        live = self.verbosity > 0 and self._on_terminal
        self._level = _max_level(self.verbosity, live)
        self._history = read(ledger.history.directory)
        self._describer = RecordDescriber(self._history)
        self._alerts = AlertDetector(self._history)
        self._live_screen = _open_live_screen() if live else None
        self._is_active = True
        stop = threading.Event()
        thread = threading.Thread(target=self._show_loop, args=(stop,), name="progress")
        stop_listening = ledger.listen(self._on_record)
        thread.start()
        try:
            with contextlib.ExitStack() as stack:
                if live and self._takes_keys and sys.stdin and sys.stdin.isatty():
                    self._start_keyboard(stack)
                yield
        finally:
            stop_listening()
            stop.set()
            self._wake.set()
            thread.join(SHUTDOWN_TIMEOUT)

    def warn(self, text: str) -> None:
        """Show the user something that is not in the ledger."""
        if self._is_active:
            self._warnings.append(text)
        else:
            _print_error(text)

    async def until_not_typing(self) -> None:
        """Wait until the user has finished with the keys, so that the rest of a note does not answer a prompt."""
        while self._is_active and self._controls and self._controls.is_prompting:
            await asyncio.sleep(TICK)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Clear the live view and leave the terminal alone, so that the user can be asked something."""
        keyboard = self._keyboard
        if keyboard:
            keyboard.pause()
        with self._lock:
            self._show(clear=True)
            self._open_prompts += 1
        try:
            yield
        except BaseException:  # an interrupt leaves the cursor on the prompt's line
            with contextlib.suppress(OSError):
                Stderr().write("\n")
            raise
        finally:
            with self._lock:
                self._open_prompts -= 1
            if keyboard:
                keyboard.resume()

    def _start_keyboard(self, stack: contextlib.ExitStack) -> None:
        from frontier.cli.live.controls import KeyControls
        from frontier.cli.live.keyboard import Keyboard

        self._controls = KeyControls(self._history)
        keyboard = Keyboard(self._on_key)
        with contextlib.suppress(OSError):  # with no watchdog there are no keys
            stack.enter_context(keyboard.reading())
            self._keyboard = keyboard

    def _on_record(self, at: float, record: Record) -> None:
        if self._is_active:
            self._records.append((at, record))

    def _on_key(self, keystroke: "Keystroke") -> None:
        self._keystrokes.append(keystroke)
        self._wake.set()

    def _show_loop(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self._wake.wait(TICK)
            self._wake.clear()
            with self._lock:
                self._show()
        with self._lock:
            if self._controls and self._controls.note:
                self.warn(f"The run ended before you sent this to {self._controls.chosen}: {self._controls.note}")
            self._show(clear=True)
            self._is_active = False

    def _show(self, clear: bool = False) -> None:
        """Handle the queued records and keys, and update the terminal. With `clear`, then erase the live view."""
        if not self._is_active or self._open_prompts:
            return
        try:
            lines = list(self._drain_lines())
            while self._controls and self._keystrokes:
                self._controls.press(self._keystrokes.popleft())
            self._draw(lines)
            if self._is_bell_due:
                self._is_bell_due = False
                Stderr().write("\a")
            if clear and self._live_screen:
                self._live_screen.clear()
        except Exception as error:  # the run matters more than its view
            self._is_active = False
            if self._keyboard:
                self._keyboard.pause()  # for good
            if not isinstance(error, OSError):
                _print_error(f"Progress stops here, but the run goes on: {one_line(repr(error))}")

    def _drain_lines(self) -> Iterator[Line]:
        """Apply the queued records to the history, and yield their lines and then the queued warnings."""
        for _ in range(len(self._records)):
            at, record = self._records.popleft()
            self._history.apply(at, record)
            if self._alerts.detect(at, record):
                self._request_bell()
            for level, text, style in self._describer.describe(record):
                if level <= self._level:
                    yield _with_time(at, text), style
        while self._warnings:
            yield _with_time(time.time(), self._warnings.popleft()), "yellow"

    def _request_bell(self) -> None:
        ended = self._history.ended
        if not ended or ended.outcome is not RunOutcome.INTERRUPTED:  # whoever pressed Ctrl-C is there already
            self._is_bell_due = self._on_terminal

    def _draw(self, lines: list[Line]) -> None:
        if self._live_screen:
            if self._history.starts:
                self._live_screen.show(lines, self._build_view(self._live_screen.view_height))
        elif lines:
            Stderr().write(render_lines(lines, colour=False) + "\n")

    def _build_view(self, height: int) -> LiveView:
        """Return the live view, with a last line for the keys while they are being read."""
        controls = self._controls
        if not (controls and self._keyboard and self._keyboard.listening):
            return build_live_view(self._history, height)
        view = build_live_view(self._history, height - 1, controls.chosen)
        controls.order = view.order
        return structs.replace(view, keys=controls.build_view(max(height - 1, 1))) if view.order else view


def _with_time(at: float, text: str) -> str:
    return f"{display.local_time(at)} {one_line(text, 600)}"


def _print_error(text: str) -> None:
    with contextlib.suppress(OSError):
        Stderr().write(format_error(text) + "\n")


def _max_level(verbosity: int, live: bool) -> Level:
    """Return the most detailed level of line to print. A live view shows routine steps in its rows instead."""
    if verbosity == 0:
        return Level.NEED
    if verbosity == 1:
        return Level.NEWS if live else Level.ROUTINE
    return Level.DETAIL


def _open_live_screen() -> "LiveScreen":
    from frontier.report.terminal.live import LiveScreen  # imports rich

    return LiveScreen(Stderr())
