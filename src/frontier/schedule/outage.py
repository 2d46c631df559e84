"""Tickets that wait because the accepted commit, or the machine, is red. None of them pays for that.

They go on as soon as anything passes. Meanwhile no worker starts, so the jobs under way come to an end and let go of
whatever they hold. Then comes the last try.
"""

from dataclasses import dataclass, field

from frontier.model.events import Setback
from frontier.model.ids import TicketId
from frontier.schedule.queue import Entry


@dataclass(frozen=True)
class Excused:
    setback: Setback
    entry: Entry | None = None  # None: `setup` failed in its worktree, and it has not been in the queue


@dataclass
class Outage:
    waiting: list[Excused] = field(default_factory=list)
    on_last_try: dict[TicketId, Excused] = field(default_factory=dict)

    @property
    def holds_workers(self) -> bool:
        return bool(self.waiting) or any(excused.entry for excused in self.on_last_try.values())

    def end(self) -> list[Excused]:
        self.on_last_try.clear()
        return self.release()

    def release(self) -> list[Excused]:
        """Returns those that were waiting."""
        waiting = self.waiting
        self.waiting = []
        return waiting

    def withdraw(self, id: TicketId) -> None:
        self.waiting = [excused for excused in self.waiting if excused.setback.ticket != id]
        self.on_last_try.pop(id, None)

    def last_try(self) -> list[Excused]:
        """Who is to try again, now that nothing runs. One candidate can speak for all."""
        chosen = [excused for excused in self.waiting if excused.entry][:1] or self.waiting
        self.waiting = [excused for excused in self.waiting if excused not in chosen]
        self.on_last_try.update((excused.setback.ticket, excused) for excused in chosen)
        return chosen
