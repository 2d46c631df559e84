"""Estimating a run's time, if every ticket goes at the usual pace.

The real scheduler would be exact, but takes too long on thousands of tickets. This is one pass over them.
"""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass

from frontier.config import Config
from frontier.model.tickets import Ticket


@dataclass(frozen=True)
class Effort:
    """The mean time and cost of one role's work."""

    seconds: float
    usd: float | None  # None: the role's agent reports no cost
    measured: bool = True  # False: no earlier run had this role


@dataclass(frozen=True)
class Pace:
    """Mean times and costs from earlier runs. The figures for a ticket include its follow-ups."""

    runs: int  # how many runs were measured
    tickets: int
    work: Effort  # for a ticket
    judge: Effort  # for a ticket
    reviewer: Effort  # for one call
    findings: Effort  # for a run: the lead, and the rounds of fixes
    setup: float  # seconds, once
    check: float  # seconds, once
    tests: float  # seconds for a ticket, with its Validation and every repeat
    git: float  # seconds to merge and land a ticket
    reds: float  # times that a check sends a ticket back


def is_sensitive(ticket: Ticket) -> bool:
    """Return whether the ticket or one of its tasks is marked sensitive."""
    return any(part.sensitive for part in (ticket, *ticket.tasks))


def has_own_review(ticket: Ticket, config: Config) -> bool:
    """Return whether the ticket is reviewed by itself before it lands."""
    return config.review.each_ticket or is_sensitive(ticket)


def estimate_seconds(tickets: Sequence[Ticket], config: Config, pace: Pace, eager: bool) -> float:
    """Return the likely length of a run of these tickets, which are given with blockers first."""
    setup = pace.setup if config.setup else 0
    judge = pace.judge.seconds if config.judge else 0
    in_lane = (0 if config.setup_inputs else setup) + (max(pace.tests, judge) if eager else pace.tests + judge)
    cold_check = setup + pace.check
    slots = [setup if eager else cold_check] * config.jobs  # when each is free: after the baseline, unless eager
    lanes = [cold_check] * config.max_lanes
    releases: dict[str, float] = {}  # by ticket: when its dependents may start
    held: dict[str, float] = {}  # by Exclusive name: until when
    landed = alone_until = 0.0
    for ticket in tickets:
        names = [name for part in (ticket, *ticket.tasks) for name in part.exclusive]
        waits = [*(releases.get(id, 0) for id in ticket.blocked_by), *(held.get(name, 0) for name in names)]
        start = max(heapq.heappop(slots), alone_until, *waits)
        if names or is_sensitive(ticket):  # nothing is done ahead for these
            start = max(start, cold_check, landed if is_sensitive(ticket) else 0) + setup
        built = start + pace.work.seconds
        heapq.heappush(slots, built)
        proof = in_lane + pace.git + (pace.reviewer.seconds if has_own_review(ticket, config) else 0)
        accepted = max(heapq.heappop(lanes), built) + proof
        heapq.heappush(lanes, accepted)
        landed = max(landed, accepted)
        releases[ticket.id] = built if eager else accepted
        held.update(dict.fromkeys(names, accepted))
        if is_sensitive(ticket):
            alone_until = accepted
    # If lanes keep files, the last commit is checked cold, beside the review. An eager run does both earlier.
    ending = max(cold_check if config.lanes_keep_files else 0, pace.reviewer.seconds)
    return landed + (max(ending - in_lane, 0) if eager else ending) + pace.findings.seconds
