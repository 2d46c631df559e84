"""The queue: candidates tested side by side, each on top of those ahead, and landed in order.

A result belongs to the exact commits under it. So when a candidate has a setback, those behind it go back to the
line and are merged again without it, and its own setback counts only once everything ahead of it has landed.

A red is looked into at the front of the queue, with the other lanes still, before anybody pays for it:

    red -> CONTROL -> the same step again -> AS_BUILT -> the ticket's own fault
             | red        | green              | green
           an outage    a flake, or a clash  a lost race

The control comes between the two reds, so that an outage which ends meanwhile is not taken for the ticket's fault.
A step that timed out is not taken again, since each try would cost the whole time limit.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from msgspec import structs

from frontier.model.events import Candidate, Cause, Passed, Setback, Step
from frontier.model.ids import OrderId, TicketId
from frontier.model.instructions import Advance, Cancel, FinishTicket, Instruction, Notice
from frontier.schedule.nodes import TicketSpec
from frontier.schedule.state import RunState

_AT_THE_FRONT = {Step.APPROVE, Step.LAND, Step.HOLD}
_RUNS_CODE = {Step.TEST, Step.CONTROL, Step.AS_BUILT, Step.JUDGE}
CLASHES_FOR_ONE_LANE = 2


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
    pauses: bool = False  # before its first step
    failure: FinishTicket | None = None  # if so it has failed, and is only to be tested once more


@dataclass(eq=False)
class Admitted:
    """An entry that has been given a lane."""

    entry: Entry
    lane: int
    onto: str
    steps: deque[Step]  # the first is running, or next
    exclusive: frozenset[str]
    cold: bool
    candidate: Candidate | None = None  # once merged
    touches_sensitive: bool = False
    dissent: str = ""
    crowded: bool = False  # another lane ran code while this one did
    outdated: bool = False  # the branch has moved, so nothing is to be merged onto it
    red: Setback | None = None  # that is being looked into
    setback: Setback | None = None

    @property
    def runs_code(self) -> bool:
        return self.steps[0] in _RUNS_CODE


@dataclass
class Queue:
    state: RunState  # which numbers the orders
    base: str  # the latest accepted commit
    lanes: int
    lanes_keep_files: bool = False
    line: deque[Entry] = field(default_factory=deque)  # waiting for a lane
    admitted: list[Admitted] = field(default_factory=list)
    running: dict[OrderId, Admitted] = field(default_factory=dict)  # a cancelled one stays until its step ends
    was_green: bool = True  # the accepted commits have passed at some time, so a red control means something
    highest_lane: int = 0  # that a candidate has had
    clashes: int = 0  # goes up for a flake beside other lanes, and down for one with the lanes still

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
                after_the_tests = len([step for step in item.steps if step in _RUNS_CODE])
                item.steps.insert(after_the_tests, Step.REVIEW)
            if item.red:
                yield Notice(f"A hook rejected the merge of {event.ticket}, and then took the same merge. It is flaky.")
            item.red = None
        elif step is Step.TEST and item.red:
            item.red = None
            yield from self._count_flake(item)
        elif step is Step.TEST:
            item.entry = replace(item.entry, failure=None)
        elif step is Step.CONTROL and item.red and item.red.timed_out:
            self._believe(item, item.red)
        elif step is Step.AS_BUILT:
            assert item.red
            item.setback = structs.replace(item.red, cause=Cause.RACED, tip=self.base)
        elif not item.steps:
            self.base = event.commit or self.base
            self.was_green = self.was_green or step is Step.LAND
            self.admitted.remove(item)

    def _count_flake(self, item: Admitted) -> Iterator[Instruction]:
        self.clashes += 1 if item.crowded else -1
        if self.clashes >= CLASHES_FOR_ONE_LANE and self.lanes > 1:
            self.lanes = 1
            yield Notice("Commands keep being red beside other lanes and green alone. Using one lane from here on.")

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
        else:
            if setback.step is Step.AS_BUILT and setback.cause is not Cause.HALT:
                item.setback = item.red
            elif setback.cause is Cause.RED and not item.entry.failure:
                self._look_into(item, setback)
            elif setback.cause is Cause.UNMET and self.state.tries[setback.ticket].ground_mended:
                item.setback = structs.replace(setback, cause=Cause.RACED, tip=self.base)
            else:
                item.setback = setback
            yield from self._rebuild(position + 1)

    def _look_into(self, item: Admitted, red: Setback) -> None:
        """The step that was red stays among its steps, so it is taken again unless something comes between."""
        is_first = item.red is None
        item.red = red
        if is_first and self.was_green and not self.state.red_proof and not red.own and not item.entry.triage:
            item.steps.appendleft(Step.CONTROL)
        elif not is_first or red.timed_out:
            self._believe(item, red)

    def _believe(self, item: Admitted, red: Setback) -> None:
        """The red is neither a flake nor an outage, so it is a lost race or the ticket's own fault."""
        if self.state.tries[item.entry.ticket].ground_mended and not item.entry.triage:
            # Its own branch shows nothing: that has the very work which had to be mended.
            item.setback = structs.replace(red, cause=Cause.RACED, tip=self.base)
        elif self._may_have_raced(item.entry, red):
            item.steps.appendleft(Step.AS_BUILT)
        else:
            item.setback = red

    def _may_have_raced(self, entry: Entry, red: Setback) -> bool:
        current = self.state.tries[entry.ticket]
        if entry.triage or current.built is None or (red.timed_out and current.has_hung):
            return False
        return self.base not in (current.built.fork, current.raced_at)

    def withdraw(self, id: TicketId) -> Iterator[Instruction]:
        """Take a ticket out, wherever it is."""
        for position, item in enumerate(self.admitted):
            if item.entry.ticket == id:
                yield from self._rebuild(position)
                break
        self.line = deque(entry for entry in self.line if entry.ticket != id)

    def is_landing(self, id: TicketId) -> bool:
        """If so, it is too late to withdraw it."""
        items = (item for item in self.running.values() if item in self.admitted)
        return any(item.entry.ticket == id and item.steps[0] in (Step.LAND, Step.HOLD) for item in items)

    def amend(self, node: TicketSpec) -> None:
        """Its ticket has been edited, so it will be merged again before it lands."""

        def amended(entry: Entry) -> Entry:
            if entry.ticket != node.id or Step.LAND not in entry.steps:
                return entry
            return replace(entry, steps=node.steps, exclusive=node.exclusive)

        self.line = deque(map(amended, self.line))
        for item in self.admitted:
            item.entry = amended(item.entry)

    def move_to(self, base: str) -> Iterator[Instruction]:
        """The user has committed. An agent's verdict will still hold, so one that is under way is left to end."""
        self.base = base
        unpaid = (
            n for n, item in enumerate(self.admitted) if Step.TEST in item.steps or item.setback or not item.candidate
        )
        yield from self._rebuild(next(unpaid, len(self.admitted)))
        for item in self.admitted:
            item.outdated = True

    def thrown_out(self) -> Iterator[tuple[Entry, Setback]]:
        """The setbacks that now count: nothing unaccepted is under them."""
        while self.admitted and (setback := self.admitted[0].setback):
            yield self.admitted.pop(0).entry, setback

    def advance(self, held_by_workers: Iterable[str]) -> Iterator[Advance]:
        """Start every step that can start, given the Exclusive names that workers hold."""
        held = set(held_by_workers)
        for item in self.running.values():
            if item.runs_code:
                held |= item.exclusive
        busy_lanes = {item.lane for item in self.running.values()}
        ahead: list[Admitted] = []
        for item in self.admitted:
            if item.setback:
                continue
            if item.red or item.steps[0] is Step.CONTROL:  # a red is looked into with all other lanes still
                must_wait = bool(ahead or busy_lanes)
            else:
                must_wait = item.lane in busy_lanes
            if not must_wait and _may_start(item, ahead, held):
                yield self._start(item, ahead)
                if item.runs_code:
                    held |= item.exclusive
            ahead.append(item)

    def reserved(self) -> set[str]:
        """Exclusive names that no worker may take: one that did would hold up the whole queue."""
        holders: list[Entry | Admitted] = [*self.line, *self.admitted, *self.running.values()]
        return {name for holder in holders for name in holder.exclusive}

    def admit(self, may_land: Callable[[TicketId], bool], is_cold: Callable[[TicketId], bool]) -> None:
        """Give the next in line a lane, if it can have one."""
        live = [item for item in self.admitted if not item.setback]
        used = {item.lane for item in (*live, *self.running.values())}
        if len(used) >= self.lanes or any(
            item.steps[0] in (Step.MERGE, Step.CONTROL) or item.red or item.outdated for item in live
        ):
            return
        entry = next((entry for entry in self.line if may_land(entry.ticket)), None)
        if entry is None:
            return
        cold = entry.cold or is_cold(entry.ticket)
        self.line.remove(entry)
        merges = [item.candidate.commit for item in live if item.candidate]
        onto = merges[-1] if merges else self.base
        lane = lowest_free(used)
        self.highest_lane = max(self.highest_lane, lane)
        self.admitted.append(Admitted(entry, lane, onto, deque(entry.steps), entry.exclusive, cold))

    def _start(self, item: Admitted, ahead: list[Admitted]) -> Advance:
        tested = item.entry
        if item.steps[0] is Step.AS_BUILT:
            built = self.state.tries[tested.ticket].built
            assert built
            tested = Entry(tested.ticket, (), built.head, built.fork)
        if item.runs_code:
            for other in self.running.values():
                if other.runs_code:
                    other.crowded = True
                    item.crowded = True
        is_first_step = len(item.steps) == len(item.entry.steps) and not item.red
        order = Advance(
            order=self.state.next_order,
            ticket=item.entry.ticket,
            lane=item.lane,
            step=item.steps[0],
            base=self.base,
            onto=item.onto,
            head=tested.head,
            fork=tested.fork,
            candidate=item.candidate.id if item.candidate else None,
            ahead=tuple(other.candidate.id for other in ahead if other.candidate),
            dissent=item.dissent,
            holds=item.entry.triage is not None,
            cold=item.cold,
            proves=item.cold and self.lanes_keep_files,
            triage=item.entry.triage.detail if item.entry.triage else "",
            red_at=item.red.step if item.red else None,
            pauses=item.entry.pauses and is_first_step,
        )
        self.running[order.order] = item
        return order

    def _rebuild(self, position: int) -> Iterator[Instruction]:
        """Put those from this position on back in the line."""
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
