"""The trials that show whose fault a red candidate is."""

from dataclasses import dataclass

from frontier.errors import GitError, Halt
from frontier.git import merge as git_merge
from frontier.git import with_hooks
from frontier.model.assignments import Assignment, MergedWork
from frontier.model.events import Cause, Passed, Rejection, Step
from frontier.model.instructions import Advance
from frontier.steps import commands, remedies
from frontier.steps.effects import CommandFailed, Effects
from frontier.steps.lane import integration
from frontier.steps.lane.common import reset_for_commit
from frontier.steps.lane.merge import merge_branch
from frontier.steps.project import Project
from frontier.workspace.lanes import Lane


@dataclass(frozen=True)
class TrialRequest:
    order: Advance
    assignment: Assignment
    touched: tuple[MergedWork, ...] = ()  # the accepted tickets whose Validation the candidate has to pass too
    closed: str = ""  # the accepted commit with only the ticket's edit, if no baseline has tried such an edit
    passed_on_base: frozenset[str] = frozenset()  # the commands that have passed on the accepted commit before


async def control(request: TrialRequest, project: Project, lane: Lane, effects: Effects) -> Passed:
    """The same commands, or the same hooks, on the accepted commit."""
    order = request.order
    await lane.reset(order.base)
    await lane.make_cold()
    site = commands.site_on(project, lane, order.base)
    try:
        if order.red_at is Step.TEST:
            await commands.run_all(project, lane, effects, site, *(other.assignment for other in request.touched))
        else:
            await commands.set_up(project, lane, effects, site, [])
            await _run_hooks(request, project, lane)
    except Rejection as red:
        tip = await integration.tip_since(project, order.base)
        if tip != order.base:  # the user may have mended it already
            raise integration.moved(project, tip) from None
        if isinstance(red, CommandFailed) and red.script in request.passed_on_base:
            reason = f"{project.branch} is now red, at {order.base[:7]}: {red.reason} {remedies.PASSED_BEFORE}"
        else:
            reason = f"{project.branch} is red by itself, at {order.base[:7]}: {red.reason}"
        raise Rejection(
            Cause.OUTAGE, reason, red.detail, job=red.job, tip=order.base, timed_out=red.timed_out
        ) from None
    if request.closed:
        await _try_closed(request, project, lane, effects)
    return Passed(order.order, order.ticket, order.step)


async def as_built(request: TrialRequest, project: Project, lane: Lane, effects: Effects) -> Passed:
    """The same on the branch as its worker left it, without the work that has been accepted since."""
    order = request.order
    assignment = request.assignment
    if order.red_at is Step.MERGE:
        await reset_for_commit(project, lane, effects, assignment, order.fork)
        await merge_branch(order, assignment, project, lane, effects, order.fork)
    else:
        seen = [other.assignment for other in request.touched if await project.is_in(other, order.fork)]
        await lane.reset(order.head)
        await lane.make_cold()
        site = commands.site_on(project, lane, order.head, assignment)
        await commands.run_all(project, lane, effects, site, assignment, *seen)
    return Passed(order.order, order.ticket, order.step)


async def _run_hooks(request: TrialRequest, project: Project, lane: Lane) -> None:
    repo = project.repo
    assignment = request.assignment
    subject = assignment.subject_from(project.config.subjects.work)
    try:
        await git_merge.run_pre_merge_hook(repo, lane.path)
        await git_merge.run_message_hooks(
            repo, lane.path, assignment.merge_message(project.review_base), request.order.base
        )
        await with_hooks.commit(repo, lane.path, subject, "--allow-empty")
    except GitError as error:
        raise Rejection(Cause.RED, "A hook rejects even a commit that changes nothing.", error.output) from None


async def _try_closed(request: TrialRequest, project: Project, lane: Lane, effects: Effects) -> None:
    try:
        await commands.run_cold(project, lane, effects, request.closed)
    except Rejection as red:
        raise Halt(f"{remedies.CLOSING_IS_RED} {red.reason} {remedies.FOR_CLOSING}\n{red.detail}") from None
