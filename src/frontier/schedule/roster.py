"""The tickets that the scheduler has taken on: what each waits for, and which of them are next."""

import graphlib
import heapq
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from frontier.model.ids import TicketId
from frontier.model.instructions import FinishTicket, Offer, Outcome
from frontier.schedule.nodes import TicketSpec


@dataclass
class Tracked:
    node: TicketSpec
    rank: int
    started: bool
    blockers: set[TicketId] = field(default_factory=set)  # not accepted yet
    under_way: bool = False  # it is in the frontier, a slot or the queue, or it waits out an outage
    settled: FinishTicket | None = None
    hold: FinishTicket | None = None  # what its file, as the user has edited it, makes of it
    offer: Offer | None = None  # its finished branch, until that is accepted or set back
    too_soon: bool = False  # it could not start on its blockers' branches
    needs_no_agent: bool = False  # it was finished on those, and has only to be brought onto the accepted commit

    @property
    def id(self) -> TicketId:
        return self.node.id

    @property
    def outcome(self) -> Outcome | None:
        return self.settled.outcome if self.settled else None


class Roster:
    def __init__(self) -> None:
        self.tickets: dict[TicketId, Tracked] = {}
        self.frontier: list[tuple[int, int, TicketId]] = []  # a heap: by urgency, then by number
        self._dependents: dict[TicketId, dict[TicketId, None]] = defaultdict(dict)  # each an ordered set

    def put(self, node: TicketSpec, started: bool) -> Tracked:
        """Add a ticket, or bring it up to date."""
        ticket = self.tickets.setdefault(node.id, Tracked(node, len(self.tickets), started))
        for blocker in ticket.blockers:
            del self._dependents[blocker][node.id]
        ticket.node = node
        ticket.blockers = {id for id in node.blocked_by if self._outcome(id) is not Outcome.ACCEPTED}
        for blocker in ticket.blockers:
            self._dependents[blocker][node.id] = None
        return ticket

    def unblock_dependents(self, accepted: TicketId) -> list[Tracked]:
        """Returns them."""
        dependents = self.dependents(accepted)
        del self._dependents[accepted]
        for ticket in dependents:
            ticket.blockers.remove(accepted)
        return dependents

    def dependents(self, id: TicketId) -> list[Tracked]:
        return [self.tickets[other] for other in self._dependents[id]]

    def offers_under(self, ticket: Tracked) -> tuple[Offer, ...] | None:
        """Of all the unaccepted tickets that it builds on, blockers first. None if one of them has none."""
        graph: dict[TicketId, set[TicketId]] = {}
        pending = list(ticket.blockers)
        while pending:
            other = self.tickets.get(pending.pop())
            if other is None or other.offer is None:
                return None
            if other.id not in graph:
                graph[other.id] = other.blockers
                pending += other.blockers
        order = graphlib.TopologicalSorter({id: sorted(graph[id]) for id in sorted(graph)}).static_order()
        return tuple(offer for id in order if (offer := self.tickets[id].offer))

    def behind(self, id: TicketId) -> Iterator[Tracked]:
        """All that wait for it, directly or not."""
        seen = {id}
        pending = [id]
        while pending:
            for dependent in self._dependents[pending.pop()]:
                if dependent not in seen:
                    seen.add(dependent)
                    pending.append(dependent)
                    yield self.tickets[dependent]

    def failed(self) -> list[TicketId]:
        return [ticket.id for ticket in self.tickets.values() if ticket.outcome is Outcome.FAILED]

    def leave_frontier(self, id: TicketId) -> None:
        self.frontier = [place for place in self.frontier if place[2] != id]
        heapq.heapify(self.frontier)

    def _outcome(self, id: TicketId) -> Outcome | None:
        return self.tickets[id].outcome if id in self.tickets else None
