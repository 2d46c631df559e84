"""Running a job with its output going to a log, whichever executor has it."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from frontier.jobs.capped_log import CappedLog
from frontier.jobs.job import Executor, Job, JobLost, JobResult, Printed
from frontier.jobs.secrets import Secrets, Sieve
from frontier.process import TAIL, Stop

LONGEST_LINE = 16 << 20  # bytes

OnLine = Callable[[str], object]


async def run_logged(
    executor: Executor, job: Job, log: Path, on_line: OnLine | None = None, secrets: Secrets | None = None
) -> JobResult:
    """`on_line` is given each line of stdout as it is, and may raise `Stop` to end the job. So does cancelling this.

    The `secrets` are hidden in the log, and in the result's tail.
    """
    lines = _Lines(on_line, stop=lambda: executor.cancel(job.id))
    with contextlib.closing(CappedLog(log)) as file:
        output = _Output(file, secrets)

        def emit(printed: Printed) -> None:
            output.feed(printed)
            if printed.is_stdout:
                lines.feed(printed.data)

        running = asyncio.ensure_future(executor.run(job, emit))
        try:
            result = await asyncio.shield(running)
        except asyncio.CancelledError:
            executor.cancel(job.id)
            with contextlib.suppress(JobLost):
                await running  # until its processes are gone, since their worktree is about to be used again
            raise
        output.flush()
    lines.flush()
    return replace(result, exit=replace(result.exit, tail=output.tail or result.exit.tail))


class _Output:
    """The log, and its end. The executor's own tail may have been cut in the middle of a secret."""

    def __init__(self, file: CappedLog, secrets: Secrets | None) -> None:
        self._file = file
        self._secrets = secrets
        self._sieves = {is_stdout: Sieve(secrets) for is_stdout in (True, False)} if secrets else {}
        self._tail = bytearray()

    def feed(self, printed: Printed) -> None:
        sieve = self._sieves.get(printed.is_stdout)
        self._write(sieve.feed(printed.data) if sieve else printed.data)

    def flush(self) -> None:
        for sieve in self._sieves.values():
            self._write(sieve.feed(b"", is_last=True))

    @property
    def tail(self) -> str:
        text = self._tail.decode(errors="replace")
        return self._secrets.hide(text) if self._secrets else text  # one in colours may have come in two pieces

    def _write(self, data: bytes) -> None:
        self._file.write(data)
        self._tail.extend(data)
        del self._tail[:-TAIL]


class _Lines:
    def __init__(self, on_line: OnLine | None, stop: Callable[[], None]) -> None:
        self._on_line = on_line
        self._stop = stop
        self._partial = bytearray()

    def feed(self, data: bytes) -> None:
        if self._on_line is None:
            return
        self._partial.extend(data)
        if b"\n" in data:
            *lines, self._partial = self._partial.split(b"\n")
            for line in lines:
                self._hand_on(line)
        elif len(self._partial) > LONGEST_LINE:
            self.flush()

    def flush(self) -> None:
        if self._partial:
            self._hand_on(self._partial)
            self._partial = bytearray()

    def _hand_on(self, line: bytearray) -> None:
        try:
            if self._on_line:
                self._on_line(line.decode(errors="replace"))
        except Stop:
            self._on_line = None
            self._stop()
