"""The scheduler's decisions, one event at a time."""

from collections import Counter

import pytest

from frontier.model.events import Candidate, Cause, Conflicted, Passed, Resolved, Setback, Step, Worked
from frontier.model.instructions import Advance, FinishReason, FinishTicket, Outcome, Resolve, SendBack, Work, step_of
from frontier.schedule.limits import Limits
from frontier.schedule.scheduler import Scheduler
from frontier.schedule.state import RunState
from frontier.schedule.ticket import TicketSpec
from support.scheduling import dispatched


def start(*specs, **limits):
    scheduler = Scheduler(RunState(), "base", Limits(**limits))
    return scheduler, scheduler.add(specs)


def setback(order, cause, **more):
    return Setback(order.order, order.ticket, step_of(order), cause, "why", **more)


def land(scheduler, work):
    """Pass a ticket's work and every step in its lane, and return what follows from the landing."""
    instructions = scheduler.handle(Worked(work.order, work.ticket, "head"))
    while isinstance(step := instructions[0], Advance):
        candidate = Candidate(step.order, step.ticket, step.onto, step.head, "merge")
        instructions = scheduler.handle(Passed(step.order, step.ticket, step.step, "tip", candidate))
    return instructions


def test_the_lowest_number_goes_first_and_a_follow_up_goes_before_that():
    scheduler, (first,) = start(
        TicketSpec("1", blocked_by=("3",)), TicketSpec("2"), TicketSpec("3"), TicketSpec("4"), jobs=1
    )
    assert first.ticket == "2"
    _, again = scheduler.handle(setback(first, Cause.VOID))
    assert again.ticket == "2"
    assert dispatched(scheduler.handle(Worked(again.order, "2", "head"))) == ["3"]


@pytest.mark.parametrize(
    ("causes", "fails"),
    [
        ([Cause.CHECKPOINT] * 10, False),
        ([Cause.CHECKPOINT] * 11, True),
        ([Cause.STALLED, Cause.CHECKPOINT, Cause.STALLED], False),
        ([Cause.CHECKPOINT, Cause.STALLED, Cause.STALLED], True),
        ([Cause.VOID, Cause.CHECKPOINT, Cause.REFUSED], False),
        ([Cause.VOID, Cause.REFUSED, Cause.VOID], True),
        ([Cause.FATAL], True),
    ],
)
def test_allowances(causes, fails):
    scheduler, instructions = start(TicketSpec("1"))
    answers = []
    for cause in causes:
        instructions = scheduler.handle(setback(instructions[-1], cause))
        answers.append([type(instruction) for instruction in instructions])
    assert answers == [[SendBack, Work]] * (len(causes) - 1) + [[FinishTicket] if fails else [SendBack, Work]]


def test_a_resolver_keeps_the_slot_and_is_told_what_the_last_ones_did():
    scheduler, (work,) = start(TicketSpec("1"), TicketSpec("2"), jobs=1)
    (first,) = scheduler.handle(Conflicted(work.order, "1"))
    (second,) = scheduler.handle(setback(first, Cause.ONE_SIDED, paths=("a.txt",)))
    (third,) = scheduler.handle(setback(second, Cause.UNRESOLVED, detail="Half-way."))
    assert third == Resolve(4, "1", 1, "base", attempt=2, dropped=("a.txt",), note="Half-way.")
    assert scheduler.handle(Resolved(third.order, "1")) == [Work(5, "1", 1, "base", continues=True)]


def test_a_resolver_that_keeps_dropping_a_side_fails_the_ticket():
    scheduler, (work,) = start(TicketSpec("1"), follow_ups=1)
    (first,) = scheduler.handle(Conflicted(work.order, "1"))
    (second,) = scheduler.handle(setback(first, Cause.ONE_SIDED))
    (finish,) = scheduler.handle(setback(second, Cause.ONE_SIDED))
    assert (finish.outcome, finish.setback.step) == (Outcome.FAILED, Step.RESOLVE)


def test_a_ticket_can_be_added_behind_one_that_is_running_accepted_or_failed():
    scheduler, (one, two) = start(TicketSpec("1"), TicketSpec("2"), keep_going=True)
    assert scheduler.add([TicketSpec("3", blocked_by=("1",))]) == []
    assert dispatched(land(scheduler, one)) == ["3"]
    scheduler.handle(setback(two, Cause.FATAL))

    blocked, work = scheduler.add([TicketSpec("4", blocked_by=("1",)), TicketSpec("5", blocked_by=("2",))])

    assert (work.ticket, work.base) == ("4", "tip")
    assert blocked == FinishTicket("5", Outcome.BLOCKED, FinishReason.BLOCKER_FAILED, others=("2",))


def test_a_chain_of_ten_thousand_needs_no_recursion():
    scheduler, (work,) = start(*(TicketSpec(str(n), blocked_by=(str(n - 1),) if n else ()) for n in range(10_000)))
    outcomes = Counter(finish.outcome for finish in scheduler.handle(setback(work, Cause.FATAL)))
    assert outcomes == {Outcome.FAILED: 1, Outcome.BLOCKED: 9_999}
