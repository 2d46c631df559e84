"""Running a job with its output going to a log, whichever executor has it."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from frontier.execute.job import Executor, Job, JobResult, Printed
from frontier.process import Stop, open_private

LONGEST_LINE = 16 << 20  # bytes

OnLine = Callable[[str], object]


async def run_logged(executor: Executor, job: Job, log: Path, on_line: OnLine | None = None) -> JobResult:
    """`on_line` is given each line of stdout, and may raise `Stop` to end the job. So does cancelling this."""
    lines = _Lines(on_line, stop=lambda: executor.cancel(job.id))
    with open_private(log) as file:

        def emit(printed: Printed) -> None:
            file.write(printed.data)
            if printed.is_stdout:
                lines.feed(printed.data)

        running = asyncio.ensure_future(executor.run(job, emit))
        try:
            result = await asyncio.shield(running)
        except asyncio.CancelledError:
            executor.cancel(job.id)
            await running  # until its processes are gone, since their worktree is about to be used again
            raise
    lines.flush()
    return result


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
