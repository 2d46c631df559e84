"""The scheduler's one record for a ticket, the states that a ticket can be in, and the moves between them.

A round of review fixes and a relay are scheduled as tickets too.
"""

from dataclasses import dataclass, field
from enum import Enum, auto

from frontier.model.events import Setback, Step
from frontier.model.ids import TicketId
from frontier.model.instructions import FinishTicket, Outcome
from frontier.schedule.state import Attempt

MOST_CHECKPOINTS = 10
USUAL_STEPS = (Step.MERGE, Step.TEST, Step.JUDGE, Step.LAND)


class TicketState(Enum):
    """Where a ticket is. Every ticket begins as PENDING."""

    PENDING = auto()  # it waits for its blockers
    READY = auto()  # it waits for a slot
    PREPARING = auto()  # it has a slot, and waits for the `setup` that was begun ahead in its worktree
    WORKING = auto()  # it has a slot, in which its worker or its resolver runs
    QUEUED = auto()  # its branch waits for a lane, or is being merged, tested, judged or landed in one
    OUTAGE = auto()  # it waits because the accepted commit, or the machine, is red
    FINISHED = auto()  # it has landed or failed, or it waits for a person


PENDING, READY, PREPARING, WORKING, QUEUED, OUTAGE, FINISHED = TicketState

# Every move that a ticket can make. It is "recalled" when the user stops it or tells it something, or when an edit
# holds it or gives it a new blocker.
TRANSITIONS = {
    (PENDING, READY),  # its blockers have landed or, in an eager run, are all queued
    (PENDING, QUEUED),  # its work is on the branch already, and only needs accepting
    (PENDING, FINISHED),  # it is held, stopped or asking, a blocker has failed, or the run is over
    (READY, WORKING),  # it gets a slot
    (READY, PREPARING),  # it gets a slot while its worktree is still being set up
    (READY, PENDING),  # it is recalled, or a blocker has left the queue without landing
    (READY, FINISHED),  # the run has halted, or another ticket has failed
    (PREPARING, PENDING),  # its worktree is set up, or it is recalled
    (WORKING, QUEUED),  # its branch is finished, or a hook's rejection or a need for triage goes to a lane
    (WORKING, PENDING),  # it is sent back or recalled, or it has to wait for its blockers after all
    (WORKING, OUTAGE),  # `setup` fails on the accepted commit
    (WORKING, FINISHED),  # it has used up an allowance, or needs a person
    (QUEUED, FINISHED),  # it has landed, has used up an allowance, or needs a person
    (QUEUED, PENDING),  # it is sent back or recalled, or the candidate that it was built on will not land
    (QUEUED, OUTAGE),  # it is red, and so is the accepted commit
    (OUTAGE, QUEUED),  # its branch is tested again
    (OUTAGE, PENDING),  # `setup` is tried again, or it is recalled
    (OUTAGE, FINISHED),  # the outage has outlasted the last try
    (FINISHED, PENDING),  # the user, or a blocker that has landed after all, sets it going again
    (FINISHED, QUEUED),  # it failed while workers ran, and is tested once more now that none does
}


@dataclass(frozen=True)
class TicketSpec:
    """What the scheduler is told about a ticket."""

    id: TicketId
    blocked_by: tuple[TicketId, ...] = ()
    steps: tuple[Step, ...] = USUAL_STEPS  # the steps that its candidate takes in a lane
    exclusive: frozenset[str] = frozenset()
    sensitive: bool = False  # it works alone, and does not land over its reviewer's objection
    checkpoints: int = MOST_CHECKPOINTS
    asks_for_help: bool = False  # where it is stuck, it waits for the user instead of failing
    skips_worker: bool = False  # it goes straight to acceptance
    cold: bool = False  # nothing lands after it, so testing it in a cold lane spares the final check
    has_worker: bool = True  # without one its branch is given, and any setback but a conflict is the end of it
    takes_in: bool = False  # it merges other people's commits, and a red may be theirs


@dataclass(frozen=True)
class TicketsEdited:
    """The event that the user has changed the tickets during the run."""

    runnable: tuple[TicketSpec, ...]  # all the tickets that can now be worked on
    held: tuple[FinishTicket, ...]  # for each of the others, why not
    base: str = ""  # the commit that has the change, if git tracks the tickets


@dataclass(eq=False)
class ScheduledTicket:
    """All that the scheduler knows of one ticket. Only `attempt` outlives the invocation."""

    spec: TicketSpec
    attempt: Attempt
    rank: int  # among the tickets, lowest number first
    started: bool  # it has had a slot or a lane, so it may go on after another ticket has failed
    state: TicketState = PENDING
    blockers: set[TicketId] = field(default_factory=set)  # those that have not landed yet
    slot: int = 0  # while PREPARING or WORKING
    result: FinishTicket | None = None  # while FINISHED
    why_held: FinishTicket | None = None  # why it may not run, as the user has edited its file
    recalled: bool = False  # it goes back to PENDING as soon as its running step has ended
    on_last_try: bool = False  # one more outage halts the run
    hook_rejection: Setback | None = None  # the rejection that counts if the hook rejects its commit again

    @property
    def id(self) -> TicketId:
        return self.spec.id

    @property
    def outcome(self) -> Outcome | None:
        return self.result.outcome if self.result else None

    @property
    def is_under_way(self) -> bool:
        return self.state not in (PENDING, FINISHED)

    @property
    def base_was_replaced(self) -> bool:
        """Return whether its worker built on a candidate, and its blockers have since landed as some other one."""
        return self.attempt.base_candidate is not None and not self.blockers
