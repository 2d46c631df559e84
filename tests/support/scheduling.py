"""The real scheduler, to which a test gives one event at a time."""

from frontier.model.events import Candidate, Passed, Prefetched, Setback, Step, Worked
from frontier.model.instructions import Advance, TicketOrder, Work, step_of
from frontier.schedule.limits import Limits
from frontier.schedule.scheduler import Scheduler
from frontier.schedule.state import RunState


def of_type(kind, instructions):
    return [instruction for instruction in instructions if isinstance(instruction, kind)]


def dispatched(instructions):
    """Return the tickets to which these instructions give a worker."""
    return [order.ticket for order in of_type(Work, instructions)]


class Run:
    """Each method that ends a step returns the instructions that follow from that event."""

    def __init__(self, *specs, **limits):
        self.scheduler = Scheduler(RunState(), "base", Limits(**limits))
        self.scheduler.add(specs)
        self.handle = self.scheduler.handle

    def running(self, kind):
        return of_type(kind, self.scheduler.state.running.values())

    def order_of(self, id):
        """Return the order that a ticket has running in a slot or a lane, or None."""
        return next((order for order in self.running(TicketOrder) if order.ticket == id), None)

    def state_of(self, id):
        return self.scheduler.table.tickets[id].state

    def outcome_of(self, id):
        return self.scheduler.table.tickets[id].outcome

    def finish_work(self, id, changed=()):
        return self.handle(Worked(self.order_of(id).order, id, f"head {id}", changed=changed))

    def finish_prefetch(self, order):
        return self.handle(Prefetched(order.order))

    def set_back(self, id, cause, **fields):
        order = self.order_of(id)
        return self.handle(Setback(order.order, id, step_of(order), cause, "Why.", **fields))

    def pass_step(self, id):
        """Pass the step that a ticket has running in its lane. A merge is named "merge ID", and a landing "tip ID"."""
        order = self.order_of(id)
        assert isinstance(order, Advance), order
        if order.step is Step.MERGE:
            candidate = Candidate(order.order, id, order.onto, order.head, f"merge {id}")
            return self.handle(Passed(order.order, id, order.step, candidate.commit, candidate))
        return self.handle(Passed(order.order, id, order.step, f"tip {id}" if order.step is Step.LAND else ""))

    def pass_until(self, id, step):
        """Pass a ticket's steps in its lane until this one is running."""
        while self.order_of(id).step is not step:
            self.pass_step(id)

    def land(self, id):
        """Pass all that is left of a ticket's work and steps, and return what follows from its landing."""
        if isinstance(self.order_of(id), Work):
            self.finish_work(id)
        self.pass_until(id, Step.LAND)
        return self.pass_step(id)
