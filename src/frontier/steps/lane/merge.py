"""Making a candidate: a `--no-ff` merge of a ticket's branch, away from the user's checkout."""

from collections.abc import Sequence
from dataclasses import dataclass

from frontier.errors import GitError
from frontier.git import merge as git_merge
from frontier.git import worktrees
from frontier.model.assignments import Assignment, Merged
from frontier.model.events import Candidate, Cause, Passed, Rejection
from frontier.model.ids import CandidateId
from frontier.model.instructions import Advance
from frontier.steps.effects import Effects
from frontier.steps.lane.common import reset_for_commit
from frontier.steps.project import Project
from frontier.text import listed
from frontier.workspace.lanes import Lane


@dataclass(frozen=True)
class MergeRequest:
    order: Advance
    assignment: Assignment
    under: Sequence[Merged] = ()  # what is accepted, and what is ahead of it in the queue


async def merge(request: MergeRequest, project: Project, lane: Lane, effects: Effects) -> Passed:
    order = request.order
    assignment = request.assignment
    objects = project.repo.objects
    await reset_for_commit(project, lane, effects, assignment, order.onto)
    commit = await _merge(request, project, lane)
    changed = tuple(objects.paths(order.onto, commit))
    if not changed and not assignment.has_own_criteria:
        raise Rejection(Cause.UNMET, "Its branch changes nothing.")
    if not changed and not project.config.judge:
        reason = "Its branch changes nothing, and with judge = false nothing can show that it is done."
        raise Rejection(Cause.UNMET, reason)
    candidate = Candidate(
        id=CandidateId(order.order),
        ticket=order.ticket,
        parent=order.onto,
        head=order.head,
        commit=commit,
        tree=objects.tree_id(commit),
        changed=changed,
        wording=assignment.digest,
    )
    touched = (other.assignment for other in request.under if other.is_touched_by(changed))
    exclusive = {name for other in touched if other.validation for name in other.exclusive}
    return Passed(order.order, order.ticket, order.step, commit, candidate, tuple(sorted(exclusive)))


async def _merge(request: MergeRequest, project: Project, lane: Lane) -> str:
    """A branch with nothing to land gets no merge commit."""
    order = request.order
    repo = project.repo
    kept, dropped = project.files.split_changes(order.fork, order.head, request.assignment.footprint)
    if not kept:
        return order.onto
    message = request.assignment.merge_message(project.review_base)
    unchanged = [change.path for change in dropped]
    try:
        conflicts = await git_merge.merge(repo, lane.path, order.head, message, unchanged, order.onto)
    except GitError as error:
        raise Rejection(Cause.FATAL, "git or a hook rejected its merge.", error.output) from None
    if conflicts:
        raise Rejection(Cause.CONFLICT, f"It conflicts with accepted work in {listed(conflicts, 4)}.")
    commit = repo.objects.commit(await worktrees.head(repo, lane.path))
    if commit.id != order.onto and commit.parents != (order.onto, order.head):  # the user may have merged it by hand
        raise Rejection(Cause.FATAL, "A hook changed its merge into some other commit.")
    return commit.id
