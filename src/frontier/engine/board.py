"""The assignments of an invocation, and which of them are on the integration branch."""

from collections.abc import Awaitable, Callable, Collection, Iterable
from dataclasses import dataclass, field, replace

from frontier.ledger.history import History
from frontier.model.assignments import Assignment, Decision, Merged
from frontier.model.events import Candidate
from frontier.model.footprint import Footprint
from frontier.model.ids import TicketId
from frontier.model.instructions import TicketPlanned
from frontier.model.reports import Finding


@dataclass(frozen=True)
class Scope:
    """What a review holds the change to."""

    spec: tuple[Assignment, ...]
    footprint: Footprint  # where a fix worker may write
    assign_fixes: Callable[[TicketPlanned, list[Finding]], Assignment]


@dataclass
class Board:
    history: History
    recalled: Collection[TicketId] = ()  # the scheduler wants these back, as soon as their steps have ended
    assignments: dict[TicketId, Assignment] = field(default_factory=dict)
    accepted: dict[TicketId, Merged] = field(default_factory=dict)  # since the review base
    last_merge: dict[TicketId, frozenset[str]] = field(default_factory=dict)  # the files that it changed
    decided: dict[TicketId, tuple[Decision, ...]] = field(default_factory=dict)  # as the branch's merges have it
    scope: Scope | None = None  # once the review has begun
    scope_of: "Callable[[Board], Scope] | None" = None  # if one will follow the tickets
    # Takes up what the user has changed in the tickets. Given one, it need only be sure of that one.
    look_again: Callable[[Assignment | None], Awaitable[None]] | None = None
    # Raises a Rejection if the work of one of its blockers has left the branch during the run.
    check_blockers: Callable[[Assignment], Awaitable[None]] | None = None
    briefing: Callable[[], str] | None = None  # what the next leg of a relay is told

    def assign(self, assignments: Iterable[Assignment]) -> None:
        for assignment in assignments:
            decisions = self._decisions(assignment.id)
            if decisions != assignment.decisions:
                assignment = replace(assignment, decisions=decisions)
            self.assignments[assignment.id] = assignment

    def hear_of(self, id: TicketId) -> None:
        """The user may have decided something about it."""
        if id in self.assignments:
            self.assign([self.assignments[id]])

    def decisions_for(self, *assignments: Assignment) -> tuple[Decision, ...]:
        """The user's, on these and on all that they build on. Review fixes build on everything."""
        ids = [assignment.id for assignment in assignments]
        if not all(assignment.has_own_criteria for assignment in assignments):
            ids += self.accepted
        if not self.decided and not self.history.requests:
            return ()
        found = dict.fromkeys(ids)
        while ids:
            id = ids.pop()
            blockers = self.assignments[id].blocked_by if id in self.assignments else []
            ids += (blocker for blocker in blockers if blocker not in found)
            found |= dict.fromkeys(blockers)
        return tuple(decision for id in reversed(found) for decision in self._decisions(id))

    def _decisions(self, id: TicketId) -> tuple[Decision, ...]:
        ticket = self.history.tickets.get(id)
        return ticket.decisions if ticket and ticket.decisions else self.decided.get(id, ())

    def accept(self, assignment: Assignment, files: frozenset[str], merge: str = "") -> None:
        """A ticket may land more than once, a task at a time."""
        merges: tuple[str, ...] = (merge,) if merge else ()
        if before := self.accepted.get(assignment.id):
            assignment = replace(assignment, parts=tuple(dict.fromkeys(assignment.parts + before.assignment.parts)))
            files |= before.files
            merges = before.merges + merges
        self.accepted[assignment.id] = Merged(assignment, files, merges)

    def as_if_landed(self, candidates: Iterable[Candidate]) -> "Board":
        """A copy, for a review that begins early."""
        board = replace(self, accepted=dict(self.accepted))
        for candidate in candidates:
            board.accept(self.assignments[candidate.ticket], frozenset(candidate.changed))
        assert self.scope_of
        board.scope = self.scope_of(board)
        return board

    def blockers(self, assignment: Assignment) -> tuple[Merged, ...]:
        ids = assignment.blocked_by
        return tuple(Merged(self.assignments[id], self.last_merge.get(id, frozenset())) for id in ids)

    def still_to_build(self, assignment: Assignment) -> list[Assignment]:
        """The other tickets."""
        known = {assignment.id, *assignment.blocked_by}
        others = (other for id, other in self.assignments.items() if id not in self.accepted and id not in known)
        return [other for other in others if other.ticket and other.ticket.state.open]

    def among_accepted(self, ids: Iterable[TicketId]) -> tuple[Assignment, ...]:
        return tuple(self.accepted[id].assignment for id in ids if id in self.accepted)
