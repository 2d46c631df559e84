"""Where a ticket goes when it is in no slot and no lane: to READY, into the queue, or out of this invocation.

A ticket that is READY or QUEUED has every unlanded blocker in the queue. Only an eager run has such tickets. When a
blocker leaves the queue without landing, they go back to PENDING.

The user can change a ticket's place at any moment, with a request or with an edit that holds it or adds a blocker. A
ticket that is under way is then recalled: it is taken out of wherever it is, as soon as that can be done, and placed
again like any other. An edit that only rewords a ticket moves nothing.
"""

from collections.abc import Iterable, Iterator

from frontier.model.ids import TicketId
from frontier.model.instructions import (
    CLOSED,
    Cancel,
    FinishReason,
    FinishTicket,
    Instruction,
    Notice,
    Outcome,
    Reopen,
    Resolve,
    Work,
)
from frontier.model.requests import Request, Stopped
from frontier.schedule.limits import Limits
from frontier.schedule.queue import Queue, QueueItem
from frontier.schedule.state import RunState
from frontier.schedule.table import TicketTable
from frontier.schedule.ticket import ScheduledTicket, TicketsEdited, TicketSpec, TicketState

_BECAUSE_OF_OTHERS = (FinishReason.BLOCKER_FAILED, FinishReason.BLOCKERS_OPEN, FinishReason.OTHER_FAILED)


class Placement:
    """Moves tickets between states, and follows each move through to the tickets that depend on them."""

    def __init__(self, state: RunState, table: TicketTable, queue: Queue, limits: Limits) -> None:
        self.stopped_by: TicketId | None = None  # the failure after which no new ticket starts
        self.halted = ""  # why no worker starts at all
        self._state = state
        self._table = table
        self._queue = queue
        self._limits = limits

    def halt(self, reason: str) -> None:
        """Start no more workers in this invocation. The first reason given is kept."""
        self.halted = self.halted or reason

    def stop_new_tickets(self, failed: TicketId) -> None:
        """Start no new ticket while this one stays failed, unless the run is to keep going."""
        if not self._limits.keep_going and self.stopped_by is None:
            self.stopped_by = failed

    # What comes from outside

    def add(self, specs: Iterable[TicketSpec]) -> Iterator[Instruction]:
        """Take on tickets, and place them."""
        for spec in specs:
            ticket = self._table.put(spec)
            if ticket.state is TicketState.FINISHED:
                self._table.move(ticket, TicketState.PENDING)
        yield from self._place_all()

    def handle_edit(self, edited: TicketsEdited) -> Iterator[Instruction]:
        """Bring every ticket in line with the feature as the user has edited it."""
        if edited.base and edited.base != self._queue.base:
            yield from self._queue.move_base(edited.base)
        for hold in edited.held:
            yield from self._hold(hold)
        for spec in edited.runnable:  # first, so that their dependents wait for them again
            ticket = self._table.tickets.get(spec.id)
            if ticket is None:
                yield Reopen(spec.id)  # it may have been finished before the scheduler began
            elif ticket.why_held or ticket.outcome is Outcome.ACCEPTED:
                ticket.why_held = None
                yield from self._reopen(ticket)
        for spec in edited.runnable:
            known = self._table.tickets.get(spec.id)
            blockers_before = known.blockers if known else set()
            ticket = self._table.put(spec)
            if ticket.is_under_way and ticket.blockers - blockers_before:
                yield from self._recall(ticket)
        yield from self._place_all()

    def handle_request(self, request: Request) -> Iterator[Instruction]:
        """Place a ticket again after `tell`, `stop` or `retry`. Its attempt shows the request already."""
        ticket = self._table.tickets.get(request.ticket)
        if ticket is None:
            return
        if ticket.is_under_way:
            yield from self._recall(ticket)
            order = self._slot_order(ticket)
            if order and isinstance(request, Stopped):
                yield Cancel(order.order)
            elif isinstance(order, Work):  # a resolver may finish
                yield Cancel(order.order, spares_commands=True)
        elif not ticket.why_held and ticket.outcome not in CLOSED:
            yield from self._reopen(ticket)
        yield from self._place_all()

    # Moves that the scheduler asks for

    def enqueue(self, item: QueueItem) -> Iterator[Instruction]:
        """Put a ticket at the end of the line. In an eager run its dependents may now start."""
        self._table.move(item.ticket, TicketState.QUEUED)
        self._queue.line.append(item)
        if self._limits.eager:
            for dependent in self._table.dependents(item.ticket.id):
                yield from self._place(dependent)

    def place_again(self, ticket: ScheduledTicket) -> Iterator[Instruction]:
        """Take a ticket from where it is, and place it by what has become of its blockers meanwhile."""
        yield from self.take_out(ticket, TicketState.PENDING)
        if ticket.blockers:
            yield Reopen(ticket.id)
        yield from self._place(ticket)
        if ticket.blockers:
            for failed in self._table.failed():
                yield from self._block_dependents(failed)

    def take_out(self, ticket: ScheduledTicket, state: TicketState) -> Iterator[Instruction]:
        """Move a ticket that has not landed to another state. Tickets that counted on its candidate wait again."""
        was_queued = ticket.state is TicketState.QUEUED
        self._table.move(ticket, state)
        if was_queued:
            yield from self._queue.withdraw(ticket)
            # A dependent that is WORKING is left to finish, and is placed when its step ends.
            for dependent in self._table.dependents(ticket.id):
                if dependent.state in (TicketState.READY, TicketState.QUEUED) and not dependent.recalled:
                    yield from self.place_again(dependent)

    def finish_recall(self, ticket: ScheduledTicket) -> Iterator[Instruction]:
        """Place a recalled ticket again, now that its step has ended."""
        yield from self._recall(ticket)
        yield from self._place_all()

    def finish(self, result: FinishTicket) -> Iterator[Instruction]:
        """Finish a ticket, and release or block its dependents."""
        ticket = self._table.tickets[result.ticket]
        dependents = []
        if result.outcome is Outcome.ACCEPTED:
            dependents = self._table.unblock_dependents(ticket.id)
        yield from self.take_out(ticket, TicketState.FINISHED)
        ticket.result = result
        ticket.on_last_try = False
        yield result
        if ticket.recalled:
            ticket.recalled = False
            yield Notice(f"What you asked of {ticket.id} came too late: it was landing already.", code="too-late")
        if result.outcome is Outcome.FAILED:
            self.stop_new_tickets(ticket.id)
            yield from self._block_dependents(ticket.id)
            return
        for dependent in dependents:
            yield from self._place(dependent)
        had_failed = self.stopped_by == ticket.id or any(other.outcome is Outcome.BLOCKED for other in dependents)
        if had_failed:
            self._lift_stop(ticket.id)
            yield from self._place_all()

    def finish_the_rest(self) -> Iterator[Instruction]:
        """Finish every ticket that still waits, with the reason. Call this once nothing more can start."""
        for ticket in self._table.tickets.values():
            if ticket.state is not TicketState.FINISHED:
                yield from self.finish(self._why_it_waits(ticket))

    # Placing

    def _place(self, ticket: ScheduledTicket) -> Iterator[Instruction]:
        """Move a PENDING ticket on, if nothing holds it or if it has to be finished."""
        if ticket.state is not TicketState.PENDING:
            return
        attempt = ticket.attempt
        if ticket.why_held:
            yield from self.finish(ticket.why_held)
        elif attempt.stopped:
            yield from self.finish(FinishTicket(ticket.id, Outcome.WAITING, FinishReason.STOPPED))
        elif attempt.question:
            yield from self.finish(FinishTicket(ticket.id, Outcome.WAITING, FinishReason.QUESTION, attempt.question))
        elif ticket.blockers and not self._may_start_early(ticket):
            return
        elif not ticket.spec.skips_worker or attempt.setback_to_answer or attempt.notes or attempt.as_is:
            self._table.move(ticket, TicketState.READY)
        elif self.stopped_by is None and not self.halted:
            ticket.started = True
            yield from self.enqueue(QueueItem(ticket, head=self._queue.base, fork=self._queue.base))

    def _may_start_early(self, ticket: ScheduledTicket) -> bool:
        """Return whether a ticket may start on its blockers' candidate. Only its first worker ever does."""
        if not self._limits.eager or ticket.started or ticket.spec.skips_worker or not ticket.spec.has_worker:
            return False
        return self._queue.are_queued_to_land(ticket.blockers)

    def _place_all(self) -> Iterator[Instruction]:
        """Place every ticket afresh. One that was finished because of others may now go on, or wait for others."""
        failed = self._table.failed()
        blocked = {ticket.id for id in failed for ticket in self._table.all_dependents(id)}
        for ticket in self._table.tickets.values():
            if ticket.result and ticket.result.why in _BECAUSE_OF_OTHERS and ticket.id not in blocked:
                yield from self._reopen(ticket)
            yield from self._place(ticket)
        for id in failed:
            yield from self._block_dependents(id)

    def _block_dependents(self, failed: TicketId) -> Iterator[Instruction]:
        for ticket in self._table.all_dependents(failed):
            if ticket.state is TicketState.PENDING:
                blocked = FinishTicket(ticket.id, Outcome.BLOCKED, FinishReason.BLOCKER_FAILED, others=(failed,))
                yield from self.finish(blocked)

    def _hold(self, hold: FinishTicket) -> Iterator[Instruction]:
        """Mark a ticket that may no longer run, so that it is finished when it is next placed."""
        ticket = self._table.tickets.get(hold.ticket) or self._table.put(TicketSpec(hold.ticket))
        if ticket.why_held == hold or (ticket.outcome is Outcome.ACCEPTED and hold.outcome is Outcome.DONE):
            return
        ticket.why_held = hold
        if ticket.is_under_way:
            yield from self._recall(ticket)
        elif ticket.result and (hold.outcome in CLOSED or ticket.outcome not in (Outcome.FAILED, Outcome.BLOCKED)):
            self._table.move(ticket, TicketState.PENDING)
            self._lift_stop(ticket.id)

    def _reopen(self, ticket: ScheduledTicket) -> Iterator[Instruction]:
        """Move a ticket back to PENDING, if it is FINISHED."""
        if ticket.state is TicketState.FINISHED:
            self._table.move(ticket, TicketState.PENDING)
            self._lift_stop(ticket.id)
            yield Reopen(ticket.id)

    def _recall(self, ticket: ScheduledTicket) -> Iterator[Instruction]:
        """Move a ticket that is under way to PENDING or, if its step must end first, mark it as recalled."""
        if self._slot_order(ticket) or self._queue.is_landing(ticket):
            ticket.recalled = True
            return
        ticket.recalled = False
        ticket.on_last_try = False
        yield from self.take_out(ticket, TicketState.PENDING)
        self._lift_stop(ticket.id)
        yield Reopen(ticket.id)

    def _lift_stop(self, id: TicketId) -> None:
        """Let new tickets start again if this one had stopped them, and no other ticket has failed."""
        if self.stopped_by == id:
            self.stopped_by = next(iter(self._table.failed()), None)

    def _slot_order(self, ticket: ScheduledTicket) -> Work | Resolve | None:
        """Return the order that is running in a ticket's worktree, if one is."""
        orders = (order for order in self._state.running.values() if isinstance(order, Work | Resolve))
        return next((order for order in orders if order.ticket == ticket.id), None)

    def _why_it_waits(self, ticket: ScheduledTicket) -> FinishTicket:
        """Return the instruction that finishes a ticket which this invocation cannot start."""
        if ticket.blockers:
            blockers = tuple(sorted(ticket.blockers))
            return FinishTicket(ticket.id, Outcome.WAITING, FinishReason.BLOCKERS_OPEN, others=blockers)
        if self.halted:
            return FinishTicket(ticket.id, Outcome.WAITING, FinishReason.HALTED, text=self.halted)
        assert self.stopped_by is not None, f"{ticket.id} can neither start nor say why"
        return FinishTicket(ticket.id, Outcome.WAITING, FinishReason.OTHER_FAILED, others=(self.stopped_by,))
