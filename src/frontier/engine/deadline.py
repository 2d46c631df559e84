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
    """Its times are on the event loop's clock. By default there is none."""

    work_ends: float = math.inf  # for agents, commands and lanes
    all_ends: float = math.inf  # for a commit or a landing too, which a hook may hold up

    @classmethod
    def after(cls, seconds: float) -> "Deadline":
        margin = min(seconds / 4, LONGEST_MARGIN)
        work_ends = time.monotonic() + seconds - margin
        return cls(work_ends, work_ends + max(margin * 3 / 4, SHORTEST_WIND_DOWN))

    @property
    def seconds_left(self) -> float:
        return self.work_ends - time.monotonic()

    @property
    def is_reached(self) -> bool:
        return self.seconds_left <= 0

    def check(self) -> None:
        if self.is_reached:
            raise Halt(REASON)

    def for_work(self) -> contextlib.AbstractAsyncContextManager[None]:
        """Cancels what is inside, or does not let it begin, and raises Halt. So no ticket is blamed."""
        return _until(self.work_ends)

    def for_all(self) -> contextlib.AbstractAsyncContextManager[None]:
        return _until(self.all_ends)


@contextlib.asynccontextmanager
async def _until(when: float) -> AsyncIterator[None]:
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
