"""`--deadline`: when work is cut off, so that the process has exited in time."""

import asyncio
import contextlib
import math
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass

from frontier.errors import Halt
from frontier.pauses import GRACE

LONGEST_MARGIN = 60.0  # seconds, in which agents end, their work is committed and the reports are written
SHORTEST_WIND_DOWN = GRACE + 5  # an agent that ignores SIGTERM must not cost its work, however short the deadline
REASON = "It stopped in time for --deadline. The same command carries on."


@dataclass(frozen=True)
class Deadline:
    """The times, on the event loop's clock, at which work is cut off. By default there are none."""

    work_ends: float = math.inf  # for agents, commands and lanes
    all_ends: float = math.inf  # for a commit or a landing too, which a hook may hold up

    @classmethod
    def after(cls, seconds: float) -> "Deadline":
        """Return the deadline by which the process has exited this many seconds from now."""
        margin = min(seconds / 4, LONGEST_MARGIN)
        work_ends = time.monotonic() + seconds - margin
        return cls(work_ends, work_ends + max(margin * 3 / 4, SHORTEST_WIND_DOWN))

    @property
    def seconds_left(self) -> float:
        """Return how long agents and commands may still run."""
        return self.work_ends - time.monotonic()

    @property
    def is_reached(self) -> bool:
        return self.seconds_left <= 0

    def check(self) -> None:
        """Raise Halt if the time for work is over."""
        if self.is_reached:
            raise Halt(REASON)

    def for_work(self) -> contextlib.AbstractAsyncContextManager[None]:
        """Return a context that cancels its body, and raises Halt, when the time for work is over."""
        return _until(self.work_ends)

    def for_all(self) -> contextlib.AbstractAsyncContextManager[None]:
        """Return a context that cancels its body, and raises Halt, when even commits and landings must end."""
        return _until(self.all_ends)


@contextlib.asynccontextmanager
async def _until(when: float) -> AsyncIterator[None]:
    """Cancel the body at this time, or do not let it begin, and raise Halt."""
    if time.monotonic() >= when:
        raise Halt(REASON)
    timeout = asyncio.timeout_at(when if math.isfinite(when) else None)
    try:
        async with timeout:
            yield
    except TimeoutError:
        if not timeout.expired():
            raise
        raise Halt(REASON) from None
