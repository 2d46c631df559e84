"""Where a ticket goes when it is in no slot and no lane: into the frontier, on to the queue, or out of this invocation.

The user can change that at any moment, with a request or an edit. A ticket that is under way is then recalled: it is
taken out of wherever it is, as soon as that can be done, and placed again like any other.
"""

import heapq
from collections.abc import Iterable, Iterator

from frontier.model.events import Worked
from frontier.model.ids import OrderId, TicketId
from frontier.model.instructions import (
    CLOSED,
    Cancel,
    FinishReason,
    FinishTicket,
    Instruction,
    Notice,
    Offer,
    Outcome,
    Reopen,
    Resolve,
    Work,
)
from frontier.model.requests import Request, Stopped
from frontier.schedule.nodes import Limits, Replan, TicketSpec
from frontier.schedule.outage import Outage
from frontier.schedule.queue import Entry, Queue
from frontier.schedule.roster import Roster, Tracked
from frontier.schedule.state import RunState
from frontier.schedule.turns import Turns

_FOR_OTHERS = (FinishReason.BLOCKER_FAILED, FinishReason.BLOCKERS_OPEN, FinishReason.OTHER_FAILED)


class Standings:
    def __init__(self, state: RunState, queue: Queue, limits: Limits) -> None:
        self.roster = Roster()
        self.turns = Turns(state)
        self.outage = Outage()
        self.stopped_by: TicketId | None = None  # the failure after which no new ticket starts
        self.halted = ""  # why no worker starts at all
        self.recalled: set[TicketId] = set()  # still in a slot, or landing
        self._state = state
        self._queue = queue
        self._limits = limits

    def add(self, nodes: Iterable[TicketSpec]) -> Iterator[Instruction]:
        for node in nodes:
            self.roster.put(node, self._state.tries[node.id].begun).settled = None
        yield from self._reconsider()

    def replan(self, replan: Replan) -> Iterator[Instruction]:
        if replan.base and replan.base != self._queue.base:
            yield from self._queue.move_to(replan.base)
        for settle in replan.withheld:
            yield from self._withhold(settle)
        for node in replan.nodes:  # first, so that their dependents wait for them again
            ticket = self.roster.tickets.get(node.id)
            if ticket is None:
                yield Reopen(node.id)  # it may have been settled before the scheduler began
            elif ticket.hold or ticket.outcome is Outcome.ACCEPTED:
                ticket.hold = None
                yield from self._reopen(ticket)
        for node in replan.nodes:
            before = self.roster.tickets[node.id].blockers if node.id in self.roster.tickets else set()
            ticket = self.roster.put(node, self._state.tries[node.id].begun)
            if ticket.under_way:
                self._queue.amend(node)
            if ticket.under_way and ticket.blockers - before:
                yield from self._recall(ticket)
        yield from self._reconsider()

    def obey(self, request: Request) -> Iterator[Instruction]:
        """The state has it already. A ticket that is not here will be placed by that when it comes."""
        ticket = self.roster.tickets.get(request.ticket)
        if ticket is None:
            return
        if ticket.under_way:
            yield from self._recall(ticket)
            order = self._slot_order(ticket.id)
            if order is not None and isinstance(request, Stopped):
                yield Cancel(order)
            elif order is not None and isinstance(self._state.running[order], Work):  # a resolver may finish
                yield Cancel(order, spares_commands=True)
        elif not ticket.hold and ticket.outcome not in CLOSED:
            ticket.offer = None
            ticket.needs_no_agent = False
            yield from self._reopen(ticket)
        yield from self._reconsider()

    def take_back(self, id: TicketId) -> Iterator[Instruction]:
        """A recalled ticket's step has ended."""
        yield from self._recall(self.roster.tickets[id])
        yield from self._reconsider()

    def settle(self, settle: FinishTicket) -> Iterator[Instruction]:
        ticket = self.roster.tickets[settle.ticket]
        ticket.settled = settle
        ticket.offer = None
        ticket.under_way = False
        self.turns.end(ticket.id)
        self.outage.on_last_try.pop(ticket.id, None)
        yield settle
        if ticket.id in self.recalled:
            self.recalled.remove(ticket.id)
            yield Notice(f"What you asked of {ticket.id} came too late: it was landing already.")
        if settle.outcome is Outcome.FAILED:
            self.stop_starting(ticket.id)
            yield from self._block_dependents(ticket.id)
            return
        behind = self.roster.unblock_dependents(ticket.id) if settle.outcome is Outcome.ACCEPTED else []
        for dependent in behind:
            yield from self._place(dependent)
        if self.stopped_by == ticket.id or any(other.outcome is Outcome.BLOCKED for other in behind):  # it had failed
            self._stop_blaming(ticket.id)
            yield from self._reconsider()

    def settle_the_rest(self) -> Iterator[Instruction]:
        """Once nothing runs."""
        self.roster.frontier.clear()
        for ticket in self.roster.tickets.values():
            if not ticket.settled:
                yield from self.settle(self._left_waiting(ticket))

    def halt(self, reason: str) -> None:
        self.halted = self.halted or reason

    def finished(self, worked: Worked, early: bool) -> Iterator[Instruction]:
        """With `early` it rests on its blockers' branches, and stays out of the queue until they have landed."""
        ticket = self.roster.tickets[worked.ticket]
        ticket.offer = Offer(ticket.id, worked.fork, worked.head)
        ticket.needs_no_agent = early
        if early:
            yield from self.leave_slot(ticket)
        else:
            self.enqueue(ticket.node, worked.head, worked.fork)
        if self._limits.eager:
            for dependent in self.roster.dependents(ticket.id):
                yield from self._place(dependent)

    def leave_slot(self, ticket: Tracked) -> Iterator[Instruction]:
        """To be placed again, by what has become of its blockers meanwhile."""
        ticket.under_way = False
        if ticket.blockers:
            yield Reopen(ticket.id)
        yield from self._place(ticket)
        for id in self.roster.failed() if ticket.blockers else ():
            yield from self._block_dependents(id)

    def look_again(self, ticket: Tracked, entry: Entry) -> Iterator[Instruction]:
        """At a ticket that has failed. Nothing else starts for its sake until it has passed."""
        ticket.settled = None
        ticket.under_way = True
        self._queue.line.append(entry)
        yield Reopen(ticket.id)

    def stop_starting(self, failed: TicketId) -> None:
        if not self._limits.keep_going and self.stopped_by is None:
            self.stopped_by = failed

    def release(self, ticket: Tracked) -> None:
        """It waits for nothing but a slot or, if it is built already, a lane."""
        current = self._state.tries[ticket.id]
        self.turns.end(ticket.id)
        if not ticket.node.built or current.after or current.notes or current.as_is:
            ticket.under_way = True
            heapq.heappush(self.roster.frontier, (_urgency(ticket, self._state), ticket.rank, ticket.id))
        elif self.stopped_by is None and not self.halted:
            ticket.under_way = True
            ticket.started = True
            self.enqueue(ticket.node, self._queue.base, self._queue.base)

    def enqueue(self, node: TicketSpec, head: str, fork: str) -> None:
        self._queue.line.append(Entry(node.id, node.steps, head, fork, node.exclusive, node.cold))

    def _place(self, ticket: Tracked) -> Iterator[Instruction]:
        if ticket.settled or ticket.under_way:
            return
        current = self._state.tries[ticket.id]
        if ticket.hold:
            yield from self.settle(ticket.hold)
        elif current.stopped:
            yield from self.settle(FinishTicket(ticket.id, Outcome.WAITING, FinishReason.STOPPED))
        elif current.question:
            yield from self.settle(FinishTicket(ticket.id, Outcome.WAITING, FinishReason.QUESTION, current.question))
        elif not ticket.blockers or self.may_start_early(ticket):
            self.release(ticket)

    def may_start_early(self, ticket: Tracked) -> bool:
        if not self._limits.eager or ticket.too_soon or ticket.needs_no_agent:
            return False
        if ticket.node.built or not ticket.node.has_worker:
            return False
        if self._state.tries[ticket.id].ground_mended:  # its worktree has work that has been replaced since
            return False
        return self.roster.offers_under(ticket) is not None

    def _reconsider(self) -> Iterator[Instruction]:
        """Those that were settled for the sake of others may now go on, or have to wait for others again."""
        failed = self.roster.failed()
        blocked = {ticket.id for id in failed for ticket in self.roster.behind(id)}
        for ticket in self.roster.tickets.values():
            if ticket.settled and ticket.settled.why in _FOR_OTHERS and ticket.id not in blocked:
                yield from self._reopen(ticket)
            yield from self._place(ticket)
        for id in failed:
            yield from self._block_dependents(id)

    def _block_dependents(self, failed: TicketId) -> Iterator[Instruction]:
        for ticket in self.roster.behind(failed):
            if not ticket.settled and not ticket.under_way:
                yield from self.settle(
                    FinishTicket(ticket.id, Outcome.BLOCKED, FinishReason.BLOCKER_FAILED, others=(failed,))
                )

    def _withhold(self, settle: FinishTicket) -> Iterator[Instruction]:
        if settle.ticket not in self.roster.tickets:
            self.roster.put(TicketSpec(settle.ticket), started=False)
        ticket = self.roster.tickets[settle.ticket]
        if ticket.hold == settle or (ticket.outcome is Outcome.ACCEPTED and settle.outcome is Outcome.DONE):
            return
        ticket.hold = settle
        if ticket.under_way:
            yield from self._recall(ticket)
        elif settle.outcome in CLOSED or ticket.outcome not in (Outcome.FAILED, Outcome.BLOCKED):
            ticket.settled = None
            self._stop_blaming(ticket.id)

    def _reopen(self, ticket: Tracked) -> Iterator[Instruction]:
        if ticket.settled:
            ticket.settled = None
            self._stop_blaming(ticket.id)
            yield Reopen(ticket.id)

    def _recall(self, ticket: Tracked) -> Iterator[Instruction]:
        id = ticket.id
        if self._slot_order(id) is not None or self._queue.is_landing(id):
            self.recalled.add(id)
            return
        self.recalled.discard(id)
        self.roster.leave_frontier(id)
        self.outage.withdraw(id)
        self.turns.end(id)
        yield from self._queue.withdraw(id)
        ticket.under_way = False
        ticket.offer = None
        ticket.needs_no_agent = False
        self._stop_blaming(id)
        yield Reopen(id)

    def _stop_blaming(self, id: TicketId) -> None:
        """When no failed ticket is left, dispatch starts again."""
        if self.stopped_by == id:
            self.stopped_by = next(iter(self.roster.failed()), None)

    def _slot_order(self, id: TicketId) -> OrderId | None:
        orders = (order for order in self._state.running.values() if isinstance(order, Work | Resolve))
        return next((order.order for order in orders if order.ticket == id), None)

    def _left_waiting(self, ticket: Tracked) -> FinishTicket:
        if ticket.blockers:
            return FinishTicket(
                ticket.id, Outcome.WAITING, FinishReason.BLOCKERS_OPEN, others=tuple(sorted(ticket.blockers))
            )
        if self.halted:
            return FinishTicket(ticket.id, Outcome.WAITING, FinishReason.HALTED, text=self.halted)
        assert self.stopped_by is not None, f"{ticket.id} can neither start nor say why"
        return FinishTicket(ticket.id, Outcome.WAITING, FinishReason.OTHER_FAILED, others=(self.stopped_by,))


def _urgency(ticket: Tracked, state: RunState) -> int:
    """The lowest goes first."""
    current = state.tries[ticket.id]
    if ticket.id in state.previous_queue_order:  # back to its place in the queue, so that its verdict stands
        return state.previous_queue_order.index(ticket.id) - len(state.previous_queue_order)
    if current.has_turn or ticket.needs_no_agent:  # it still has its turn if a kill cut its catch-up short
        return 0
    return 1 if ticket.started else 2
