"""What follows from `tell` and `retry`."""

import pytest

from frontier.model.events import Cause, Step
from frontier.model.instructions import Outcome, Work
from frontier.model.requests import Retried, Retry, Told
from frontier.schedule.ticket import TicketSpec
from support.scheduling import Run


@pytest.mark.parametrize("cause", [Cause.VOID, Cause.TRIAGE])
@pytest.mark.parametrize("request_", [Retried("request", "1", Retry.AGAIN), Told("request", "1", "Try harder.")])
def test_when_no_failed_ticket_is_left_dispatch_starts_again(cause, request_):
    specs = TicketSpec("1"), TicketSpec("2"), TicketSpec("3", blocked_by=("1",)), TicketSpec("4")
    run = Run(*specs, jobs=2, follow_ups=0)
    run.set_back("1", cause)
    if cause is Cause.TRIAGE:
        run.pass_until("1", Step.HOLD)
        run.pass_step("1")
    assert (run.outcome_of("1"), run.outcome_of("3")) == (Outcome.FAILED, Outcome.BLOCKED)
    assert [order.ticket for order in run.running(Work)] == ["2"]

    run.handle(request_)

    for id in "1", "4", "3", "2":
        run.land(id)
    assert {run.outcome_of(spec.id) for spec in specs} == {Outcome.ACCEPTED}
