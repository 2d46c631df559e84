"""What is begun before it is needed. Nothing is proven by it: the steps that follow only find their work done.

Worktrees and lanes are made ready in any run. Agents are paid early only in an eager one.
"""

import heapq
from collections.abc import Iterator

from frontier.model.events import Step
from frontier.model.ids import CandidateId, TicketId
from frontier.model.instructions import (
    Advance,
    CallOff,
    Discard,
    Instruction,
    JudgeEarly,
    Prepare,
    ReviewEarly,
    WarmUp,
    Work,
)
from frontier.schedule.nodes import Limits
from frontier.schedule.queue import Admitted, Queue, lowest_free
from frontier.schedule.roster import Tracked
from frontier.schedule.standing import Standings
from frontier.schedule.state import RunState


class Foresight:
    def __init__(self, state: RunState, queue: Queue, standings: Standings, limits: Limits) -> None:
        self._state = state
        self._queue = queue
        self._standings = standings
        self._roster = standings.roster
        self._limits = limits
        self._asks_early = limits.eager and not limits.capped
        self._ahead: dict[TicketId, int] = {}  # each with its place
        self._warm_lanes = 0
        self._early: dict[CandidateId, Admitted] = {}  # those on which a judge or the review has begun
        self._reviewed: CandidateId | None = None

    def beside(self, order: Advance) -> Iterator[Instruction]:
        item = self._queue.running[order.order]
        is_first_test = order.step is Step.TEST and not item.red and not item.entry.failure
        # A judge runs the project's code too, so it waits wherever two checks would clash.
        may_clash = bool(item.exclusive) or self._queue.lanes < self._limits.lanes
        if self._asks_early and is_first_test and Step.JUDGE in item.steps and not may_clash:
            assert order.candidate is not None
            self._early[order.candidate] = item
            yield JudgeEarly(order)

    def call_off(self) -> Iterator[Instruction]:
        """Before any step starts, since a red is looked into with all else still."""
        is_in_doubt = any(item.red for item in self._queue.admitted)
        for id, item in list(self._early.items()):
            if not item.steps:  # it has landed
                del self._early[id]
            elif is_in_doubt or item.setback or item not in self._queue.admitted:
                del self._early[id]
                yield CallOff(id)

    def look_ahead(self, is_proven: bool) -> Iterator[Instruction]:
        """`is_proven`: the baseline has passed."""
        if self._limits.prepares:
            yield from self._prepare()
        if self._limits.warms:
            yield from self._warm_up(is_proven)
        if self._asks_early and self._limits.reviews and not self._state.reviews:
            yield from self._review_early()

    def is_last(self, id: TicketId) -> bool:
        """Whether nothing will land after it, if all goes well."""
        if self._roster.frontier or len(self._queue.line) > 1:
            return False
        others = {item.entry.ticket for item in self._queue.admitted if not item.setback}
        return all(ticket.settled or ticket.id in others or ticket.id == id for ticket in self._roster.tickets.values())

    def _prepare(self) -> Iterator[Instruction]:
        is_stopping = bool(self._standings.halted or self._standings.stopped_by)
        for id in list(self._ahead):
            ticket = self._roster.tickets[id]
            if ticket.started:
                del self._ahead[id]
            elif ticket.settled:
                del self._ahead[id]
                yield Discard(id)
        if is_stopping or self._standings.outage.holds_workers:
            return
        for ticket in self._next_in_line():
            if len(self._ahead) >= self._limits.jobs:
                return
            node = ticket.node
            # What must work alone must also be set up alone.
            if not (ticket.id in self._ahead or ticket.started or node.built or node.exclusive or node.sensitive):
                self._ahead[ticket.id] = lowest_free(set(self._ahead.values()))
                yield Prepare(ticket.id, self._queue.base, self._ahead[ticket.id])

    def _next_in_line(self) -> Iterator[Tracked]:
        """The first of the frontier, and then those whose blockers are all under way or about to be."""
        if len(self._ahead) >= self._limits.jobs:
            return
        tickets = self._roster.tickets
        first = [id for _, _, id in heapq.nsmallest(2 * self._limits.jobs, self._roster.frontier)]
        yield from (tickets[id] for id in first)
        working = (order.ticket for order in self._state.running.values() if isinstance(order, Work))
        queued = (entry.ticket for entry in (*(item.entry for item in self._queue.admitted), *self._queue.line))
        under_way = dict.fromkeys((*queued, *working, *first))
        for id in under_way:
            for ticket in self._roster.dependents(id):
                if not ticket.settled and all(self._is_coming(blocker, under_way) for blocker in ticket.blockers):
                    yield ticket

    def _is_coming(self, id: TicketId, under_way: dict[TicketId, None]) -> bool:
        return id in under_way or (id in self._roster.tickets and self._roster.tickets[id].offer is not None)

    def _warm_up(self, is_proven: bool) -> Iterator[Instruction]:
        """As many lanes as there are tickets that may soon be in them together."""
        working = [order for order in self._state.running.values() if isinstance(order, Work)]
        wanted = min(len(working) + len(self._queue.admitted), self._queue.lanes)
        while is_proven and self._warm_lanes < wanted:
            self._warm_lanes += 1
            if self._warm_lanes > self._queue.highest_lane:
                yield WarmUp(self._warm_lanes, self._queue.base)
                if self._asks_early and self._warm_lanes <= len(working):
                    yield WarmUp(self._warm_lanes, self._queue.base, for_judge=True)

    def _review_early(self) -> Iterator[Instruction]:
        admitted = self._queue.admitted
        if not admitted or self._queue.line or self._standings.halted:
            return
        candidates = [item.candidate.id for item in admitted if item.candidate and Step.LAND in item.steps]
        if len(candidates) < len(admitted) or candidates[-1] == self._reviewed:
            return
        if any(item.red or item.setback or item.outdated or item.entry.failure for item in admitted):
            return
        if self.is_last(admitted[-1].entry.ticket) and not self._roster.failed():
            self._reviewed = candidates[-1]
            self._early[candidates[-1]] = admitted[-1]
            yield ReviewEarly(tuple(candidates))
