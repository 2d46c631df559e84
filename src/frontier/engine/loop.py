"""The loop. Every event and every instruction passes through here, and into the ledger before it has any effect.

    the end of a step  --+                         +--> an order starts a step, in `orders.py`
    a user's request   --+--> Scheduler.handle ----+--> a cancel ends one
    an edit to tickets --+                         +--> the others are only recorded

Only the loop calls the scheduler. A step tells the loop nothing but its one event.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from frontier.engine import baseline, cleanup, relay_files
from frontier.engine.baseline import Baseline
from frontier.engine.job_runner import JobRunner, OrderEffects
from frontier.engine.orders import run_order
from frontier.engine.plan.edits import read_edits
from frontier.engine.relay_files import RelayFiles
from frontier.engine.user_requests import RequestReader
from frontier.errors import Halt, Refusal
from frontier.git import branches
from frontier.git.branches import Target
from frontier.git.packing import pack_files
from frontier.model.assignments import Assignment
from frontier.model.events import Aborted, AbortReason, Event, Prefetched, Step
from frontier.model.facts import Landing
from frontier.model.ids import WHOLE_RUN, OrderId, TicketId
from frontier.model.instructions import (
    Advance,
    Cancel,
    FinishTicket,
    Instruction,
    Order,
    Outcome,
    Resolve,
    TicketPlanned,
    Work,
)
from frontier.schedule.limits import Limits, ReviewPolicy
from frontier.schedule.scheduler import Scheduler
from frontier.schedule.ticket import TicketSpec
from frontier.steps.baseline import BaselineRequest
from frontier.steps.effects import Effects
from frontier.steps.project import Project
from frontier.workspace.lanes import Lane

REQUEST_INTERVAL = 0.1  # seconds between two looks in the inbox
EDIT_INTERVAL = 0.3  # seconds between two looks at the tickets
LANDINGS_PER_PACK = 50

Result = TypeVar("Result")


class Engine:
    """Runs the phases of an invocation for a command: the baseline, building tickets, the review and the proof."""

    def __init__(self, runner: JobRunner, target: Target, review_follows: bool) -> None:
        """Start at the target's commit. With `review_follows`, the command will review the tickets once they land."""
        self.plan = runner.plan
        self.runner = runner
        self.history = runner.journal.history
        self._journal = runner.journal
        self._target = target
        self._tip = target.tip
        self._scheduler = Scheduler(self._journal.state, target.tip, _limits(runner, review_follows))
        self._request_reader = RequestReader(self.plan)
        self._tasks: asyncio.TaskGroup | None = None  # while the loop runs
        self._steps: dict[OrderId, tuple[Order, asyncio.Task[Event]]] = {}
        self._ended: asyncio.Queue[OrderId | None] = asyncio.Queue()  # None stands for the baseline
        self._next_request_poll = self._next_edit_poll = 0.0
        self._unpacked: list[Landing] = []

    @property
    def halted(self) -> str:
        """Return why the run stopped short to wait for a person, or ""."""
        return self._scheduler.halted

    @property
    def cut_short(self) -> bool:
        """Return whether a ticket has failed or the run has halted, so that there is nothing whole to review."""
        return self._scheduler.cut_short

    @property
    def has_new_work(self) -> bool:
        """Return whether the user has set a ticket going since the last review or proof began."""
        return self._scheduler.has_new_work

    # What a command asks for

    def keep_relay_files(self, files: RelayFiles, charter: str) -> None:
        """Brief each leg of a relay from these files, and keep them up to date."""
        self.plan.relay_files = files
        relay_files.keep_up_to_date(files, charter, self._journal, self.runner.fenced)

    async def run_baseline(self, wanted: Baseline) -> None:
        """Run the baseline by itself. Raises a Refusal if it fails."""
        await baseline.run(self._baseline_request(wanted), self.runner)

    async def run_alone(self, step: Callable[[Project, Lane, Effects], Awaitable[Result]]) -> Result:
        """Run a step that needs no scheduling, in the first lane."""
        return await step(self.plan.project, self.runner.lanes.get(1), OrderEffects(self.runner, None, WHOLE_RUN))

    async def build(self, specs: Iterable[TicketSpec], wanted: Baseline | None) -> None:
        """Run until each ticket has landed, failed or must wait. Their assignments are in the plan.

        Nothing lands until the baseline has passed. Raises a Refusal if it fails.
        """
        request = self._baseline_request(wanted) if wanted else None
        if request is None:
            await self._make_branch()
        await self.handle_requests()
        self._scheduler.awaits_baseline = request is not None
        await self._run(self._scheduler.add(specs), request)

    async def prove(self) -> None:
        """Check the latest accepted commit in a cold lane, unless it has passed in one."""
        await self._run(self._scheduler.start_proof())

    async def review(self, policy: ReviewPolicy, *, prove: bool) -> None:
        """Review the accepted work, and have the findings fixed. With `prove`, the final check runs beside that."""
        proof = self._scheduler.start_proof() if prove else []
        await self._run([*proof, *self._scheduler.start_review(policy)])

    def close(self) -> None:
        """Keep what this invocation has proven for the next one's baseline, and give up its slots."""
        self.runner.slot_numbers.close()
        if self._scheduler.queue.base != self._tip:
            baseline.remember_if_green(self.runner, self._scheduler.queue.base)

    # The loop

    async def _run(self, first: Sequence[Instruction], request: BaselineRequest | None = None) -> None:
        """Carry out these instructions and all that follows, beside a baseline if there is one, until nothing runs."""
        refusal = None
        try:
            async with asyncio.TaskGroup() as self._tasks:
                if request:
                    self._tasks.create_task(self._pass_baseline(request))
                self._carry_out(first)
                while await self._has_more_to_do():
                    await self._handle_next()
        except* Refusal as refusals:
            refusal = refusals.exceptions[0]
        if refusal:  # raised in the handler, it would be wrapped in a group again before Python 3.11.4
            raise refusal from None

    async def _handle_next(self) -> None:
        """Look for requests and edits if that is due, and then wait a moment for a step to end."""
        if time.monotonic() >= self._next_request_poll:
            await self.handle_requests()
        if time.monotonic() >= self._next_edit_poll and not self._landing_task():
            await self._handle_edits()
        try:
            async with asyncio.timeout(REQUEST_INTERVAL):
                order = await self._ended.get()
        except TimeoutError:
            return
        if order is None:
            await self._handle_edits()
            self._carry_out(self._scheduler.end_baseline())
        else:
            await self._handle_end_of_step(order)

    async def _has_more_to_do(self) -> bool:
        """Return whether an event is to come. What the user has said in the last moment is not left for next time."""
        if not self._scheduler.busy:
            await self.handle_requests()
            for _ in range(2):  # a saved file counts once it is the same at two looks
                await self._handle_edits()
            await self.handle_requests()  # an edit may be an answer
        return self._scheduler.busy

    async def _handle_end_of_step(self, id: OrderId) -> None:
        order, task = self._steps[id]
        event = _cancelled_event(order) if task.cancelled() else task.result()
        if isinstance(event, Aborted) and event.why is AbortReason.TICKET_CHANGED:  # or it would only abort again
            landing = self._landing_task()
            if landing and landing is not task:
                await asyncio.wait([landing])
                self._ended.put_nowait(id)  # behind the landing's end
                return
            await self._handle_edits(self.plan.assignments[event.ticket])
        del self._steps[id]
        self._journal.record_scheduled(event)
        baseline.remember_if_red(self.runner, event, self._scheduler.queue.base)
        self._carry_out(self._scheduler.handle(event))

    async def handle_requests(self) -> None:
        """Pass on to the scheduler what the user has asked with `tell`, `stop` and `retry`."""
        for request in self._request_reader.new_requests():
            self._journal.record_scheduled(request)
            self.plan.refresh_decisions(request.ticket)
            self._carry_out(self._scheduler.handle(request))
        await self._request_reader.remove_recorded()
        self._next_request_poll = time.monotonic() + REQUEST_INTERVAL

    async def _handle_edits(self, ticket: Assignment | None = None) -> None:
        """Pass on to the scheduler what the user has changed in the tickets, or only in this one."""
        if edited := await read_edits(self.plan, self._scheduler.queue.base, ticket):
            self._carry_out(self._scheduler.handle(edited))
        self._next_edit_poll = time.monotonic() + EDIT_INTERVAL

    def _landing_task(self) -> asyncio.Task[Event] | None:
        """Return the step that is moving the branch, if the scheduler has yet to hear of its end.

        The tickets are not read meanwhile, or the scheduler could see one closed before it has that ticket's commit.
        """
        for order, task in self._steps.values():
            if isinstance(order, Advance) and order.step in (Step.LAND, Step.HOLD):
                return task
        return None

    # Instructions

    def _carry_out(self, instructions: Sequence[Instruction]) -> None:
        """Record each instruction, and give it its effect."""
        for instruction in instructions:
            self._journal.record_scheduled(instruction)
            if isinstance(instruction, Order):
                self._start_step(instruction)
            elif isinstance(instruction, Cancel):
                self._cancel_step(instruction)
            elif isinstance(instruction, TicketPlanned):
                self.plan.assign_fixes(instruction)
            elif isinstance(instruction, FinishTicket) and instruction.outcome is Outcome.ACCEPTED:
                self._tidy_up_after_landing(instruction.ticket)

    def _start_step(self, order: Order) -> None:
        assert self._tasks
        task = self._tasks.create_task(run_order(order, self.runner))
        task.add_done_callback(lambda _: self._ended.put_nowait(order.order))
        self._steps[order.order] = order, task

    def _cancel_step(self, cancel: Cancel) -> None:
        """End a step early. A ticket's worktree holds somebody's work, so there only the jobs are ended."""
        order, task = self._steps[cancel.order]
        if isinstance(order, Work | Resolve):
            self.runner.interrupt(cancel)
        else:
            task.cancel()

    def _tidy_up_after_landing(self, id: TicketId) -> None:
        """Note an accepted ticket in the plan, begin to remove its worktree, and now and then pack git's objects."""
        ticket = self.history.tickets[id]
        landing = ticket.landed
        assert self._tasks and landing and landing.candidate is not None
        files = frozenset(ticket.candidates[landing.candidate].candidate.changed)
        self.plan.add_accepted(self.plan.assignments[id], files, landing.merge)
        self.plan.last_merge_files[id] = files
        repo = self.plan.project.repo
        self._tasks.create_task(cleanup.remove_after_landing(repo, self._journal, ticket, landing.new, recycles=True))
        self._unpacked.append(landing)
        if len(self._unpacked) == LANDINGS_PER_PACK:
            self._tasks.create_task(pack_files(repo, self._unpacked[0].old, landing.new))
            self._unpacked.clear()

    # The baseline

    def _baseline_request(self, wanted: Baseline) -> BaselineRequest:
        """Return the baseline step's request, and tell the scheduler whether the starting commit may be red."""
        was_green = not wanted.skip_commands or baseline.was_landed_by_run(self.history, self._tip)
        self._scheduler.queue.was_green = was_green
        return baseline.make_request(wanted, self.runner, self._tip)

    async def _pass_baseline(self, request: BaselineRequest) -> None:
        """Run the baseline beside the loop, and tell the loop once it has passed."""
        try:
            async with self.runner.deadline.for_work():
                await baseline.run(request, self.runner)
                await self._make_branch()
        except Halt as halt:
            if not self.runner.deadline.is_reached:
                raise
            # Raising would cancel eager workers before their work is committed. No merge can begin any more.
            self._scheduler.placement.halt(str(halt))
        self._ended.put_nowait(None)

    async def _make_branch(self) -> None:
        """Make the integration branch if it is new. Made before a red baseline, it would stay on that commit."""
        if self._target.is_new:
            await branches.create(self.plan.project.repo, self._target)
            self._target = replace(self._target, is_new=False)


def _limits(runner: JobRunner, review_follows: bool) -> Limits:
    """Return the scheduler's limits, from the settings and the flags."""
    config = runner.project.config
    return Limits(
        jobs=config.jobs,
        lanes=config.max_lanes,
        follow_ups=config.follow_ups,
        keep_going=config.keep_going,
        eager=config.eager,
        has_known_failures=config.known_failures,
        calls_are_capped=runner.throttle.max_calls is not None,
        lanes_keep_files=config.lanes_keep_files,
        prepares_worktrees=bool(config.setup),
        warms_lanes=bool(config.setup and config.setup_inputs),
        cross_checks_early=bool(config.results) and config.cross_check and config.lanes != 1,
        review_follows=review_follows,
    )


def _cancelled_event(order: Order) -> Event:
    """Return the event for a step whose task was cancelled."""
    if isinstance(order, Advance):
        return Aborted(order.order, order.ticket, order.step, AbortReason.CANCELLED)
    return Prefetched(order.order, "It was cancelled.")
