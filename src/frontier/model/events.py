"""How a step ended. Each order gets exactly one of these, and they are all that the scheduler is told."""

from enum import StrEnum

from msgspec import Struct

from frontier.model.ids import CandidateId, JobId, OrderId, TicketId
from frontier.model.reports import Finding, Report


class Step(StrEnum):
    """What happens to a ticket, in order."""

    # In its own worktree, holding a slot:
    WORK = "work"
    RESOLVE = "resolve"
    # In a lane:
    MERGE = "merge"
    TEST = "test"
    CONTROL = "control"  # after a red: the same commands, on the accepted commit
    AS_BUILT = "as-built"  # after a second red: the same again, on the branch as its worker left it
    JUDGE = "judge"
    REVIEW = "review"
    APPROVE = "approve"
    LAND = "land"
    HOLD = "hold"  # instead of the last four: write in the ticket that it needs triage


class Cause(StrEnum):
    """Why a step did not bring its ticket nearer to landing."""

    CHECKPOINT = "checkpoint"
    STALLED = "stalled"  # a checkpoint that changed nothing
    VOID = "void"  # no usable report
    REFUSED = "refused"  # outside the footprint, or a copied file in a commit
    CONFLICT = "conflict"
    UNRESOLVED = "unresolved"  # the resolver stopped at a checkpoint
    ONE_SIDED = "one-sided"  # the resolver kept one side of a file and lost the other
    RED = "red"
    RACED = "raced"  # red only with work that has been accepted since its worker last saw the accepted work
    OUTAGE = "outage"  # the accepted commit is red too, by its own fault or the machine's
    UNMET = "unmet"
    OBJECTION = "objection"  # from the ticket's reviewer
    NOTE = "note"  # from the user, who was asked to approve
    QUESTION = "question"  # for the user
    TRIAGE = "triage"
    FATAL = "fatal"  # another try would not help
    WAIT = "wait"  # this ticket needs a person
    HALT = "halt"  # the whole run does
    MOVED = "moved"  # the user committed to the integration branch
    STALE = "stale"  # the candidate's edit of the ticket is no longer the right one
    TOO_SOON = "too-soon"  # it has to wait until its blockers have landed after all, or for a slot
    CANCELLED = "cancelled"


CHECKPOINTS = (Cause.CHECKPOINT, Cause.STALLED)


class Candidate(Struct, frozen=True):
    """A merge of a ticket's branch that waits for acceptance. Evidence belongs to this, and not to the ticket."""

    id: CandidateId
    ticket: TicketId
    parent: str  # the accepted commit, or the candidate ahead
    head: str  # of the ticket's branch
    commit: str  # the merge; `start` itself if the branch has nothing to land
    start: str = ""  # what it was merged into: `parent` with the ticket's own file edited
    tree: str = ""  # the one that is tested, and to which the branch moves
    changed: tuple[str, ...] = ()  # by the merge
    wording: str = ""  # the digest of the assignment that it is held to
    unticked: tuple[int, ...] = ()  # the criteria whose boxes it leaves empty


class Diff(Struct, frozen=True):
    """The change that a review is about."""

    base: str
    head: str
    hash: str  # "" if nothing but ticket files differs
    spec: str = ""  # names the wording of the tickets that it is held to
    aside: tuple[str, ...] = ()  # ticket files, which the hash leaves out


class Worked(Struct, frozen=True):
    """The ticket's branch is ready to be merged."""

    order: OrderId
    ticket: TicketId
    head: str
    fork: str = ""  # where it left the accepted commits
    changed: tuple[str, ...] = ()  # since then; changelogs aside, which seldom conflict


class Conflicted(Struct, frozen=True):
    """Accepted work is half merged into the ticket's branch, and needs the resolver."""

    order: OrderId
    ticket: TicketId


class Resolved(Struct, frozen=True):
    order: OrderId
    ticket: TicketId


class Passed(Struct, frozen=True):
    """A step in a lane went well."""

    order: OrderId
    ticket: TicketId
    step: Step
    commit: str = ""  # that the step made: the merge, or the branch's new tip
    candidate: Candidate | None = None  # from MERGE
    exclusive: tuple[str, ...] = ()  # from MERGE: the Exclusive names of the tickets that it will validate
    sensitive: bool = False  # from MERGE: it touches a Sensitive ticket
    cold: bool = False  # from TEST: nothing was left in the lane from another commit


class Setback(Struct, frozen=True):
    order: OrderId
    ticket: TicketId
    step: Step
    cause: Cause
    reason: str = ""  # a sentence, for people and prompts
    detail: str = ""  # the evidence, likewise
    job: JobId | None = None  # the command whose output `detail` quotes
    paths: tuple[str, ...] = ()  # for ONE_SIDED and CONFLICT: the files
    tip: str = ""  # for MOVED and RACED: where the branch is now
    own: bool = False  # for RED: the accepted commit need not pass this, so a control would show nothing
    by_hook: bool = False  # a hook has rejected a commit in the ticket's worktree
    timed_out: bool = False  # for RED: another try on the same tree would only wait as long again
    advice: str = ""  # for its worker


class Compared(Struct, frozen=True):
    order: OrderId
    diff: Diff


class ReviewDone(Struct, frozen=True):
    """What the reviewers and their lead said. Each finding has been placed inside the footprints, or outside."""

    order: OrderId
    report: Report | None
    void: tuple[str, ...] = ()  # for each lens or lead with no report, why
    open_findings: tuple[Finding, ...] = ()  # the order's
    after_fixes: bool = False  # a round of fixes is all that has happened since the last review


class Proved(Struct, frozen=True):
    """The check has run on a commit of the integration branch, in a cold lane."""

    order: OrderId
    commit: str
    red: str = ""  # a sentence, if it failed
    detail: str = ""
    timed_out: bool = False


class Halted(Struct, frozen=True):
    """The review cannot go on until a person acts."""

    order: OrderId
    reason: str


TicketEvent = Worked | Conflicted | Resolved | Passed | Setback
ReviewEvent = Compared | ReviewDone | Proved | Halted
Event = TicketEvent | ReviewEvent


class Rejection(Exception):
    """Raised inside a step, to end it with a setback."""

    def __init__(
        self,
        cause: Cause,
        reason: str,
        detail: str = "",
        *,
        job: JobId | None = None,
        paths: tuple[str, ...] = (),
        tip: str = "",
        own: bool = False,
        by_hook: bool = False,
        timed_out: bool = False,
    ) -> None:
        super().__init__(reason)
        self.cause = cause
        self.reason = reason
        self.detail = detail
        self.job = job
        self.paths = paths
        self.tip = tip
        self.own = own
        self.by_hook = by_hook
        self.timed_out = timed_out
        self.advice = ""
