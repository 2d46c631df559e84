"""What the scheduler is given: the work, and the limits on it."""

from dataclasses import dataclass

from frontier.model.events import Step
from frontier.model.ids import TicketId
from frontier.model.instructions import FinishTicket

MOST_CHECKPOINTS = 10
USUAL_STEPS = (Step.MERGE, Step.TEST, Step.JUDGE, Step.LAND)


@dataclass(frozen=True)
class TicketSpec:
    """What the scheduler knows of a ticket, a round of review fixes or a relay."""

    id: TicketId
    blocked_by: tuple[TicketId, ...] = ()  # other nodes
    steps: tuple[Step, ...] = USUAL_STEPS  # in a lane
    exclusive: frozenset[str] = frozenset()
    sensitive: bool = False  # works alone, and does not land over its reviewer's objection
    checkpoints: int = MOST_CHECKPOINTS
    asks_for_help: bool = False  # where it is stuck, it waits for the user instead of failing
    built: bool = False  # goes straight to acceptance
    cold: bool = False  # nothing lands after it, so testing it in a cold lane spares the proof
    has_worker: bool = True  # if not, its branch is given, and any setback but a conflict is the end of it


@dataclass(frozen=True)
class Replan:
    """The tickets, after the user has changed some."""

    nodes: tuple[TicketSpec, ...]  # all that can be worked on
    withheld: tuple[FinishTicket, ...]  # and the others
    base: str = ""  # the commit that has the change, if git tracks it


@dataclass(frozen=True)
class Limits:
    jobs: int = 4
    lanes: int = 4
    follow_ups: int = 2
    keep_going: bool = False
    eager: bool = False
    capped: bool = False  # calls are few, so none is spent on a verdict that may not count
    prepares: bool = False  # there is a `setup`, and it can be run before a worktree is needed
    lanes_keep_files: bool = False
    warms: bool = False  # and a lane need not repeat it
    reviews: bool = False  # a review will follow the last ticket


@dataclass(frozen=True)
class ReviewPolicy:
    """The terms of a review: read the change, send one fix worker, confirm, and again while the rounds last."""

    base_ref: str
    fix_rounds: int
    fix_steps: tuple[Step, ...] = USUAL_STEPS
    fix_minor: bool = True  # also after a SHIP
    per_base: bool = False  # findings from another base are about another change, and are dropped
