"""The scheduler: it takes an event and returns instructions.

    blocked -> frontier -> a worker's slot -> the queue -> accepted
                  ^         (or a resolver's)     |
                  |              |                |
                  +-- setback ---+----------------+----> failed, or waiting

Each order starts a step that ends in exactly one event. The run is over when no order is running.

What must outlive the invocation is in `RunState`, and changes only by applying events and instructions to it. The
frontier and the queue are the scheduler's own: after a kill they are built again from the tickets that are open.
"""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from msgspec import structs

from frontier.model.events import (
    Cause,
    Compared,
    Conflicted,
    Event,
    Halted,
    Heard,
    Passed,
    Resolved,
    Setback,
    Step,
    Worked,
)
from frontier.model.ids import TicketId
from frontier.model.instructions import (
    Advance,
    Compare,
    Instruction,
    Order,
    Outcome,
    Prove,
    Resolve,
    Reviewing,
    ReviewOrder,
    Settle,
    Why,
    Work,
)
from frontier.schedule import allowances, review
from frontier.schedule.nodes import Gate, Limits, Node
from frontier.schedule.outage import Excused, Outage
from frontier.schedule.queue import Entry, Queue, lowest_free
from frontier.schedule.state import RunState, Try
from frontier.schedule.turns import Turns


@dataclass
class _Tracked:
    node: Node
    rank: int
    blockers: set[TicketId]  # not accepted yet
    started: bool
    outcome: Outcome | None = None


class Scheduler:
    def __init__(self, state: RunState, base: str, limits: Limits) -> None:
        """`state` is new, or replayed from the ledger. `base` is the integration branch's commit."""
        self.state = state
        self.limits = limits
        self.queue = Queue(state, base, limits.lanes)
        self.tickets: dict[TicketId, _Tracked] = {}
        self.dependents: dict[TicketId, list[TicketId]] = defaultdict(list)
        self.frontier: list[tuple[int, int, TicketId]] = []  # a heap: by urgency, then by number
        self.turns = Turns(state)
        self.outage = Outage()
        self.gate: Gate | None = None
        self.stopped_by: TicketId | None = None  # the failure after which no new ticket starts
        self.halted = ""  # why no worker starts at all

    @property
    def busy(self) -> bool:
        return bool(self.state.running)

    @property
    def cut_short(self) -> bool:
        """Whether a ticket has failed or the run has halted, so that there is nothing whole to review."""
        return bool(self.halted) or any(ticket.outcome is Outcome.FAILED for ticket in self.tickets.values())

    def add(self, nodes: Iterable[Node]) -> list[Instruction]:
        """Take on tickets that it does not have yet, lowest number first. This can be done at any time."""
        return self._issue(self._add(nodes))

    def prove(self) -> list[Instruction]:
        """Have the latest accepted commit checked in a cold lane, unless it has passed in one."""
        if self.queue.base in self.state.proven:
            return []
        return self._issue([Prove(self.state.next_order, self.queue.base)])

    def open_gate(self, gate: Gate) -> list[Instruction]:
        """Review what has been accepted."""
        self.gate = gate
        self.stopped_by = None  # no ticket has failed, or there would be no review
        return self._issue([Compare(self.state.next_order, self.queue.base)])

    def handle(self, event: Event) -> list[Instruction]:
        order = self.state.running[event.order]
        self.state.apply(event)
        return self._issue(self._react(order, event))

    def _issue(self, decisions: Iterable[Instruction]) -> list[Instruction]:
        """The methods below are generators, so each decision sees the state as the one before it left it."""
        instructions = []
        for instruction in itertools.chain(decisions, self._proceed()):
            self.state.apply(instruction)
            instructions.append(instruction)
        return instructions

    def _add(self, nodes: Iterable[Node]) -> Iterator[Instruction]:
        added = []
        for node in nodes:
            blockers = {id for id in node.blocked_by if self._outcome(id) is not Outcome.ACCEPTED}
            ticket = _Tracked(node, len(self.tickets), blockers, self.state.tries[node.id].begun)
            self.tickets[node.id] = ticket
            added.append(ticket)
            for blocker in blockers:
                self.dependents[blocker].append(node.id)
        for ticket in added:
            if not ticket.blockers:
                self._release(ticket)
        for blocker in sorted({id for ticket in added for id in ticket.blockers}):
            if self._outcome(blocker) in (Outcome.FAILED, Outcome.BLOCKED):
                yield from self._block_dependents(blocker)

    def _outcome(self, id: TicketId) -> Outcome | None:
        return self.tickets[id].outcome if id in self.tickets else None

    def _react(self, order: Order, event: Event) -> Iterator[Instruction]:
        if isinstance(event, Halted) or (isinstance(event, Setback) and event.cause is Cause.HALT):
            self.halted = self.halted or event.reason
        if isinstance(order, Work | Resolve):
            yield from self._after_slot(order, event)
        elif isinstance(order, Advance):
            assert isinstance(event, Passed | Setback)
            yield from self._after_lane(event)
        else:
            yield from self._after_review(order, event)

    def _after_slot(self, order: Work | Resolve, event: Event) -> Iterator[Instruction]:
        if not isinstance(event, Setback):
            self.outage.on_last_try.pop(order.ticket, None)
        match event:
            case Worked():
                self._enqueue(self.tickets[order.ticket].node, event.head, event.fork)
            case Conflicted() | Setback(cause=Cause.UNRESOLVED | Cause.ONE_SIDED):
                yield from self._resolve(order)
            case Resolved():
                after = self.state.tries[order.ticket].after
                yield Work(self.state.next_order, order.ticket, order.slot, order.base, after, continues=True)
            case Setback(cause=Cause.CANCELLED):  # which is nobody's fault
                self._release(self.tickets[order.ticket])
            case Setback(cause=Cause.OUTAGE) if self.queue.was_green:
                self.turns.end(order.ticket)
                yield from self._excuse(Excused(event))
            case Setback(cause=Cause.OUTAGE):
                yield from self._count(structs.replace(event, cause=Cause.FATAL))
            case Setback(cause=Cause.RACED) if event.tip == self.state.tries[order.ticket].raced_at:
                yield from self._count(structs.replace(event, cause=Cause.RED))  # its worker has seen that work
            case Setback():
                yield from self._count(event)

    def _resolve(self, last: Work | Resolve) -> Iterator[Instruction]:
        """The resolver takes over the slot, while its allowance lasts."""
        current = self.state.tries[last.ticket]
        setbacks = current.resolver_setbacks
        if not allowances.may_resolve(current, self.limits.follow_ups):
            yield from self._settle(allowances.give_up(self.tickets[last.ticket].node, current, setbacks[-1]))
            return
        dropped = next((setback.paths for setback in reversed(setbacks) if setback.cause is Cause.ONE_SIDED), ())
        note = next((setback.detail for setback in reversed(setbacks) if setback.cause is Cause.UNRESOLVED), "")
        yield Resolve(self.state.next_order, last.ticket, last.slot, last.base, len(setbacks), dropped, note)

    def _after_lane(self, event: Passed | Setback) -> Iterator[Instruction]:
        item = self.queue.step_ended(event.order)
        if item is None:
            return
        node = self.tickets[event.ticket].node
        current = self.state.tries[event.ticket]
        if isinstance(event, Passed):
            yield from self.queue.passed(item, event)
            if event.step in (Step.TEST, Step.CONTROL):
                self._try_again(self.outage.end())
            elif event.step is Step.LAND:
                yield from self._settle(Settle(event.ticket, Outcome.ACCEPTED))
            elif event.step is Step.HOLD and item.entry.triage:
                yield from self._settle(allowances.give_up(node, current, item.entry.triage))
        elif allowances.worker_prevails(node, current, event, item.touches_sensitive):
            self.queue.overrule(item, event)
        else:
            yield from self.queue.set_back(item, event)
        for entry, setback in self.queue.thrown_out():
            if entry.triage:  # it fails all the same, though its file cannot be made to say so
                id = entry.ticket
                yield from self._settle(allowances.give_up(self.tickets[id].node, self.state.tries[id], entry.triage))
            elif setback.cause is Cause.OUTAGE:
                yield from self._excuse(Excused(setback, replace(entry, pauses=False)))
            else:
                yield from self._count(setback)

    def _excuse(self, excused: Excused) -> Iterator[Instruction]:
        """The setback is nobody's."""
        self.outage.waiting.append(excused)
        if excused.setback.ticket in self.outage.on_last_try:
            remedy = "Mend that, on the branch or on the machine, then run the same command."
            self.halted = self.halted or f"{excused.setback.reason} {remedy}"
        if self.halted:
            for setback in (other.setback for other in self.outage.end()):
                yield from self._settle(Settle(setback.ticket, Outcome.WAITING, Why.OUTAGE, setback))

    def _try_again(self, all_excused: Iterable[Excused], pauses: bool = False) -> None:
        for excused in all_excused:
            if excused.entry:
                self.queue.line.append(replace(excused.entry, pauses=pauses))
            else:
                self._release(self.tickets[excused.setback.ticket])

    def _after_review(self, order: ReviewOrder, event: Event) -> Iterator[Instruction]:
        if self.gate is None:
            return
        if isinstance(event, Compared):
            if not event.diff.hash:
                if withdrawal := review.withdrawal(self.gate, self.state, event.diff):
                    yield withdrawal
            elif not review.has_verdict(self.state, event.diff):
                yield review.order_review(self.gate, self.state, event.diff)
        elif isinstance(event, Heard):
            assert isinstance(order, Reviewing)
            yield review.conclude(self.gate, self.state, order.diff, event)
        if self.busy or self.halted:  # the proof and the reviewers both have their say first
            return
        if fixes := review.next_fixes(self.gate, self.state):
            yield fixes
            yield from self._add([Node(fixes.ticket, steps=self.gate.fix_steps, cold=True)])

    def _count(self, setback: Setback) -> Iterator[Instruction]:
        """The setback is the ticket's own."""
        ticket = self.tickets[setback.ticket]
        self.turns.end(setback.ticket)
        self.outage.on_last_try.pop(setback.ticket, None)
        if setback.cause is Cause.TRIAGE:  # it fails once that is written in its file
            self._stop_starting(setback.ticket)
            steps = (Step.MERGE, Step.TEST, Step.HOLD)
            self.queue.line.append(Entry(setback.ticket, steps, exclusive=ticket.node.exclusive, triage=setback))
            return
        decision = allowances.decide(ticket.node, self.state.tries[setback.ticket], setback, self.limits.follow_ups)
        if isinstance(decision, Settle):
            yield from self._settle(decision)
        else:
            yield decision
            self._release(ticket)

    def _settle(self, settle: Settle) -> Iterator[Instruction]:
        self.tickets[settle.ticket].outcome = settle.outcome
        self.turns.end(settle.ticket)
        self.outage.on_last_try.pop(settle.ticket, None)
        yield settle
        if settle.outcome is Outcome.FAILED:
            self._stop_starting(settle.ticket)
            yield from self._block_dependents(settle.ticket)
        elif settle.outcome is Outcome.ACCEPTED:
            self._release_dependents(settle.ticket)
            if self.gate and settle.ticket in self.state.fixes:
                yield Compare(self.state.next_order, self.queue.base)

    def _stop_starting(self, failed: TicketId) -> None:
        if not self.limits.keep_going and self.stopped_by is None:
            self.stopped_by = failed

    def _block_dependents(self, failed: TicketId) -> Iterator[Instruction]:
        behind = list(self.dependents[failed])
        while behind:
            id = behind.pop()
            if self.tickets[id].outcome is None:
                yield from self._settle(Settle(id, Outcome.BLOCKED, Why.BLOCKER_FAILED, others=(failed,)))
                behind += self.dependents[id]

    def _release_dependents(self, accepted: TicketId) -> None:
        for id in self.dependents[accepted]:
            ticket = self.tickets[id]
            ticket.blockers.discard(accepted)
            if ticket.outcome is None and not ticket.blockers:
                self._release(ticket)

    def _release(self, ticket: _Tracked) -> None:
        current = self.state.tries[ticket.node.id]
        self.turns.end(ticket.node.id)
        if not ticket.node.built or current.after is not None:
            heapq.heappush(self.frontier, (_urgency(ticket, current), ticket.rank, ticket.node.id))
        elif self.stopped_by is None and not self.halted:
            ticket.started = True
            self._enqueue(ticket.node, self.queue.base, self.queue.base)

    def _enqueue(self, node: Node, head: str, fork: str) -> None:
        self.queue.line.append(Entry(node.id, node.steps, head, fork, node.exclusive, node.cold))

    def _proceed(self) -> Iterator[Instruction]:
        yield from self._start_steps()
        while not self.busy and self.outage.waiting:
            self._try_again(self.outage.last_try(), pauses=True)
            yield from self._start_steps()
        if not self.busy:
            for ticket in self.tickets.values():
                if ticket.outcome is None:
                    yield from self._settle(self._left_waiting(ticket))

    def _start_steps(self) -> Iterator[Instruction]:
        held = (name for node in self._slots().values() for name in node.exclusive)
        yield from self.queue.advance(held, self.turns.may_land)
        if not self.halted and not self.outage.holds_workers:
            yield from self._dispatch()

    def _slots(self) -> dict[int, Node]:
        """The slots that are taken, and by whom."""
        orders = (order for order in self.state.running.values() if isinstance(order, Work | Resolve))
        return {order.slot: self.tickets[order.ticket].node for order in orders}

    def _dispatch(self) -> Iterator[Instruction]:
        slots = self._slots()
        passed_over = []
        while self.frontier and len(slots) < self.limits.jobs:
            ticket = self.tickets[self.frontier[0][2]]
            if self.stopped_by is not None and not ticket.started:
                break
            place = heapq.heappop(self.frontier)
            node = ticket.node
            in_lanes = (item.entry.ticket for item in self.queue.admitted if not item.setback)
            if self._clashes(node, slots.values()) or not self.turns.may_start(node.id, in_lanes):
                passed_over.append(place)
                continue
            self.turns.start(node.id)
            ticket.started = True
            slot = lowest_free(set(slots))
            slots[slot] = node
            yield Work(self.state.next_order, node.id, slot, self.queue.base, self.state.tries[node.id].after)
        for place in passed_over:
            heapq.heappush(self.frontier, place)

    def _clashes(self, node: Node, working: Iterable[Node]) -> bool:
        if any(node.sensitive or other.sensitive or node.exclusive & other.exclusive for other in working):
            return True
        return bool(node.exclusive and node.exclusive & self.queue.reserved())

    def _left_waiting(self, ticket: _Tracked) -> Settle:
        id = ticket.node.id
        if ticket.blockers:
            return Settle(id, Outcome.WAITING, Why.BLOCKERS_OPEN, others=tuple(sorted(ticket.blockers)))
        if self.halted:
            return Settle(id, Outcome.WAITING, Why.HALTED, text=self.halted)
        assert self.stopped_by is not None, f"{id} can neither start nor say why"
        return Settle(id, Outcome.WAITING, Why.OTHER_FAILED, others=(self.stopped_by,))


def _urgency(ticket: _Tracked, current: Try) -> int:
    if current.has_turn:  # which a kill has cut short
        return 0
    return 1 if ticket.started else 2
