"""Reds that may be nobody's fault, outside the inquiry that the queue makes into a candidate."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from frontier.model.events import Cause, Setback, Step
from frontier.model.ids import TicketId
from frontier.model.instructions import FinishReason, FinishTicket, Instruction, Outcome
from frontier.schedule.outage import Excused
from frontier.schedule.queue import Entry, Queue
from frontier.schedule.standing import Standings


class Blame:
    def __init__(self, queue: Queue, standings: Standings) -> None:
        self._queue = queue
        self._standings = standings
        self._outage = standings.outage
        self._controlled: dict[TicketId, Setback] = {}  # a hook's rejection that is being tried again
        self._doubtful: list[Entry] = []
        self._looked_again: set[TicketId] = set()

    def excuse(self, excused: Excused) -> Iterator[Instruction]:
        """The setback is an outage."""
        self._outage.waiting.append(excused)
        if excused.setback.timed_out or excused.setback.ticket in self._outage.on_last_try:
            remedy = "Put that right, then run the same command."
            self._standings.halt(f"{excused.setback.reason} {remedy}")
        if self._standings.halted:
            for setback in (other.setback for other in self._outage.end()):
                yield from self._standings.settle(
                    FinishTicket(setback.ticket, Outcome.WAITING, FinishReason.OUTAGE, setback)
                )

    def passed(self, step: Step) -> None:
        """Something is green, so those that wait out an outage go on. Only a candidate shows that it is over."""
        if step is Step.TEST:
            self._outage.on_last_try.clear()
        if step in (Step.TEST, Step.CONTROL):
            self._try_again(self._outage.release())

    def after_hook(self, setback: Setback) -> Setback | None:
        """A hook has rejected a commit in a ticket's worktree. Returns the setback to count, once there is one."""
        if first := self._controlled.pop(setback.ticket, None):
            return first
        if not self._queue.was_green:
            return setback
        self._controlled[setback.ticket] = setback
        self._queue.line.append(Entry(setback.ticket, (Step.CONTROL,)))
        return None

    def forget_hook(self, id: TicketId) -> None:
        self._controlled.pop(id, None)

    def doubt(self, entry: Entry, failure: FinishTicket) -> None:
        """It has failed on a red while workers ran, and one of those may have held a port just then."""
        is_red = failure.setback is not None and failure.setback.cause is Cause.RED and not failure.setback.timed_out
        if is_red and failure.outcome is Outcome.FAILED and entry.ticket not in self._looked_again:
            self._looked_again.add(entry.ticket)
            self._doubtful.append(replace(entry, failure=failure))

    @property
    def awaits_quiet(self) -> bool:
        return bool(self._outage.waiting or self._doubtful)

    def now_that_it_is_quiet(self) -> Iterator[Instruction]:
        if self._outage.waiting:
            self._try_again(self._outage.last_try(), pauses=True)
            return
        entry = self._doubtful.pop(0)
        ticket = self._standings.roster.tickets[entry.ticket]
        if ticket.settled is entry.failure and not ticket.hold and not self._standings.halted:
            yield from self._standings.look_again(ticket, entry)

    def _try_again(self, all_excused: Iterable[Excused], pauses: bool = False) -> None:
        for excused in all_excused:
            if excused.entry:
                self._queue.line.append(replace(excused.entry, pauses=pauses))
            else:
                self._standings.release(self._standings.roster.tickets[excused.setback.ticket])
