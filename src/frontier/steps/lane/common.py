"""What several of a candidate's steps need."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from frontier.model.assignments import Assignment, Decision
from frontier.model.events import Candidate, Passed
from frontier.model.facts import CheckFile
from frontier.model.ids import TicketId
from frontier.model.instructions import Advance
from frontier.model.reports import Ruling
from frontier.steps import commands
from frontier.steps.effects import Effects, JobContext
from frontier.steps.project import Project
from frontier.steps.review.material import Declared
from frontier.workspace.lanes import Lane


@dataclass(frozen=True)
class CandidateRequest:
    """For a step that examines a candidate."""

    order: Advance
    assignment: Assignment
    candidate: Candidate
    touched: tuple[Assignment, ...] = ()  # the tickets under it whose files or Boundary it touches
    proven: frozenset[str] = frozenset()  # those of its own commands that an accepted ticket has too
    conflicted: tuple[Assignment, ...] = ()  # the accepted tickets with which it has had a conflict
    conflicts: tuple[str, ...] = ()  # and where
    resolver_edits: tuple[str, ...] = ()  # the other files that a resolver changed
    leftovers: tuple[str, ...] = ()  # the files that frontier committed for its agents
    left_out: tuple[str, ...] = ()  # and the large or binary ones that it did not
    checks: tuple[CheckFile, ...] = ()  # once it has been tested
    declared: Declared = ()
    decisions: tuple[Decision, ...] = ()
    evidence: Mapping[TicketId, tuple[Ruling, ...]] = field(default_factory=dict)  # on which the others were accepted
    objections: tuple[str, ...] = ()  # that its reviewer has sent back before

    def passed(self) -> Passed:
        return Passed(self.order.order, self.order.ticket, self.order.step)


def site_in(lane: Lane, about: Assignment) -> JobContext:
    return JobContext(lane.path, lane.slot, about.ticket)


async def reset_for_commit(project: Project, lane: Lane, effects: Effects, about: Assignment, commit: str) -> None:
    """Hooks often build the project, with tools that `setup` installs."""
    await lane.reset(commit)
    if project.repo.has_hooks and project.setup_in(lane.path).script and not lane.is_set_up:
        await commands.set_up(project, lane, effects, commands.site_on(project, lane, commit, about), [])


def code_name(project: Project, candidate: Candidate) -> str:
    """Names the candidate's tree, ticket files aside."""
    base = project.review_base
    return base + project.repo.objects.hash_change(base, candidate.commit, project.files.is_ticket)
