"""The simulated world, with workers who ask questions and a user who speaks and edits tickets at random moments."""

from collections import Counter
from dataclasses import replace

from frontier.model.events import AbortReason, Cause, Setback, Step, Worked
from frontier.model.instructions import FinishReason, FinishTicket, Outcome, Reopen, ReviewOrder, Work
from frontier.model.requests import Retried, Retry, Stopped, Told
from frontier.schedule.ticket import TicketsEdited, TicketSpec
from support.simulation import World


class WorldWithUser(World):
    """A world in which the user tells, stops, retries, holds and adds tickets, and in the end answers everything."""

    def __init__(self, seed, **more):
        super().__init__(seed, **more)
        self.actions_left = self.random.randint(0, 12)
        self.notes = Counter()  # by ticket: how many the user has given
        self.notes_known_to_head = {}  # by ticket: how many its latest worker was told
        self.notes_at_order = {}  # by Work order: how many there were when it was given
        self.stopped, self.asking, self.held, self.has_asked = set(), set(), set(), set()
        self.told_too_late = set()  # the tickets that were landing when the user spoke

    # The user

    def let_user_act(self):
        is_idle = not self.orders
        if self.actions_left and self.random.random() < (0.8 if is_idle else 0.1):
            self.actions_left -= 1
            open_ids = sorted(self.tickets - self.landed)
            if open_ids:
                act = self.random.choice(
                    [self.tell, self.stop, self.retry, self.toggle_hold, self.add_ticket, self.add_blocker]
                )
                return act(self.random.choice(open_ids))
        if is_idle and not self.halted:  # in the end they attend to everything
            for waiting, act in (self.held, self.toggle_hold), (self.asking, self.tell), (self.stopped, self.retry):
                if ids := sorted(waiting & self.tickets - self.landed):
                    return act(ids[0])
        return None

    def submit_request(self, request):
        self.append_to_ledger(request)
        self.note_if_landing(request.ticket)
        return self.scheduler.handle(request)

    def note_if_landing(self, id):
        if any(order.ticket == id and order.step in (Step.LAND, Step.HOLD) for order in self.lane_orders):
            self.told_too_late.add(id)

    def tell(self, id):
        instructions = self.submit_request(Told("", id, "Mind this."))
        self.notes[id] += 1
        self.stopped.discard(id)
        self.asking.discard(id)
        self.standing_reports.pop(id, None)
        return instructions

    def stop(self, id):
        instructions = self.submit_request(Stopped("", id))
        self.stopped.add(id)
        return instructions

    def retry(self, id):
        may_retry = id in self.stopped or self.outcomes.get(id) is Outcome.FAILED
        if not may_retry or any(getattr(order, "ticket", "") == id for order in self.orders):
            return []
        how = self.random.choice(
            [Retry.AGAIN, Retry.FRESH, *([Retry.AS_IS] if id in self.heads and id in self.forks else [])]
        )
        instructions = self.submit_request(Retried("", id, how))
        self.stopped.discard(id)
        if how is not Retry.AGAIN:
            self.asking.discard(id)
            self.notes_known_to_head[id] = self.notes[id]  # it is theirs, or the first that a fresh worker hears
            for by_ticket in self.standing_reports, self.charged, self.resolver_setbacks:
                by_ticket.pop(id, None)
        if how is Retry.FRESH:
            self.conflicting.discard(id)
            self.catching_up.discard(id)
            self.forks.pop(id, None)
        return instructions

    def toggle_hold(self, id):
        self.held ^= {id}
        return self.submit_edit(id)

    def add_ticket(self, blocker):
        id = f"new {len(self.specs)}"
        self.specs[id] = TicketSpec(id, (blocker,) if self.random.random() < 0.5 else ())
        self.tickets.add(id)
        return self.submit_edit(id)

    def add_blocker(self, id):
        blocker = f"new {len(self.specs)}"
        self.specs[blocker] = TicketSpec(blocker)
        self.tickets.add(blocker)
        self.specs[id] = replace(self.specs[id], blocked_by=(*self.specs[id].blocked_by, blocker))
        return self.submit_edit(id)

    def submit_edit(self, edited):
        self.note_if_landing(edited)
        return self.scheduler.handle(self.edited_tickets())

    def edited_tickets(self):
        open_ids = [id for id in self.specs if id in self.tickets - self.landed]
        specs = tuple(self.without_landed_blockers(self.specs[id]) for id in open_ids if id not in self.held)
        holds = tuple(
            FinishTicket(id, Outcome.WAITING, FinishReason.HELD, text="Held.") for id in open_ids if id in self.held
        )
        return TicketsEdited(specs, holds)

    # The engine

    def add_tickets(self, to_do):
        self.triaging = set()
        return self.scheduler.handle(self.edited_tickets())

    def observe_instruction(self, instruction):
        if isinstance(instruction, Reopen):
            self.triaging.discard(instruction.ticket)
        elif isinstance(instruction, FinishTicket):
            if instruction.why is FinishReason.HELD:
                self.outcomes.pop(instruction.ticket, None)
            if instruction.why is FinishReason.QUESTION:
                self.asking.add(instruction.ticket)
            self.triaging.discard(instruction.ticket)
        elif isinstance(instruction, Work):
            self.notes_at_order[instruction.order] = self.notes[instruction.ticket]
        super().observe_instruction(instruction)

    def observe_event(self, event):
        super().observe_event(event)
        if isinstance(event, Setback) and event.cause is Cause.TRIAGE and not self.state.running[event.order].ahead:
            self.triaging.add(event.ticket)

    def question_key(self, order):
        return f"work {self.notes_at_order[order.order]}"

    def work(self, order):
        id = order.ticket
        was_cancelled = order in self.cancelled
        self.cancelled.discard(order)
        if was_cancelled and self.random.random() < 0.7:
            return self.abort(order, AbortReason.CANCELLED)
        catches_up = order.after is not None and order.after.cause is Cause.CONFLICT
        conflicts = id in self.conflicting | self.catching_up or (catches_up and self.collides(id, order.base))
        if order.as_is and not conflicts:
            if catches_up:
                self.forks[id] = order.base
            return Worked(order.order, id, self.make_commit([self.heads[id]]), self.forks[id])
        is_overtaken = self.notes_at_order[order.order] != self.notes[id]
        if is_overtaken and self.state.paid_answer(id, self.question_key(order)):
            return self.abort(order, AbortReason.CANCELLED)
        event = super().work(order)
        if is_overtaken:
            self.standing_reports.pop(id, None)
        return event

    def pay_worker(self, order):
        id = order.ticket
        fault = super().pay_worker(order)
        self.notes_known_to_head[id] = self.notes_at_order[order.order]
        if not fault and id not in self.has_asked and id in self.tickets and self.random.random() < 0.2:
            self.has_asked.add(id)
            self.standing_reports[id] = fault = Cause.QUESTION
        return fault

    def resolve(self, order):
        self.cancelled.discard(order)
        return super().resolve(order)

    # The promises

    @property
    def stops_new_tickets(self):
        tested_again = {id for id, last in self.last_finish.items() if last.outcome is Outcome.FAILED} - set(
            self.outcomes
        )
        is_failing = Outcome.FAILED in self.outcomes.values() or bool(self.triaging)
        return not self.limits.keep_going and (is_failing or self.scheduler.placement.stopped_by in tested_again)

    @stops_new_tickets.setter
    def stops_new_tickets(self, _):
        pass

    def check_dispatch(self, order):
        id = order.ticket
        assert id not in self.stopped | self.asking | self.held, "it was dispatched against the user's word"
        super().check_dispatch(order)

    def check_advance(self, order):
        id = order.ticket
        assert id not in self.stopped | self.held and id not in self.outcomes
        assert not any(isinstance(other, ReviewOrder) for other in self.orders), "the review has the lanes"
        if order.step is Step.LAND:
            assert self.notes_known_to_head.get(id, 0) == self.notes[id] or id in self.told_too_late, (
                "it lands without having heard"
            )
            assert set(self.specs[id].blocked_by) <= self.landed
        super().check_advance(order)

    def check_review_order(self, order):
        assert not self.lane_orders

    def check_no_idle_slot(self):
        waiting = self.stopped | self.asking | self.held
        tickets = self.tickets
        self.tickets = tickets - waiting
        super().check_no_idle_slot()
        self.tickets = tickets
