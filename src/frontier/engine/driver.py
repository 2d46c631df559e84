"""The loop: every instruction and every event passes through here, and into the ledger before it has any effect."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import NoReturn

from frontier.engine import cleanup
from frontier.engine.ahead.foreseen import Forerunner
from frontier.engine.board import Board
from frontier.engine.control import Control
from frontier.engine.dispatch import Dispatcher
from frontier.engine.job_runner import JobRunner
from frontier.errors import Halt, Refusal
from frontier.git.packing import pack_files
from frontier.model.events import Cause, Event, Setback
from frontier.model.facts import Landing
from frontier.model.ids import OrderId, TicketId
from frontier.model.instructions import (
    Advance,
    Cancel,
    FinishTicket,
    Foreseen,
    Instruction,
    Order,
    Outcome,
    TicketPlanned,
    Work,
    step_of,
)
from frontier.schedule.nodes import Replan
from frontier.schedule.review import to_fix
from frontier.schedule.scheduler import Scheduler

LISTENING = 0.1  # seconds between two looks in the inbox
WATCHING = 0.3  # and at the tickets
LANDINGS_PER_PACK = 50

Chore = Callable[[], Awaitable[None]]


class Driver:
    def __init__(self, runner: JobRunner, scheduler: Scheduler, board: Board, dispatcher: Dispatcher) -> None:
        self._runner = runner
        self._journal = runner.journal
        self._scheduler = scheduler
        self._board = board
        self._dispatcher = dispatcher
        self._forerunner = Forerunner(runner, board, dispatcher)
        self._control = Control(runner.journal, board, runner.project.secrets)
        self._unpacked: list[Landing] = []
        self._tasks: asyncio.TaskGroup | None = None  # while it drives
        self._steps: dict[OrderId, tuple[Order, asyncio.Task[Event]]] = {}
        self._ended: asyncio.Queue[OrderId | None] = asyncio.Queue()  # None: the baseline

    async def drive(self, begin: Callable[[], Sequence[Instruction]], baseline: Chore | None = None) -> None:
        """Obey what `begin` returns, and all that follows from it or from the user. Raises what `baseline` does."""
        try:
            async with asyncio.TaskGroup() as self._tasks:
                if baseline:
                    self._scheduler.awaits_baseline = True
                    self._tasks.create_task(self._pass(baseline))
                await self._loop(self._tasks, begin())
        except* Refusal as refusals:
            raise refusals.exceptions[0] from None

    async def _loop(self, tasks: asyncio.TaskGroup, first: Sequence[Instruction]) -> None:
        self._obey(first)
        chores = [
            tasks.create_task(_repeat(self.take_requests, LISTENING)),
            tasks.create_task(_repeat(self._look_at_tickets, WATCHING)),
        ]
        while await self._has_more_to_do():
            order = await self._ended.get()
            if order is None:
                self._obey(self._scheduler.baseline_passed())
                continue
            event = self._event_of(order)
            self._journal.write(event)
            self._obey(self._scheduler.handle(event))
        for chore in chores:
            chore.cancel()

    async def _pass(self, baseline: Chore) -> None:
        try:
            async with self._runner.deadline.for_work():
                await baseline()
        except Halt as halt:
            if not self._runner.deadline.is_reached:
                raise
            # Raising would cancel eager workers before their work is committed. No merge can begin any more.
            self._scheduler.standings.halt(str(halt))
        await self._look_at_tickets()
        self._ended.put_nowait(None)

    async def take_requests(self) -> None:
        for request in self._control.requests():
            self._journal.write(request)
            self._board.hear_of(request.ticket)
            self._obey(self._scheduler.handle(request))
        await self._control.tidy()

    def replan(self, replan: Replan) -> None:
        self._obey(self._scheduler.handle(replan))

    async def _look_at_tickets(self) -> None:
        if self._board.look_again:
            await self._board.look_again(None)

    async def _has_more_to_do(self) -> bool:
        """What the user has said in the last moment is not left for the next run."""
        if not self._scheduler.busy:
            await self.take_requests()
            for _ in range(2):  # a saved file counts once it is the same at two looks
                await self._look_at_tickets()
            await self.take_requests()  # an edit may be an answer
        return self._scheduler.busy

    def _obey(self, instructions: Sequence[Instruction]) -> None:
        for instruction in instructions:
            self._journal.write(instruction)
            if isinstance(instruction, Order):
                self._start(instruction)
            elif isinstance(instruction, Foreseen):
                self._forerunner.obey(instruction)
            elif isinstance(instruction, Cancel):
                self._cancel(instruction)
            elif isinstance(instruction, TicketPlanned):
                self._assign_fixes(instruction)
            elif isinstance(instruction, FinishTicket) and instruction.outcome is Outcome.ACCEPTED:
                self._accept(instruction.ticket)

    def _start(self, order: Order) -> None:
        assert self._tasks
        step = self._tasks.create_task(self._dispatcher.carry_out(order))
        step.add_done_callback(lambda _: self._ended.put_nowait(order.order))
        self._steps[order.order] = order, step

    def _cancel(self, cancel: Cancel) -> None:
        """A lane can be dropped at any point. A worktree holds somebody's work, so only its jobs are ended."""
        order, step = self._steps[cancel.order]
        if isinstance(order, Advance):
            step.cancel()
            return
        self._runner.interrupt(cancel)
        if isinstance(order, Work) and not cancel.spares_commands:  # it may be waiting for a `setup` begun ahead
            self._dispatcher.background.cancel(order.ticket)

    def _event_of(self, id: OrderId) -> Event:
        order, step = self._steps.pop(id)
        if not step.cancelled():
            return step.result()
        assert isinstance(order, Advance)
        return Setback(order.order, order.ticket, step_of(order), Cause.CANCELLED)

    def _assign_fixes(self, planned: TicketPlanned) -> None:
        assert self._board.scope
        self._board.assign([self._board.scope.assign_fixes(planned, to_fix(self._journal.state))])

    def _accept(self, id: TicketId) -> None:
        ticket = self._journal.history.tickets[id]
        assert self._tasks and ticket.landed and ticket.landed.candidate is not None
        files = frozenset(ticket.candidates[ticket.landed.candidate].candidate.changed)
        self._board.accept(self._board.assignments[id], files, ticket.landed.merge)
        self._board.last_merge[id] = files
        repo = self._runner.project.repo
        self._tasks.create_task(cleanup.after_landing(repo, self._journal, ticket, ticket.landed.new))
        self._unpacked.append(ticket.landed)
        if len(self._unpacked) == LANDINGS_PER_PACK:
            self._tasks.create_task(pack_files(repo, self._unpacked[0].old, ticket.landed.new))
            self._unpacked.clear()


async def _repeat(chore: Chore, seconds: float) -> NoReturn:
    while True:
        await asyncio.sleep(seconds)
        await chore()
