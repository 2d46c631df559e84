"""Which step carries out which order."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from frontier import pauses
from frontier.engine import cleanup, inputs
from frontier.engine.ahead.tasks import Background
from frontier.engine.board import Board
from frontier.engine.job_runner import JobRunner, OrderEffects
from frontier.model.assignments import Assignment
from frontier.model.events import Cause, Event, Rejection, ReviewEvent, Step, TicketEvent
from frontier.model.ids import WHOLE_RUN, TicketId
from frontier.model.instructions import Advance, Compare, Order, Prove, Resolve, ReviewOrder, TicketOrder, Work
from frontier.steps import outcome
from frontier.steps.branch.resolve import resolve
from frontier.steps.branch.work import work
from frontier.steps.lane.approve import AskUser, approve
from frontier.steps.lane.blame import as_built, control
from frontier.steps.lane.judge import judge
from frontier.steps.lane.land import hold, land
from frontier.steps.lane.merge import merge
from frontier.steps.lane.review import review
from frontier.steps.lane.test import test
from frontier.steps.project import Project
from frontier.steps.proof import prove
from frontier.steps.review.compare import compare
from frontier.steps.review.run_review import hear
from frontier.workspace.lanes import Lane
from frontier.workspace.worktree import WorktreeMaker

REVIEW = ("review",)  # the place of the review's lanes, for work in the background

AnOrder = TypeVar("AnOrder", bound=Order)
AnEvent = TypeVar("AnEvent", bound=Event)


class Dispatcher:
    def __init__(self, runner: JobRunner, board: Board, maker: WorktreeMaker, ask_user: AskUser | None) -> None:
        self._runner = runner
        self._history = runner.journal.history
        self._state = runner.journal.state
        self._board = board
        self.maker = maker
        self.background = Background()
        self._ask_user = ask_user
        self._lanes: dict[int, Lane] = {}

    @property
    def _project(self) -> Project:
        return self._runner.project

    def lane(self, number: int) -> Lane:
        if number not in self._lanes:
            self._lanes[number] = Lane(number, self._project.files, self._project.config, self._runner.journal.record)
        self._lanes[number].files = self._project.files
        return self._lanes[number]

    def twin_of(self, lane: int) -> int:
        """Where its candidate's judge works beside the check."""
        return self._project.config.most_lanes + lane

    def review_lanes(self) -> list[Lane]:
        """In an eager run the queue may still be using its own."""
        first = 2 * self._project.config.most_lanes + 1 if self._project.config.eager else 1
        return [self.lane(first + n) for n in range(len(self._project.config.review.lenses))]

    def slot_ahead(self, place: int) -> int:
        """A number for $FRONTIER_SLOT that no worker and no lane has."""
        return self._project.config.jobs + self._proof_lane + place

    @property
    def _proof_lane(self) -> int:
        return 2 * self._project.config.most_lanes + len(self._project.config.review.lenses) + 1

    async def discard(self, id: TicketId) -> None:
        """Remove its worktree, if that was only made ahead."""
        ticket = self._history.tickets[id]
        if (place := ticket.place) and place.ahead:
            await cleanup.discard(self._project.repo, self._runner.journal, ticket)
            if ticket.place is None:
                self.maker.forget(place)

    async def carry_out(self, order: Order) -> Event:
        if isinstance(order, TicketOrder):
            return await outcome.of_ticket(self._project, order, self._in_time(order, self._ticket_step))
        return await outcome.of_review(self._project, order, self._in_time(order, self._review_step))

    async def _in_time(self, order: AnOrder, step: Callable[[AnOrder], Awaitable[AnEvent]]) -> AnEvent:
        """At the deadline a lane is dropped, unless it is landing. In a worktree, only the jobs are ended."""
        if isinstance(order, Work | Resolve):
            self._runner.deadline.check()
            return await step(order)
        if isinstance(order, Advance) and order.step in (Step.LAND, Step.HOLD):
            return await step(order)
        async with self._runner.deadline.for_work():
            return await step(order)

    async def _ticket_step(self, order: TicketOrder) -> TicketEvent:
        effects = OrderEffects(self._runner, order.order, order.ticket)
        if isinstance(order, Work):
            await self._check_blockers(order)
            await self._wait_for_worktree(order.ticket)
            if self._history.requests:  # after `retry --fresh`, a remote may still have the old branch
                self.maker.reserve(old.branch for old in self._history.tickets.values() if old.abandoned)
            request = inputs.to_work(order, self._board, self._history, self._state)
            try:
                return await work(request, self._project, self.maker, effects)
            except Rejection as rejection:
                if rejection.cause is Cause.QUESTION and await self._is_reworded(request.assignment):
                    raise Rejection(Cause.TOO_SOON, "Its worker has not seen the ticket as it reads now.") from None
                raise
        if isinstance(order, Resolve):
            return await resolve(inputs.to_resolve(order, self._board, self._history), self._project, effects)
        return await self._lane_step(order, effects)

    async def _is_reworded(self, assignment: Assignment) -> bool:
        if self._board.look_again:
            await self._board.look_again(assignment)
        return self._board.assignments[assignment.id].digest != assignment.digest

    async def _wait_for_worktree(self, id: TicketId) -> None:
        await self.background.wait_for(id)
        worktree = cleanup.worktree_of(self._history.tickets[id])
        if worktree and not (worktree.opened and worktree.exists_in(self._project.repo)):
            await self.discard(id)

    async def _wait_for_lane(self, order: Advance) -> None:
        await self.background.wait_for(order.lane)
        if order.step is Step.JUDGE or order.red_at:
            await self.background.wait_for(self.twin_of(order.lane))

    async def _check_blockers(self, order: TicketOrder) -> None:
        if self._board.check_blockers:
            await self._board.check_blockers(self._board.assignments[order.ticket])

    async def _check_wording(self, order: Advance) -> None:
        """A ticket is accepted against its wording at that moment."""
        if self._board.look_again and order.step in (Step.MERGE, Step.LAND, Step.HOLD):
            await self._board.look_again(self._board.assignments[order.ticket])
        if order.candidate is not None:
            wording = self._history.candidates[order.candidate].candidate.wording
            if wording != self._board.assignments[order.ticket].digest or order.ticket in self._board.recalled:
                raise Rejection(Cause.STALE, "Its ticket has been edited.")

    async def _lane_step(self, order: Advance, effects: OrderEffects) -> TicketEvent:
        if order.pauses:
            await asyncio.sleep(pauses.OUTAGE)
        hang = self._state.hang
        if hang and hang.tip == order.base and order.step in (Step.TEST, Step.CONTROL):  # it would only hang again
            raise Rejection(hang.cause, hang.reason, hang.detail, job=hang.job, tip=hang.tip, timed_out=True)
        await self._wait_for_lane(order)
        await self._check_wording(order)
        board, history, project = self._board, self._history, self._project
        lane = self.lane(order.lane)
        match order.step:
            case Step.MERGE:
                await self._check_blockers(order)
                return await merge(inputs.to_merge(order, board, history), project, lane, effects)
            case Step.TEST:
                return await test(inputs.to_examine(order, board, history, self._state), project, lane, effects)
            case Step.CONTROL:
                return await control(inputs.to_try(order, board, history, self._state), project, lane, effects)
            case Step.AS_BUILT:
                return await as_built(inputs.to_try(order, board, history, self._state), project, lane, effects)
            case Step.JUDGE:
                return await judge(inputs.to_examine(order, board, history, self._state), project, lane, effects)
            case Step.REVIEW:
                return await review(inputs.to_examine(order, board, history, self._state), project, lane, effects)
            case Step.APPROVE:
                assert self._ask_user
                request = inputs.to_examine(order, board, history, self._state)
                return await approve(request, project, self._ask_user, effects.record)
            case Step.LAND:
                return await land(inputs.to_land(order, board, history), project, lane, effects)
            case Step.HOLD:
                return await hold(inputs.to_land(order, board, history), project, lane, effects)
        raise AssertionError(f"{order.step} is no step in a lane")

    async def _review_step(self, order: ReviewOrder) -> ReviewEvent:
        effects = OrderEffects(self._runner, order.order, WHOLE_RUN)
        if isinstance(order, Prove):
            landed = inputs.to_prove(self._board, self._history)
            lane = self.lane(self._proof_lane)
            return await prove(order, landed, self._state.red_proof, self._project, lane, effects)
        assert self._board.scope
        if isinstance(order, Compare):
            decisions = inputs.decided_on_fixes(self._history, self._state)
            return await compare(order, self._board.scope.spec, decisions, self._project)
        lanes = self.review_lanes()
        for place in (REVIEW, *range(1, len(lanes) + 1)):
            await self.background.wait_for(place)
        request = inputs.to_review(order, self._board, self._history, self._state)
        return await hear(request, self._project, lanes, effects)
