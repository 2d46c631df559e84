"""Which step carries out which order. Every order comes here, and leaves as its event."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar

from frontier import pauses
from frontier.engine import cleanup, step_requests
from frontier.engine.job_runner import JobRunner, OrderEffects
from frontier.engine.plan.plan import Plan
from frontier.model.assignments import Assignment
from frontier.model.events import Abort, AbortReason, Cause, Event, Rejection, ReviewEvent, Step, TicketEvent
from frontier.model.ids import WHOLE_RUN, TicketId
from frontier.model.instructions import (
    Advance,
    Compare,
    CrossCheckEarly,
    DiscardWorktree,
    JudgeEarly,
    Order,
    PrefetchOrder,
    PrepareWorktree,
    Prove,
    Resolve,
    ReviewEarly,
    ReviewOrder,
    RunReview,
    TicketOrder,
    WarmUpLane,
    Work,
)
from frontier.model.tickets import TicketStatus
from frontier.steps import error_handling
from frontier.steps.branch.resolve import resolve
from frontier.steps.branch.work import prepare_worktree, work
from frontier.steps.effects import JobContext
from frontier.steps.lane.approve import approve
from frontier.steps.lane.blame import run_as_built, run_control
from frontier.steps.lane.cross_checks import cross_check_early
from frontier.steps.lane.inspect_tests import EarlyJudge, inspect_tests
from frontier.steps.lane.judge import judge, judge_early
from frontier.steps.lane.land import hold, land
from frontier.steps.lane.merge import merge
from frontier.steps.lane.review import review
from frontier.steps.lane.test import test
from frontier.steps.lane_jobs import set_up_lane
from frontier.steps.proof import prove
from frontier.steps.review.compare import compare
from frontier.steps.review.run_review import run_review
from frontier.text import join_items

SomeOrder = TypeVar("SomeOrder", bound=Order)
Result = TypeVar("Result")


async def run_order(order: Order, runner: JobRunner) -> Event:
    """Run the step that an order asks for, and return the event in which that step ends."""
    if isinstance(order, TicketOrder):
        return await error_handling.catch_ticket_errors(
            runner.project, order, _until_deadline(_run_ticket_step, order, runner)
        )
    if isinstance(order, ReviewOrder):
        return await error_handling.catch_review_errors(
            runner.project, order, _until_deadline(_run_review_step, order, runner)
        )
    return await error_handling.catch_prefetch_errors(
        runner.project, order, _until_deadline(_run_prefetch, order, runner)
    )


async def _until_deadline(
    step: Callable[[SomeOrder, JobRunner], Awaitable[Result]], order: SomeOrder, runner: JobRunner
) -> Result:
    """Run a step. At the deadline a lane is dropped, unless it is landing. In a worktree, only the jobs are ended."""
    if isinstance(order, Work | Resolve | PrepareWorktree | DiscardWorktree):
        runner.deadline.check()
        return await step(order, runner)
    if isinstance(order, Advance) and order.step in (Step.LAND, Step.HOLD):
        return await step(order, runner)
    async with runner.deadline.for_work():
        return await step(order, runner)


async def _run_ticket_step(order: TicketOrder, runner: JobRunner) -> TicketEvent:
    effects = OrderEffects(runner, order.order, order.ticket)
    names = order.exclusive if isinstance(order, Advance) else runner.plan.assignments[order.ticket].exclusive
    async with runner.hold_exclusive(order.order, names):
        if isinstance(order, Work):
            return await _run_work(order, runner, effects)
        if isinstance(order, Resolve):
            return await resolve(step_requests.resolve_request(order, runner.plan), runner.project, effects)
        return await _run_lane_step(order, runner, effects)


async def _run_work(order: Work, runner: JobRunner, effects: OrderEffects) -> TicketEvent:
    plan = runner.plan
    await _require_blockers(plan, order.ticket)
    worktree = cleanup.worktree_of(plan.history.tickets[order.ticket])
    if worktree and not (worktree.setup and worktree.exists_in(plan.project.repo)):
        await _discard_if_only_prepared(order.ticket, runner)
    if plan.history.requests:  # after `retry --fresh`, a remote may still have the old branch
        runner.worktree_maker.reserve(old.branch for old in plan.history.tickets.values() if old.abandoned)
    request = step_requests.work_request(order, plan)
    try:
        event = await work(request, plan.project, runner.worktree_maker, effects)
    except Rejection as rejection:
        if rejection.cause is Cause.QUESTION:  # an edit made meanwhile may be the answer
            await _abort_if_edit_is_unread(plan, order)
            _abort_if_wording_differs(plan, order.ticket, request.assignment.digest)
        raise
    if order.ahead and plan.decisions_for(request.assignment) != request.decisions:
        raise Abort(AbortReason.NEEDS_ACCEPTED_BASE, "You have decided something for its blocker meanwhile.")
    return event


async def _run_lane_step(order: Advance, runner: JobRunner, effects: OrderEffects) -> TicketEvent:
    """Run one step for a candidate, unless its ticket has been reworded since the merge."""
    plan = runner.plan
    if order.pauses:
        await asyncio.sleep(pauses.OUTAGE)
    hang = plan.state.timed_out_control
    if hang and hang.tip == order.base and order.step in (Step.TEST, Step.CONTROL):  # it would only hang again
        raise Rejection(hang.cause, hang.reason, hang.detail, job=hang.job, tip=hang.tip, timed_out=True)
    # A ticket is accepted against its wording at that very moment.
    if order.step in (Step.MERGE, Step.LAND, Step.HOLD):
        await _abort_if_edit_is_unread(plan, order)
    if order.candidate is not None:
        _abort_if_wording_differs(plan, order.ticket, plan.history.candidates[order.candidate].candidate.wording)
    project, lane = plan.project, runner.lanes.get(order.lane)
    match order.step:
        case Step.MERGE:
            await _require_blockers(plan, order.ticket)
            return await merge(step_requests.merge_request(order, plan), project, lane, effects)
        case Step.TEST:
            return await test(step_requests.candidate_request(order, plan), project, lane, effects)
        case Step.CONTROL:
            return await run_control(step_requests.trial_request(order, plan), project, lane, effects)
        case Step.AS_BUILT:
            return await run_as_built(step_requests.trial_request(order, plan), project, lane, effects)
        case Step.INSPECT:
            cross_check_lane = runner.lanes.for_cross_checks(order.lane)
            early = EarlyJudge(lane, replace(effects, early=True)) if _judges_beside_new_tests(order, runner) else None
            request = step_requests.candidate_request(order, plan)
            return await inspect_tests(request, project, cross_check_lane, effects, early)
        case Step.JUDGE:
            return await judge(step_requests.candidate_request(order, plan), project, lane, effects)
        case Step.REVIEW:
            return await review(step_requests.candidate_request(order, plan), project, lane, effects)
        case Step.APPROVE:
            assert runner.ask_user
            return await approve(step_requests.candidate_request(order, plan), project, runner.ask_user, effects.record)
        case Step.LAND:
            return await land(step_requests.land_request(order, plan), project, lane, effects)
        case Step.HOLD:
            return await hold(step_requests.land_request(order, plan), project, lane, effects)
    raise AssertionError(f"{order.step} is no step in a lane")


def _judges_beside_new_tests(order: Advance, runner: JobRunner) -> bool:
    """Return whether a candidate's new tests are tried beside its judge, so as to leave the machine to the check.

    In an eager run the judge is already beside the check. Under a cap, no call is spent that may have to be repeated.
    """
    config = runner.project.config
    may_overlap = config.lanes != 1 and not order.exclusive
    return config.judge and may_overlap and not config.eager and runner.throttle.max_calls is None


async def _run_review_step(order: ReviewOrder, runner: JobRunner) -> ReviewEvent:
    plan = runner.plan
    effects = OrderEffects(runner, order.order, WHOLE_RUN)
    if isinstance(order, Prove):
        landed = step_requests.tickets_to_prove(plan)
        async with runner.hold_exclusive(order.order, {name for each in landed for name in each.exclusive}):
            return await prove(order, landed, plan.state.red_proof, plan.project, runner.lanes.for_proof(), effects)
    if isinstance(order, Compare):
        return await compare(step_requests.compare_request(order, plan), plan.project)
    return await run_review(
        step_requests.review_request(order, plan), plan.project, runner.lanes.for_reviewers(), effects
    )


async def _run_prefetch(order: PrefetchOrder, runner: JobRunner) -> None:
    """Do the work that an order begins before it is needed."""
    plan = runner.plan
    match order:
        case PrepareWorktree() if plan.history.tickets[order.ticket].worktree is None:
            effects = OrderEffects(runner, order.order, order.ticket)
            slot = runner.lanes.spare_slot(order.position)
            await prepare_worktree(
                order, plan.assignments[order.ticket], slot, plan.project, runner.worktree_maker, effects
            )
        case DiscardWorktree():
            await _discard_if_only_prepared(order.ticket, runner)
        case WarmUpLane():
            await _warm_up_lane(order, runner)
        case JudgeEarly(test=beside):
            request = step_requests.candidate_request(beside, plan)
            effects = OrderEffects(runner, order.order, beside.ticket, early=True)
            await judge_early(request, plan.project, runner.lanes.for_early_judge(beside.lane), effects)
        case CrossCheckEarly(test=beside):
            request = step_requests.candidate_request(beside, plan)
            effects = OrderEffects(runner, order.order, beside.ticket, early=True)
            lane = runner.lanes.for_cross_checks(beside.lane)
            await cross_check_early(request, plan.project, lane, effects, not _judges_beside_new_tests(beside, runner))
        case ReviewEarly():
            await _review_early(order, runner)


async def _warm_up_lane(order: WarmUpLane, runner: JobRunner) -> None:
    lane = runner.lanes.for_early_judge(order.lane) if order.for_judge else runner.lanes.get(order.lane)
    if lane.is_set_up:  # by the baseline
        return
    await lane.reset(order.base)
    effects = OrderEffects(runner, order.order, WHOLE_RUN, early=True)
    await set_up_lane(runner.project, lane, effects, JobContext(lane.path, lane.slot), [])


async def _review_early(order: ReviewEarly, runner: JobRunner) -> None:
    """Take the review's two steps as if the order's candidates had landed, so that the answers are paid for."""
    candidates = [runner.plan.history.candidates[id].candidate for id in order.candidates]
    plan = runner.plan.as_if_landed(candidates)
    comparison = Compare(order.order, candidates[-1].commit)
    compared = await compare(step_requests.compare_request(comparison, plan), plan.project)
    if compared.diff.hash:
        request = step_requests.review_request(RunReview(order.order, compared.diff), plan)
        effects = OrderEffects(runner, order.order, WHOLE_RUN, early=True)
        await run_review(request, plan.project, runner.lanes.for_reviewers(), effects)


async def _discard_if_only_prepared(id: TicketId, runner: JobRunner) -> None:
    """Remove a ticket's worktree if it was made ahead, and never handed to the ticket."""
    ticket = runner.plan.history.tickets[id]
    if (planned := ticket.worktree) and planned.ahead:
        await cleanup.discard_prepared(runner.project.repo, runner.journal, ticket)
        if ticket.worktree is None:
            runner.worktree_maker.release(planned)


async def _require_blockers(plan: Plan, id: TicketId) -> None:
    """Raise a Rejection if the work of one of a ticket's blockers has left the branch during the run."""
    blockers = plan.assignments[id].blocked_by
    if not blockers or not plan.blocker_watcher:
        return
    missing = await plan.blocker_watcher.missing_tickets()
    gone: list[str] = [other for other in blockers if other in missing and not _is_dropped(plan.assignments[other])]
    if gone:
        what = f"The work of its blocker {join_items(gone)} is not on the branch."
        raise Rejection(Cause.WAIT, f"{what} Bring that back, or set the blocker to ready-for-agent.")


def _is_dropped(assignment: Assignment) -> bool:
    return assignment.ticket is not None and assignment.ticket.state is TicketStatus.DROPPED


async def _abort_if_edit_is_unread(plan: Plan, order: TicketOrder) -> None:
    """Raise Abort if the user may have edited a ticket since the plan was made. The loop then reads the edit."""
    watcher = plan.feature_watcher
    if watcher and await watcher.is_ticket_outdated(plan.project, plan.assignments[order.ticket], order.base):
        raise Abort(AbortReason.TICKET_CHANGED, "The tickets have been edited.")


def _abort_if_wording_differs(plan: Plan, id: TicketId, digest: str) -> None:
    """Raise Abort unless the plan still has the wording of a ticket that has this digest."""
    if plan.assignments[id].digest != digest:
        raise Abort(AbortReason.TICKET_CHANGED, "Its ticket has been edited.")
