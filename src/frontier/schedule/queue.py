"""The queue: candidates tested side by side, each on top of those ahead, and landed in order.

A result belongs to the exact commits under it. So when a candidate has a setback, those behind it go back to the
line and are merged again without it, and its own setback counts only once everything ahead of it has landed.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from frontier.model.events import Candidate, Cause, Passed, Setback, Step
from frontier.model.ids import OrderId, TicketId
from frontier.model.instructions import Advance, Cancel, Instruction, Notice
from frontier.schedule.state import RunState

_AT_THE_FRONT = {Step.APPROVE, Step.LAND, Step.HOLD}
_RUNS_CODE = {Step.TEST, Step.JUDGE}


@dataclass(frozen=True)
class Entry:
    """A finished branch that wants to land."""

    ticket: TicketId
    steps: tuple[Step, ...]
    head: str = ""
    fork: str = ""
    exclusive: frozenset[str] = frozenset()
    cold: bool = False
    triage: Setback | None = None  # if so, only the ticket's status is to land


@dataclass(eq=False)
class Admitted:
    """An entry that has been given a lane."""

    entry: Entry
    lane: int
    onto: str
    steps: deque[Step]  # the first is running, or next
    exclusive: frozenset[str]
    candidate: Candidate | None = None  # once merged
    touches_sensitive: bool = False
    dissent: str = ""
    crowded: bool = False  # another lane ran code while this one did
    setback: Setback | None = None

    @property
    def runs_code(self) -> bool:
        return self.steps[0] in _RUNS_CODE


@dataclass
class Queue:
    state: RunState  # which numbers the orders
    base: str  # the latest accepted commit
    lanes: int
    line: deque[Entry] = field(default_factory=deque)  # waiting for a lane
    admitted: list[Admitted] = field(default_factory=list)
    running: dict[OrderId, Admitted] = field(default_factory=dict)  # a cancelled one stays until its step ends
    suspect: Entry | None = None  # was red in a crowd, and must be tested alone

    def step_ended(self, order: OrderId) -> Admitted | None:
        """Whose step it was, unless that one has gone back to the line since."""
        item = self.running.pop(order)
        return item if item in self.admitted else None

    def passed(self, item: Admitted, event: Passed) -> Iterator[Instruction]:
        step = item.steps.popleft()
        if step is Step.MERGE:
            item.candidate = event.candidate
            item.exclusive |= set(event.exclusive)
            item.touches_sensitive = event.sensitive
            if event.sensitive and Step.REVIEW not in item.steps:
                item.steps.insert(len([step for step in item.steps if step in _RUNS_CODE]), Step.REVIEW)
        elif step is Step.TEST and item.entry is self.suspect:
            self.suspect = None
            self.lanes = 1
            yield Notice(f"{event.ticket} was red beside other lanes and green alone. Using one lane from here on.")
        elif not item.steps:
            self.base = event.commit
            self.admitted.remove(item)

    def overrule(self, item: Admitted, objection: Setback) -> None:
        """The candidate goes on, in spite of its reviewer."""
        item.dissent = objection.detail
        item.steps.popleft()

    def set_back(self, item: Admitted, setback: Setback) -> Iterator[Instruction]:
        position = self.admitted.index(item)
        if setback.cause is Cause.MOVED:
            self.base = setback.tip
            yield Notice("The branch has new commits of yours. Candidates are merged again on top of them.")
            yield from self._rebuild(position)
        elif setback.cause is Cause.STALE:
            yield from self._rebuild(position)
        elif setback.cause is Cause.RED and item.crowded:
            yield from self._rebuild(position)
            self.suspect = item.entry
        else:
            item.setback = setback
            yield from self._rebuild(position + 1)

    def thrown_out(self) -> Iterator[tuple[Entry, Setback]]:
        """The setbacks that now count: nothing unaccepted is under them."""
        while self.admitted and (setback := self.admitted[0].setback):
            yield self.admitted.pop(0).entry, setback

    def advance(self, held_by_workers: Iterable[str]) -> Iterator[Instruction]:
        """Start every step that can start, given the Exclusive names that workers hold."""
        self._admit()
        held = set(held_by_workers)
        for item in self.running.values():
            if item.runs_code:
                held |= item.exclusive
        busy_lanes = {item.lane for item in self.running.values()}
        ahead: list[Admitted] = []
        for item in self.admitted:
            if item.setback:
                continue
            if item.lane not in busy_lanes and _may_start(item, ahead, held):
                yield self._start(item, ahead)
                if item.runs_code:
                    held |= item.exclusive
            ahead.append(item)

    def reserved(self) -> set[str]:
        """Exclusive names that no worker may take: one that did would hold up the whole queue."""
        holders: list[Entry | Admitted] = [*self.line, *self.admitted, *self.running.values()]
        return {name for holder in holders for name in holder.exclusive}

    def _admit(self) -> None:
        live = [item for item in self.admitted if not item.setback]
        if not self.line or any(item.steps[0] is Step.MERGE or item.entry is self.suspect for item in live):
            return
        if self.line[0] is self.suspect and (self.admitted or self.running):
            return
        used = {item.lane for item in (*live, *self.running.values())}
        if len(used) < self.lanes:
            entry = self.line.popleft()
            merges = [item.candidate.commit for item in live if item.candidate]
            onto = merges[-1] if merges else self.base
            self.admitted.append(Admitted(entry, lowest_free(used), onto, deque(entry.steps), entry.exclusive))

    def _start(self, item: Admitted, ahead: list[Admitted]) -> Advance:
        if item.runs_code:
            for other in self.running.values():
                if other.runs_code:
                    other.crowded = True
                    item.crowded = True
        order = Advance(
            order=self.state.next_order,
            ticket=item.entry.ticket,
            lane=item.lane,
            step=item.steps[0],
            base=self.base,
            onto=item.onto,
            head=item.entry.head,
            fork=item.entry.fork,
            candidate=item.candidate.id if item.candidate else None,
            ahead=tuple(other.candidate.id for other in ahead if other.candidate),
            dissent=item.dissent,
            holds=item.entry.triage is not None,
            cold=item.entry.cold,
            triage=item.entry.triage.detail if item.entry.triage else "",
        )
        self.running[order.order] = item
        return order

    def _rebuild(self, position: int) -> Iterator[Instruction]:
        """Put those from this position on back in the line."""
        self.suspect = None  # what was under it has changed, so its red says nothing
        orders = {item: order for order, item in self.running.items()}
        while len(self.admitted) > position:
            item = self.admitted.pop()
            self.line.appendleft(item.entry)
            if item in orders:
                yield Cancel(orders[item])


def lowest_free(used: set[int]) -> int:
    """Slots and lanes are numbered from 1."""
    return min(set(range(1, len(used) + 2)) - used)


def _may_start(item: Admitted, ahead: list[Admitted], held: set[str]) -> bool:
    step = item.steps[0]
    if step in _AT_THE_FRONT:
        return not ahead
    if item.runs_code and item.exclusive & held:
        return False
    if step in (Step.MERGE, Step.TEST):
        return True
    # Judges and reviewers cost money, so they wait until all that is under them is green.
    return not any(Step.TEST in other.steps for other in ahead)
