"""Ids. Each kind has a type of its own, so that one cannot be passed for another."""

from typing import NewType

TicketId = NewType("TicketId", str)  # of a ticket, a round of review fixes or a relay
OrderId = NewType("OrderId", int)  # of an instruction that starts a step; they count up through a run
JobId = NewType("JobId", int)  # of one agent call or one command; its logs have this number
CandidateId = NewType("CandidateId", int)  # the number of the order that merged it

GOAL_ID = TicketId("goal")  # of the one ticket of `run --goal`
# Stands in a record's `ticket` for what belongs to no ticket: the plan, the baseline and the review.
WHOLE_RUN = TicketId("")


def fixes_id(round: int | str) -> TicketId:
    """Return the id under which a round of review fixes is scheduled."""
    return TicketId(f"review-fixes-{round}")


def revision_id(n: int) -> TicketId:
    """Return the id of the nth batch of feedback on a branch."""
    return TicketId(f"revision-{n}")


def merge_id(commit: str) -> TicketId:
    """Return the id of the assignment that merges a commit of other people's into a branch."""
    return TicketId(f"merge-{commit[:7]}")
