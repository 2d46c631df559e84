"""The queue: candidates tested side by side, each on top of those ahead, and landed in order.

A result belongs to the exact commits under it. So when a candidate has a setback, those behind it go back to the
line and are merged again without it, and its own setback counts only once everything ahead of it has landed.

A red is investigated at the front of the queue, with the other lanes still, before anybody pays for it:

    red -> CONTROL -> the same step again -> AS_BUILT -> the ticket's own fault
             | red        | green              | green
           an outage    a flake, or a clash  a lost race

The control comes between the two reds, so that an outage which ends meanwhile is not taken for the ticket's fault.
A step that timed out is not taken again, since each try would cost the whole time limit.

An eager ticket is built on the candidate that has its blockers' work, and queues behind those blockers.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto

from msgspec import structs

from frontier.model.events import Aborted, AbortReason, Candidate, Cause, Passed, Setback, Step
from frontier.model.ids import OrderId, TicketId
from frontier.model.instructions import Advance, Cancel, FinishTicket, Instruction, Notice
from frontier.schedule.state import RunState
from frontier.schedule.ticket import ScheduledTicket

_AT_THE_FRONT = {Step.APPROVE, Step.LAND, Step.HOLD}
_RUNS_CODE = {Step.TEST, Step.CONTROL, Step.AS_BUILT, Step.INSPECT, Step.JUDGE}
FLAKES_FOR_ONE_LANE = 2


class Goal(Enum):
    """Why a ticket is in the queue."""

    LAND = auto()
    HOLD = auto()  # to land only a status that says that the ticket needs triage
    CHECK_HOOK = auto()  # to see whether a hook that rejected the ticket's commit rejects the accepted work too
    RETEST = auto()  # the ticket has failed, and lands after all if it passes one more test


@dataclass(eq=False)
class QueueItem:
    """A ticket's place in the queue: first in the line, and then in a lane."""

    ticket: ScheduledTicket
    goal: Goal = Goal.LAND
    head: str = ""
    fork: str = ""
    speculative: bool = False  # `fork` has a candidate's unaccepted work
    triage: Setback | None = None  # for HOLD: what the worker reported
    failure: FinishTicket | None = None  # for RETEST: the failure that stands unless the test passes
    pauses: bool = False  # the first step begins with a pause, to give an outage time to pass

    # Once it has a lane
    lane: int = 0
    onto: str = ""
    steps: deque[Step] = field(default_factory=deque)  # the first is running, or next
    cold: bool = False
    candidate: Candidate | None = None  # once merged
    others_exclusive: frozenset[str] = frozenset()  # the Exclusive names of other tickets whose Validation it runs
    touches_sensitive: bool = False
    dissent: str = ""  # the reviewer's objection, if the worker prevailed
    crowded: bool = False  # another lane ran code while this one did
    outdated: bool = False  # the integration branch has moved, so nothing is to be merged onto this candidate
    red: Setback | None = None  # the red that is being investigated
    setback: Setback | None = None  # counts once the item is at the front

    @property
    def exclusive(self) -> frozenset[str]:
        return self.ticket.spec.exclusive | self.others_exclusive

    @property
    def runs_code(self) -> bool:
        """Return whether the running or next step runs the project's code."""
        return self.steps[0] in _RUNS_CODE

    def without_lane(self) -> "QueueItem":
        """Return a new item for the same branch and goal, which is to be merged from the start."""
        return QueueItem(self.ticket, self.goal, self.head, self.fork, self.speculative, self.triage, self.failure)


@dataclass
class Queue:
    """Decides which step each lane takes next. The scheduler decides what becomes of a ticket that leaves."""

    state: RunState
    base: str  # the latest accepted commit
    lanes: int
    lanes_keep_files: bool = False
    line: deque[QueueItem] = field(default_factory=deque)  # waiting for a lane
    in_lanes: list[QueueItem] = field(default_factory=list)  # the front of the queue first
    running: dict[OrderId, QueueItem] = field(default_factory=dict)  # a cancelled item stays until its step ends
    was_green: bool = True  # the accepted commits have passed at some time, so a red control means something
    highest_lane: int = 0  # the highest that any item has had
    flakes_in_company: int = 0  # goes up for a flake beside other lanes, and down for one with the lanes still

    # What others ask

    def are_queued_to_land(self, ids: Collection[TicketId]) -> bool:
        """Return whether all of these tickets are in the queue with work to land."""
        queued = {item.ticket.id for item in (*self.in_lanes, *self.line) if item.goal is Goal.LAND}
        return queued.issuperset(ids)

    def candidates_up_to(self, ids: Collection[TicketId]) -> list[Candidate]:
        """Return the candidates from the front up to the last of these tickets, or [] if one has no sound candidate."""
        missing = set(ids)
        candidates = []
        for item in self._without_setback():
            if item.candidate is None or item.red or item.outdated:
                break
            candidates.append(item.candidate)
            missing.discard(item.ticket.id)
            if not missing:
                return candidates
        return []

    def is_landing(self, ticket: ScheduledTicket) -> bool:
        """Return whether a ticket's last step is running, so that it is too late to withdraw the ticket."""
        items = (item for item in self.running.values() if item in self.in_lanes)
        return any(item.ticket is ticket and item.steps[0] in (Step.LAND, Step.HOLD) for item in items)

    def reserved_names(self) -> set[str]:
        """Return the Exclusive names that no worker may take, as that worker would hold up the whole queue."""
        return {name for item in (*self.line, *self.in_lanes, *self.running.values()) for name in item.exclusive}

    # How a step ended

    def end_step(self, order: OrderId) -> QueueItem | None:
        """Free the lane of a step that has ended, and return its item unless that has lost the lane meanwhile."""
        item = self.running.pop(order)
        return item if item in self.in_lanes else None

    def handle_pass(self, item: QueueItem, event: Passed) -> Iterator[Instruction]:
        """Move an item on to its next step, or out of the queue after its last."""
        step = item.steps.popleft()
        if step is Step.MERGE:
            self._take_candidate(item, event)
            if item.red:
                text = f"A hook rejected the merge of {event.ticket}, and then took the same merge. It is flaky."
                yield Notice(text, code="flaky-hook")
            item.red = None
        elif step is Step.TEST and item.red:  # the same tree was red and is now green: a flake
            item.red = None
            yield from self._count_flake(item)
        elif step is Step.TEST and item.goal is Goal.RETEST:
            item.goal = Goal.LAND
            item.failure = None
        elif step is Step.CONTROL and item.red and item.red.timed_out:
            self._confirm_red(item, item.red)
        elif step is Step.AS_BUILT:  # green without the work that was accepted meanwhile: a lost race
            assert item.red
            item.setback = self._as_lost_race(item.red)
        elif not item.steps:
            self.base = event.commit or self.base
            self.was_green = self.was_green or step is Step.LAND
            self.in_lanes.remove(item)

    def handle_setback(self, item: QueueItem, setback: Setback) -> Iterator[Instruction]:
        """Investigate a red, or keep the setback until it counts. The items behind go back to the line."""
        if setback.step is Step.AS_BUILT and setback.cause is not Cause.HALT:
            item.setback = item.red
        elif setback.cause is Cause.RED and item.goal is not Goal.RETEST:
            self._investigate_red(item, setback)
        elif setback.cause is Cause.UNMET and item.ticket.base_was_replaced:
            item.setback = self._as_lost_race(setback)
        else:
            item.setback = setback
        yield from self._requeue_from(self.in_lanes.index(item) + 1)

    def handle_abort(self, item: QueueItem, aborted: Aborted) -> Iterator[Instruction]:
        """Put an item, and those behind it, back in the line to be merged again."""
        if aborted.why is AbortReason.BRANCH_MOVED:
            self.base = aborted.tip
            text = "The branch has new commits of yours. Candidates are merged again on top of them."
            yield Notice(text, code="branch-moved")
        yield from self._requeue_from(self.in_lanes.index(item))

    def overrule_reviewer(self, item: QueueItem, objection: Setback) -> None:
        """Let a candidate go on to its next step in spite of its reviewer's objection."""
        item.dissent = objection.detail
        item.steps.popleft()

    def pop_setback(self) -> QueueItem | None:
        """Take out and return the front item if it has a setback. That now counts, as all under it is accepted."""
        if self.in_lanes and self.in_lanes[0].setback:
            return self.in_lanes.pop(0)
        return None

    def _take_candidate(self, item: QueueItem, merged: Passed) -> None:
        """Note what a MERGE has made. A candidate that touches a Sensitive ticket gets a reviewer of its own."""
        item.candidate = merged.candidate
        item.others_exclusive = frozenset(merged.exclusive)
        item.touches_sensitive = merged.sensitive
        if merged.sensitive and Step.REVIEW not in item.steps:
            after_the_tests = len([step for step in item.steps if step in _RUNS_CODE])
            item.steps.insert(after_the_tests, Step.REVIEW)

    def _count_flake(self, item: QueueItem) -> Iterator[Instruction]:
        """Go down to one lane if commands keep failing only while other lanes run."""
        self.flakes_in_company += 1 if item.crowded else -1
        if self.flakes_in_company >= FLAKES_FOR_ONE_LANE and self.lanes > 1:
            self.lanes = 1
            text = "Commands keep being red beside other lanes and green alone. Using one lane from here on."
            yield Notice(text, code="one-lane")

    def _investigate_red(self, item: QueueItem, red: Setback) -> None:
        """Choose what follows a red. The red step is still first in `steps`, so by default it is taken again."""
        is_first = item.red is None
        item.red = red
        may_be_others = self.was_green or item.ticket.spec.takes_in
        has_control = may_be_others and not self.state.red_proof and not red.own and item.goal is not Goal.HOLD
        if is_first and has_control:
            item.steps.appendleft(Step.CONTROL)
        elif not is_first or red.timed_out:
            self._confirm_red(item, red)

    def _confirm_red(self, item: QueueItem, red: Setback) -> None:
        """Decide between a lost race and the ticket's own fault, for a red that is neither a flake nor an outage."""
        if item.goal is Goal.HOLD:
            item.setback = red
        elif item.ticket.base_was_replaced:
            item.setback = self._as_lost_race(red)  # AS_BUILT would only test the very work that was replaced
        elif self._may_have_raced(item.ticket, red):
            item.steps.appendleft(Step.AS_BUILT)
        else:
            item.setback = red

    def _may_have_raced(self, ticket: ScheduledTicket, red: Setback) -> bool:
        """Return whether work has been accepted that the ticket's worker has not seen."""
        attempt = ticket.attempt
        if attempt.as_built is None or (red.timed_out and attempt.has_hung):
            return False
        return self.base not in (attempt.as_built.fork, attempt.last_seen)

    def _as_lost_race(self, setback: Setback) -> Setback:
        return structs.replace(setback, cause=Cause.RACED, tip=self.base)

    # Changes from outside

    def withdraw(self, ticket: ScheduledTicket) -> Iterator[Instruction]:
        """Take a ticket out of its lane or out of the line, if it is in either."""
        for position, item in enumerate(self.in_lanes):
            if item.ticket is ticket:
                yield from self._requeue_from(position)
                break
        self.line = deque(item for item in self.line if item.ticket is not ticket)

    def move_base(self, base: str) -> Iterator[Instruction]:
        """Follow the user's commit. An item that is past its test goes on, as a verdict outlasts a new merge."""
        self.base = base
        for position, item in enumerate(self.in_lanes):
            if Step.TEST in item.steps or item.setback or not item.candidate:
                yield from self._requeue_from(position)
                break
        for item in self.in_lanes:
            item.outdated = True

    def _requeue_from(self, position: int) -> Iterator[Instruction]:
        """Put the items from this position on back at the front of the line, and cancel their steps."""
        orders = {item: order for order, item in self.running.items()}
        while len(self.in_lanes) > position:
            item = self.in_lanes.pop()
            self.line.appendleft(item.without_lane())
            if item in orders:
                yield Cancel(orders[item])

    # Starting steps

    def admit_next(self, may_enter_lane: Callable[[ScheduledTicket], bool]) -> QueueItem | None:
        """Give a lane to the first item in the line that can have one, and return that item."""
        ahead = self._without_setback()
        used_lanes = {item.lane for item in (*ahead, *self.running.values())}
        if len(used_lanes) >= self.lanes or not all(map(_can_be_merged_onto, ahead)):
            return None
        tickets_ahead = {item.ticket.id for item in ahead}
        eligible = (item for item in self.line if item.ticket.blockers <= tickets_ahead and may_enter_lane(item.ticket))
        item = next(eligible, None)
        if item is None:
            return None
        merges = [other.candidate.commit for other in ahead if other.candidate]
        item.onto = merges[-1] if merges else self.base
        item.lane = lowest_free(used_lanes)
        item.steps = deque(_steps_for(item))
        item.cold = item.ticket.spec.cold
        self.highest_lane = max(self.highest_lane, item.lane)
        self.line.remove(item)
        self.in_lanes.append(item)
        return item

    def start_steps(self, held_names: Iterable[str], must_wait: Callable[[QueueItem], bool]) -> Iterator[Advance]:
        """Start every step that can start, given the Exclusive names that workers hold."""
        held = set(held_names)
        for item in self.running.values():
            if item.runs_code:
                held |= item.exclusive
        busy_lanes = {item.lane for item in self.running.values()}
        ahead: list[QueueItem] = []
        for item in self._without_setback():
            if item.red or item.steps[0] is Step.CONTROL:  # a red is investigated with all other lanes still
                is_free = not ahead and not busy_lanes
            else:
                is_free = item.lane not in busy_lanes
            if is_free and _may_start(item, ahead, held) and not must_wait(item):
                yield self._start(item, ahead)
                if item.runs_code:
                    held |= item.exclusive
            ahead.append(item)

    def _start(self, item: QueueItem, ahead: list[QueueItem]) -> Advance:
        """Return the order for an item's next step, and note that the step is running."""
        head, fork = item.head, item.fork
        if item.steps[0] is Step.AS_BUILT:
            built = item.ticket.attempt.as_built
            assert built
            head, fork = built.head, built.fork
        if item.runs_code:
            for other in self.running.values():
                if other.runs_code:
                    other.crowded = True
                    item.crowded = True
        order = Advance(
            order=self.state.next_order,
            ticket=item.ticket.id,
            lane=item.lane,
            step=item.steps[0],
            base=self.base,
            onto=item.onto,
            head=head,
            fork=fork,
            speculative=item.speculative,
            candidate=item.candidate.id if item.candidate else None,
            ahead=tuple(other.candidate.id for other in ahead if other.candidate),
            dissent=item.dissent,
            holds=item.goal is Goal.HOLD,
            cold=item.cold,
            proves=item.cold and self.lanes_keep_files,
            triage=item.triage.detail if item.triage else "",
            red_at=item.red.step if item.red else None,
            may_be_red=not self.was_green,
            pauses=item.pauses,
            exclusive=tuple(sorted(item.exclusive)) if item.runs_code else (),
        )
        item.pauses = False
        self.running[order.order] = item
        return order

    def _without_setback(self) -> list[QueueItem]:
        """Return the items in lanes that may still land, the front first."""
        return [item for item in self.in_lanes if not item.setback]


def lowest_free(used: Collection[int]) -> int:
    """Return the lowest number, from 1, that is not used. Slots and lanes are numbered so."""
    return min(set(range(1, len(used) + 2)).difference(used))


def _steps_for(item: QueueItem) -> tuple[Step, ...]:
    if item.goal is Goal.HOLD:
        return (Step.MERGE, Step.TEST, Step.HOLD)
    if item.goal is Goal.CHECK_HOOK:
        return (Step.CONTROL,)
    return item.ticket.spec.steps


def _can_be_merged_onto(item: QueueItem) -> bool:
    return item.steps[0] not in (Step.MERGE, Step.CONTROL) and not item.red and not item.outdated


def _may_start(item: QueueItem, ahead: list[QueueItem], held_names: set[str]) -> bool:
    """Return whether an item's next step has what it needs from the items ahead, and its Exclusive names."""
    step = item.steps[0]
    if step in _AT_THE_FRONT:
        return not ahead
    if item.runs_code and item.exclusive & held_names:
        return False
    if step in (Step.MERGE, Step.TEST):
        return True
    # INSPECT needs the results of the candidate ahead. Judges and reviewers cost money, so they too wait for green.
    return not any(Step.TEST in other.steps for other in ahead)
