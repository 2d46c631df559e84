"""Carrying out what the scheduler foresees."""

import asyncio
from collections import defaultdict

from frontier.engine import inputs
from frontier.engine.board import Board
from frontier.engine.dispatch import REVIEW, Dispatcher
from frontier.engine.job_runner import JobRunner, OrderEffects
from frontier.model.ids import WHOLE_RUN, CandidateId, OrderId, TicketId
from frontier.model.instructions import (
    Advance,
    CallOff,
    Compare,
    Discard,
    Foreseen,
    JudgeEarly,
    Prepare,
    ReviewEarly,
    RunReview,
    WarmUp,
)
from frontier.steps import commands
from frontier.steps.branch.work import prepare
from frontier.steps.effects import JobContext
from frontier.steps.lane.judge import judge_early
from frontier.steps.review.compare import compare
from frontier.steps.review.run_review import hear

_NO_ORDER = OrderId(0)


class Forerunner:
    def __init__(self, runner: JobRunner, board: Board, dispatcher: Dispatcher) -> None:
        self._runner = runner
        self._history = runner.journal.history
        self._board = board
        self._dispatcher = dispatcher
        self._background = dispatcher.background
        self._preparing: dict[TicketId, asyncio.Task[None]] = {}
        self._early: dict[CandidateId, list[asyncio.Task[None]]] = defaultdict(list)

    def obey(self, instruction: Foreseen) -> None:
        start = self._background.start
        match instruction:
            case Prepare():
                self._preparing[instruction.ticket] = start(instruction.ticket, lambda: self._prepare(instruction))
            case Discard():
                self._preparing.pop(instruction.ticket).cancel()
                start(instruction.ticket, lambda: self._dispatcher.discard(instruction.ticket))
            case WarmUp():
                lane = self._dispatcher.twin_of(instruction.lane) if instruction.for_judge else instruction.lane
                start(lane, lambda: self._warm_up(lane, instruction.base))
            case JudgeEarly(beside=order):
                assert order.candidate is not None
                lane = self._dispatcher.twin_of(order.lane)
                self._early[order.candidate].append(start(lane, lambda: self._judge(order, lane)))
            case ReviewEarly(candidates=ids):
                self._early[ids[-1]].append(start(REVIEW, lambda: self._review(ids)))
            case CallOff():
                for task in self._early.pop(instruction.candidate):
                    task.cancel()

    async def _prepare(self, order: Prepare) -> None:
        if self._history.tickets[order.ticket].place is None:
            effects = OrderEffects(self._runner, None, order.ticket)
            slot = self._dispatcher.slot_ahead(order.place)
            assignment = self._board.assignments[order.ticket]
            await prepare(order, assignment, slot, self._runner.project, self._dispatcher.maker, effects)

    async def _warm_up(self, number: int, base: str) -> None:
        lane = self._dispatcher.lane(number)
        if lane.is_set_up:  # by the baseline
            return
        await lane.reset(base)
        effects = OrderEffects(self._runner, None, WHOLE_RUN, early=True)
        await commands.set_up(self._runner.project, lane, effects, JobContext(lane.path, lane.slot), [])

    async def _judge(self, order: Advance, number: int) -> None:
        request = inputs.to_examine(order, self._board, self._history, self._runner.journal.state)
        effects = OrderEffects(self._runner, None, order.ticket, early=True)
        await judge_early(request, self._runner.project, self._dispatcher.lane(number), effects)

    async def _review(self, ids: tuple[CandidateId, ...]) -> None:
        project = self._runner.project
        candidates = [self._history.candidates[id].candidate for id in ids]
        board = self._board.as_if_landed(candidates)
        assert board.scope
        decisions = inputs.decided_on_fixes(self._history, self._runner.journal.state)
        compared = await compare(Compare(_NO_ORDER, candidates[-1].commit), board.scope.spec, decisions, project)
        if compared.diff.hash:
            order = RunReview(_NO_ORDER, compared.diff)
            request = inputs.to_review(order, board, self._history, self._runner.journal.state)
            effects = OrderEffects(self._runner, None, WHOLE_RUN, early=True)
            await hear(request, project, self._dispatcher.review_lanes(), effects)
