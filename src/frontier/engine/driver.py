"""The loop: every instruction and every event passes through here, and into the ledger before it has any effect."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence

from frontier.engine import cleanup
from frontier.engine.board import Board
from frontier.engine.journal import Journal
from frontier.git.repo import Repo
from frontier.model.events import Cause, Event, Setback
from frontier.model.ids import OrderId, TicketId
from frontier.model.instructions import Cancel, Instruction, Order, Outcome, Planned, Settle, TicketOrder, step_of
from frontier.schedule.review import to_fix
from frontier.schedule.scheduler import Scheduler

CarryOut = Callable[[Order], Coroutine[None, None, Event]]


class Driver:
    def __init__(self, repo: Repo, journal: Journal, scheduler: Scheduler, board: Board, carry_out: CarryOut) -> None:
        self._repo = repo
        self._journal = journal
        self._scheduler = scheduler
        self._board = board
        self._carry_out = carry_out
        self._steps: dict[OrderId, asyncio.Task[Event]] = {}
        self._ended: asyncio.Queue[Order] = asyncio.Queue()

    async def drive(self, instructions: Sequence[Instruction]) -> None:
        """Obey these, and all that follows from them."""
        async with asyncio.TaskGroup() as tasks:
            while True:
                for instruction in instructions:
                    self._journal.write(instruction)
                    self._obey(instruction, tasks)
                if not self._scheduler.busy:
                    return
                event = await self._next_event()
                self._journal.write(event)
                instructions = self._scheduler.handle(event)

    def _obey(self, instruction: Instruction, tasks: asyncio.TaskGroup) -> None:
        if isinstance(instruction, Order):
            step = tasks.create_task(self._carry_out(instruction))
            step.add_done_callback(lambda _: self._ended.put_nowait(instruction))
            self._steps[instruction.order] = step
        elif isinstance(instruction, Cancel):
            self._steps[instruction.order].cancel()
        elif isinstance(instruction, Planned):
            self._assign_fixes(instruction)
        elif isinstance(instruction, Settle) and instruction.outcome is Outcome.ACCEPTED:
            self._accept(instruction.ticket, tasks)

    async def _next_event(self) -> Event:
        order = await self._ended.get()
        step = self._steps.pop(order.order)
        if not step.cancelled():
            return step.result()
        assert isinstance(order, TicketOrder), "a review is never cancelled"
        return Setback(order.order, order.ticket, step_of(order), Cause.CANCELLED)

    def _assign_fixes(self, planned: Planned) -> None:
        assert self._board.scope
        self._board.assign([self._board.scope.assign_fixes(planned, to_fix(self._journal.state))])

    def _accept(self, id: TicketId, tasks: asyncio.TaskGroup) -> None:
        ticket = self._journal.history.tickets[id]
        assert ticket.landed and ticket.landed.candidate is not None
        files = frozenset(ticket.candidates[ticket.landed.candidate].candidate.changed)
        self._board.accept(self._board.assignments[id], files, ticket.landed.merge)
        self._board.last_merge[id] = files
        tasks.create_task(cleanup.after_landing(self._repo, self._journal, ticket, ticket.landed.new))
