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
from collections.abc import Iterable, Iterator
from dataclasses import replace

from msgspec import structs

from frontier.model.events import (
    Cause,
    Compared,
    Conflicted,
    Event,
    Halted,
    Passed,
    Resolved,
    ReviewDone,
    Setback,
    Step,
    Worked,
)
from frontier.model.ids import TicketId
from frontier.model.instructions import (
    NO_SLOT,
    Advance,
    Compare,
    FinishTicket,
    Instruction,
    Order,
    Outcome,
    Prove,
    Resolve,
    ReviewOrder,
    RunReview,
    SendBack,
    Work,
)
from frontier.model.requests import Request
from frontier.schedule import allowances, review
from frontier.schedule.blame import Blame
from frontier.schedule.foresight import Foresight
from frontier.schedule.nodes import Limits, Replan, ReviewPolicy, TicketSpec
from frontier.schedule.outage import Excused
from frontier.schedule.queue import Entry, Queue, lowest_free
from frontier.schedule.roster import Tracked
from frontier.schedule.standing import Standings
from frontier.schedule.state import RunState


class Scheduler:
    def __init__(self, state: RunState, base: str, limits: Limits) -> None:
        """`state` is new, or replayed from the ledger. `base` is the integration branch's commit."""
        self.state = state
        self.limits = limits
        self.queue = Queue(state, base, limits.lanes, limits.lanes_keep_files)
        self.standings = Standings(state, self.queue, limits)
        self.tickets = self.standings.roster.tickets
        self.awaits_baseline = False
        self._blame = Blame(self.queue, self.standings)
        self._foresight = Foresight(state, self.queue, self.standings, limits)
        self._repeated_proof = ""  # the commit
        self.gate: ReviewPolicy | None = None
        self.has_new_work = False  # a ticket has been worked on since the last review or proof began

    @property
    def busy(self) -> bool:
        return bool(self.state.running) or self.awaits_baseline

    @property
    def halted(self) -> str:
        return self.standings.halted

    @property
    def cut_short(self) -> bool:
        """Whether a ticket has failed or the run has halted, so that there is nothing whole to review."""
        return bool(self.halted or self.standings.roster.failed())

    def add(self, nodes: Iterable[TicketSpec]) -> list[Instruction]:
        """Take on tickets that it does not have yet, lowest number first. This can be done at any time."""
        return self._issue(self.standings.add(nodes))

    def baseline_passed(self) -> list[Instruction]:
        self.awaits_baseline = False
        return self._issue([])

    def prove(self) -> list[Instruction]:
        """Have the latest accepted commit checked in a cold lane, unless it has passed in one."""
        self.has_new_work = False
        if self.queue.base in self.state.proven and not self.state.red_commits:
            return []
        return self._issue([Prove(self.state.next_order, self.queue.base)])

    def open_gate(self, gate: ReviewPolicy) -> list[Instruction]:
        """Review what has been accepted."""
        self.gate = gate
        self.has_new_work = False
        self.standings.stopped_by = None  # no ticket has failed, or there would be no review
        return self._issue([Compare(self.state.next_order, self.queue.base)])

    def handle(self, event: Event | Request | Replan) -> list[Instruction]:
        """A step has ended, or the user has spoken, or the tickets have changed."""
        if isinstance(event, Replan):
            return self._issue(self.standings.replan(event))
        if isinstance(event, Request):
            self.state.apply(event)
            return self._issue(self.standings.obey(event))
        order = self.state.running[event.order]
        self.state.apply(event)
        return self._issue(self._react(order, event))

    def _issue(self, decisions: Iterable[Instruction]) -> list[Instruction]:
        """The methods below are generators, so each decision sees the state as the one before it left it."""
        instructions = []
        for instruction in itertools.chain(decisions, self._proceed()):
            self.state.apply(instruction)
            instructions.append(instruction)
            if isinstance(instruction, Work | Advance) and instruction.ticket not in self.state.fixes:
                self.has_new_work = True
        return instructions

    def _react(self, order: Order, event: Event) -> Iterator[Instruction]:
        if isinstance(event, Halted) or (isinstance(event, Setback) and event.cause is Cause.HALT):
            self.standings.halt(event.reason)
        if isinstance(order, Work | Resolve):
            if order.ticket in self.standings.recalled:  # whatever came of the step, it will come again if it must
                yield from self.standings.take_back(order.ticket)
            else:
                yield from self._after_slot(order, event)
        elif isinstance(order, Advance):
            assert isinstance(event, Passed | Setback)
            yield from self._after_lane(event)
            if order.ticket in self.standings.recalled:
                yield from self.standings.take_back(order.ticket)
        else:
            yield from self._after_review(order, event)

    def _after_slot(self, order: Work | Resolve, event: Event) -> Iterator[Instruction]:
        ticket = self.tickets[order.ticket]
        if not isinstance(event, Setback):
            self.standings.outage.on_last_try.pop(order.ticket, None)
        if isinstance(event, Setback) and isinstance(order, Work) and order.rests_on:
            # The trouble may be in its blockers' unaccepted work, so it tries again once they have landed.
            if event.cause is Cause.TRIAGE:
                event = structs.replace(event, cause=Cause.TOO_SOON)
                yield SendBack(event)
            elif event.by_hook:
                event = structs.replace(event, cause=Cause.TOO_SOON, by_hook=False)
        if isinstance(event, Setback) and event.by_hook:
            if setback := self._blame.after_hook(event):
                yield from self._count(setback)
            return
        self._blame.forget_hook(ticket.id)
        match event:
            case Worked():
                yield from self.standings.finished(event, early=isinstance(order, Work) and bool(order.rests_on))
            case Conflicted() | Setback(cause=Cause.TOO_SOON) if order.slot == NO_SLOT:
                ticket.needs_no_agent = False
                self.standings.release(ticket)
            case Setback(cause=Cause.TOO_SOON):
                ticket.too_soon = True
                yield from self.standings.leave_slot(ticket)
            case Conflicted() | Setback(cause=Cause.UNRESOLVED | Cause.ONE_SIDED):
                yield from self._resolve(order)
            case Resolved():
                yield structs.replace(self._work(ticket, order.slot), base=order.base, continues=True)
            case Setback(cause=Cause.OUTAGE):
                self.standings.turns.end(order.ticket)
                yield from self._blame.excuse(Excused(event))
            case Setback():
                yield from self._count(event)

    def _work(self, ticket: Tracked, slot: int) -> Work:
        node = ticket.node
        current = self.state.tries[node.id]
        return Work(
            order=self.state.next_order,
            ticket=node.id,
            slot=slot,
            base=self.queue.base,
            after=current.after,
            notes=current.notes,
            resumes=bool(current.notes) and current.in_session,
            reworded=current.reworded,
            as_is=current.as_is or not node.has_worker,
            may_be_red=not self.queue.was_green,
            rests_on=self.standings.roster.offers_under(ticket) or (),
        )

    def _resolve(self, last: Work | Resolve) -> Iterator[Instruction]:
        """The resolver takes over the slot, while its allowance lasts."""
        current = self.state.tries[last.ticket]
        setbacks = current.resolver_setbacks
        if not allowances.may_resolve(current, self.limits.follow_ups):
            yield from self.standings.settle(allowances.give_up(self.tickets[last.ticket].node, current, setbacks[-1]))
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
            self._blame.passed(event.step)
            if item.entry.steps == (Step.CONTROL,):  # of a hook, which its worktree now tries again
                self.standings.outage.on_last_try.pop(event.ticket, None)
                yield from self.standings.leave_slot(self.tickets[event.ticket])
            elif event.step is Step.LAND:
                yield from self._accept(event.ticket)
            elif event.step is Step.HOLD and item.entry.triage:
                yield from self.standings.settle(allowances.give_up(node, current, item.entry.triage))
        elif allowances.worker_prevails(node, current, event, item.touches_sensitive):
            self.queue.overrule(item, event)
        else:
            yield from self.queue.set_back(item, event)

    def _accept(self, id: TicketId) -> Iterator[Instruction]:
        yield from self.standings.settle(FinishTicket(id, Outcome.ACCEPTED))
        if self.gate and id in self.state.fixes and not self.has_new_work:
            yield Compare(self.state.next_order, self.queue.base)

    def _throw_out(self) -> Iterator[Instruction]:
        for entry, setback in self.queue.thrown_out():
            id = entry.ticket
            if id in self.standings.recalled:
                yield from self.standings.take_back(id)
            elif entry.triage:  # it fails all the same, though its file cannot be made to say so
                node = self.tickets[id].node
                yield from self.standings.settle(allowances.give_up(node, self.state.tries[id], entry.triage))
            elif entry.failure:
                yield from self.standings.settle(entry.failure)
            elif setback.cause is Cause.OUTAGE:
                yield from self._blame.excuse(Excused(setback, replace(entry, pauses=False)))
            else:
                yield from self._count(setback)
                if (failure := self.tickets[id].settled) and self._slots():
                    self._blame.doubt(entry, failure)

    def _after_review(self, order: ReviewOrder, event: Event) -> Iterator[Instruction]:
        if self.gate and isinstance(event, Compared) and not self.has_new_work:
            if not event.diff.hash:
                if withdrawal := review.withdrawal(self.gate, self.state, event.diff):
                    yield withdrawal
            elif not review.has_verdict(self.state, event.diff):
                yield review.order_review(self.gate, self.state, event.diff)
        elif self.gate and isinstance(event, ReviewDone):
            assert isinstance(order, RunReview)
            yield review.conclude(self.gate, self.state, order.diff, event)
        # The proof and the reviewers both have their say first. New work is reviewed before anything is fixed.
        if self.busy or self.halted or self.has_new_work:
            return
        proof = self.state.red_proof
        if proof and proof.commit != self._repeated_proof:  # now that no reviewer holds a port
            self._repeated_proof = proof.commit
            yield Prove(self.state.next_order, proof.commit, self.state.last_proven)
        elif self.gate and (fixes := review.next_fixes(self.gate, self.state)):
            yield fixes
            yield from self.standings.add([TicketSpec(fixes.ticket, steps=self.gate.fix_steps, cold=True)])

    def _count(self, setback: Setback) -> Iterator[Instruction]:
        """The setback is the ticket's own."""
        ticket = self.tickets[setback.ticket]
        ticket.offer = None
        ticket.needs_no_agent = False
        self.standings.turns.end(ticket.id)
        self.standings.outage.on_last_try.pop(ticket.id, None)
        if setback.cause is Cause.RACED and setback.tip == self.state.tries[ticket.id].raced_at:
            setback = structs.replace(setback, cause=Cause.RED)  # its worker has seen that work
        if setback.cause is Cause.TRIAGE:  # it fails once that is written in its file
            self.standings.stop_starting(ticket.id)
            steps = (Step.MERGE, Step.TEST, Step.HOLD)
            self.queue.line.append(Entry(ticket.id, steps, exclusive=ticket.node.exclusive, triage=setback))
            return
        decision = allowances.decide(ticket.node, self.state.tries[ticket.id], setback, self.limits.follow_ups)
        if isinstance(decision, FinishTicket):
            yield from self.standings.settle(decision)
        else:
            yield decision
            yield from self.standings.leave_slot(ticket)

    def _proceed(self) -> Iterator[Instruction]:
        yield from self._throw_out()
        yield from self._foresight.call_off()
        yield from self._start_steps()
        while not self.busy and self._blame.awaits_quiet:
            yield from self._blame.now_that_it_is_quiet()
            yield from self._start_steps()
        if not self.busy:
            yield from self.standings.settle_the_rest()
        yield from self._foresight.look_ahead(is_proven=not self.awaits_baseline)

    def _start_steps(self) -> Iterator[Instruction]:
        is_reviewing = any(isinstance(order, ReviewOrder) for order in self.state.running.values())
        if not self.awaits_baseline and not is_reviewing:  # the baseline and the reviewers use the lanes
            self.queue.admit(self._may_land, self._spares_the_proof)
            held = (name for node in self._slots().values() for name in node.exclusive)
            for order in self.queue.advance(held):
                yield order
                yield from self._foresight.beside(order)
        may_start = self.limits.eager or not self.awaits_baseline
        if may_start and not self.halted and not self.standings.outage.holds_workers:
            yield from self._dispatch()

    def _may_land(self, id: TicketId) -> bool:
        """After a kill, candidates keep their order. In any other, the verdicts that were paid for would be void."""
        former = self.state.previous_queue_order
        turns = self.standings.turns
        if id in former:
            on_their_way = {*(node.id for node in self._slots().values()), *(entry.ticket for entry in self.queue.line)}
            if any(other in on_their_way and turns.may_land(other) for other in former[: former.index(id)]):
                return False
        return turns.may_land(id)

    def _spares_the_proof(self, id: TicketId) -> bool:
        """A cold test of the last candidate takes longer, and is worth it only while the review runs beside it."""
        return self.limits.eager and self._foresight.is_last(id)

    def _slots(self) -> dict[int, TicketSpec]:
        """The slots that are taken, and by whom."""
        orders = (order for order in self.state.running.values() if isinstance(order, Work | Resolve))
        return {order.slot: self.tickets[order.ticket].node for order in orders}

    def _dispatch(self) -> Iterator[Instruction]:
        frontier, turns = self.standings.roster.frontier, self.standings.turns
        slots = self._slots()
        passed_over = []
        while frontier:
            ticket = self.tickets[frontier[0][2]]
            slot = NO_SLOT if ticket.needs_no_agent and NO_SLOT not in slots else lowest_free(set(slots) - {NO_SLOT})
            if slot > self.limits.jobs or not (ticket.started or self._takes_new_tickets):
                break
            place = heapq.heappop(frontier)
            in_lanes = (item.entry.ticket for item in self.queue.admitted if not item.setback)
            if ticket.blockers and not self.standings.may_start_early(ticket):  # a blocker has been set back since
                yield from self.standings.leave_slot(ticket)
            elif self._clashes(ticket.node, slots.values()) or not turns.may_start(ticket.id, in_lanes):
                passed_over.append(place)
            else:
                turns.start(ticket.id)
                ticket.started = True
                slots[slot] = ticket.node
                yield self._work(ticket, slot)
        for place in passed_over:
            heapq.heappush(frontier, place)

    @property
    def _takes_new_tickets(self) -> bool:
        """With a full line the lanes set the pace, and one more worker would only add a worktree to the pile."""
        return self.standings.stopped_by is None and len(self.queue.line) < max(self.limits.jobs, self.queue.lanes, 2)

    def _clashes(self, node: TicketSpec, working: Iterable[TicketSpec]) -> bool:
        if self.awaits_baseline and (node.sensitive or node.exclusive):
            return True
        if any(node.sensitive or other.sensitive or node.exclusive & other.exclusive for other in working):
            return True
        return bool(node.exclusive and node.exclusive & self.queue.reserved())
