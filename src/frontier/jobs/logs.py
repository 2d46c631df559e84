"""Running a job with its output going to a log, whichever executor has it."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from frontier.jobs.capped_log import CappedLog
from frontier.jobs.job import Executor, Job, JobLost, JobResult, OutputChunk
from frontier.jobs.secrets import Secrets, StreamRedactor
from frontier.process import TAIL, Stop

_MAX_LINE = 16 << 20  # bytes

OnLine = Callable[[str], object]


async def run_logged(
    executor: Executor, job: Job, log: Path, on_line: OnLine | None = None, secrets: Secrets | None = None
) -> JobResult:
    """Run a job, and write its output to a log. The `secrets` are hidden there, and in the result's tail.

    `on_line` is given each line of stdout as it is, and may raise `Stop` to end the job. Cancelling this call ends the
    job too.
    """
    lines = _LineSplitter(on_line, stop=lambda: executor.cancel(job.id))
    with contextlib.closing(CappedLog(log)) as file:
        output = _RedactedLog(file, secrets)

        def emit(printed: OutputChunk) -> None:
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


class _RedactedLog:
    """Writes the log with secrets hidden, and keeps its tail. The executor's own tail may start inside a secret."""

    def __init__(self, file: CappedLog, secrets: Secrets | None) -> None:
        self._file = file
        self._secrets = secrets
        self._redactors = {is_stdout: StreamRedactor(secrets) for is_stdout in (True, False)} if secrets else {}
        self._tail = bytearray()

    def feed(self, printed: OutputChunk) -> None:
        redactor = self._redactors.get(printed.is_stdout)
        self._write(redactor.feed(printed.data) if redactor else printed.data)

    def flush(self) -> None:
        for redactor in self._redactors.values():
            self._write(redactor.feed(b"", is_last=True))

    @property
    def tail(self) -> str:
        text = self._tail.decode(errors="replace")
        return self._secrets.hide(text) if self._secrets else text  # a coloured secret may come in two pieces

    def _write(self, data: bytes) -> None:
        self._file.write(data)
        self._tail.extend(data)
        del self._tail[:-TAIL]


class _LineSplitter:
    """Passes output to a callback one whole line at a time."""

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
                self._deliver(line)
        elif len(self._partial) > _MAX_LINE:
            self.flush()

    def flush(self) -> None:
        if self._partial:
            self._deliver(self._partial)
            self._partial = bytearray()

    def _deliver(self, line: bytearray) -> None:
        try:
            if self._on_line:
                self._on_line(line.decode(errors="replace"))
        except Stop:
            self._on_line = None
            self._stop()
