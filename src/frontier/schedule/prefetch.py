"""What is begun before it is needed. Each is an ordinary order that ends in a `Prefetched` event, and proves nothing.

Worktrees and lanes are set up ahead in any run. Agents are paid early only in an eager one: an early judge or review
leaves answers that are paid for, and the ordinary step either finds the answer to its own question or asks again.
"""

from collections.abc import Iterator
from typing import TypeVar

from frontier.model.events import Step
from frontier.model.ids import CandidateId, OrderId, TicketId
from frontier.model.instructions import (
    Advance,
    Cancel,
    CrossCheckEarly,
    DiscardWorktree,
    Instruction,
    JudgeEarly,
    PrefetchOrder,
    PrepareWorktree,
    ReviewEarly,
    WarmUpLane,
)
from frontier.schedule.limits import Limits
from frontier.schedule.queue import Goal, Queue, QueueItem, lowest_free
from frontier.schedule.state import RunState
from frontier.schedule.table import TicketTable
from frontier.schedule.ticket import ScheduledTicket, TicketState

SomeOrder = TypeVar("SomeOrder", bound=PrefetchOrder)


class Prefetch:
    """Decides what to begin ahead and when to cancel it, and says which steps have to wait for it."""

    def __init__(self, state: RunState, table: TicketTable, queue: Queue, limits: Limits) -> None:
        self._state = state
        self._table = table
        self._queue = queue
        self._limits = limits
        self._asks_early = limits.eager and not limits.calls_are_capped
        self._prepared: dict[TicketId, int] = {}  # the tickets with a worktree made ahead, each with its position
        self._warm_lanes = 0
        self._judged: set[CandidateId | None] = set()
        self._cross_checked: set[CandidateId | None] = set()
        self._reviewed: set[CandidateId] = set()  # the last candidate of each early review
        self._asked_about: dict[OrderId, QueueItem] = {}  # for each order about a candidate, until it is cancelled
        self._cancelled: set[OrderId] = set()

    # What has to wait

    def is_in_worktree(self, id: TicketId) -> bool:
        """Return whether a ticket's worktree is being prepared or discarded."""
        orders = self._state.running.values()
        return any(isinstance(order, PrepareWorktree | DiscardWorktree) and order.ticket == id for order in orders)

    def delays(self, item: QueueItem) -> bool:
        """Return whether an item's next step has to wait until some work that was begun ahead has ended."""
        if any(order.lane == item.lane and not order.for_judge for order in self._running(WarmUpLane)):
            return True
        judges, cross_checks = self._running(JudgeEarly), self._running(CrossCheckEarly)
        if item.red:  # a red is investigated with all else still
            return bool(judges or cross_checks)
        if item.steps[0] is Step.INSPECT:
            return any(order.test.lane == item.lane for order in cross_checks)
        return item.steps[0] is Step.JUDGE and any(order.test.lane == item.lane for order in judges)

    def is_last(self, item: QueueItem) -> bool:
        """Return whether nothing will land after an item that has a lane, if all goes well."""
        in_lanes = [other for other in self._queue.in_lanes if not other.setback]
        unfinished = len(self._table.tickets) - self._table.count(TicketState.FINISHED)
        return in_lanes[-1:] == [item] and unfinished == len(in_lanes)

    # What is cancelled

    def cancel_doubtful_questions(self) -> Iterator[Instruction]:
        """Cancel each early judge, cross-check or review whose candidate may no longer land as it is."""
        is_in_doubt = any(item.red for item in self._queue.in_lanes)
        for order, item in list(self._asked_about.items()):
            has_landed = not item.steps
            if order not in self._state.running or has_landed:
                del self._asked_about[order]
            elif is_in_doubt or item.setback or item not in self._queue.in_lanes:
                del self._asked_about[order]
                yield Cancel(order)

    def cancel_warm_ups(self) -> Iterator[Instruction]:
        """Cancel the warming of lanes, once no more candidates will come."""
        for order in self._running(WarmUpLane):
            yield from self._cancel(order)

    def discard_unneeded_worktrees(self) -> Iterator[Instruction]:
        """Remove the prepared worktree of each ticket that was finished without starting."""
        for id in list(self._prepared):
            ticket = self._table.tickets[id]
            preparing = [order for order in self._running(PrepareWorktree) if order.ticket == id]
            if ticket.state is TicketState.FINISHED and preparing:
                yield from self._cancel(preparing[0])
            elif ticket.started:
                del self._prepared[id]
            elif ticket.state is TicketState.FINISHED:
                del self._prepared[id]
                yield DiscardWorktree(self._state.next_order, id)

    def _cancel(self, order: PrefetchOrder) -> Iterator[Instruction]:
        """Cancel an order, unless that has been done."""
        if order.order not in self._cancelled:
            self._cancelled.add(order.order)
            yield Cancel(order.order)

    # What is begun

    def prepare_worktrees(self) -> Iterator[Instruction]:
        """Prepare the worktrees of the tickets that will start next, up to one for each slot."""
        if not self._limits.prepares_worktrees or len(self._prepared) >= self._limits.jobs:
            return
        for ticket in self._next_to_start():
            if len(self._prepared) < self._limits.jobs and self._can_be_prepared(ticket):
                self._prepared[ticket.id] = position = lowest_free(self._prepared.values())
                yield PrepareWorktree(self._state.next_order, ticket.id, self._queue.base, position)

    def warm_up_lanes(self) -> Iterator[Instruction]:
        """Set up as many lanes as there are tickets that may soon be in lanes together."""
        if not self._limits.warms_lanes:
            return
        working = self._table.count(TicketState.PREPARING, TicketState.WORKING)
        while self._warm_lanes < min(working + len(self._queue.in_lanes), self._queue.lanes):
            self._warm_lanes += 1
            if self._warm_lanes > self._queue.highest_lane:
                yield WarmUpLane(self._state.next_order, self._warm_lanes, self._queue.base)
                if self._asks_early and self._warm_lanes <= working:
                    yield WarmUpLane(self._state.next_order, self._warm_lanes, self._queue.base, for_judge=True)

    def judge_early(self) -> Iterator[Instruction]:
        """Ask the judge about each candidate whose first test is running, in the twin of that candidate's lane."""
        if not self._asks_early:
            return
        for test, item in self._tests_that_allow_company(Step.JUDGE):
            if test.candidate not in self._judged and not self._is_twin_busy(item.lane):
                self._judged.add(test.candidate)
                self._asked_about[self._state.next_order] = item
                yield JudgeEarly(self._state.next_order, test)

    def cross_check_early(self) -> Iterator[Instruction]:
        """Begin the cross-checks of each candidate whose first test is running."""
        if not self._limits.cross_checks_early:
            return
        for test, item in self._tests_that_allow_company(Step.INSPECT):
            is_busy = any(order.test.lane == item.lane for order in self._running(CrossCheckEarly))
            if test.candidate not in self._cross_checked and not is_busy:
                self._cross_checked.add(test.candidate)
                self._asked_about[self._state.next_order] = item
                yield CrossCheckEarly(self._state.next_order, test)

    def _tests_that_allow_company(self, later_step: Step) -> Iterator[tuple[Advance, QueueItem]]:
        """Yield each running TEST that this step will follow, and beside which more of the project's code may run."""
        queue = self._queue
        if queue.lanes < self._limits.lanes or any(item.red for item in queue.in_lanes):  # commands may be clashing
            return
        for id, item in queue.running.items():
            if item not in queue.in_lanes or item.steps[0] is not Step.TEST or later_step not in item.steps:
                continue
            test = self._state.running[id]
            if isinstance(test, Advance) and item.goal is Goal.LAND and not item.exclusive:
                yield test, item

    def review_early(self) -> Iterator[Instruction]:
        """Begin the run's first review while its last candidates are still being tested."""
        in_lanes = self._queue.in_lanes
        if not (self._asks_early and self._limits.review_follows) or self._state.reviews or self._running(ReviewEarly):
            return
        if not in_lanes or not self.is_last(in_lanes[-1]) or not all(map(_is_set_to_land, in_lanes)):
            return
        candidates = tuple(item.candidate.id for item in in_lanes if item.candidate)
        if candidates[-1] not in self._reviewed and not self._table.failed():
            self._reviewed.add(candidates[-1])
            self._asked_about[self._state.next_order] = in_lanes[-1]
            yield ReviewEarly(self._state.next_order, candidates)

    def _next_to_start(self) -> list[ScheduledTicket]:
        """Return the first READY tickets, and then those whose blockers are all under way or among those first."""
        first = self._table.ready[: 2 * self._limits.jobs]
        under_way = self._table.in_state(TicketState.QUEUED, TicketState.WORKING, TicketState.PREPARING)
        coming = dict.fromkeys(ticket.id for ticket in (*under_way, *first))
        dependents = (ticket for id in coming for ticket in self._table.dependents(id))
        return [*first, *(ticket for ticket in dependents if ticket.blockers <= coming.keys())]

    def _can_be_prepared(self, ticket: ScheduledTicket) -> bool:
        if ticket.state is TicketState.FINISHED or ticket.started or ticket.spec.skips_worker:
            return False
        if ticket.spec.exclusive or ticket.spec.sensitive:  # what must work alone must also be set up alone
            return False
        return ticket.id not in self._prepared and not self.is_in_worktree(ticket.id)

    def _is_twin_busy(self, lane: int) -> bool:
        """Return whether the place in which a lane's early judge works is being warmed up, or has a judge."""
        is_warming = any(order.lane == lane and order.for_judge for order in self._running(WarmUpLane))
        return is_warming or any(order.test.lane == lane for order in self._running(JudgeEarly))

    def _running(self, kind: type[SomeOrder]) -> list[SomeOrder]:
        """Return the running orders of one type."""
        return [order for order in self._state.running.values() if isinstance(order, kind)]


def _is_set_to_land(item: QueueItem) -> bool:
    """Return whether an item has a candidate, and nothing is known against it."""
    return item.goal is Goal.LAND and item.candidate is not None and not (item.red or item.setback or item.outdated)
