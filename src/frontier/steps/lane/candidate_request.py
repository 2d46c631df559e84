"""The request that the steps which examine a candidate share: test, judge, review and approve."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from frontier.model.assignments import Assignment, Decision
from frontier.model.events import Candidate, Passed
from frontier.model.facts import CheckFile
from frontier.model.ids import TicketId
from frontier.model.instructions import Advance
from frontier.model.reports import Ruling
from frontier.model.results import SuiteFinding
from frontier.steps.project import Project
from frontier.steps.review.reviewers import Declared


@dataclass(frozen=True)
class CandidateRequest:
    """A candidate, and what the run knows of it."""

    order: Advance
    assignment: Assignment
    candidate: Candidate
    touched: tuple[Assignment, ...] = ()  # the earlier tickets whose files or Boundary the candidate touches
    shared_commands: frozenset[str] = frozenset()  # Validation commands that an accepted ticket has too
    conflicted: tuple[Assignment, ...] = ()  # the accepted tickets with which the branch has had a conflict
    had_agent: bool = False  # a worker or a resolver has been in the branch, as need not happen for a merge
    conflicts: tuple[str, ...] = ()  # the files that were in conflict
    resolver_edits: tuple[str, ...] = ()  # the other files that a resolver changed
    leftovers: tuple[str, ...] = ()  # the files that frontier committed for the ticket's agents
    left_out: tuple[str, ...] = ()  # the large or binary files that frontier did not commit
    checks: tuple[CheckFile, ...] = ()  # the changed files that may weaken the check; known after the test
    test_findings: tuple[SuiteFinding, ...] = ()  # known after INSPECT
    declared: Declared = ()
    decisions: tuple[Decision, ...] = ()
    evidence: Mapping[TicketId, tuple[Ruling, ...]] = field(default_factory=dict)  # the earlier tickets' rulings
    objections: tuple[str, ...] = ()  # what the ticket's reviewer has sent back before

    def passed(self) -> Passed:
        """Return the event which says that this step has passed."""
        return Passed(self.order.order, self.order.ticket, self.order.step)


def code_key(project: Project, candidate: Candidate) -> str:
    """Return a key for the candidate's code, which edits to ticket files do not change."""
    base = project.review_base
    return base + project.repo.objects.hash_change(base, candidate.commit, project.files.is_ticket)
