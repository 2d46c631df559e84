"""Making a candidate: the ticket's own edit, and on that a `--no-ff` merge of its branch. So one check tests both."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import structs

from frontier.errors import GitError
from frontier.git import merge as git_merge
from frontier.git import worktrees
from frontier.model.assignments import Assignment, MergedWork
from frontier.model.events import Abort, AbortReason, Candidate, Cause, Passed, Rejection
from frontier.model.ids import CandidateId
from frontier.model.instructions import Advance
from frontier.steps.branch import replay
from frontier.steps.branch.vetting import footprint_rejection
from frontier.steps.effects import Effects, run_setup
from frontier.steps.lane import ticket_edits
from frontier.steps.lane_jobs import lane_context
from frontier.steps.project import Project
from frontier.text import join_items
from frontier.workspace import worktree_roots
from frontier.workspace.lanes import Lane
from frontier.workspace.path_policy import find_outside_footprint


@dataclass(frozen=True)
class MergeRequest:
    """What the step that makes a candidate is given."""

    order: Advance
    assignment: Assignment
    under: Sequence[MergedWork] = ()  # the accepted work, and the candidates ahead in the queue
    unticked: tuple[int, ...] = ()  # the criteria that the last judge left for a person; the others should be met
    had_conflicts: bool = False


async def merge(request: MergeRequest, project: Project, lane: Lane, effects: Effects) -> Passed:
    """Make a candidate in the lane, and return it in the event. Raises a Rejection at a conflict."""
    order = request.order
    assignment = request.assignment
    objects = project.repo.objects
    if order.speculative:
        order = await _replay_onto_blockers(order, assignment, project)
    start = await _commit_ticket_edit(request, project, lane, effects)
    commit = start if order.holds else await merge_branch(order, assignment, project, lane, effects, start)
    changed = tuple(objects.changed_paths(start, commit))
    if not changed and not order.holds and not assignment.incoming:
        if not assignment.undoes:
            _refuse_if_unprovable(assignment, project)
        elif request.had_conflicts:
            raise Rejection(Cause.FATAL, "Its conflict was resolved by keeping everything, so nothing is reverted.")
    candidate = Candidate(
        id=CandidateId(order.order),
        ticket=order.ticket,
        parent=order.onto,
        head=order.head,
        commit=commit,
        start=start,
        tree=objects.tree_id(commit),
        changed=changed,
        wording=assignment.digest,
        unticked=request.unticked,
        fork=order.fork,
    )
    touched = [other.assignment for other in request.under if other.is_touched_by(changed)]
    exclusive = assignment.exclusive.union(*(other.exclusive for other in touched if other.validation))
    sensitive = not assignment.undoes and any(other.sensitive for other in touched)
    return Passed(order.order, order.ticket, order.step, commit, candidate, tuple(sorted(exclusive)), sensitive)


async def _replay_onto_blockers(order: Advance, assignment: Assignment, project: Project) -> Advance:
    """Return the order with an eager ticket's commits on the commit that now has the tree which they were built on."""
    fork = await replay.find_same_tree(project, order.fork, order.onto)
    if not fork:
        raise Abort(AbortReason.NEEDS_ACCEPTED_BASE, "The candidate that it was built on has been replaced.")
    return structs.replace(
        order, head=await replay.replay(project, assignment, order.head, order.fork, fork), fork=fork
    )


async def _commit_ticket_edit(request: MergeRequest, project: Project, lane: Lane, effects: Effects) -> str:
    """Check out a commit that marks the ticket done or held, and return it."""
    assignment = request.assignment
    if request.order.holds:
        edits = ticket_edits.holding_edits(project, assignment)
        subject = project.config.subjects.hold
    else:
        edits = ticket_edits.closing_edits(project, assignment, request.unticked)
        subject = ticket_edits.closing_subject(project, assignment)
    message = assignment.subject_from(subject)
    return await ticket_edits.check_out_edited(project, lane, effects, assignment, request.order.onto, edits, message)


async def merge_branch(
    order: Advance, assignment: Assignment, project: Project, lane: Lane, effects: Effects, start: str
) -> str:
    """Merge the ticket's branch into `start`, which the lane holds. Return `start` if there is nothing to land."""
    repo = project.repo
    footprint = assignment.footprint
    kept, dropped = project.files.split_changes(order.fork, order.head, footprint)
    if assignment.incoming:  # other people's commits land whole, and even if they change nothing
        kept, dropped = [*kept, *dropped], []
    if stray := find_outside_footprint((change.path for change in kept), footprint):  # the Boundary was edited
        raise footprint_rejection(assignment, stray)
    if not kept and not assignment.incoming:
        return start
    worktree_roots.link_new_siblings(repo, order.head, [change.path for change in kept])

    async def install() -> None:
        await run_setup(project, effects, lane_context(lane, assignment))

    message = assignment.merge_message(project.review_base)
    spec = git_merge.MergeSpec(order.head, message, [change.path for change in dropped], start)
    install_step = project.install_step_for(install, order.head, [change.path for change in kept])
    try:
        conflicts = await _merge_with_cold_retry(lane, spec, install_step)
    except git_merge.MergeRejected as error:
        raise Rejection(Cause.RED, "A hook rejected its merge.", error.output, timed_out=error.timed_out) from None
    except GitError as error:
        raise Rejection(Cause.FATAL, "git could not merge it.", error.output) from None
    if conflicts:
        reason = f"It conflicts with accepted work in {join_items(conflicts, 4)}."
        raise Rejection(Cause.CONFLICT, reason, paths=tuple(conflicts))
    commit = repo.objects.commit(await worktrees.read_head(repo, lane.path))
    if commit.id != start and commit.parents != (start, order.head):  # the user may have merged it by hand
        raise Rejection(Cause.FATAL, "A hook changed its merge into some other commit.")
    await worktrees.apply_new_attributes(repo, lane.path, start, commit.id)
    return commit.id


async def _merge_with_cold_retry(
    lane: Lane, spec: git_merge.MergeSpec, install_step: git_merge.InstallStep | None
) -> list[str]:
    """Merge in a lane, and return the paths in conflict. If git fails, try once more in an emptied lane."""
    try:
        return await git_merge.merge(lane.files.repo, lane.path, spec, install_step)
    except git_merge.MergeRejected:
        raise
    except GitError:  # the branch may add a file that the lane has kept from `setup`, or as a cache
        await lane.make_cold()
        await lane.reset(spec.protected_source)
        return await git_merge.merge(lane.files.repo, lane.path, spec, install_step)


def _refuse_if_unprovable(assignment: Assignment, project: Project) -> None:
    """Raise a Rejection for a branch that changes nothing, unless a judge or the lead can find it done."""
    if not assignment.has_own_criteria:
        if assignment.decisions:  # the user may have ruled that the code is right. The lead will say.
            return
        raise Rejection(Cause.UNMET, "Its branch changes nothing.")
    if not project.config.judge:
        reason = "Its branch changes nothing, and with judge = false nothing can show that it is done."
        raise Rejection(Cause.UNMET, reason)
