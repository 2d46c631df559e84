"""The pace of the queue, and the order in which tickets land."""

from frontier.model.events import Cause, Conflicted, Resolved, Step
from frontier.model.instructions import Advance, Outcome, Work
from frontier.schedule.ticket import TicketSpec
from support.scheduling import Run


def test_a_ticket_that_is_built_already_joins_the_queue_without_a_worker():
    run = Run(TicketSpec("1"), TicketSpec("2", blocked_by=("1",), skips_worker=True))
    _, merge = run.land("1")
    assert (merge.ticket, merge.step, merge.head) == ("2", Step.MERGE, "tip 1")


def test_workers_do_not_run_far_ahead_of_the_queue():
    ids = [f"{n:02}" for n in range(1, 13)]
    run = Run(*map(TicketSpec, ids), jobs=2, lanes=2)
    most_under_way = 0
    while orders := run.running(Work) or run.running(Advance):  # a lane moves only when no worker can
        (run.finish_work if isinstance(orders[0], Work) else run.pass_step)(orders[0].ticket)
        under_way = [ticket for ticket in run.scheduler.table.tickets.values() if ticket.started and not ticket.result]
        most_under_way = max(most_under_way, len(under_way))
    assert 4 <= most_under_way <= 6
    assert {run.outcome_of(id) for id in ids} == {Outcome.ACCEPTED}


def test_only_what_could_overtake_a_ticket_waits_while_it_catches_up():
    run = Run(*map(TicketSpec, "1234"))
    run.finish_work("1", changed=("list.txt",))
    run.land("1")
    run.finish_work("2", changed=("list.txt",))
    run.set_back("2", Cause.CONFLICT, paths=("list.txt",))
    (resolve,) = run.handle(Conflicted(run.order_of("2").order, "2"))

    run.finish_work("3", changed=("list.txt",))
    run.finish_work("4", changed=("other.txt",))
    run.land("4")

    assert run.order_of("3") is None
    run.handle(Resolved(resolve.order, "2"))
    run.finish_work("2", changed=("list.txt",))
    assert run.order_of("3") is None
    run.land("2")
    run.land("3")
    assert run.scheduler.queue.base == "tip 3"
