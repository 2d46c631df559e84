"""Whether an agent may be called now: rate limits, the budget, the most calls, and the time that is left."""

import asyncio
import time
from collections.abc import Sequence

from frontier import pauses
from frontier.engine.deadline import Deadline
from frontier.engine.journal import Journal
from frontier.errors import Halt
from frontier.ledger.ticket_history import total_cost
from frontier.model.facts import AgentPaused
from frontier.text import pluralize

LONGEST_PAUSE = 900.0  # seconds
ERROR_RETRIES = 4  # their pauses add up to 80 s, in which a laptop that has just woken finds its network


class Throttle:
    """Decides when each agent may be called, and halts the run at a cap."""

    def __init__(
        self, journal: Journal, max_wait: float, budget: float | None, max_calls: int | None, deadline: Deadline
    ) -> None:
        self._journal = journal
        self._max_wait = max_wait
        self._budget = budget
        self.max_calls = max_calls
        self._deadline = deadline
        self._calls = 0  # in this invocation
        self._waited = 0.0

    async def wait_for_agent(self, choices: Sequence[str]) -> str:
        """Wait until one of these agents is not paused, and return the first. Raises Halt if no call may be made."""
        self._check_caps()
        while (left := self._all_paused_until(choices) - time.time()) > 0:
            what = f"{' and '.join(choices)} cannot be called until {_format_time(time.time() + left)}"
            if left >= self._deadline.seconds_left:
                raise Halt(f"{what}, which is too late for --deadline. The same command carries on then.")
            if left > self._max_wait:  # it was paused as another agent's fallback, when nothing had to wait for it
                raise Halt(f"{what}, which is too late for max_wait. The same command carries on then.")
            await asyncio.sleep(min(left, 60))  # the loop's clock stops while a laptop sleeps
            self._check_caps()
        self._calls += 1
        return min(choices, key=lambda agent: max(self._paused_until(agent) - time.time(), 0))

    def _check_caps(self) -> None:
        """Raise Halt if the run has made its most calls, or has spent its budget."""
        if self.max_calls is not None and self._calls >= self.max_calls:
            what = f"It has made {pluralize(self._calls, 'agent call')}, which is all that --max-calls allows."
            raise Halt(f"{what} The same command carries on, with as many again.")
        if self._budget is None:
            return
        spent, _ = total_cost(self._journal.history.jobs.values())
        if spent >= self._budget:
            what = f"The run has cost ${spent:.2f}, and its budget is ${self._budget:.2f}."
            raise Halt(f"{what} Raise --budget to carry on.")

    def pause(self, agent: str, choices: Sequence[str], lifts_at: float | None, limits_before: int, why: str) -> None:
        """Pause an agent that is limited. Raises Halt once `max_wait` is used up.

        `limits_before` is how often this same call has been limited.
        """
        until = lifts_at if lifts_at and lifts_at > time.time() else _end_of_backoff(limits_before)
        if not self._pause_until(agent, choices, until, why):
            what = f"{agent} is limited until {_format_time(until)} or later, and max_wait is used up."
            raise Halt(f"{what} The same command carries on then. {why}")

    def pause_after_error(self, agent: str, choices: Sequence[str], errors_before: int, why: str, ticket: str) -> None:
        """Pause an agent that failed before it had done anything. Raises Halt if that keeps happening."""
        if errors_before < ERROR_RETRIES and self._pause_until(agent, choices, _end_of_backoff(errors_before), why):
            return
        raise Halt(
            f"{agent} failed {pluralize(errors_before + 1, 'time')} before it had done anything, "
            f"so no ticket is at fault. {why} "
            "Check its account, its model's name and the network, then run the same command again."
            + (f" If those words are its answer to ticket {ticket}, edit that ticket." if ticket else "")
        )

    def _pause_until(self, agent: str, choices: Sequence[str], until: float, why: str) -> bool:
        """Record the pause, and return False if it would go over `max_wait`."""
        self._calls -= 1  # or a low --max-calls would never reach the fallback
        if until <= self._paused_until(agent):
            return True
        # Only the time in which none of the choices can be called is spent waiting.
        resumes = min([until, *(self._paused_until(other) for other in choices if other != agent)])
        longer_by = max(resumes - max(time.time(), self._all_paused_until(choices)), 0)
        if self._waited + longer_by > self._max_wait:
            return False
        self._waited += longer_by
        self._journal.record(AgentPaused(agent, until, why))
        return True

    def _all_paused_until(self, choices: Sequence[str]) -> float:
        """Return the time at which the first of these agents can be called again."""
        return min(map(self._paused_until, choices))

    def _paused_until(self, agent: str) -> float:
        """Return the time at which an agent's pause ends, or 0."""
        pause = self._journal.history.pauses.get(agent)
        return pause.until if pause else 0


def _end_of_backoff(pauses_before: int) -> float:
    """Return when the next pause ends. Each is three times as long as the last."""
    seconds: float = pauses.AGENT_RETRY * 3 ** min(pauses_before, 10)
    return time.time() + min(seconds, LONGEST_PAUSE)


def _format_time(at: float) -> str:
    """Return a time as the local weekday, hour and minute."""
    return time.strftime("%a %H:%M", time.localtime(at))
