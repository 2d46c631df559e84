"""The scheduler takes an event and returns instructions. `ticket.py` has the states through which it moves a ticket.

Each order starts a step that ends in exactly one event. The run is over when no order is running.

What must outlive the invocation is in `RunState`, and changes only by applying events and instructions to it. The
tickets' states and the queue are the scheduler's own: after a kill they are built again from the tickets that are open.
"""

import itertools
from collections.abc import Iterable, Iterator

from msgspec import structs

from frontier.model.events import (
    Aborted,
    AbortReason,
    Cause,
    Compared,
    Conflicted,
    Event,
    Halted,
    Passed,
    Resolved,
    ReviewDone,
    Setback,
    Worked,
)
from frontier.model.instructions import (
    Advance,
    Compare,
    DiscardWorktree,
    FinishTicket,
    Instruction,
    Order,
    Outcome,
    PrefetchOrder,
    PrepareWorktree,
    Prove,
    Resolve,
    ReviewOrder,
    RunReview,
    SendBack,
    Work,
)
from frontier.model.requests import Request
from frontier.schedule import allowances, conflict_locks, review
from frontier.schedule.blame import Blame
from frontier.schedule.limits import Limits, ReviewPolicy
from frontier.schedule.placement import Placement
from frontier.schedule.prefetch import Prefetch
from frontier.schedule.queue import Goal, Queue, QueueItem, lowest_free
from frontier.schedule.state import RunState
from frontier.schedule.table import TicketTable
from frontier.schedule.ticket import ScheduledTicket, TicketsEdited, TicketSpec, TicketState


class Scheduler:
    """Makes every decision of one invocation. Each public method returns the instructions to carry out."""

    def __init__(self, state: RunState, base: str, limits: Limits) -> None:
        """Start from a state that is new or replayed from the ledger. `base` is the integration branch's commit."""
        self.state = state
        self.limits = limits
        self.table = TicketTable(state)
        self.queue = Queue(state, base, limits.lanes, limits.lanes_keep_files)
        self.placement = Placement(state, self.table, self.queue, limits)
        self.blame = Blame(self.table, self.queue, self.placement)
        self.awaits_baseline = False
        self.has_new_work = False  # a ticket has been worked on since the last review or proof began
        self._prefetch = Prefetch(state, self.table, self.queue, limits)
        self._review_policy: ReviewPolicy | None = None  # once the review has begun
        self._repeated_proof = ""  # the commit whose red proof has been repeated

    @property
    def busy(self) -> bool:
        """Return whether an event is still to come."""
        return bool(self.state.running) or self.awaits_baseline

    @property
    def halted(self) -> str:
        """Return why the run has stopped to wait for a person, or ""."""
        return self.placement.halted

    @property
    def cut_short(self) -> bool:
        """Return whether a ticket has failed or the run has halted, so that there is nothing whole to review."""
        return bool(self.halted or self.table.failed())

    def add(self, specs: Iterable[TicketSpec]) -> list[Instruction]:
        """Take on new tickets, lowest number first. This can be done at any time."""
        return self._issue(self.placement.add(specs))

    def end_baseline(self) -> list[Instruction]:
        """Start what has waited for the baseline."""
        self.awaits_baseline = False
        return self._issue([])

    def start_proof(self) -> list[Instruction]:
        """Have the latest accepted commit checked in a cold lane, unless it has passed in one."""
        self.has_new_work = False
        if self.queue.base in self.state.proven and not self.state.red_commits:
            return []
        return self._issue([Prove(self.state.next_order, self.queue.base)])

    def start_review(self, policy: ReviewPolicy) -> list[Instruction]:
        """Have what has been accepted reviewed."""
        self._review_policy = policy
        self.has_new_work = False
        self.placement.stopped_by = None  # no ticket has failed, or there would be no review
        return self._issue([Compare(self.state.next_order, self.queue.base)])

    def handle(self, event: Event | Request | TicketsEdited) -> list[Instruction]:
        """Decide what follows from the end of a step, a request of the user's, or an edit to the tickets."""
        if isinstance(event, TicketsEdited):
            return self._issue(self.placement.handle_edit(event))
        if isinstance(event, Request):
            self.state.apply(event)
            return self._issue(self.placement.handle_request(event))
        order = self.state.running[event.order]
        self.state.apply(event)
        return self._issue(self._handle_event(order, event))

    def _issue(self, decisions: Iterable[Instruction]) -> list[Instruction]:
        """Apply these decisions to the state, then start all that can start, and return every instruction.

        The methods below are generators, so each decision sees the state as the one before it left it.
        """
        instructions = []
        for instruction in itertools.chain(decisions, self._proceed()):
            self.state.apply(instruction)
            instructions.append(instruction)
            if isinstance(instruction, Work | Advance) and instruction.ticket not in self.state.fixes:
                self.has_new_work = True
        return instructions

    # What follows from an event

    def _handle_event(self, order: Order, event: Event) -> Iterator[Instruction]:
        """Yield what follows from the event that ended an order."""
        if isinstance(event, Halted) or (isinstance(event, Setback) and event.cause is Cause.HALT):
            self.placement.halt(event.reason)
        if isinstance(order, ReviewOrder):
            yield from self._handle_review_event(order, event)
        elif isinstance(order, PrepareWorktree | DiscardWorktree):
            ticket = self.table.tickets[order.ticket]
            if ticket.state is TicketState.PREPARING:
                yield from self.placement.place_again(ticket)
        elif isinstance(order, Work | Resolve):
            ticket = self.table.tickets[order.ticket]
            if ticket.recalled:  # whatever came of the step will come again if it must
                yield from self.placement.finish_recall(ticket)
            else:
                yield from self._handle_slot_event(ticket, order, event)
        elif isinstance(order, Advance):
            ticket = self.table.tickets[order.ticket]
            if item := self.queue.end_step(order.order):
                yield from self._handle_lane_event(item, event)
                if ticket.recalled:
                    yield from self.placement.finish_recall(ticket)

    def _handle_slot_event(self, ticket: ScheduledTicket, order: Work | Resolve, event: Event) -> Iterator[Instruction]:
        """Decide what follows a worker's or a resolver's step."""
        is_speculative = isinstance(order, Work) and bool(order.ahead)
        earlier_rejection, ticket.hook_rejection = ticket.hook_rejection, None
        if not isinstance(event, Setback):
            ticket.on_last_try = False
        match event:
            case Worked() if self.queue.are_queued_to_land(ticket.blockers):
                yield from self.placement.enqueue(QueueItem(ticket, Goal.LAND, event.head, event.fork, is_speculative))
            case Worked() | Aborted():
                yield from self.placement.place_again(ticket)
            case Conflicted() | Setback(cause=Cause.UNRESOLVED | Cause.ONE_SIDED):
                yield from self._call_resolver(ticket, order)
            case Resolved():
                yield structs.replace(self._work_order(ticket), base=order.base, continues=True)
            # The trouble may be in its blockers' unaccepted work, so it tries again once they have landed.
            case Setback(by_hook=True) if is_speculative:
                yield from self.placement.place_again(ticket)
            case Setback(cause=Cause.TRIAGE) if is_speculative:
                yield SendBack(event)
                yield from self.placement.place_again(ticket)
            case Setback(by_hook=True) if earlier_rejection is None and self.queue.was_green:
                yield from self.blame.check_hook(ticket, event)
            case Setback(by_hook=True):
                yield from self._charge(ticket, earlier_rejection or event)
            case Setback(cause=Cause.OUTAGE):
                yield from self.blame.handle_outage(ticket, event, None)
            case Setback(cause=Cause.TRIAGE):  # it fails once that is written in its file
                self.placement.stop_new_tickets(ticket.id)
                yield from self.placement.enqueue(QueueItem(ticket, Goal.HOLD, triage=event))
            case Setback():
                yield from self._charge(ticket, event)

    def _call_resolver(self, ticket: ScheduledTicket, last: Work | Resolve) -> Iterator[Instruction]:
        """Hand a ticket's slot to a resolver, or give the ticket up if its conflict has had enough of them."""
        setbacks = ticket.attempt.resolver_setbacks
        if not allowances.may_call_resolver(ticket, self.limits.follow_ups):
            yield from self.placement.finish(allowances.give_up(ticket, setbacks[-1]))
            return
        dropped = next((setback.paths for setback in reversed(setbacks) if setback.cause is Cause.ONE_SIDED), ())
        note = next((setback.detail for setback in reversed(setbacks) if setback.cause is Cause.UNRESOLVED), "")
        yield Resolve(self.state.next_order, ticket.id, ticket.slot, last.base, len(setbacks), dropped, note)

    def _handle_lane_event(self, item: QueueItem, event: Event) -> Iterator[Instruction]:
        """Decide what follows a step in a lane."""
        match event:
            case Passed():
                yield from self.queue.handle_pass(item, event)
                yield from self.blame.handle_pass(event.step)
                if not item.steps:
                    yield from self._leave_queue(item)
            case Aborted(why=AbortReason.NEEDS_ACCEPTED_BASE):  # its next Work replays its commits
                yield from self.placement.place_again(item.ticket)
            case Aborted():
                yield from self.queue.handle_abort(item, event)
            case Setback() if allowances.worker_prevails(item.ticket, event, item.touches_sensitive):
                self.queue.overrule_reviewer(item, event)
            case Setback():
                yield from self.queue.handle_setback(item, event)

    def _leave_queue(self, item: QueueItem) -> Iterator[Instruction]:
        """Move on a ticket that has passed its last step in a lane."""
        ticket = item.ticket
        if item.goal is Goal.CHECK_HOOK:  # the hook takes accepted work, so the ticket's commit is tried again
            ticket.on_last_try = False
            yield from self.placement.place_again(ticket)
        elif item.triage:
            yield from self.placement.finish(allowances.give_up(ticket, item.triage))
        else:
            yield from self.placement.finish(FinishTicket(ticket.id, Outcome.ACCEPTED))
            if self._review_policy and ticket.id in self.state.fixes and not self.has_new_work:
                yield Compare(self.state.next_order, self.queue.base)

    def _count_setbacks_at_front(self) -> Iterator[Instruction]:
        """Act on the setback of each item that has reached the front of the queue."""
        while item := self.queue.pop_setback():
            ticket = item.ticket
            assert item.setback
            if item.triage:  # it fails all the same, though its file cannot be made to say so
                yield from self.placement.finish(allowances.give_up(ticket, item.triage))
            elif item.failure:
                yield from self.placement.finish(item.failure)
            elif item.setback.cause is Cause.OUTAGE:
                yield from self.blame.handle_outage(ticket, item.setback, item)
            else:
                yield from self._charge(ticket, item.setback)
                if ticket.result and self.table.count(TicketState.WORKING):
                    self.blame.plan_retest(item, ticket.result)

    def _charge(self, ticket: ScheduledTicket, setback: Setback) -> Iterator[Instruction]:
        """Count a setback as the ticket's own: send the ticket back to a worker, or finish it."""
        ticket.on_last_try = False
        if setback.cause is Cause.RACED and setback.tip == ticket.attempt.last_seen:
            setback = structs.replace(setback, cause=Cause.RED)  # its worker has seen that work
        decision = allowances.send_back_or_finish(ticket, setback, self.limits.follow_ups)
        if isinstance(decision, FinishTicket):
            yield from self.placement.finish(decision)
        else:
            yield decision
            yield from self.placement.place_again(ticket)

    def _handle_review_event(self, order: ReviewOrder, event: Event) -> Iterator[Instruction]:
        """Take the review one step further: from the comparison to the verdict, and on to a round of fixes."""
        policy = self._review_policy
        if policy and isinstance(event, Compared) and not self.has_new_work:
            if not event.diff.hash:
                if verdict := review.verdict_on_empty_change(policy, self.state, event.diff):
                    yield verdict
            elif not review.has_verdict(self.state, event.diff):
                yield review.review_order(policy, self.state, event.diff)
        elif policy and isinstance(event, ReviewDone):
            assert isinstance(order, RunReview)
            yield review.make_verdict(policy, self.state, order.diff, event)
        # The proof and the reviewers both end first. New work is reviewed before anything is fixed.
        if not self._is_idle() or self.halted or self.has_new_work:
            return
        proof = self.state.red_proof
        if proof and proof.commit != self._repeated_proof:  # now that no reviewer holds a port
            self._repeated_proof = proof.commit
            yield Prove(self.state.next_order, proof.commit, self.state.last_proven)
        elif policy and (fixes := review.next_round_of_fixes(policy, self.state)):
            yield fixes
            yield from self.placement.add([TicketSpec(fixes.ticket, steps=policy.fix_steps, cold=True)])

    # What can start now

    def _proceed(self) -> Iterator[Instruction]:
        """Start all that can start. If nothing can, and nothing runs, finish the tickets that are left."""
        yield from self._count_setbacks_at_front()
        yield from self._prefetch.cancel_doubtful_questions()
        yield from self._start_steps()
        while self._is_idle() and self.blame.waits_for_idle:
            yield from self.blame.retry_when_idle()
            yield from self._start_steps()
        if self._is_idle():
            yield from self.placement.finish_the_rest()
            yield from self._prefetch.cancel_warm_ups()
        yield from self._start_prefetch()

    def _is_idle(self) -> bool:
        """Return whether nothing runs but work begun ahead, and no ticket is waiting for that."""
        if self.awaits_baseline or self.queue.in_lanes or self.table.count(TicketState.PREPARING):
            return False
        return all(isinstance(order, PrefetchOrder) for order in self.state.running.values())

    def _start_steps(self) -> Iterator[Instruction]:
        is_reviewing = any(isinstance(order, ReviewOrder) for order in self.state.running.values())
        if not self.awaits_baseline and not is_reviewing:  # the baseline and the reviewers use the lanes
            item = self.queue.admit_next(self._may_enter_lane)
            # A cold test of the last candidate spares the proof. It is slower, so it pays only beside an early review.
            if item and self.limits.eager and self._prefetch.is_last(item):
                item.cold = True
            held_names = (name for ticket in self._in_slots() for name in ticket.spec.exclusive)
            yield from self.queue.start_steps(held_names, self._prefetch.delays)
        may_start = not self.awaits_baseline or (self.limits.eager and not self.limits.has_known_failures)
        if may_start and not self.halted and not self.blame.stops_workers:
            yield from self._fill_slots()

    def _start_prefetch(self) -> Iterator[Instruction]:
        yield from self._prefetch.discard_unneeded_worktrees()
        yield from self._prefetch.judge_early()
        yield from self._prefetch.cross_check_early()
        if not (self.halted or self.placement.stopped_by or self.blame.stops_workers):
            yield from self._prefetch.prepare_worktrees()
        if not self.awaits_baseline and self._review_policy is None:  # the baseline and the reviewers use the lanes
            yield from self._prefetch.warm_up_lanes()
            if not self.halted:
                yield from self._prefetch.review_early()

    def _may_enter_lane(self, ticket: ScheduledTicket) -> bool:
        """Return whether a ticket may get a lane now.

        After a kill, candidates keep their order. In any other, the verdicts that were paid for would be void.
        """
        previous_order = self.state.previous_queue_order
        if ticket.id in previous_order:
            were_ahead = previous_order[: previous_order.index(ticket.id)]
            for other in (*self._in_slots(), *(item.ticket for item in self.queue.line)):
                if other.id in were_ahead and conflict_locks.may_enter_lane(self.table, other):
                    return False
        return conflict_locks.may_enter_lane(self.table, ticket)

    def _fill_slots(self) -> Iterator[Instruction]:
        """Give each free slot to the first READY ticket that may start."""
        while len(in_slots := self._in_slots()) < self.limits.jobs and (ticket := self._next_to_start(in_slots)):
            is_prepared = not self._prefetch.is_in_worktree(ticket.id)
            self.table.move(ticket, TicketState.WORKING if is_prepared else TicketState.PREPARING)
            ticket.slot = lowest_free([other.slot for other in in_slots])
            if is_prepared:
                ticket.started = True
                yield self._work_order(ticket)

    def _next_to_start(self, in_slots: list[ScheduledTicket]) -> ScheduledTicket | None:
        """Return the first READY ticket that may start beside those that have slots."""
        # With a full line the lanes set the pace, and one more worker would only add a worktree to the pile.
        is_line_full = len(self.queue.line) >= max(self.limits.jobs, self.queue.lanes, 2)
        in_lanes = [item.ticket for item in self.queue.in_lanes if not item.setback]
        for ticket in self.table.ready:
            if not ticket.started and (is_line_full or self.placement.stopped_by):
                return None
            if ticket.blockers and not self.queue.candidates_up_to(ticket.blockers):
                continue
            if not self._must_wait_for_others(ticket.spec, in_slots) and conflict_locks.may_start(
                self.table, ticket, in_lanes
            ):
                return ticket
        return None

    def _must_wait_for_others(self, spec: TicketSpec, in_slots: list[ScheduledTicket]) -> bool:
        """Return whether a ticket cannot start now because it, or one that runs, is Sensitive or Exclusive."""
        if self.awaits_baseline and (spec.sensitive or spec.exclusive):
            return True
        if any(spec.sensitive or other.spec.sensitive or spec.exclusive & other.spec.exclusive for other in in_slots):
            return True
        return bool(spec.exclusive and spec.exclusive & self.queue.reserved_names())

    def _work_order(self, ticket: ScheduledTicket) -> Work:
        """Return the order for a ticket's worker. With unlanded blockers, it starts on the candidate that has them."""
        attempt = ticket.attempt
        ahead = self.queue.candidates_up_to(ticket.blockers) if ticket.blockers else []
        return Work(
            order=self.state.next_order,
            ticket=ticket.id,
            slot=ticket.slot,
            base=self.queue.base,
            ahead=tuple(candidate.id for candidate in ahead),
            after=attempt.setback_to_answer,
            notes=attempt.notes,
            resumes=bool(attempt.notes) and attempt.can_resume,
            reworded=attempt.reworded,
            as_is=attempt.as_is or not ticket.spec.has_worker,
            may_be_red=not self.queue.was_green,
        )

    def _in_slots(self) -> list[ScheduledTicket]:
        return self.table.in_state(TicketState.PREPARING, TicketState.WORKING)
