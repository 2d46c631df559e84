"""One reading of a feature, with what git says has landed of it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from frontier.config import Config
from frontier.engine.plan import assigning
from frontier.git.objects import Commit
from frontier.git.repo import Repo
from frontier.model.assignments import Assignment
from frontier.model.ids import TicketId
from frontier.model.tickets import Feature, Ticket, TicketStatus
from frontier.presence import holding
from frontier.presence.survey import Survey
from frontier.workspace.files import PathPolicy, place_in


@dataclass(frozen=True)
class Snapshot:
    feature: Feature
    found: Survey
    assignments: dict[TicketId, Assignment]

    def state(self, id: TicketId) -> TicketStatus | None:
        ticket = self.assignments[id].ticket if id in self.assignments else None
        return ticket.state if ticket else None

    @cached_property
    def merges(self) -> dict[TicketId, list[Commit]]:
        """Those on the branch that still have their work."""
        return self.found.merges_on_branch()


def parts_of(feature: Feature) -> list[Ticket]:
    return [part for ticket in feature.tickets for part in (ticket, *ticket.tasks)]


def files_of(repo: Repo, feature: Feature, tip: str) -> PathPolicy:
    files = PathPolicy.of_feature(repo, frozenset(place_in(repo, part.path) for part in parts_of(feature)))
    paths = (*files.tickets, *map(files.relative, feature.documents))
    return replace(files, ignored=frozenset(path for path in paths if not repo.objects.entry(tip, path)))


def take(
    repo: Repo, feature: Feature, found: Survey, config: Config, branch: str, checkout: Path, tracked: Collection[str]
) -> Snapshot:
    """`checkout` has the `tracked` files, which matter only to a Boundary."""
    feature = holding.corrected(feature, found, branch)
    locks = assigning.lock_files(checkout, tracked)
    assignments = (
        assigning.for_ticket(ticket, place_in(repo, ticket.path), feature, config.subjects, tracked, locks)
        for ticket in feature.tickets
    )
    return Snapshot(feature, found, {assignment.id: assignment for assignment in assignments})
