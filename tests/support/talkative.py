"""The simulated world, with workers who ask questions and a user who speaks and edits tickets at random moments."""

from collections import Counter
from dataclasses import replace

from frontier.model.events import AbortReason, Cause, Setback, Step, Worked
from frontier.model.instructions import FinishReason, FinishTicket, Outcome, Reopen, ReviewOrder, Work
from frontier.model.requests import Retried, Retry, Stopped, Told
from frontier.schedule.ticket import TicketsEdited, TicketSpec
from support.simulation import World


class TalkativeWorld(World):
    def __init__(self, seed, **more):
        super().__init__(seed, **more)
        self.remarks = self.random.randint(0, 12)
        self.told, self.heard = Counter(), {}  # by ticket: how many notes there are, and how many its head knows of
        self.told_at = {}  # by order
        self.stopped, self.asking, self.held, self.has_asked = set(), set(), set(), set()
        self.excused = set()  # the tickets that were landing when the user spoke

    # The user

    def interject(self):
        is_idle = not self.orders
        if self.remarks and self.random.random() < (0.8 if is_idle else 0.1):
            self.remarks -= 1
            open_ids = sorted(self.tickets - self.landed)
            if open_ids:
                act = self.random.choice(
                    [self.tell, self.stop, self.retry, self.hold, self.add_ticket, self.add_blocker]
                )
                return act(self.random.choice(open_ids))
        if is_idle and not self.halted:  # in the end they attend to everything
            for waiting, act in (self.held, self.hold), (self.asking, self.tell), (self.stopped, self.retry):
                if ids := sorted(waiting & self.tickets - self.landed):
                    return act(ids[0])
        return None

    def ask_for(self, request):
        self.write(request)
        self.note_if_landing(request.ticket)
        return self.scheduler.handle(request)

    def note_if_landing(self, id):
        if any(order.ticket == id and order.step in (Step.LAND, Step.HOLD) for order in self.in_lanes):
            self.excused.add(id)

    def tell(self, id):
        instructions = self.ask_for(Told("", id, "Mind this."))
        self.told[id] += 1
        self.stopped.discard(id)
        self.asking.discard(id)
        self.reports.pop(id, None)
        return instructions

    def stop(self, id):
        instructions = self.ask_for(Stopped("", id))
        self.stopped.add(id)
        return instructions

    def retry(self, id):
        may_retry = id in self.stopped or self.settled.get(id) is Outcome.FAILED
        if not may_retry or any(getattr(order, "ticket", "") == id for order in self.orders):
            return []
        how = self.random.choice(
            [Retry.AGAIN, Retry.FRESH, *([Retry.AS_IS] if id in self.heads and id in self.forks else [])]
        )
        instructions = self.ask_for(Retried("", id, how))
        self.stopped.discard(id)
        if how is not Retry.AGAIN:
            self.asking.discard(id)
            self.heard[id] = self.told[id]  # it is theirs, or the first that a fresh worker hears
            for remembered in self.reports, self.counted, self.resolvers:
                remembered.pop(id, None)
        if how is Retry.FRESH:
            self.conflicting.discard(id)
            self.catching_up.discard(id)
            self.forks.pop(id, None)
        return instructions

    def hold(self, id):
        self.held ^= {id}
        return self.replan(id)

    def add_ticket(self, blocker):
        id = f"new {len(self.nodes)}"
        self.nodes[id] = TicketSpec(id, (blocker,) if self.random.random() < 0.5 else ())
        self.tickets.add(id)
        return self.replan(id)

    def add_blocker(self, id):
        blocker = f"new {len(self.nodes)}"
        self.nodes[blocker] = TicketSpec(blocker)
        self.tickets.add(blocker)
        self.nodes[id] = replace(self.nodes[id], blocked_by=(*self.nodes[id].blocked_by, blocker))
        return self.replan(id)

    def replan(self, edited):
        self.note_if_landing(edited)
        return self.scheduler.handle(self.plan())

    def plan(self):
        open_ids = [id for id in self.nodes if id in self.tickets - self.landed]
        nodes = tuple(self.without_landed(self.nodes[id]) for id in open_ids if id not in self.held)
        withheld = tuple(
            FinishTicket(id, Outcome.WAITING, FinishReason.HELD, text="Held.") for id in open_ids if id in self.held
        )
        return TicketsEdited(nodes, withheld)

    # The engine

    def begin(self, to_do):
        self.triaging = set()
        return self.scheduler.handle(self.plan())

    def obey(self, instruction):
        if isinstance(instruction, Reopen):
            self.triaging.discard(instruction.ticket)
        elif isinstance(instruction, FinishTicket):
            if instruction.why is FinishReason.HELD:
                self.settled.pop(instruction.ticket, None)
            if instruction.why is FinishReason.QUESTION:
                self.asking.add(instruction.ticket)
            self.triaging.discard(instruction.ticket)
        elif isinstance(instruction, Work):
            self.told_at[instruction.order] = self.told[instruction.ticket]
        super().obey(instruction)

    def hear(self, event):
        super().hear(event)
        if isinstance(event, Setback) and event.cause is Cause.TRIAGE and not self.state.running[event.order].ahead:
            self.triaging.add(event.ticket)

    def key(self, order):
        return f"work {self.told_at[order.order]}"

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
            return Worked(order.order, id, self.commit([self.heads[id]]), self.forks[id])
        is_overtaken = self.told_at[order.order] != self.told[id]
        if is_overtaken and self.state.paid_answer(id, self.key(order)):
            return self.abort(order, AbortReason.CANCELLED)
        event = super().work(order)
        if is_overtaken:
            self.reports.pop(id, None)
        return event

    def pay_worker(self, order):
        id = order.ticket
        fault = super().pay_worker(order)
        self.heard[id] = self.told_at[order.order]
        if not fault and id not in self.has_asked and id in self.tickets and self.random.random() < 0.2:
            self.has_asked.add(id)
            self.reports[id] = fault = Cause.QUESTION
        return fault

    def resolve(self, order):
        self.cancelled.discard(order)
        return super().resolve(order)

    # The promises

    @property
    def stopping(self):
        tested_again = {id for id, last in self.failures.items() if last.outcome is Outcome.FAILED} - set(self.settled)
        is_failing = Outcome.FAILED in self.settled.values() or bool(self.triaging)
        return not self.limits.keep_going and (is_failing or self.scheduler.placement.stopped_by in tested_again)

    @stopping.setter
    def stopping(self, _):
        pass

    def check_dispatch(self, order):
        id = order.ticket
        assert id not in self.stopped | self.asking | self.held, "it was dispatched against the user's word"
        super().check_dispatch(order)

    def check_advance(self, order):
        id = order.ticket
        assert id not in self.stopped | self.held and id not in self.settled
        assert not any(isinstance(other, ReviewOrder) for other in self.orders), "the review has the lanes"
        if order.step is Step.LAND:
            assert self.heard.get(id, 0) == self.told[id] or id in self.excused, "it lands without having heard"
            assert set(self.nodes[id].blocked_by) <= self.landed
        super().check_advance(order)

    def check_review_order(self, order):
        assert not self.in_lanes

    def check_no_idle_slot(self):
        waiting = self.stopped | self.asking | self.held
        tickets = self.tickets
        self.tickets = tickets - waiting
        super().check_no_idle_slot()
        self.tickets = tickets
