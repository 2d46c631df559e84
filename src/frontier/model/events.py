"""Events say how a step ended. Each order gets exactly one, and the scheduler learns of a step in no other way."""

from enum import StrEnum

from msgspec import Struct

from frontier.model.ids import CandidateId, JobId, OrderId, TicketId
from frontier.model.reports import Finding, Report


class Step(StrEnum):
    """The steps that a ticket goes through, in order."""

    # In the ticket's own worktree, holding a slot:
    WORK = "work"
    RESOLVE = "resolve"
    # In a lane:
    MERGE = "merge"
    TEST = "test"
    CONTROL = "control"  # after a red: the same commands, on the accepted commit
    AS_BUILT = "as-built"  # after a second red: the same commands, on the branch as its worker left it
    INSPECT = "inspect"  # with `results`: find out what the candidate has done to the tests
    JUDGE = "judge"
    REVIEW = "review"
    APPROVE = "approve"
    LAND = "land"
    HOLD = "hold"  # instead of the last four: write in the ticket that it needs triage


class Cause(StrEnum):
    """What went wrong in a step that ended in a setback."""

    CHECKPOINT = "checkpoint"  # the worker stopped before it had finished
    STALLED = "stalled"  # a checkpoint that changed nothing
    VOID = "void"  # the agent gave no usable report
    REFUSED = "refused"  # the branch holds something that may not land, such as a file outside the footprint
    CONFLICT = "conflict"
    UNRESOLVED = "unresolved"  # the resolver stopped at a checkpoint
    ONE_SIDED = "one-sided"  # the resolver kept one side of a file and lost the other
    RED = "red"  # a command or a hook failed
    RACED = "raced"  # red only together with accepted work that the worker has not seen
    OUTAGE = "outage"  # the accepted commit is red too, by its own fault or the machine's
    UNMET = "unmet"  # the judge found a criterion unmet
    OBJECTION = "objection"  # the ticket's reviewer objects
    NOTE = "note"  # the user, asked to approve, sent the ticket back with a note
    QUESTION = "question"  # the worker has a question for the user
    TRIAGE = "triage"  # the worker says that the ticket cannot be done as written
    FATAL = "fatal"  # another attempt would not help
    WAIT = "wait"  # the ticket needs a person
    HALT = "halt"  # the whole run needs a person


CHECKPOINTS = (Cause.CHECKPOINT, Cause.STALLED)


class AbortReason(StrEnum):
    """Why a step was given up although nothing had gone wrong."""

    BRANCH_MOVED = "moved"  # the user committed to the integration branch
    TICKET_CHANGED = "stale"  # the step was about an outdated wording of the ticket, or had the wrong boxes ticked
    NEEDS_ACCEPTED_BASE = "too-soon"  # an eager ticket can go on only once its blockers have landed
    NO_LONGER_EXCUSED = "no-longer-excused"  # a candidate ahead has mended a known failure that this one still has
    CANCELLED = "cancelled"


class Candidate(Struct, frozen=True):
    """A merge of a ticket's branch that waits for acceptance. Evidence belongs to a candidate, not to its ticket."""

    id: CandidateId
    ticket: TicketId
    parent: str  # the accepted commit, or the candidate ahead
    head: str  # the commit of the ticket's branch that was merged
    commit: str  # the merge; `start` itself if the branch has nothing to land
    start: str = ""  # the commit that was merged into: `parent` with the ticket's own file edited
    tree: str = ""  # the tree that is tested, and to which the integration branch moves
    changed: tuple[str, ...] = ()  # the paths that the merge changes
    wording: str = ""  # the digest of the assignment that the candidate is held to
    unticked: tuple[int, ...] = ()  # the criteria whose boxes are left empty
    fork: str = ""  # the commit on which the ticket's own commits stand


class Diff(Struct, frozen=True):
    """The change that a review is about."""

    base: str
    head: str
    hash: str  # "" if nothing but ticket files differs
    spec: str = ""  # the digest of the tickets that the change is held to
    aside: tuple[str, ...] = ()  # ticket files, which the hash leaves out


class Worked(Struct, frozen=True):
    """The ticket's branch is ready to be merged."""

    order: OrderId
    ticket: TicketId
    head: str
    fork: str = ""  # the commit on which the ticket's own commits stand
    changed: tuple[str, ...] = ()  # the paths changed since `fork`, less changelogs, which seldom conflict


class Conflicted(Struct, frozen=True):
    """Accepted work is half merged into the ticket's branch, and needs the resolver."""

    order: OrderId
    ticket: TicketId


class Resolved(Struct, frozen=True):
    """The resolver has finished the merge in the ticket's branch."""

    order: OrderId
    ticket: TicketId


class Passed(Struct, frozen=True):
    """A step in a lane went well."""

    order: OrderId
    ticket: TicketId
    step: Step
    commit: str = ""  # the commit that the step made: the merge, or the integration branch's new tip
    candidate: Candidate | None = None  # from MERGE
    exclusive: tuple[str, ...] = ()  # from MERGE: the Exclusive names of the tickets whose Validation will run
    sensitive: bool = False  # from MERGE: the candidate touches a Sensitive ticket
    cold: bool = False  # from TEST: nothing was left in the lane from another commit


class Setback(Struct, frozen=True):
    """Something went wrong in a ticket's step. The scheduler decides whether that counts against the ticket."""

    order: OrderId
    ticket: TicketId
    step: Step
    cause: Cause
    reason: str = ""  # a sentence, for people and prompts
    detail: str = ""  # the evidence, for people and prompts
    job: JobId | None = None  # the command whose output `detail` quotes
    paths: tuple[str, ...] = ()  # for ONE_SIDED and CONFLICT: the files
    tip: str = ""  # for RACED and OUTAGE: the accepted commit
    own: bool = False  # for RED: the accepted commit need not pass this command, so a control would show nothing
    by_hook: bool = False  # a hook has rejected a commit in the ticket's worktree
    timed_out: bool = False  # for RED: running the command again on the same tree would only take as long
    advice: str = ""  # for the worker


class Aborted(Struct, frozen=True):
    """A ticket's step was given up through nobody's fault. The ticket pays nothing, and takes the step again."""

    order: OrderId
    ticket: TicketId
    step: Step
    why: AbortReason
    reason: str = ""  # a sentence, for people
    tip: str = ""  # for BRANCH_MOVED: the integration branch's commit


class Compared(Struct, frozen=True):
    """The change from the review base to the accepted commit is known."""

    order: OrderId
    diff: Diff


class ReviewDone(Struct, frozen=True):
    """The reviewers and their lead have reported. Each finding has been placed inside the footprints, or outside."""

    order: OrderId
    report: Report | None
    void: tuple[str, ...] = ()  # for each lens or lead with no report, why
    open_findings: tuple[Finding, ...] = ()  # the findings that were open before this review
    after_fixes: bool = False  # a round of fixes is all that has happened since the last review


class Proved(Struct, frozen=True):
    """The check has run on a commit of the integration branch, in a cold lane."""

    order: OrderId
    commit: str
    red: str = ""  # a sentence, if the check failed
    detail: str = ""
    timed_out: bool = False


class Halted(Struct, frozen=True):
    """The review cannot go on until a person acts."""

    order: OrderId
    reason: str


class Prefetched(Struct, frozen=True):
    """Work that was begun ahead of need has ended. After an error, the step that needs the work does it again."""

    order: OrderId
    error: str = ""


TicketEvent = Worked | Conflicted | Resolved | Passed | Setback | Aborted
ReviewEvent = Compared | ReviewDone | Proved | Halted
Event = TicketEvent | ReviewEvent | Prefetched


class Rejection(Exception):
    """A step raises this to end with a `Setback`."""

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


class Abort(Exception):
    """A step raises this to end with `Aborted`."""

    def __init__(self, why: AbortReason, reason: str, tip: str = "") -> None:
        super().__init__(reason)
        self.why = why
        self.reason = reason
        self.tip = tip
