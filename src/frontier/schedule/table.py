"""The table of all the scheduler's tickets, indexed by state and by blocker."""

import bisect
from collections import defaultdict
from collections.abc import Iterator

from frontier.model.ids import TicketId
from frontier.model.instructions import Outcome
from frontier.schedule.state import RunState
from frontier.schedule.ticket import TRANSITIONS, ScheduledTicket, TicketSpec, TicketState


class TicketTable:
    """Holds each ticket's record. A ticket's state changes only through `move`."""

    def __init__(self, state: RunState) -> None:
        self.tickets: dict[TicketId, ScheduledTicket] = {}
        self.ready: list[ScheduledTicket] = []  # the READY tickets, in the order in which they get slots
        self._state = state
        self._priorities: dict[TicketId, tuple[int, int]] = {}  # of the READY tickets, as each became so
        self._by_state: dict[TicketState, dict[TicketId, ScheduledTicket]] = {state: {} for state in TicketState}
        self._dependents: dict[TicketId, dict[TicketId, ScheduledTicket]] = defaultdict(dict)

    def put(self, spec: TicketSpec) -> ScheduledTicket:
        """Add a ticket, or give a known one its new spec and blockers."""
        ticket = self.tickets.get(spec.id)
        if ticket is None:
            attempt = self._state.attempts[spec.id]
            ticket = ScheduledTicket(spec, attempt, rank=len(self.tickets), started=attempt.begun)
            self.tickets[spec.id] = ticket
            self._by_state[ticket.state][spec.id] = ticket
        for blocker in ticket.blockers:
            del self._dependents[blocker][spec.id]
        ticket.spec = spec
        ticket.blockers = {id for id in spec.blocked_by if not self._is_accepted(id)}
        for blocker in ticket.blockers:
            self._dependents[blocker][spec.id] = ticket
        return ticket

    def move(self, ticket: ScheduledTicket, state: TicketState) -> None:
        """Change a ticket's state. A move that is not in TRANSITIONS is a bug."""
        assert (ticket.state, state) in TRANSITIONS, f"{ticket.id} cannot go from {ticket.state} to {state}"
        if ticket.state is TicketState.READY:
            del self.ready[bisect.bisect_left(self.ready, self._priority(ticket), key=self._priority)]
        if state is TicketState.READY:
            self._priorities[ticket.id] = (self._urgency(ticket), ticket.rank)
            bisect.insort(self.ready, ticket, key=self._priority)
        del self._by_state[ticket.state][ticket.id]
        self._by_state[state][ticket.id] = ticket
        ticket.state = state
        ticket.slot = 0
        ticket.result = None

    def in_state(self, *states: TicketState) -> list[ScheduledTicket]:
        """Return the tickets that are in these states, in the order in which they entered each."""
        return [ticket for state in states for ticket in self._by_state[state].values()]

    def count(self, *states: TicketState) -> int:
        return sum(len(self._by_state[state]) for state in states)

    def failed(self) -> list[TicketId]:
        """Return the ids of the tickets that have failed."""
        return [ticket.id for ticket in self.tickets.values() if ticket.outcome is Outcome.FAILED]

    def dependents(self, id: TicketId) -> list[ScheduledTicket]:
        """Return the tickets that wait directly for this one."""
        return list(self._dependents[id].values())

    def all_dependents(self, id: TicketId) -> Iterator[ScheduledTicket]:
        """Yield every ticket that waits for this one, directly or through others."""
        seen = {id}
        pending = [id]
        while pending:
            for dependent in self.dependents(pending.pop()):
                if dependent.id not in seen:
                    seen.add(dependent.id)
                    pending.append(dependent.id)
                    yield dependent

    def unblock_dependents(self, accepted: TicketId) -> list[ScheduledTicket]:
        """Remove an accepted ticket from the blockers of its dependents, and return those dependents."""
        dependents = self.dependents(accepted)
        del self._dependents[accepted]
        for ticket in dependents:
            ticket.blockers.remove(accepted)
        return dependents

    def _is_accepted(self, id: TicketId) -> bool:
        return id in self.tickets and self.tickets[id].outcome is Outcome.ACCEPTED

    def _priority(self, ticket: ScheduledTicket) -> tuple[int, int]:
        return self._priorities[ticket.id]

    def _urgency(self, ticket: ScheduledTicket) -> int:
        """Return a number by which READY tickets are sorted before their rank counts. The lowest goes first."""
        previous_order = self._state.previous_queue_order
        if ticket.id in previous_order:  # back to its place in the queue, so that its verdict stands
            return previous_order.index(ticket.id) - len(previous_order)
        if ticket.attempt.has_conflict_lock:  # a kill cut its catch-up short
            return 0
        return 1 if ticket.started else 2
