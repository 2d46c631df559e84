"""Landing a candidate, or the note that a ticket needs triage: the tracker commit, then the branch moves."""

from functools import partial
from pathlib import Path

from frontier.errors import GitError, Halt
from frontier.git import merge, worktrees
from frontier.git.repo import literal
from frontier.model.assignments import Assignment, fill_subject
from frontier.model.events import Candidate, Passed
from frontier.model.facts import Edit, Landing
from frontier.steps.effects import Effects
from frontier.steps.lane import integration, tracker
from frontier.steps.lane.common import reset_for_commit
from frontier.steps.lane.tracker import HoldRequest, LandRequest
from frontier.steps.project import Project
from frontier.workspace.lanes import Lane


async def land(request: LandRequest, project: Project, lane: Lane, effects: Effects) -> Passed:
    order = request.order
    old = await integration.tip_since(project, order.base)
    if not project.files.same_code(order.base, old):
        raise integration.moved(project, old)
    lane.trust()
    merged = await _on_top_of(project, request.candidate, old)
    merge_commit = merged if merged != old else ""
    edits = tracker.closing(request, project, merge_commit)
    new = await _tracker_commit(
        project, lane, effects, request.assignment, merged, edits, project.config.subjects.close
    )
    landing = Landing(
        order.ticket, old, new, "", _to_ignored(project, edits), request.candidate.id, merge_commit, order.dissent
    )
    await integration.move(project, landing, effects)
    return Passed(order.order, order.ticket, order.step, new)


async def hold(request: HoldRequest, project: Project, lane: Lane, effects: Effects) -> Passed:
    order = request.order
    old = await integration.tip_since(project, order.base)
    edits = tracker.holding(request, project)
    new = await _tracker_commit(project, lane, effects, request.assignment, old, edits, project.config.subjects.hold)
    await integration.move(project, Landing(order.ticket, old, new, "", _to_ignored(project, edits)), effects)
    if not project.files.same_code(order.base, old):
        new = order.base  # the candidates behind must still find out that the user has committed
    return Passed(order.order, order.ticket, order.step, new)


def _to_ignored(project: Project, edits: list[Edit]) -> tuple[Edit, ...]:
    return tuple(edit for edit in edits if edit.file in project.files.ignored)


async def _on_top_of(project: Project, candidate: Candidate, tip: str) -> str:
    """The tested merge, made again if tracker commits have come under it. Hooks have seen its code and message."""
    objects = project.repo.objects
    if candidate.commit == candidate.parent:  # there was nothing to merge
        return tip
    if candidate.parent == tip:
        return candidate.commit
    since = objects.changes(candidate.parent, tip)
    assert all(project.files.is_ticket(change.path) for change in since), "only what was tested may land"
    tree = objects.amended_tree(candidate.commit, since)
    return await project.repo.commit_tree(tree, (tip, candidate.head), objects.commit(candidate.commit).message)


async def _tracker_commit(
    project: Project, lane: Lane, effects: Effects, assignment: Assignment, parent: str, edits: list[Edit], subject: str
) -> str:
    """It changes ticket files and nothing else. Returns `parent` if there is nothing to commit."""
    repo = project.repo
    objects = repo.objects
    message = fill_subject(subject, assignment.id, assignment.title)
    tracked = [edit for edit in edits if edit.file not in project.files.ignored]
    if not tracked:
        return parent
    as_read = {project.files.relative(part.path): part.text.encode() for part in assignment.parts}
    if repo.has_hooks or any(objects.read(parent, edit.file) != as_read[edit.file] for edit in tracked):
        await reset_for_commit(project, lane, effects, assignment, parent)
        return await _commit_in_lane(project, lane.path, parent, tracked, message)
    # No hook or filter has a say, so no worktree is needed. In a large repository that is a third of the landing.
    changes = [objects.rewritten(parent, edit.file, tracker.edited(as_read[edit.file], edit)) for edit in tracked]
    changes = [change for change in changes if change.old != change.new]
    if not changes:
        return parent
    return await repo.commit_tree(objects.amended_tree(parent, changes), [parent], message)


async def _commit_in_lane(project: Project, cwd: Path, parent: str, edits: list[Edit], message: str) -> str:
    repo = project.repo
    files = [edit.file for edit in edits if tracker.apply(cwd, edit)]
    if not files:
        return parent
    try:
        await merge.past_reformatting(partial(repo.commit, cwd, message, "--only", "--", *map(literal, files)))
    except GitError as error:
        what = "The commit that updates the ticket was rejected"
        raise Halt(f"{what}. Mend that, then run the same command again:\n{error.output}") from None
    commit = await worktrees.head(repo, cwd)
    if extra := [file for file in repo.objects.paths(parent, commit) if not project.files.is_ticket(file)]:
        await merge.take(repo, cwd, parent, extra)  # a hook's, and never tested
        await repo.commit(cwd, repo.objects.commit(commit).message, "--amend", "--no-verify", "--allow-empty")
        commit = await worktrees.head(repo, cwd)
    if repo.objects.commit(commit).parents != (parent,) or not project.files.same_code(parent, commit):
        raise Halt("A hook keeps adding untested changes to frontier's commits. Mend it, then run the same command.")
    return commit
