"""The assignments of an invocation, and which of them are on the integration branch."""

from collections.abc import Awaitable, Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from frontier.model.assignments import Assignment, Merged
from frontier.model.footprint import Footprint
from frontier.model.ids import TicketId
from frontier.model.instructions import Planned
from frontier.model.reports import Finding


@dataclass(frozen=True)
class Scope:
    """What a review holds the change to."""

    spec: tuple[Assignment, ...]
    footprint: Footprint  # where a fix worker may write
    assign_fixes: Callable[[Planned, list[Finding]], Assignment]


@dataclass
class Board:
    assignments: dict[TicketId, Assignment] = field(default_factory=dict)
    accepted: dict[TicketId, Merged] = field(default_factory=dict)  # since the review base
    last_merge: dict[TicketId, frozenset[str]] = field(default_factory=dict)  # the files that it changed
    scope: Scope | None = None  # once the review has begun
    # How to read a ticket again from a checkout, given the tracked files; and at which commit each was last so read.
    reread: Callable[[Assignment, Path, Collection[str]], Assignment] | None = None
    read_at: dict[TicketId, str] = field(default_factory=dict)
    task_files: dict[TicketId, frozenset[Path]] = field(default_factory=dict)  # git-ignored, as of its last merge
    # Raises a Rejection if the work of one of its blockers has left the branch during the run.
    check_blockers: Callable[[Assignment], Awaitable[None]] | None = None
    briefing: Callable[[], str] | None = None  # what the next leg of a relay is told

    def assign(self, assignments: Iterable[Assignment]) -> None:
        self.assignments.update((assignment.id, assignment) for assignment in assignments)

    def accept(self, assignment: Assignment, files: frozenset[str], merge: str = "") -> None:
        """A ticket may land more than once, a task at a time."""
        merges: tuple[str, ...] = (merge,) if merge else ()
        if before := self.accepted.get(assignment.id):
            assignment = replace(assignment, parts=tuple(dict.fromkeys(assignment.parts + before.assignment.parts)))
            files |= before.files
            merges = before.merges + merges
        self.accepted[assignment.id] = Merged(assignment, files, merges)

    def blockers(self, assignment: Assignment) -> tuple[Merged, ...]:
        ids = assignment.blocked_by
        return tuple(Merged(self.assignments[id], self.last_merge.get(id, frozenset())) for id in ids)

    def among_accepted(self, ids: Iterable[TicketId]) -> tuple[Assignment, ...]:
        return tuple(self.accepted[id].assignment for id in ids if id in self.accepted)
