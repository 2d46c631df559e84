"""The trials that show whose fault a red candidate is."""

from dataclasses import dataclass

from frontier.errors import GitError
from frontier.git import merge as git_merge
from frontier.model.assignments import Assignment, Merged
from frontier.model.events import Cause, Passed, Rejection, Step
from frontier.model.instructions import Advance
from frontier.steps import commands
from frontier.steps.effects import Effects
from frontier.steps.lane import integration
from frontier.steps.lane.common import reset_for_commit
from frontier.steps.lane.merge import merge_branch
from frontier.steps.project import Project
from frontier.workspace.lanes import Lane


@dataclass(frozen=True)
class TrialRequest:
    order: Advance
    assignment: Assignment
    touched: tuple[Merged, ...] = ()  # the accepted tickets whose Validation the candidate has to pass too


async def control(request: TrialRequest, project: Project, lane: Lane, effects: Effects) -> Passed:
    """The same commands, or the same hook, on the accepted commit."""
    order = request.order
    await lane.reset(order.base)
    site = commands.site_on(project, lane, order.base)
    try:
        if order.red_at is Step.MERGE:
            await commands.set_up(project, lane, effects, site, [])
            await _run_merge_hook(project, lane)
        else:
            await commands.run_all(project, lane, effects, site, *(other.assignment for other in request.touched))
    except Rejection as red:
        lane.distrust()
        tip = await integration.tip_since(project, order.base)
        if tip != order.base:  # the user may have mended it already
            raise integration.moved(project, tip) from None
        reason = f"{project.branch} is red by itself, at {order.base[:7]}: {red.reason}"
        raise Rejection(Cause.OUTAGE, reason, red.detail, job=red.job) from None
    return Passed(order.order, order.ticket, order.step)


async def as_built(request: TrialRequest, project: Project, lane: Lane, effects: Effects) -> Passed:
    """The same on the branch as its worker left it, without the work that has been accepted since."""
    order = request.order
    assignment = request.assignment
    if order.red_at is Step.MERGE:
        await reset_for_commit(project, lane, effects, assignment, order.fork)
        lane.distrust()
        await merge_branch(order, assignment, project, lane, effects, order.fork)
    else:
        seen = [other.assignment for other in request.touched if await project.is_in(other, order.fork)]
        await lane.reset(order.head)
        lane.distrust()
        site = commands.site_on(project, lane, order.head, assignment)
        await commands.run_all(project, lane, effects, site, assignment, *seen)
    return Passed(order.order, order.ticket, order.step)


async def _run_merge_hook(project: Project, lane: Lane) -> None:
    try:
        await git_merge.run_hook(project.repo, lane.path)
    except GitError as error:
        raise Rejection(Cause.RED, "The pre-merge-commit hook rejects it.", error.output) from None
