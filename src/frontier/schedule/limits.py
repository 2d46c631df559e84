"""The settings by which the scheduler decides."""

from dataclasses import dataclass

from frontier.model.events import Step
from frontier.schedule.ticket import USUAL_STEPS


@dataclass(frozen=True)
class Limits:
    """How much may run at once, how often a ticket may try, and what may be begun ahead of need."""

    jobs: int = 4
    lanes: int = 4
    follow_ups: int = 2
    keep_going: bool = False
    eager: bool = False
    has_known_failures: bool = False  # the baseline finds them, and each worker is told of them
    calls_are_capped: bool = False  # so none is spent on a verdict that may not count
    lanes_keep_files: bool = False
    prepares_worktrees: bool = False  # there is a `setup`, which can be run before a ticket starts
    warms_lanes: bool = False  # a lane keeps what `setup` made, so that can be run before the first candidate
    cross_checks_early: bool = False  # a candidate's cross-checks may run beside its check
    review_follows: bool = False  # the whole change is reviewed after the last ticket


@dataclass(frozen=True)
class ReviewPolicy:
    """The terms of a review: read the change, send one fix worker, confirm, and repeat while the rounds last."""

    base_ref: str
    fix_rounds: int
    fix_steps: tuple[Step, ...] = USUAL_STEPS
    fix_minor: bool = True  # minor findings are fixed even after a SHIP
    per_base: bool = False  # findings from another base are about another change, and are dropped
