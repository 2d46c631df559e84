"""Tickets that collide catch up one at a time, and nothing that could overtake them lands meanwhile.

If they caught up together they would collide with each other again, and N tickets would cost N * N / 2 agents.
"""

from collections.abc import Collection, Iterable

from frontier.model.events import Cause
from frontier.model.ids import TicketId
from frontier.schedule.state import Attempt, RunState


class Turns:
    def __init__(self, state: RunState) -> None:
        self._tries = state.tries
        self.holders: set[TicketId] = set()  # from the dispatch of their catch-up until they land or are set back

    def may_start(self, id: TicketId, in_lanes: Iterable[TicketId]) -> bool:
        """Whether it may be dispatched. What is about to land goes first, so that one catch-up takes that in too."""
        current = self._tries[id]
        if not current.collision:
            return True
        if any(_could_overtake(self._tries[other], current) for other in (*in_lanes, *self.holders)):
            return False
        return self.may_land(id)

    def may_land(self, id: TicketId) -> bool:
        if id in self.holders:
            return True
        return not any(_could_overtake(self._tries[id], self._tries[holder]) for holder in self.holders)

    def start(self, id: TicketId) -> None:
        if self._tries[id].collision:
            self.holders.add(id)

    def end(self, id: TicketId) -> None:
        self.holders.discard(id)


def _could_overtake(other: Attempt, behind: Attempt) -> bool:
    """Whether landing the other's work could make the one behind collide again."""
    if not _lost_a_race(behind):
        return not _files(other).isdisjoint(_files(behind))
    # Nothing tells which files a race was about. It is seldom one file, and often the next name in a directory.
    return _lost_a_race(other) or not _directories(_files(other)).isdisjoint(_directories(_files(behind)))


def _lost_a_race(current: Attempt) -> bool:
    return current.collision is not None and current.collision.cause is Cause.RACED


def _files(current: Attempt) -> set[str]:
    return {*current.changed, *(current.collision.paths if current.collision else ())}


def _directories(files: Collection[str]) -> set[str]:
    return {file.rpartition("/")[0] for file in files}
