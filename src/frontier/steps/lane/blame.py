"""The trials that show whose fault a red candidate is."""

from dataclasses import dataclass, replace

from frontier.errors import GitError, Halt
from frontier.git import merge as git_merge
from frontier.git import with_hooks
from frontier.model.assignments import Assignment, MergedWork
from frontier.model.events import Cause, Passed, Rejection, Step
from frontier.model.instructions import Advance
from frontier.steps import remedies
from frontier.steps.effects import CommandFailed, Effects
from frontier.steps.lane import integration_branch
from frontier.steps.lane.merge import merge_branch
from frontier.steps.lane_jobs import reset_cold, reset_for_commit, run_checks, run_checks_cold, set_up_lane
from frontier.steps.project import Project
from frontier.workspace.lanes import Lane


@dataclass(frozen=True)
class TrialRequest:
    """What a step that investigates a red candidate is given."""

    order: Advance
    assignment: Assignment
    touched: tuple[MergedWork, ...] = ()  # the accepted tickets whose Validation the candidate has to pass too
    closed_commit: str = ""  # the accepted commit with only the ticket's edit, if no baseline has tried such an edit
    passed_on_base: frozenset[str] = frozenset()  # the commands that have passed on the accepted commit before


async def run_control(request: TrialRequest, project: Project, lane: Lane, effects: Effects) -> Passed:
    """Run the red commands or hooks on the accepted commit. Raises an OUTAGE Rejection if they fail there too."""
    order = request.order
    if not order.may_be_red:
        await _check_accepted(request, project, lane, effects)
    if request.assignment.incoming and not request.assignment.decisions and order.red_at is Step.TEST:
        await _check_incoming(request, project, lane, effects)
    if request.closed_commit:
        await _check_closed_ticket(request, project, lane, effects)
    return Passed(order.order, order.ticket, order.step)


async def _check_accepted(request: TrialRequest, project: Project, lane: Lane, effects: Effects) -> None:
    order = request.order
    context = await reset_cold(project, lane, order.base)
    try:
        if order.red_at is Step.TEST:
            await run_checks(project, lane, effects, context, *(other.assignment for other in request.touched))
        else:
            await set_up_lane(project, lane, effects, context, [])
            await _run_hooks(request, project, lane)
    except Rejection as red:
        tip = await integration_branch.read_tip(project, order.base)
        if tip != order.base:  # the user may have mended it already
            raise integration_branch.moved_error(project, tip) from None
        if isinstance(red, CommandFailed) and red.script in request.passed_on_base:
            reason = f"{project.branch} is now red, at {order.base[:7]}: {red.reason} {remedies.PASSED_BEFORE}"
        else:
            reason = f"{project.branch} is red by itself, at {order.base[:7]}: {red.reason}"
        raise Rejection(
            Cause.OUTAGE, reason, red.detail, job=red.job, tip=order.base, timed_out=red.timed_out
        ) from None


async def run_as_built(request: TrialRequest, project: Project, lane: Lane, effects: Effects) -> Passed:
    """Repeat the red step on the branch as its worker left it, without the work accepted since."""
    order = request.order
    assignment = request.assignment
    if order.red_at is Step.MERGE:
        await reset_for_commit(project, lane, effects, assignment, order.fork)
        await merge_branch(order, assignment, project, lane, effects, order.fork)
    else:
        seen = [other.assignment for other in request.touched if await project.is_merged_in(other, order.fork)]
        context = await reset_cold(project, lane, order.head, assignment)
        context = replace(context, known_failures=project.test_results.known_at_start)  # it lacks the later mending
        await run_checks(project, lane, effects, context, assignment, *seen)
    return Passed(order.order, order.ticket, order.step)


async def _run_hooks(request: TrialRequest, project: Project, lane: Lane) -> None:
    """Run the hooks on a commit that changes nothing. Raises a Rejection if one objects."""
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


async def _check_incoming(request: TrialRequest, project: Project, lane: Lane, effects: Effects) -> None:
    """Make a merge wait if the commit that it takes in is red by itself, which is not this branch's to mend."""
    assignment = request.assignment
    context = await reset_cold(project, lane, assignment.incoming)
    if project.config.known_failures:  # whatever fails there is known, or is mended on this branch
        context = replace(context, known_failures=None)
    try:
        await run_checks(project, lane, effects, context)
    except Rejection as red:
        reason = f"What it merges, {assignment.incoming[:7]}, is red by itself: {red.reason}"
        remedy = "It is tried again with the next commit there. To have it mended here, `tell` it so."
        if project.config.results and not project.config.known_failures:
            remedy += " To merge it with its failing tests, pass --known-failures."
        raise Rejection(Cause.WAIT, f"{reason} {remedy}", red.detail, job=red.job) from None


async def _check_closed_ticket(request: TrialRequest, project: Project, lane: Lane, effects: Effects) -> None:
    """Raise Halt if the check fails on nothing but the edit that marks the ticket done."""
    try:
        await run_checks_cold(project, lane, effects, request.closed_commit)
    except Rejection as red:
        raise Halt(f"{remedies.CLOSING_IS_RED} {red.reason} {remedies.FOR_CLOSING}\n{red.detail}") from None
