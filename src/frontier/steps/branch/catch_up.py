"""Merging the latest accepted commit into a ticket's branch, as far as git can by itself."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import structs

from frontier.errors import GitError
from frontier.git import merge, worktrees
from frontier.git.repo import Repo
from frontier.model.assignments import Assignment, Merged, fill_subject
from frontier.model.events import Cause, Rejection
from frontier.model.facts import CatchingUp, CaughtUp, Recorder
from frontier.steps.branch.leftovers import commit_leftovers
from frontier.steps.branch.vetting import outside_footprint
from frontier.steps.project import Project
from frontier.text import listed
from frontier.workspace.worktree import Worktree

_MERGE_WRITES = 60  # seconds within which git has written a merge's files


@dataclass(frozen=True)
class CatchUpRequest:
    assignment: Assignment
    worktree: Worktree
    base: str
    accepted: Sequence[Merged]
    unfinished: CatchingUp | None = None  # the merge that an earlier try was in the middle of
    unfinished_since: float = 0


async def catch_up(request: CatchUpRequest, project: Project, record: Recorder) -> CatchingUp | None:
    """Returns the merge, left in progress, if it needs the resolver.

    A REFUSED rejection means that the worker must put its worktree in order first.
    """
    repo = project.repo
    worktree = request.worktree
    if request.unfinished:
        if await _awaits_resolver(repo, worktree, request.unfinished):
            await _refuse_stray_conflicts(request, repo, request.unfinished, record)
            return request.unfinished
        await _take_back(repo, worktree, request.unfinished, request.unfinished_since, record)
    head = await commit_leftovers(project, request.assignment, worktree)
    if await repo.contains(head, request.base):
        return None
    intent = CatchingUp(request.assignment.id, head, request.base)
    conflicts = await _merge(request, project, intent, record)
    if not conflicts:
        await finish(repo, worktree, record)
        return None
    others = [other.assignment.id for other in request.accepted if not other.files.isdisjoint(conflicts)]
    merged = await merge.staged(repo, worktree.path)
    intent = structs.replace(intent, conflicts=tuple(conflicts), others=tuple(others), merged=tuple(merged.items()))
    record(intent)
    await _refuse_stray_conflicts(request, repo, intent, record)
    return intent


async def finish(repo: Repo, worktree: Worktree, record: Recorder, edited: Sequence[str] = ()) -> None:
    """Once the merge is committed."""
    record(CaughtUp(worktree.place.ticket, tuple(edited)))
    await worktrees.fill_submodules(repo, worktree.path, repo.root)


async def _merge(request: CatchUpRequest, project: Project, intent: CatchingUp, record: Recorder) -> list[str]:
    """Returns the paths in conflict."""
    repo = project.repo
    assignment = request.assignment
    cwd = request.worktree.path
    fork = await repo.merge_base(intent.base, intent.head)
    incoming = set(repo.objects.paths(fork, intent.base))
    dirty = await repo.status(cwd)
    if clash := sorted(incoming.intersection(dirty.paths)):
        reason = f"Uncommitted files outside its footprint are in the way of accepted work: {listed(clash)}."
        raise Rejection(Cause.REFUSED, reason, "Undo them, or report needs-triage if the work needs them.")
    await repo.on_paths("restore", "--staged", paths=dirty.changed, cwd=cwd)
    record(intent)
    began = time.time()
    on_both_sides = incoming.intersection(repo.objects.paths(fork, intent.head))
    protected = [path for path in on_both_sides if project.files.is_protected(path, assignment.footprint)]
    message = fill_subject(project.config.subjects.catch_up, assignment.id, assignment.title)
    try:
        return await merge.merge(repo, cwd, intent.base, message, protected, intent.base)
    except GitError as error:
        await _take_back(repo, request.worktree, intent, began, record)
        raise Rejection(Cause.FATAL, "git or a hook refused to merge accepted work into it.", error.output) from None


async def _awaits_resolver(repo: Repo, worktree: Worktree, intent: CatchingUp) -> bool:
    """It does unless the user or the resolver has aborted the merge. One that is committed is still to be checked."""
    if not intent.conflicts:
        return False
    if merge.in_progress(worktree.path):
        return True
    return await repo.contains(await repo.resolve("HEAD", worktree.path), intent.base)


async def _take_back(repo: Repo, worktree: Worktree, intent: CatchingUp, began: float, record: Recorder) -> None:
    """Undo whatever git had written of a merge that was cut off."""
    cwd = worktree.path
    worktrees.unlock(repo, cwd, worktree.branch)
    head = await repo.resolve("HEAD", cwd)
    if head == intent.head and not intent.conflicts:
        await repo.run("merge", "--quit", cwd=cwd)
        written_by_git = []
        for path in repo.objects.paths(await repo.merge_base(intent.base, head), intent.base):
            is_users = os.path.lexists(cwd / path) and (cwd / path).lstat().st_mtime > began + _MERGE_WRITES
            if not is_users:
                written_by_git.append(path)
        await merge.take(repo, cwd, head, written_by_git)
    record(CaughtUp(intent.ticket))


async def _refuse_stray_conflicts(request: CatchUpRequest, repo: Repo, intent: CatchingUp, record: Recorder) -> None:
    """A resolver keeps to the footprint too."""
    stray = [path for path in intent.conflicts if not request.assignment.footprint.allows(path)]
    if not stray:
        return
    worktrees.unlock(repo, request.worktree.path, request.worktree.branch)
    await repo.run("merge", "--abort", cwd=request.worktree.path)
    record(CaughtUp(intent.ticket))
    refusal = outside_footprint(request.assignment, stray)
    fork = await repo.merge_base(intent.base, intent.head)
    if set(stray) <= set(repo.objects.paths(fork, intent.head)):
        raise refusal  # its own edits, which it can take back
    raise Rejection(Cause.FATAL, f"Its conflict is outside its footprint: {listed(stray)}.", refusal.detail)
