"""What a worker's step is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from frontier.model.assignments import Assignment, Decision, MergedWork, digest
from frontier.model.events import Candidate, Cause, Rejection
from frontier.model.facts import CatchingUp
from frontier.model.ids import TicketId
from frontier.model.instructions import Work
from frontier.steps.branch.replay import Lineage
from frontier.steps.effects import JobContext
from frontier.workspace.worktree import Worktree


@dataclass(frozen=True)
class WorkRequest:
    """What a worker's step is given."""

    order: Work
    assignment: Assignment
    blockers: tuple[MergedWork, ...] = ()
    blocker_summaries: Mapping[TicketId, str] = field(default_factory=dict)  # what the blockers' workers reported
    others: Sequence[Assignment] = ()  # the feature's other tickets that are still to be built
    accepted: Sequence[MergedWork] = ()
    worktree: Worktree | None = None  # left by an earlier step
    catching_up: CatchingUp | None = None  # a merge that an earlier step left unfinished in the worktree
    lineage: Lineage = field(default_factory=Lineage)
    ahead: tuple[Candidate, ...] = ()  # the order's unlanded candidates
    speculative_base: str = ""  # the commit with unaccepted work on which an eager branch stands
    replaced_base: str = ""  # a commit under the branch that the integration branch has lost
    left_out: tuple[str, ...] = ()  # the files that frontier did not commit for earlier agents
    is_revisit: bool = False  # this is not the first step in the worktree
    set_up_at: str = ""  # the commit on which `setup` ran, if that is an earlier one
    interrupted: bool = False  # the last worker was cut off
    reported: bool = False  # the worker's report is paid for and still stands, or no worker is needed
    decisions: tuple[Decision, ...] = ()  # the user's decisions on the assignment and on its blockers
    all_decisions: tuple[Decision, ...] = ()  # those on the whole feature, which the worker is shown
    deviations: tuple[str, ...] = ()  # the deviations that earlier workers have declared
    relay_briefing: str = ""  # what a leg of a relay is told of the legs before
    failures: tuple[Rejection, ...] = ()  # what failed in getting the worktree ready, for the worker to mend

    @property
    def cause(self) -> Cause | None:
        """Return the cause of the setback that this step follows, if there was one."""
        return self.order.after.cause if self.order.after else None

    def job_context(self, worktree: Worktree) -> JobContext:
        """Return the context for the worker's jobs in this worktree."""
        base = self.speculative_base or self.replaced_base or self.order.base
        ticket, generated = self.assignment.ticket, tuple(worktree.generated_files)
        return JobContext(worktree.path, self.order.slot, ticket, worktree.branch, base, worktree.excludes, generated)


def work_key(assignment: Assignment, decisions: Sequence[Decision]) -> str:
    """Return the key under which a worker's answer is stored. A decision on a blocker changes the key too."""
    inherited = [decision.text for decision in decisions if decision.ticket != assignment.id]
    return f"work:{digest(assignment.digest, *inherited) if inherited else assignment.digest}"
