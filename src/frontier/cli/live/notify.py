"""The user's `notify` command: run once for each alert, in order, and never waited for by a ticket."""

import asyncio
import contextlib
import json
from collections.abc import Callable
from pathlib import Path

import msgspec
import psutil

from frontier import process
from frontier.ledger.records import Record
from frontier.ledger.storage import LiveLedger
from frontier.marks import Marks, find_marked
from frontier.report.alerts import Alert, AlertDetector
from frontier.text import last_lines, one_line

TIMEOUT = 30  # seconds for one call, while the run goes on
SHUTDOWN_TIMEOUT = 2  # seconds, once the run has ended: for the call under way, and again for the calls behind it


class Notifier:
    """Runs the `notify` command in the background, one call at a time."""

    def __init__(self, command: str, checkout: Path, warn: Callable[[str], None]) -> None:
        self._command = command
        self._checkout = checkout
        self._warn = warn
        self._marks = Marks().unused_job_marks  # not the run's marks: its processes are all ended before its last alert
        self._mark = 0  # marks the processes of the latest call
        self._calls: list[asyncio.Task[None]] = []
        self._has_failed = False
        self._has_given_up = False

    def subscribe(self, ledger: LiveLedger) -> Callable[[], None]:
        """Queue a call for each alert that the ledger's new records raise. Return a function that unsubscribes."""
        detector = AlertDetector(ledger.history)

        def on_record(at: float, record: Record) -> None:
            if alert := detector.detect(at, record):
                self._calls.append(asyncio.create_task(self._call(alert, self._calls[-1:])))

        return ledger.listen(on_record)

    async def finish(self) -> None:
        """Wait briefly for the queued calls, and kill any that hangs.

        There are two waits, so that the `ended` alert has its chance behind a call that hangs.
        """
        for is_last_chance in (False, True):
            if self._calls and (await asyncio.wait(self._calls, timeout=SHUTDOWN_TIMEOUT))[1]:
                self._has_given_up = is_last_chance
                self._warn_once("was still running after the run had ended, so it was ended too")
                self._kill()
        await asyncio.gather(*self._calls)

    async def _call(self, alert: Alert, ahead: list[asyncio.Task[None]]) -> None:
        """Run the command for one alert, once the calls `ahead` have finished."""
        await asyncio.gather(*ahead)
        if self._has_given_up:
            return
        self._mark = next(self._marks)
        argv = ("sh", "-c", self._command)
        stdin = json.dumps(msgspec.to_builtins(alert)).encode() + b"\n"
        spec = process.ChildSpec(argv, self._checkout, process.child_environment(), TIMEOUT, self._mark, stdin)
        output = bytearray()

        def keep(data: bytes) -> None:
            output[:] = (output + data)[-process.TAIL :]

        try:
            exit, _ = await process.stream(spec, keep, keep, asyncio.Future())
        except OSError as error:
            self._warn_once(f"could not be started ({error})")
            return
        if not exit.ok:
            last_line = one_line(last_lines(output.decode(errors="replace"), 1))
            self._warn_once(f"{exit} ({last_line})" if last_line else str(exit))

    def _kill(self) -> None:
        """Kill the latest call with SIGKILL: a command that ignored SIGTERM would keep the user waiting."""
        for child in find_marked(range(self._mark, self._mark + 1)):
            with contextlib.suppress(psutil.Error):
                child.kill()

    def _warn_once(self, what: str) -> None:
        if not self._has_failed:
            self._has_failed = True
            self._warn(f"The `notify` command {what}. That does not affect the run, and is said only once.")
