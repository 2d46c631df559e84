"""An eager ticket starts on its blockers' candidate, once, and lands only behind them."""

import pytest

from frontier.model.events import Aborted, AbortReason, Cause, Step
from frontier.model.instructions import Cancel, Outcome, SendBack
from frontier.schedule.ticket import TicketSpec, TicketState
from support.scheduling import Run, dispatched, of_type

BLOCKER, DEPENDENT = TicketSpec("1"), TicketSpec("2", blocked_by=("1",))
EAGER = {"eager": True, "calls_are_capped": True}  # the cap keeps early judges out of these tests


@pytest.fixture
def run():
    """The blocker's candidate is being tested, and the dependent's worker has started on it."""
    run = Run(BLOCKER, DEPENDENT, **EAGER)
    run.finish_work("1")
    run.pass_step("1")
    return run


def test_it_starts_once_its_blocker_has_a_candidate():
    run = Run(BLOCKER, DEPENDENT, **EAGER)
    assert run.state_of("2") is TicketState.PENDING
    assert dispatched(run.finish_work("1")) == [] and run.state_of("2") is TicketState.READY

    assert dispatched(run.pass_step("1")) == ["2"]

    assert (run.order_of("2").base, run.order_of("2").ahead) == ("base", (run.order_of("1").candidate,))


def test_in_a_run_that_is_not_eager_it_waits_for_the_landing():
    run = Run(BLOCKER, DEPENDENT)
    run.finish_work("1")
    run.pass_until("1", Step.LAND)
    assert run.state_of("2") is TicketState.PENDING
    assert dispatched(run.pass_step("1")) == ["2"] and run.order_of("2").ahead == ()


def test_it_waits_for_a_candidate_that_holds_all_its_blockers():
    run = Run(TicketSpec("1"), TicketSpec("2"), TicketSpec("3", blocked_by=("1", "2")), **EAGER)
    run.finish_work("1")
    run.pass_step("1")
    assert run.state_of("3") is TicketState.PENDING
    run.finish_work("2")
    assert dispatched(run.pass_step("2")) == ["3"]
    assert run.order_of("3").ahead == (run.order_of("1").candidate, run.order_of("2").candidate)


def test_it_is_merged_onto_its_blockers_candidate_and_lands_behind_it(run):
    run.finish_work("2")
    merge = run.order_of("2")
    assert (merge.step, merge.onto, merge.speculative) == (Step.MERGE, "merge 1", True)
    run.pass_step("2")
    run.pass_step("2")
    assert run.order_of("2") is None and run.state_of("2") is TicketState.QUEUED
    run.land("1")
    run.land("2")
    assert (run.outcome_of("1"), run.outcome_of("2")) == (Outcome.ACCEPTED, Outcome.ACCEPTED)


@pytest.mark.parametrize("has_finished", [False, True])
def test_when_its_blocker_is_sent_back_it_pays_nothing_and_does_not_start_early_again(run, has_finished):
    if has_finished:
        run.finish_work("2")
    merge = run.order_of("2")

    instructions = run.set_back("1", Cause.UNMET)

    if has_finished:
        assert Cancel(merge.order) in instructions
        instructions += run.handle(Aborted(merge.order, "2", Step.MERGE, AbortReason.CANCELLED))
    else:
        instructions += run.finish_work("2")
    assert [sent.setback.ticket for sent in of_type(SendBack, instructions)] == ["1"]
    run.finish_work("1")
    run.pass_step("1")
    assert run.state_of("2") is TicketState.PENDING
    assert dispatched(run.land("1")) == ["2"]
    assert (run.order_of("2").base, run.order_of("2").ahead) == ("tip 1", ())


def test_one_that_has_had_no_slot_yet_may_still_start_on_the_next_candidate():
    run = Run(BLOCKER, DEPENDENT, **EAGER)
    run.finish_work("1")
    run.set_back("1", Cause.REFUSED)
    assert run.state_of("2") is TicketState.PENDING
    run.finish_work("1")
    assert dispatched(run.pass_step("1")) == ["2"]


def test_when_its_blocker_fails_it_leaves_the_queue_and_is_blocked(run):
    run.finish_work("2")
    run.set_back("1", Cause.FATAL)
    assert (run.outcome_of("1"), run.outcome_of("2")) == (Outcome.FAILED, Outcome.BLOCKED)
    assert not run.scheduler.queue.line and not run.scheduler.queue.in_lanes


def test_when_its_blocker_fails_its_worker_may_finish_first(run):
    assert of_type(Cancel, run.set_back("1", Cause.FATAL)) == []
    assert run.state_of("2") is TicketState.WORKING
    run.finish_work("2")
    assert run.outcome_of("2") is Outcome.BLOCKED


def test_its_follow_up_waits_for_the_blocker_to_land(run):
    assert dispatched(run.set_back("2", Cause.VOID)) == [] and run.state_of("2") is TicketState.PENDING
    assert dispatched(run.land("1")) == ["2"] and run.order_of("2").ahead == ()
