"""Reds that may be nobody's fault: outages, hooks that reject everything, and failures beside running workers.

The queue investigates a candidate's red. This module handles what follows from that, and the reds in worktrees.

In an outage the accepted commit, or the machine, is red, and no ticket pays for it. The tickets that met it go on as
soon as anything passes. Meanwhile no worker starts, so the jobs under way come to an end and let go of whatever they
hold. Then comes the last try.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from frontier.model.events import Cause, Setback, Step
from frontier.model.ids import TicketId
from frontier.model.instructions import FinishReason, FinishTicket, Instruction, Outcome, Reopen
from frontier.schedule.placement import Placement
from frontier.schedule.queue import Goal, Queue, QueueItem
from frontier.schedule.table import TicketTable
from frontier.schedule.ticket import ScheduledTicket, TicketState


@dataclass(frozen=True)
class _Retry:
    """How a ticket goes on after an outage."""

    setback: Setback
    item: QueueItem | None  # None: `setup` failed in the ticket's worktree, so the ticket needs a slot


class Blame:
    """Keeps a ticket from paying for a red until that red is known to be its own."""

    def __init__(self, table: TicketTable, queue: Queue, placement: Placement) -> None:
        self._table = table
        self._queue = queue
        self._placement = placement
        self._retries: dict[TicketId, _Retry] = {}  # for each ticket that has met an outage
        self._last_try: list[ScheduledTicket] = []  # those chosen for it
        self._retests: list[QueueItem] = []
        self._retested: set[TicketId] = set()

    @property
    def stops_workers(self) -> bool:
        """Return whether an outage keeps new workers from starting."""
        if self._table.count(TicketState.OUTAGE):
            return True
        return any(ticket.on_last_try and ticket.state is TicketState.QUEUED for ticket in self._last_try)

    @property
    def waits_for_idle(self) -> bool:
        """Return whether something is to be tried again once nothing runs."""
        return bool(self._table.count(TicketState.OUTAGE) or self._retests)

    def handle_outage(self, ticket: ScheduledTicket, setback: Setback, item: QueueItem | None) -> Iterator[Instruction]:
        """Let a ticket wait out an outage. If this was the last try, halt the run."""
        self._retries[ticket.id] = _Retry(setback, item)
        yield from self._placement.take_out(ticket, TicketState.OUTAGE)
        if setback.timed_out or ticket.on_last_try:
            self._placement.halt(f"{setback.reason} Put that right, then run the same command.")
        if self._placement.halted:
            for waiting in self._table.in_state(TicketState.OUTAGE):
                result = FinishTicket(
                    waiting.id, Outcome.WAITING, FinishReason.OUTAGE, self._retries[waiting.id].setback
                )
                yield from self._placement.finish(result)

    def handle_pass(self, step: Step) -> Iterator[Instruction]:
        """Let the tickets in an outage go on, now that a command has passed. Only a TEST shows that it is over."""
        if step is Step.TEST:
            for ticket in self._last_try:
                ticket.on_last_try = False
        if step in (Step.TEST, Step.CONTROL):
            yield from self._retry_after_outage(self._table.in_state(TicketState.OUTAGE), pauses=False)

    def check_hook(self, ticket: ScheduledTicket, rejection: Setback) -> Iterator[Instruction]:
        """Queue a control for a hook that has rejected a commit in a ticket's worktree."""
        ticket.hook_rejection = rejection
        yield from self._placement.enqueue(QueueItem(ticket, Goal.CHECK_HOOK))

    def plan_retest(self, item: QueueItem, failure: FinishTicket) -> None:
        """Retest this failure once nothing runs, if it was a red: a worker may have held a port just then."""
        red = failure.setback
        if failure.outcome is not Outcome.FAILED or red is None or red.cause is not Cause.RED or red.timed_out:
            return
        if failure.ticket not in self._retested:
            self._retested.add(failure.ticket)
            retest = item.without_lane()
            retest.goal = Goal.RETEST
            retest.failure = failure
            self._retests.append(retest)

    def retry_when_idle(self) -> Iterator[Instruction]:
        """Begin the last try of an outage or, if there is no outage, the next retest."""
        if waiting := self._table.in_state(TicketState.OUTAGE):
            with_candidates = [ticket for ticket in waiting if self._retries[ticket.id].item]
            self._last_try = with_candidates[:1] or waiting  # one candidate can speak for all
            for ticket in self._last_try:
                ticket.on_last_try = True
            yield from self._retry_after_outage(self._last_try, pauses=True)
            return
        retest = self._retests.pop(0)
        ticket = retest.ticket
        if ticket.result is retest.failure and not ticket.why_held and not self._placement.halted:
            yield from self._placement.enqueue(retest)  # new tickets stay stopped until it has passed
            yield Reopen(ticket.id)

    def _retry_after_outage(self, tickets: Iterable[ScheduledTicket], pauses: bool) -> Iterator[Instruction]:
        for ticket in tickets:
            item = self._retries[ticket.id].item
            if item is None:
                yield from self._placement.place_again(ticket)
            else:
                again = item.without_lane()
                again.pauses = pauses
                yield from self._placement.enqueue(again)
