"""Tickets that collide catch up one at a time, and nothing that could overtake them lands meanwhile.

If they caught up together they would collide with each other again, and N tickets would cost N * N / 2 agents.
A ticket holds its lock from the dispatch of its catch-up until it lands or is set back. `RunState` keeps that in
`Attempt.has_conflict_lock`. This module only says whom the locks keep from a slot or from a lane.
"""

from collections.abc import Collection, Iterable

from frontier.model.events import Cause
from frontier.schedule.state import Attempt
from frontier.schedule.table import TicketTable
from frontier.schedule.ticket import ScheduledTicket, TicketState


def may_start(table: TicketTable, ticket: ScheduledTicket, in_lanes: Iterable[ScheduledTicket]) -> bool:
    """Return whether a ticket may get a slot. What is about to land goes first, so that one catch-up takes it in."""
    if not ticket.attempt.collision:
        return True
    if any(_could_overtake(other.attempt, ticket.attempt) for other in (*in_lanes, *_holders(table))):
        return False
    return may_enter_lane(table, ticket)


def may_enter_lane(table: TicketTable, ticket: ScheduledTicket) -> bool:
    """Return whether a ticket may get a lane without overtaking one that holds a lock."""
    holders = _holders(table)
    if ticket in holders:
        return True
    return not any(_could_overtake(ticket.attempt, holder.attempt) for holder in holders)


def _holders(table: TicketTable) -> list[ScheduledTicket]:
    under_way = table.in_state(TicketState.WORKING, TicketState.QUEUED)
    return [ticket for ticket in under_way if ticket.attempt.has_conflict_lock]


def _could_overtake(other: Attempt, behind: Attempt) -> bool:
    """Return whether landing the other's work could make the one behind collide again."""
    if not _lost_a_race(behind):
        return not _files(other).isdisjoint(_files(behind))
    # Nothing tells which files a race was about. It is seldom one file, and often the next name in a directory.
    return _lost_a_race(other) or not _directories(_files(other)).isdisjoint(_directories(_files(behind)))


def _lost_a_race(attempt: Attempt) -> bool:
    return attempt.collision is not None and attempt.collision.cause is Cause.RACED


def _files(attempt: Attempt) -> set[str]:
    """Return the paths that a ticket's branch changes, and those in which it has collided."""
    return {*attempt.changed, *(attempt.collision.paths if attempt.collision else ())}


def _directories(files: Collection[str]) -> set[str]:
    return {file.rpartition("/")[0] for file in files}
