"""The loop between the scheduler and the steps."""

import asyncio
import contextlib

from frontier.engine.board import Board
from frontier.engine.driver import Driver
from frontier.engine.journal import Journal
from frontier.git.repo import Repo
from frontier.model.events import Cause, Setback, Step
from frontier.model.instructions import Cancel, Planned
from frontier.schedule.nodes import Limits, Node
from frontier.schedule.scheduler import Scheduler


def test_one_worker_can_be_cancelled_and_a_replay_gives_the_live_state(project, tmp_path):
    async def carry_out(order):
        if order.order == 1:
            await asyncio.Event().wait()
        return Setback(order.order, order.ticket, Step.WORK, Cause.WAIT, "Later.")

    with contextlib.closing(Journal(tmp_path / "run")) as journal:
        journal.record(Planned("01", "One"))
        journal.record(Planned("02", "Two"))
        scheduler = Scheduler(journal.state, "base", Limits())
        driver = Driver(Repo.find(project.root), journal, scheduler, Board(), carry_out)
        asyncio.run(driver.drive([*scheduler.add([Node("01"), Node("02")]), Cancel(1)]))

    spans = {id: [span.setback for span in ticket.spans] for id, ticket in journal.history.tickets.items()}
    assert spans == {"01": [Cause.CANCELLED, Cause.WAIT], "02": [Cause.WAIT]}
    with contextlib.closing(Journal(tmp_path / "run")) as replayed:
        assert replayed.history == journal.history
        assert not journal.history.tickets["01"].setbacks, "being cancelled is not held against it"
        assert replayed.state.next_order == journal.state.next_order == 4
