"""Instructions are the scheduler's decisions. An order starts a step; the others take effect by being recorded."""

from enum import StrEnum

from msgspec import Struct

from frontier.model.events import Diff, Setback, Step
from frontier.model.ids import CandidateId, OrderId, TicketId
from frontier.model.reports import Finding, Role, Verdict

# Orders for one ticket


class Work(Struct, frozen=True):
    """Bring a ticket's worktree up to date, and have its worker build the ticket."""

    order: OrderId
    ticket: TicketId
    slot: int
    base: str  # the latest accepted commit
    after: Setback | None = None  # the setback that the worker has to answer
    continues: bool = False  # this order takes over the slot from a resolver that has finished
    notes: int = 0  # how many of the user's latest decisions the worker has not been told
    resumes: bool = False  # the worker's session knows all else, so it need only be sent those notes
    as_is: bool = False  # no worker is called
    may_be_red: bool = False  # `base` has never been green, so nothing that fails on it is an outage
    reworded: bool = False  # the user has edited the ticket since its last worker was called
    ahead: tuple[CandidateId, ...] = ()  # for an eager ticket: the unlanded candidates, on the last of which it starts


class Resolve(Struct, frozen=True):
    """Have the resolver finish the merge that is in conflict in a ticket's worktree."""

    order: OrderId
    ticket: TicketId
    slot: int
    base: str  # the base of the Work that met the conflict, and that goes on afterwards
    attempt: int = 0  # how many resolvers have had this conflict before
    dropped: tuple[str, ...] = ()  # the files in which an earlier resolver lost a side
    note: str = ""  # from an earlier resolver that stopped at a checkpoint


class Advance(Struct, frozen=True):
    """Take a ticket one step further in its lane."""

    order: OrderId
    ticket: TicketId
    lane: int
    step: Step
    base: str  # the latest accepted commit
    onto: str  # the commit to merge onto: the accepted one at that time, or the candidate that was ahead
    head: str  # of the ticket's branch
    fork: str = ""  # the commit on which the ticket's own commits stand
    speculative: bool = False  # `fork` has a candidate's unaccepted work, so those commits are replayed
    candidate: CandidateId | None = None  # once merged
    ahead: tuple[CandidateId, ...] = ()  # the unlanded candidates that `onto` holds
    dissent: str = ""  # the reviewer's objection, if the worker prevailed
    holds: bool = False  # the candidate only writes in the ticket that it needs triage
    triage: str = ""  # with `holds`: what the worker said
    cold: bool = False  # the candidate is to be tested in a cold lane
    proves: bool = False  # with `cold`, where lanes keep files: the Validation of every landed ticket runs too
    red_at: Step | None = None  # the step, MERGE or TEST, whose red is being investigated
    may_be_red: bool = False  # no accepted commit is known to have passed
    pauses: bool = False  # the step begins with a pause, to give an outage time to pass
    exclusive: tuple[str, ...] = ()  # the Exclusive names that the step needs


# Orders for the end of a run


class Compare(Struct, frozen=True):
    """Find out what has changed from the review base to `head`."""

    order: OrderId
    head: str


class RunReview(Struct, frozen=True):
    """Have the reviewers, and then their lead, read a change."""

    order: OrderId
    diff: Diff
    open_findings: tuple[Finding, ...] = ()
    prior_head: str = ""  # the commit that the previous review read, if there was one
    may_confirm: bool = False  # if only fixes have landed since `prior_head`, the lead alone reads them


class Prove(Struct, frozen=True):
    """Run the check on a commit in a cold lane."""

    order: OrderId
    commit: str
    control: str = ""  # when a red proof is repeated: a commit that has passed cold, to be tested first


# Orders for work ahead of need. They prove nothing: a later step only finds its work done.


class PrepareWorktree(Struct, frozen=True):
    """Make a ticket's worktree, and run `setup` in it, before the ticket is dispatched."""

    order: OrderId
    ticket: TicketId
    base: str
    position: int  # from 1, among the worktrees that are prepared ahead


class DiscardWorktree(Struct, frozen=True):
    """Remove a prepared worktree whose ticket will not be dispatched."""

    order: OrderId
    ticket: TicketId


class WarmUpLane(Struct, frozen=True):
    """Run `setup` in a lane that has had no candidate yet."""

    order: OrderId
    lane: int
    base: str
    for_judge: bool = False  # warm up the lane's twin instead, where a judge works beside the check


class JudgeEarly(Struct, frozen=True):
    """Ask the judge beside the check. The answer counts only if the JUDGE step comes to ask the same question."""

    order: OrderId
    test: Advance  # the TEST order that is running


class CrossCheckEarly(Struct, frozen=True):
    """Run the old tests on the new code, and the new tests on the old, beside the check. INSPECT uses the results."""

    order: OrderId
    test: Advance  # the TEST order that is running


class ReviewEarly(Struct, frozen=True):
    """Review the change as if some candidates had landed. The answers count only if the review asks the same."""

    order: OrderId
    candidates: tuple[CandidateId, ...]


# Other instructions


class Cancel(Struct, frozen=True):
    """End a step early. Its event still comes."""

    order: OrderId
    spares_commands: bool = False  # only the step's agent is ended, and a running command may finish


class TicketPlanned(Struct, frozen=True):
    """A ticket, a relay or a round of review fixes is part of this invocation."""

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
    """A ticket waits for its turn again, whether it was finished or was under way."""

    ticket: TicketId


class Outcome(StrEnum):
    """How an invocation has left a ticket."""

    ACCEPTED = "accepted"
    DONE = "done"  # before this invocation
    FAILED = "failed"
    BLOCKED = "blocked"  # by a ticket that failed
    WAITING = "waiting"
    DROPPED = "dropped"


CLOSED = (Outcome.ACCEPTED, Outcome.DONE, Outcome.DROPPED)  # nothing more is to be done for the ticket


class FinishReason(StrEnum):
    """Why a ticket was finished without landing."""

    SETBACK = "setback"
    DEADLOCK = "deadlock"  # the ticket's reviewer has objected three times
    STALLED = "stalled"  # two checkpoints in a row changed nothing
    UNFINISHED = "unfinished"  # the checkpoints are used up
    BLOCKER_FAILED = "blocker-failed"
    BLOCKERS_OPEN = "blockers-open"
    OTHER_FAILED = "other-failed"  # another ticket failed, so no new ticket started
    QUESTION = "question"
    STOPPED = "stopped"  # by the user
    OUTAGE = "outage"  # the accepted commit stayed red
    HALTED = "halted"
    HELD = "held"  # by what the ticket's own file, or a blocker's, says


class FinishTicket(Struct, frozen=True):
    """This invocation has finished with a ticket."""

    ticket: TicketId
    outcome: Outcome
    why: FinishReason | None = None
    setback: Setback | None = None  # the setback that ended the ticket
    others: tuple[TicketId, ...] = ()  # the blockers, or the ticket that failed
    agents: int = 0  # for UNFINISHED: how many agents have had the ticket
    text: str = ""  # for HALTED and HELD
    used_up: bool = False  # the attempt is over: the next starts with a fresh agent and full allowances
    work_stands: bool = False  # only a resolver, a judge or a reviewer failed, so the worker's report is kept

    @property
    def reason(self) -> str:
        """Return a sentence for people and for the next worker's prompt. Nothing is decided by it."""
        others = ", ".join(self.others)
        last_setback = self.setback.reason if self.setback else ""
        match self.why:
            case FinishReason.SETBACK | FinishReason.QUESTION:
                return last_setback
            case FinishReason.DEADLOCK if self.used_up:
                return f"{last_setback} That is its third review."
            case FinishReason.DEADLOCK:
                return f"{last_setback} That is its third review; decide with --approve."
            case FinishReason.STALLED:
                return "Two checkpoints in a row changed nothing."
            case FinishReason.UNFINISHED:
                return f"It was still unfinished after {self.agents} agents."
            case FinishReason.STOPPED:
                return "You stopped it."
            case FinishReason.OUTAGE:
                return f"{last_setback} No ticket is at fault, and finished work is kept."
            case FinishReason.BLOCKER_FAILED:
                return f"It needs {others}, which failed."
            case FinishReason.BLOCKERS_OPEN:
                return f"It waits for {others}."
            case FinishReason.OTHER_FAILED:
                return f"It was not started, because {others} failed (--keep-going starts such tickets)."
        return self.text

    @property
    def detail(self) -> str:
        """Return the evidence of the setback that ended the ticket, or ""."""
        return self.setback.detail if self.setback else ""


class Reviewed(Struct, frozen=True):
    """The verdict of a review. It holds for the change with this hash and for no other."""

    verdict: Verdict | None  # None: the review is void
    round: int
    hash: str
    base_ref: str
    base: str
    head: str
    aside: tuple[str, ...] = ()  # ticket files, which the hash leaves out
    findings: tuple[Finding, ...] = ()
    void: tuple[str, ...] = ()  # for each lens or lead with no report, why
    spec: str = ""  # the digest of the tickets that the change was held to

    @property
    def open_findings(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.fixed]

    @property
    def fixed_findings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.fixed]

    @property
    def findings_to_fix(self) -> list[Finding]:
        """Return the open findings that lie where a fix worker may write."""
        return [finding for finding in self.open_findings if not finding.belongs]

    def is_about(self, diff: Diff) -> bool:
        """Return whether this verdict is for that very change, held to the same wording of the tickets."""
        return self.hash == diff.hash and self.spec == diff.spec


class Notice(Struct, frozen=True):
    """Something that the user should know, and that stops nothing."""

    text: str
    code: str = ""  # names the kind of notice, and stays the same when its words change


TicketOrder = Work | Resolve | Advance
ReviewOrder = Compare | RunReview | Prove
PrefetchOrder = PrepareWorktree | DiscardWorktree | WarmUpLane | JudgeEarly | CrossCheckEarly | ReviewEarly
Order = TicketOrder | ReviewOrder | PrefetchOrder
Instruction = Order | Cancel | TicketPlanned | SendBack | Reopen | FinishTicket | Reviewed | Notice


def step_of(order: TicketOrder) -> Step:
    """Return the step that carries out a ticket's order."""
    if isinstance(order, Work):
        return Step.WORK
    if isinstance(order, Resolve):
        return Step.RESOLVE
    return order.step
