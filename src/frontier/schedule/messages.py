"""What the scheduler is told (events) and what it asks for (instructions). All of them go into the ledger."""

from dataclasses import dataclass
from enum import StrEnum


class Step(StrEnum):
    """What happens to a candidate in its lane, in order."""

    MERGE = "merge"
    TEST = "test"
    JUDGE = "judge"
    REVIEW = "review"
    APPROVE = "approve"
    LAND = "land"
    HOLD = "hold"  # instead of the others: record that the ticket needs triage


class Cause(StrEnum):
    """Why a job did not bring its ticket nearer to landing."""

    CHECKPOINT = "checkpoint"
    STALLED = "stalled"  # a checkpoint that changed nothing
    VOID = "void"  # no usable report
    REFUSED = "refused"  # outside the footprint, or a copied file in a commit
    CONFLICT = "conflict"
    RED = "red"
    UNMET = "unmet"
    OBJECTION = "objection"  # from the ticket's reviewer
    NOTE = "note"  # from the user, who was asked to approve
    TRIAGE = "triage"
    FATAL = "fatal"  # another try would not help
    WAIT = "wait"  # this ticket needs a person
    HALT = "halt"  # the whole run does
    MOVED = "moved"  # the user committed; `detail` is the new tip
    CANCELLED = "cancelled"


class Outcome(StrEnum):
    ACCEPTED = "accepted"
    DONE = "done"
    FAILED = "failed"
    BLOCKED = "blocked"
    WAITING = "waiting"
    DROPPED = "dropped"


@dataclass(frozen=True)
class Worked:
    """The ticket's branch is ready to be merged."""

    ticket: str
    head: str


@dataclass(frozen=True)
class Passed:
    ticket: str
    lane: int
    step: Step
    commit: str = ""  # the candidate, after MERGE; the branch's new tip, after LAND and HOLD
    exclusive: tuple[str, ...] = ()  # after MERGE: the names of other tickets that its acceptance validates


@dataclass(frozen=True)
class Setback:
    ticket: str
    lane: int  # 0 for a worker's
    cause: Cause
    reason: str = ""  # a sentence
    detail: str = ""  # the evidence


@dataclass(frozen=True)
class Work:
    ticket: str
    slot: int
    base: str  # the latest accepted commit
    after: Setback | None = None


@dataclass(frozen=True)
class Advance:
    ticket: str
    lane: int
    step: Step
    base: str  # the latest accepted commit
    onto: str  # what the candidate is merged onto: `base` then, or a candidate that was ahead of it
    head: str
    commit: str = ""  # the candidate, once merged
    ahead: tuple[str, ...] = ()  # unlanded tickets that `onto` holds
    after: Setback | None = None  # the objection that the worker overrode, or the reason to hold


@dataclass(frozen=True)
class Cancel:
    ticket: str
    lane: int


@dataclass(frozen=True)
class Settle:
    ticket: str
    outcome: Outcome
    reason: str = ""
    detail: str = ""
    used_up: bool = False  # its try is over: the next starts with a fresh agent and full allowances


@dataclass(frozen=True)
class Notice:
    text: str


Event = Worked | Passed | Setback
Instruction = Work | Advance | Cancel | Settle | Notice
