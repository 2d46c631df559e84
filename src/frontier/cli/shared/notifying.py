"""The user's `notify` command: run once for each alert, in order, and never waited for by a ticket."""

import asyncio
import contextlib
import json
from collections.abc import Callable
from pathlib import Path

import msgspec
import psutil

from frontier import process
from frontier.marks import Marks, marked
from frontier.report.live.alerts import Alert
from frontier.text import last_lines, one_line

TIMEOUT = 30  # seconds for one call, while the run goes on
PATIENCE = 2  # seconds, once it has ended: for the call under way, and again for those behind it


class Notifier:
    def __init__(self, command: str, checkout: Path, mention: Callable[[str], None]) -> None:
        self._command = command
        self._checkout = checkout
        self._mention = mention
        self._marks = Marks().for_jobs  # not the run's, whose processes are all ended before its last alert
        self._mark = 0  # of the latest call
        self._calls: list[asyncio.Task[None]] = []
        self._has_failed = False
        self._has_given_up = False

    def send(self, alert: Alert) -> None:
        self._calls.append(asyncio.create_task(self._call(alert, self._calls[-1:])))

    async def finish(self) -> None:
        """The second wait gives `ended` its chance behind a call that hangs."""
        for is_last_chance in (False, True):
            if self._calls and (await asyncio.wait(self._calls, timeout=PATIENCE))[1]:
                self._has_given_up = is_last_chance
                self._complain("was still running after the run had ended, so it was ended too")
                self._kill()
        await asyncio.gather(*self._calls)

    async def _call(self, alert: Alert, ahead: list[asyncio.Task[None]]) -> None:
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
            self._complain(f"could not be started ({error})")
            return
        if not exit.ok:
            said = one_line(last_lines(output.decode(errors="replace"), 1))
            self._complain(f"{exit} ({said})" if said else str(exit))

    def _kill(self) -> None:
        """At once: one that ignored SIGTERM would keep the user waiting."""
        for child in marked(range(self._mark, self._mark + 1)):
            with contextlib.suppress(psutil.Error):
                child.kill()

    def _complain(self, what: str) -> None:
        if not self._has_failed:
            self._has_failed = True
            self._mention(f"The `notify` command {what}. That does not affect the run, and is said only once.")
