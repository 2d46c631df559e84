"""What an agent reports, and how its call ended."""

from dataclasses import dataclass
from enum import StrEnum


class Role(StrEnum):
    WORKER = "worker"
    RESOLVER = "resolver"
    FIXER = "fixer"
    RELAY = "relay"
    JUDGE = "judge"
    REVIEWER = "reviewer"
    LEAD = "lead"
    PLANNER = "planner"


class WorkerStatus(StrEnum):
    DONE = "done"
    CHECKPOINT = "checkpoint"
    QUESTION = "question"
    TRIAGE = "needs-triage"


class CriterionResult(StrEnum):
    MET = "met"
    UNMET = "unmet"
    HUMAN = "needs-human"


class Verdict(StrEnum):
    SHIP = "SHIP"
    NEEDS_WORK = "NEEDS_WORK"
    RETHINK = "MAJOR_RETHINK"


class Severity(StrEnum):
    BLOCKER = "blocker"
    MINOR = "minor"


class CallEnding(StrEnum):
    FINISHED = "finished"
    OVERFLOW = "overflow"
    LIMITED = "limited"  # rate-limited, or the service is down
    LOCKED_OUT = "locked-out"  # logged out, or out of credit
    TIMED_OUT = "timed-out"
    CRASHED = "crashed"
    NOT_STARTED = "not-started"  # it ended in an error before it had used any tool, so the ticket is not at fault


@dataclass(frozen=True)
class Usage:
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
    """A worker fills the first five fields, a judge `criteria`, a reviewer the next two, and a lead the last too."""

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
