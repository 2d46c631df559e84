"""What an agent reports, and how its call ended."""

from dataclasses import dataclass
from enum import StrEnum


class Role(StrEnum):
    """The job that an agent is called for."""

    WORKER = "worker"
    RESOLVER = "resolver"
    FIXER = "fixer"
    RELAY = "relay"
    JUDGE = "judge"
    REVIEWER = "reviewer"
    LEAD = "lead"
    PLANNER = "planner"


class WorkerStatus(StrEnum):
    """How far a worker says that it has got."""

    DONE = "done"
    CHECKPOINT = "checkpoint"
    QUESTION = "question"
    TRIAGE = "needs-triage"


class CriterionResult(StrEnum):
    """What the judge has found of one criterion."""

    MET = "met"
    UNMET = "unmet"
    HUMAN = "needs-human"


class Verdict(StrEnum):
    """A review's word on a change."""

    SHIP = "SHIP"
    NEEDS_WORK = "NEEDS_WORK"
    RETHINK = "MAJOR_RETHINK"


class Severity(StrEnum):
    """Whether a finding must be fixed before the change can ship."""

    BLOCKER = "blocker"
    MINOR = "minor"


class CallEnding(StrEnum):
    """How a call to an agent ended."""

    FINISHED = "finished"
    OVERFLOW = "overflow"
    LIMITED = "limited"  # rate-limited, or the service is down
    LOCKED_OUT = "locked-out"  # logged out, or out of credit
    TIMED_OUT = "timed-out"
    CRASHED = "crashed"
    NOT_STARTED = "not-started"  # it ended in an error before it had used any tool, so the ticket is not at fault


@dataclass(frozen=True)
class Usage:
    """The tokens and the money that an agent's call has used."""

    input_tokens: int = 0  # cached ones included
    output_tokens: int = 0
    cost_usd: float | None = None  # None: unknown


@dataclass(frozen=True)
class Ruling:
    """The judge's word on one criterion."""

    n: int
    verdict: CriterionResult
    evidence: str
    text: str = ""


@dataclass(frozen=True)
class Finding:
    """One fault that a reviewer has found in a change."""

    file: str
    line: int | None
    severity: Severity
    text: str
    n: int | None = None  # from a lead: the earlier finding that this one repeats
    fixed: bool = False
    belongs: str = ""  # for one outside the footprints: where

    def __str__(self) -> str:
        where = f"{self.file}:{self.line}" if self.file and self.line else self.file
        return f"[{self.severity}] {where or '(no file)'}: {self.text}"


@dataclass(frozen=True)
class FixRuling:
    """The lead's word on one open finding."""

    n: int
    fixed: bool
    evidence: str


@dataclass(frozen=True)
class FeedbackAnswer:
    """A fix worker's reply to an item of feedback for which it has changed nothing."""

    n: int
    text: str


@dataclass(frozen=True)
class ProposedTicket:
    """A ticket, as the planner proposes it."""

    n: int
    title: str
    description: str
    criteria: tuple[str, ...]
    blocked_by: tuple[int | str, ...]  # another's `n`, or the name of a ticket that the feature has
    files: tuple[str, ...]


@dataclass(frozen=True)
class Report:
    """The structured part of an agent's reply.

    A worker fills the first five fields, and a judge `criteria`. A reviewer fills the next two, and a lead `rulings`.
    """

    status: WorkerStatus | None = None
    summary: str = ""
    deviations: tuple[str, ...] = ()
    uncertain: tuple[str, ...] = ()
    dependencies: tuple[str, ...] = ()
    criteria: tuple[Ruling, ...] = ()
    verdict: Verdict | None = None
    findings: tuple[Finding, ...] = ()
    rulings: tuple[FixRuling, ...] = ()
    tickets: tuple[ProposedTicket, ...] = ()  # a planner's, as are the questions
    questions: tuple[str, ...] = ()
    answers: tuple[FeedbackAnswer, ...] = ()  # a fix worker's, in a revision
