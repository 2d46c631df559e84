"""What the scheduler decides. An order starts a step; the other instructions take effect by being recorded."""

from enum import StrEnum

from msgspec import Struct

from frontier.model.events import Diff, Setback, Step
from frontier.model.ids import CandidateId, OrderId, TicketId
from frontier.model.reports import Finding, Role, Verdict

NO_SLOT = 0  # of a Work that only brings a finished branch onto the accepted commit, and calls no agent


class Offer(Struct, frozen=True):
    """A finished branch that has not been accepted yet."""

    ticket: TicketId
    fork: str
    head: str


class Work(Struct, frozen=True):
    order: OrderId
    ticket: TicketId
    slot: int
    base: str  # the latest accepted commit
    after: Setback | None = None  # what the worker has to answer
    continues: bool = False  # it takes over the slot from a resolver that has finished
    notes: int = 0  # how many of the user's latest decisions its worker has not heard
    resumes: bool = False  # and that worker has heard all else, so it need only be told those
    as_is: bool = False  # no worker is called
    may_be_red: bool = False  # `base` has never been green, so nothing that fails on it is an outage
    rests_on: tuple[Offer, ...] = ()  # of the blockers that it does not wait for, each after its own blockers
    reworded: bool = False  # the user has edited the ticket since its last worker was called


class Resolve(Struct, frozen=True):
    order: OrderId
    ticket: TicketId
    slot: int
    base: str  # of the Work that met the conflict, and that goes on afterwards
    attempt: int = 0  # how many resolvers have had this conflict before
    dropped: tuple[str, ...] = ()  # the files in which one of them lost a side
    note: str = ""  # from one that stopped at a checkpoint


class Advance(Struct, frozen=True):
    """Take a ticket one step further in its lane."""

    order: OrderId
    ticket: TicketId
    lane: int
    step: Step
    base: str  # the latest accepted commit
    onto: str  # what it is merged onto: `base` at that time, or a candidate that was ahead of it
    head: str  # of its branch
    fork: str = ""  # where that left the accepted commits
    candidate: CandidateId | None = None  # once merged
    ahead: tuple[CandidateId, ...] = ()  # the unlanded candidates that `onto` holds
    dissent: str = ""  # the reviewer's objection, if the worker prevailed
    holds: bool = False  # the candidate only says, in the ticket, that it needs triage
    triage: str = ""  # and this is what the worker said
    cold: bool = False  # it is to be tested in a cold lane
    proves: bool = False  # and, since lanes keep files, with the Validation of every ticket under it
    red_at: Step | None = None  # the step, MERGE or TEST, whose red is being looked into
    pauses: bool = False  # first, to give an outage time to pass


class Compare(Struct, frozen=True):
    """Find out what has changed from the review base to `head`."""

    order: OrderId
    head: str


class RunReview(Struct, frozen=True):
    order: OrderId
    diff: Diff
    open_findings: tuple[Finding, ...] = ()
    prior_head: str = ""  # what the review before it read, if there was one
    may_confirm: bool = False  # if only fixes have landed since then, the lead alone reads those


class Prove(Struct, frozen=True):
    """Run the check on this commit in a cold lane."""

    order: OrderId
    commit: str
    control: str = ""  # for a second try: a commit that has passed so, to be run first


class Prepare(Struct, frozen=True):
    """Make a ticket's worktree, and set it up, before the ticket is dispatched. No event follows these."""

    ticket: TicketId
    base: str
    place: int  # from 1, among those that are made ahead


class Discard(Struct, frozen=True):
    """That worktree will not be needed."""

    ticket: TicketId


class WarmUp(Struct, frozen=True):
    """Run `setup` in a lane that has had no candidate yet."""

    lane: int
    base: str
    for_judge: bool = False  # in its twin, where a judge works beside the check


class JudgeEarly(Struct, frozen=True):
    """Put the question now, beside the check. The answer counts only if a JUDGE step comes to ask the same."""

    beside: Advance


class ReviewEarly(Struct, frozen=True):
    """Likewise for the review, as if these candidates had landed."""

    candidates: tuple[CandidateId, ...]


class CallOff(Struct, frozen=True):
    """End what was begun early on this candidate."""

    candidate: CandidateId


class Cancel(Struct, frozen=True):
    """End a step early. Its event still comes."""

    order: OrderId
    spares_commands: bool = False  # it is enough that no agent goes on


class TicketPlanned(Struct, frozen=True):
    """A ticket in scope, a relay, or a round of review fixes."""

    ticket: TicketId
    title: str
    blocked_by: tuple[TicketId, ...] = ()
    file: str = ""  # relative to the checkout
    role: Role = Role.WORKER
    fix_round: int = 0  # from 1, for a round of fixes


class SendBack(Struct, frozen=True):
    """A setback counts against its ticket, which goes to a worker again."""

    setback: Setback


class Reopen(Struct, frozen=True):
    """A ticket that was settled, or under way, is back among those that wait for their turn."""

    ticket: TicketId


class Outcome(StrEnum):
    ACCEPTED = "accepted"
    DONE = "done"
    FAILED = "failed"
    BLOCKED = "blocked"
    WAITING = "waiting"
    DROPPED = "dropped"


CLOSED = (Outcome.ACCEPTED, Outcome.DONE, Outcome.DROPPED)  # nothing more is to be done for the ticket


class FinishReason(StrEnum):
    """Why a ticket was settled without landing."""

    SETBACK = "setback"
    DEADLOCK = "deadlock"  # its reviewer has objected three times
    STALLED = "stalled"  # two checkpoints in a row changed nothing
    UNFINISHED = "unfinished"  # its checkpoints are used up
    BLOCKER_FAILED = "blocker-failed"
    BLOCKERS_OPEN = "blockers-open"
    OTHER_FAILED = "other-failed"  # so no new ticket started
    QUESTION = "question"
    STOPPED = "stopped"  # by the user
    OUTAGE = "outage"  # the accepted commit stayed red
    HALTED = "halted"
    HELD = "held"  # by what its own file or a blocker's says


class FinishTicket(Struct, frozen=True):
    """This invocation has finished with a ticket."""

    ticket: TicketId
    outcome: Outcome
    why: FinishReason | None = None
    setback: Setback | None = None  # the last straw
    others: tuple[TicketId, ...] = ()  # the blockers, or the ticket that failed
    agents: int = 0  # for UNFINISHED: how many have had it
    text: str = ""  # for HALTED and HELD
    used_up: bool = False  # its try is over: the next starts with a fresh agent and full allowances
    work_stands: bool = False  # only a resolver, a judge or a reviewer failed, so the worker's report is kept

    @property
    def reason(self) -> str:
        """For people, and for the next worker's prompt. Nothing is decided by it."""
        others = ", ".join(self.others)
        last_straw = self.setback.reason if self.setback else ""
        match self.why:
            case FinishReason.SETBACK | FinishReason.QUESTION:
                return last_straw
            case FinishReason.DEADLOCK if self.used_up:
                return f"{last_straw} That is its third review."
            case FinishReason.DEADLOCK:
                return f"{last_straw} That is its third review; decide with --approve."
            case FinishReason.STALLED:
                return "Two checkpoints in a row changed nothing."
            case FinishReason.UNFINISHED:
                return f"It was still unfinished after {self.agents} agents."
            case FinishReason.STOPPED:
                return "You stopped it."
            case FinishReason.OUTAGE:
                return f"{last_straw} No ticket is at fault, and finished work is kept."
            case FinishReason.BLOCKER_FAILED:
                return f"It needs {others}, which failed."
            case FinishReason.BLOCKERS_OPEN:
                return f"It waits for {others}."
            case FinishReason.OTHER_FAILED:
                return f"It was not started, because {others} failed (--keep-going starts such tickets)."
        return self.text

    @property
    def detail(self) -> str:
        return self.setback.detail if self.setback else ""


class Reviewed(Struct, frozen=True):
    """The verdict of a review. It holds for the change with this hash and for no other."""

    verdict: Verdict | None  # None: void
    round: int
    hash: str
    base_ref: str
    base: str
    head: str
    aside: tuple[str, ...] = ()  # ticket files, which the hash leaves out
    findings: tuple[Finding, ...] = ()
    void: tuple[str, ...] = ()  # for each lens or lead with no report, why
    spec: str = ""  # names what the change was held to

    @property
    def open_findings(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.fixed]

    @property
    def fixed_findings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.fixed]

    @property
    def to_fix(self) -> list[Finding]:
        """The open findings that lie where a fix worker may write."""
        return [finding for finding in self.open_findings if not finding.belongs]

    def is_about(self, diff: Diff) -> bool:
        return self.hash == diff.hash and self.spec == diff.spec


class Notice(Struct, frozen=True):
    """Something that the user should know, and that stops nothing."""

    text: str
    code: str = ""  # names the kind of notice, and stays the same when its words change


TicketOrder = Work | Resolve | Advance
ReviewOrder = Compare | RunReview | Prove
Order = TicketOrder | ReviewOrder
Foreseen = Prepare | Discard | WarmUp | JudgeEarly | ReviewEarly | CallOff
Instruction = Order | Foreseen | Cancel | TicketPlanned | SendBack | Reopen | FinishTicket | Reviewed | Notice


def step_of(order: TicketOrder) -> Step:
    if isinstance(order, Work):
        return Step.WORK
    if isinstance(order, Resolve):
        return Step.RESOLVE
    return order.step
