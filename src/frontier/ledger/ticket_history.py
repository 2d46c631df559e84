"""What has happened to one ticket: its jobs, steps, candidates and worktree. `History` fills these in."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from frontier.model import facts
from frontier.model.assignments import Decision
from frontier.model.events import CHECKPOINTS, AbortReason, Candidate, Cause, Setback, Step
from frontier.model.ids import CandidateId, TicketId
from frontier.model.instructions import (
    FinishTicket,
    Outcome,
    TicketPlanned,
)
from frontier.model.reports import CriterionResult, Report, Role, Ruling
from frontier.schedule.state import Attempt


class BetweenSteps(StrEnum):
    """Where a ticket is between two steps."""

    QUEUED = "queued"  # it waits for a lane
    SENT_BACK = "sent back"  # it waits for a slot


@dataclass
class JobHistory:
    """One agent call or command, from its start to its end."""

    start: facts.AgentCalled | facts.CommandStarted
    began: float
    end: facts.AgentReplied | facts.CommandExited | None = None
    ended: float | None = None  # also set, with no `end`, when the job was cut off
    cut_off: facts.JobCutOff | None = None  # None if frontier itself was killed
    reused: bool = False  # the call was early, and its answer has been used
    machine: str = ""  # the cluster's machine on which the job runs

    @property
    def reply(self) -> facts.AgentReplied | None:
        """Return the agent's reply, or None for a command or a call that did not end."""
        return self.end if isinstance(self.end, facts.AgentReplied) else None

    @property
    def is_cross_check(self) -> bool:
        """Return whether the job is a command that runs only to give its tests' results."""
        return isinstance(self.start, facts.CommandStarted) and self.start.purpose is facts.CommandPurpose.CROSS_CHECK

    @property
    def session(self) -> str:
        """Return the agent's session, if the call named one."""
        ending = self.reply or self.cut_off
        return ending.session if ending else ""


@dataclass
class StepSpan:
    """A stretch of a slot's or a lane's time."""

    stage: Step  # a resolver's time counts as WORK
    slot_or_lane: int  # the slot for WORK, else the lane
    began: float
    ended: float | None = None
    setback: Cause | AbortReason | None = None


@dataclass
class CandidateHistory:
    """What is known of one candidate."""

    candidate: Candidate
    files: tuple[facts.FileStat, ...] = ()
    checks: tuple[facts.CheckFile, ...] = ()
    criteria: tuple[Ruling, ...] = ()
    tests: facts.TestsInspected | None = None
    rulings_on_tests: tuple[Ruling, ...] = ()  # one for each finding in `tests`, once the judge has ruled


@dataclass
class TicketHistory:
    """All that has happened to one ticket in a run."""

    planned: TicketPlanned
    attempt: Attempt  # the scheduler's state owns it; it is only read here
    in_scope: bool = True  # the ticket is part of the latest invocation
    finished: FinishTicket | None = None  # in the latest invocation; None while the ticket is under way
    stage: Step | BetweenSteps | None = None
    spans: list[StepSpan] = field(default_factory=list)
    jobs: list[JobHistory] = field(default_factory=list)
    setbacks: list[Setback] = field(default_factory=list)  # all that sent the ticket back to a worker
    candidates: dict[CandidateId, CandidateHistory] = field(default_factory=dict)
    landed: facts.Landing | None = None

    asked: facts.QuestionAsked | None = None
    decisions: tuple[Decision, ...] = ()
    triaged: bool = False  # frontier has written in the ticket's file that it needs triage
    triage_lifted: bool = False  # the user has asked for another attempt in spite of that status
    began_early: bool = False  # a worker started on blockers that had not been accepted
    abandoned: bool = False  # this history is the kept work of a ticket that was started afresh

    worktree: facts.WorktreePlanned | None = None  # the ticket's worktree and branch, while they exist
    setup: facts.WorktreeSetUp | None = None
    removing: facts.WorktreeRemoving | None = None
    why_kept: str = ""
    branch: str = ""
    head: str = ""
    heads: set[str] = field(default_factory=set)  # the ticket's own commits at which its branch has been seen
    bases: set[str] = field(default_factory=set)  # the commits that the branch began at or took in
    speculative_base: str = ""  # the commit on which an eager branch stands, until its commits are replayed
    leftovers: tuple[str, ...] = ()  # the files that frontier has committed for the ticket's agents
    left_out: tuple[str, ...] = ()  # the uncommitted files that frontier has not committed
    disposable: tuple[str, ...] = ()
    set_aside: list[facts.SetAside] = field(default_factory=list)
    conflicted_with: tuple[TicketId, ...] = ()  # since the ticket last landed
    conflicts: tuple[str, ...] = ()  # the files that were in conflict
    resolver_edits: tuple[str, ...] = ()  # the files with no conflict that a resolver changed

    @property
    def question(self) -> str:
        """Return the worker's question that the user has yet to answer, or ""."""
        return self.attempt.question.detail if self.attempt.question else ""

    @property
    def stopped(self) -> bool:
        """Return whether the user has stopped the ticket."""
        return self.attempt.stopped

    @property
    def catching_up(self) -> facts.CatchingUp | None:
        """Return the merge of accepted work that is unfinished in the ticket's worktree, if there is one."""
        return self.attempt.catching_up

    @property
    def outcome(self) -> Outcome | None:
        return self.finished.outcome if self.finished else None

    @property
    def reason(self) -> str:
        """Return the sentence that says why the ticket was finished without landing, or ""."""
        return self.finished.reason if self.finished else ""

    @property
    def detail(self) -> str:
        """Return the evidence of the setback that ended the ticket, or ""."""
        return self.finished.detail if self.finished else ""

    @property
    def has_own_worktree(self) -> bool:
        """Return whether a worktree has been handed to the ticket, and not merely prepared ahead."""
        return self.worktree is not None and not self.worktree.ahead

    @property
    def checkpoints(self) -> int:
        """Return how many checkpoints the ticket's workers have stopped at."""
        return len([setback for setback in self.setbacks if setback.cause in CHECKPOINTS])

    @property
    def files(self) -> tuple[facts.FileStat, ...]:
        """Return the changed files of the latest candidate that changed any."""
        for evidence in reversed(self.candidates.values()):
            if evidence.files:
                return evidence.files
        return ()

    @property
    def landed_candidate(self) -> CandidateHistory | None:
        """Return the candidate that landed, or None if none has."""
        if self.landed and self.landed.candidate is not None:
            return self.candidates[self.landed.candidate]
        return None

    @property
    def landed_checks(self) -> tuple[facts.CheckFile, ...]:
        """Return the files that decide what the check does, and that the landed candidate altered."""
        if self.landed and self.landed.candidate is not None:
            return self.candidates[self.landed.candidate].checks
        return ()

    @property
    def landed_leftovers(self) -> tuple[str, ...]:
        """Return the landed files that frontier, and no agent, committed."""
        if self.landed and self.landed.candidate is not None:
            return self.leftovers_in(self.candidates[self.landed.candidate].candidate)
        return ()

    def note_head(self, head: str) -> None:
        """Remember a commit at which the branch was seen, unless it is one that the ticket was given."""
        if head not in self.bases:
            self.heads.add(head)

    def leftovers_in(self, candidate: Candidate) -> tuple[str, ...]:
        """Return the files of a candidate that frontier, and no agent, committed."""
        changed = set(candidate.changed)
        return tuple(path for path in self.leftovers if path in changed)

    @property
    def criteria(self) -> tuple[Ruling, ...]:
        """Return the rulings on the candidate that landed or, if none has, on the latest that was judged."""
        if self.landed and self.landed.candidate is not None:
            return self.candidates[self.landed.candidate].criteria
        for evidence in reversed(self.candidates.values()):
            if evidence.criteria:
                return evidence.criteria
        return ()

    @property
    def criteria_for_a_person(self) -> list[Ruling]:
        """Return the rulings that the judge has left for a person to check."""
        return [ruling for ruling in self.criteria if ruling.verdict is CriterionResult.HUMAN]

    def reports(self, *roles: Role) -> list[Report]:
        """Return the reports of the ticket's agents in these roles, oldest first."""
        calls = (job for job in self.jobs if isinstance(job.start, facts.AgentCalled) and job.start.role in roles)
        return [job.reply.report for job in calls if job.reply and job.reply.report]


def total_cost(jobs: Iterable[JobHistory]) -> tuple[float, bool]:
    """Return what these jobs are known to have cost, and whether every finished agent call has a known cost."""
    calls = [job for job in jobs if isinstance(job.start, facts.AgentCalled) and job.ended is not None]
    costs = [job.reply.usage.cost_usd if job.reply else None for job in calls]
    return sum(amount or 0 for amount in costs), None not in costs
