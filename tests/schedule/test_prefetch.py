"""What is begun ahead of need: what waits for it, and when it is cancelled."""

import pytest

from frontier.model.events import Cause, Step
from frontier.model.instructions import Cancel, DiscardWorktree, JudgeEarly, PrepareWorktree, WarmUpLane
from frontier.model.requests import Stopped
from frontier.schedule.ticket import TicketSpec, TicketState
from support.scheduling import Run, dispatched, of_type

CHAIN = TicketSpec("1"), TicketSpec("2", blocked_by=("1",))


def test_a_ticket_keeps_its_slot_while_it_waits_for_its_worktree():
    run = Run(TicketSpec("1"), TicketSpec("2"), TicketSpec("3"), jobs=1, prepares_worktrees=True)
    (preparing,) = run.running(PrepareWorktree)
    assert preparing.ticket == "2"

    assert dispatched(run.finish_work("1")) == []

    assert (run.state_of("2"), run.state_of("3")) == (TicketState.PREPARING, TicketState.READY)
    assert dispatched(run.finish_prefetch(preparing)) == ["2"]


def test_a_ticket_whose_worktree_is_ready_starts_at_once():
    run = Run(*CHAIN, prepares_worktrees=True)
    run.finish_prefetch(*run.running(PrepareWorktree))
    assert dispatched(run.land("1")) == ["2"]


def test_a_worktree_that_will_not_be_needed_is_cancelled_and_then_discarded():
    run = Run(*CHAIN, prepares_worktrees=True)
    (preparing,) = run.running(PrepareWorktree)
    assert Cancel(preparing.order) in run.set_back("1", Cause.FATAL)
    assert [order.ticket for order in of_type(DiscardWorktree, run.finish_prefetch(preparing))] == ["2"]


def test_a_candidate_waits_for_its_lane_to_be_warm():
    run = Run(TicketSpec("1"), warms_lanes=True)
    (warming,) = run.running(WarmUpLane)
    assert run.finish_work("1") == []
    (merge,) = run.finish_prefetch(warming)
    assert (merge.step, merge.lane) == (Step.MERGE, warming.lane)


def test_a_warm_up_is_cancelled_once_no_candidate_will_come():
    run = Run(TicketSpec("1"), warms_lanes=True)
    (warming,) = run.running(WarmUpLane)
    assert Cancel(warming.order) in run.set_back("1", Cause.FATAL)


@pytest.fixture
def judged_early():
    """Two candidates are being tested, each with an early judge."""
    run = Run(TicketSpec("1"), TicketSpec("2"), eager=True)
    for id in "1", "2":
        run.finish_work(id)
        run.pass_step(id)
    first, second = run.running(JudgeEarly)
    assert (first.test, second.test) == (run.order_of("1"), run.order_of("2"))
    return run, first, second


def test_the_judges_step_waits_for_the_early_judge(judged_early):
    run, first, _ = judged_early
    assert run.pass_step("1") == []
    (judge,) = run.finish_prefetch(first)
    assert (judge.ticket, judge.step) == ("1", Step.JUDGE)


@pytest.mark.parametrize("red", ["1", "2"])
def test_any_red_cancels_every_early_judge(judged_early, red):
    run, first, second = judged_early
    assert {Cancel(first.order), Cancel(second.order)} <= set(run.set_back(red, Cause.RED))


def test_a_red_is_investigated_only_once_the_early_judge_has_ended():
    run = Run(TicketSpec("1"), eager=True)
    run.finish_work("1")
    (early,) = of_type(JudgeEarly, run.pass_step("1"))
    assert run.set_back("1", Cause.RED) == [Cancel(early.order)]
    (control,) = run.finish_prefetch(early)
    assert control.step is Step.CONTROL


def test_a_ticket_that_leaves_the_queue_loses_its_early_judge_and_the_one_ahead_does_not(judged_early):
    run, first, second = judged_early
    cancels = of_type(Cancel, run.handle(Stopped("request", "2")))
    assert Cancel(second.order) in cancels and Cancel(first.order) not in cancels


def test_no_judge_is_asked_early_under_a_cap_on_calls():
    run = Run(TicketSpec("1"), eager=True, calls_are_capped=True)
    run.finish_work("1")
    assert of_type(JudgeEarly, run.pass_step("1")) == []
