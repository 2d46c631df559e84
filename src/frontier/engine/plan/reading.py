"""One reading of a feature, with what git says has landed of it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

from frontier.config import Config
from frontier.engine.plan import assigning
from frontier.git.objects import Commit
from frontier.git.repo import Repo
from frontier.model.assignments import Assignment
from frontier.model.ids import TicketId
from frontier.model.tickets import Feature, Ticket, TicketStatus
from frontier.presence import holding
from frontier.presence.survey import Survey
from frontier.workspace.path_policy import PathPolicy, path_in_checkout


@dataclass(frozen=True)
class FeatureReading:
    """A feature's tickets at one moment, each with its assignment."""

    feature: Feature
    survey: Survey
    assignments: dict[TicketId, Assignment]

    def status_of(self, id: TicketId) -> TicketStatus | None:
        """Return a ticket's status, or None if the feature has no such ticket."""
        ticket = self.assignments[id].ticket if id in self.assignments else None
        return ticket.state if ticket else None

    @cached_property
    def merges(self) -> dict[TicketId, list[Commit]]:
        """Return each ticket's merges that are on the branch and still have their work."""
        return self.survey.merges_on_branch()


def tickets_and_tasks(feature: Feature) -> list[Ticket]:
    return [part for ticket in feature.tickets for part in (ticket, *ticket.tasks)]


def path_policy_for(repo: Repo, feature: Feature, tip: str) -> PathPolicy:
    """Return the policy that knows a feature's files, and which of them the commit `tip` lacks."""
    paths = frozenset(path_in_checkout(repo, part.path) for part in tickets_and_tasks(feature))
    files = PathPolicy.for_feature(repo, paths)
    all_paths = (*files.tickets, *map(files.relative, feature.documents))
    # `tip` is "" in a repository that has no commit yet.
    missing = (path for path in all_paths if not tip or not repo.objects.entry(tip, path))
    return replace(files, ignored=frozenset(missing))


def make_reading(
    repo: Repo, feature: Feature, survey: Survey, config: Config, branch: str, tracked: Collection[str]
) -> FeatureReading:
    """Hold the done tickets whose work has left the branch, and make every ticket's assignment.

    `tracked` are the files of the surveyed commit, which matter only to a Boundary.
    """
    feature = holding.hold_missing(feature, survey, branch)
    locks = assigning.read_lock_files(repo, survey.ancestry.tip, tracked)
    assignments = (
        assigning.for_ticket(ticket, path_in_checkout(repo, ticket.path), feature, config.subjects, tracked, locks)
        for ticket in feature.tickets
    )
    return FeatureReading(feature, survey, {assignment.id: assignment for assignment in assignments})
