"""Joins the scheduler to the jobs: every instruction and every event passes through here, and into the ledger."""

import asyncio
import functools
import shutil
from collections.abc import Sequence

from frontier.errors import GitError, Halt
from frontier.run import accept, removal
from frontier.run.context import Rejection, Run
from frontier.run.land import land_step
from frontier.run.work import work, work_key
from frontier.schedule.messages import Advance, Cancel, Cause, Event, Outcome, Setback, Settle, Step, Work
from frontier.schedule.scheduler import Limits, Node, Scheduler

NEARLY_FULL = 1 << 20  # bytes free

_STEPS = {
    Step.MERGE: accept.merge_step,
    Step.TEST: accept.test_step,
    Step.JUDGE: accept.judge_step,
    Step.REVIEW: accept.review_step,
    Step.APPROVE: accept.approve_step,
    Step.LAND: land_step,
    Step.HOLD: land_step,
}


def node(run: Run, id: str, blocked_by: tuple[str, ...] = (), sensitive: bool = False, built: bool = False) -> Node:
    """An assignment as the scheduler sees it, taking up where an earlier invocation left it."""
    assignment, ticket = run.assignments[id], run.history.tickets[id]
    optional = {
        Step.JUDGE: run.config.judge,
        Step.REVIEW: sensitive or (run.config.review.each_ticket and assignment.ticket is not None),
        Step.APPROVE: run.options.approve is not None,
    }
    return Node(
        id=id,
        blocked_by=blocked_by,
        steps=(Step.MERGE, Step.TEST, *(step for step, wanted in optional.items() if wanted), Step.LAND),
        exclusive=assignment.exclusive,
        sensitive=sensitive,
        built=built and not ticket.place,
        resumed=bool(ticket.had) or work_key(assignment) in ticket.unspent,
        after=ticket.after,
        had=tuple(ticket.had),
    )


async def drive(run: Run, nodes: Sequence[Node], base: str) -> str:
    """Run until every node is settled. Returns the latest accepted commit."""
    config = run.config
    limits = Limits(config.jobs, config.lanes or config.jobs, config.follow_ups, config.keep_going)
    scheduler = Scheduler(nodes, base, limits)
    finished: asyncio.Queue[tuple[Work | Advance, asyncio.Task[Event]]] = asyncio.Queue()
    in_lane: dict[int, asyncio.Task[Event]] = {}

    def report(order: Work | Advance, task: asyncio.Task[Event]) -> None:
        finished.put_nowait((order, task))

    async with asyncio.TaskGroup() as jobs:
        instructions = scheduler.start()
        while True:
            for instruction in instructions:
                run.ledger.append(instruction)
                match instruction:
                    case Work() | Advance():
                        task = jobs.create_task(_carry_out(run, instruction))
                        task.add_done_callback(functools.partial(report, instruction))
                        in_lane[_lane(instruction)] = task
                    case Cancel():
                        in_lane[instruction.lane].cancel()
                    case Settle(outcome=Outcome.ACCEPTED):
                        ticket = run.history.tickets[instruction.ticket]
                        jobs.create_task(removal.tidy(run.repo, run.ledger, ticket, scheduler.queue.base))
            if not scheduler.busy:
                run.halted = scheduler.halted
                return scheduler.queue.base
            order, task = await finished.get()
            event = Setback(order.ticket, _lane(order), Cause.CANCELLED) if task.cancelled() else task.result()
            run.ledger.append(event)
            instructions = scheduler.handle(event)


async def _carry_out(run: Run, order: Work | Advance) -> Event:
    try:
        return await (work(run, order) if isinstance(order, Work) else _STEPS[order.step](run, order))
    except Rejection as rejection:
        cause, reason, detail = rejection.cause, rejection.reason, rejection.detail
    except GitError as error:
        landing = isinstance(order, Advance) and order.step in (Step.LAND, Step.HOLD)
        cause, reason, detail = Cause.HALT if landing else Cause.FATAL, str(error).split("\n")[0], error.output
    except Halt as halt:
        cause, (reason, _, detail) = Cause.HALT, str(halt).partition("\n")
    except OSError as error:
        cause, reason, detail = Cause.HALT, f"{error}. Mend that, then run the same command again.", ""
    places = (run.repo.common_dir, run.repo.worktrees_dir)
    if any(place.exists() and shutil.disk_usage(place).free < NEARLY_FULL for place in places):
        cause, reason = Cause.HALT, "The disk is full. Free some space, then run the same command again."
    return Setback(order.ticket, _lane(order), cause, run.secrets.hide(reason), run.secrets.hide(detail))


def _lane(order: Work | Advance) -> int:
    return order.lane if isinstance(order, Advance) else 0
