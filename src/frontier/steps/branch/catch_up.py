"""Merging the latest accepted commit into a ticket's branch, as far as git can by itself."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import structs

from frontier.errors import GitError
from frontier.git import merge, snapshots, worktrees
from frontier.git.repo import Repo
from frontier.model.assignments import UNCHECKED_TRAILER, Assignment, MergedWork
from frontier.model.events import Cause, Rejection
from frontier.model.facts import CatchingUp, CaughtUp, Committed, Recorder, Replaying
from frontier.steps.branch import replay
from frontier.steps.branch.installer import Installer
from frontier.steps.branch.leftovers import commit_leftovers
from frontier.steps.branch.vetting import find_marked_files, footprint_rejection
from frontier.steps.project import Project
from frontier.text import join_items
from frontier.workspace import set_aside
from frontier.workspace.path_policy import find_outside_footprint
from frontier.workspace.worktree import Worktree


@dataclass(frozen=True)
class CatchUpRequest:
    """A ticket's worktree, and the accepted commit that is to be merged into it."""

    assignment: Assignment
    installer: Installer
    base: str
    accepted: Sequence[MergedWork]
    set_aside_folder: Path
    unfinished: CatchingUp | None = None  # the merge that an earlier try was in the middle of
    lineage: replay.Lineage = field(default_factory=replay.Lineage)
    as_is: bool = False  # the user has finished the work

    @property
    def worktree(self) -> Worktree:
        return self.installer.worktree


async def catch_up(request: CatchUpRequest, project: Project, record: Recorder) -> CatchingUp | None:
    """Merge the accepted commit into a branch. Return the merge, left in progress, if it needs the resolver.

    A REFUSED rejection means that the worker must put its worktree in order first, and a RACED one that a hook wants
    something of it before the merge can be committed.
    """
    repo = project.repo
    worktree = request.worktree
    if request.unfinished:
        if not await _awaits_resolver(repo, worktree, request.unfinished):
            await _undo_merge(repo, worktree, request.unfinished, request.set_aside_folder, record)
        elif request.as_is and not find_marked_files(repo, worktree.path, request.unfinished):
            await commit_leftovers(
                project, request.assignment, worktree, record, resolved=request.unfinished.conflicts, everything=True
            )
            await finish_merge(repo, worktree, record)
        else:
            await _refuse_stray_conflicts(request, repo, request.unfinished, record)
            return request.unfinished
    head = await _save_leftovers(request, project, record)
    replaced = await replay.find_replaced_base(project, request.lineage, request.base, head)
    incoming = await replay.make_replacement_base(project, replaced, request.base, head) if replaced else request.base
    if not await repo.contains(head, incoming):
        conflict = await _merge_or_record_conflict(
            request, project, CatchingUp(request.assignment.id, head, incoming), record
        )
        if conflict:
            return conflict
    if replaced:  # the ticket's own commits move to the real base
        record(Replaying(request.assignment.id, request.base))
        head = await repo.branch_tip(worktree.branch)
        replayed = await replay.replay(project, request.assignment, head, incoming, request.base)
        await repo.run("update-ref", "-m", "frontier: replay", f"refs/heads/{worktree.branch}", replayed, head)
        record(Committed(request.assignment.id, replayed))
    await restage_unchecked_work(repo, worktree, request.base)
    return None


async def _save_leftovers(request: CatchUpRequest, project: Project, record: Recorder) -> str:
    """Commit what is uncommitted in the worktree, and return the branch's head."""
    try:
        return await commit_leftovers(project, request.assignment, request.worktree, record, everything=request.as_is)
    except Rejection as rejection:
        if not rejection.by_hook:
            raise
        head = await project.repo.branch_tip(request.worktree.branch)
        if not await replay.find_replaced_base(project, request.lineage, request.base, head):
            raise
    # The hook may be objecting to the very base that is about to be replaced.
    return await commit_leftovers(project, request.assignment, request.worktree, record, unchecked=True)


async def restage_unchecked_work(repo: Repo, worktree: Worktree, base: str) -> None:
    """Stage all a branch's work again, to be committed in the usual way, if no hook has seen one of its commits."""
    if not repo.has_hooks:
        return
    head = await repo.branch_tip(worktree.branch)
    if head and await repo.run_text("rev-list", f"--grep=^{UNCHECKED_TRAILER}: ", head, f"^{base}"):
        await repo.run("reset", "--quiet", "--soft", await repo.merge_base(base, head), cwd=worktree.path)


async def _merge_or_record_conflict(
    request: CatchUpRequest, project: Project, intent: CatchingUp, record: Recorder
) -> CatchingUp | None:
    """Make the merge. If it has conflicts, record them with the tickets that they are with, and return that."""
    repo = project.repo
    worktree = request.worktree
    conflicts = await _run_merge(request, project, intent, record)
    if not conflicts:
        await finish_merge(repo, worktree, record)
        return None
    touching = (other for other in request.accepted if not other.files.isdisjoint(conflicts))
    others = [
        other.assignment.id
        for other in touching  # in a merge of other people's commits, the tickets are this side
        if request.assignment.incoming or await _causes_conflict(project, other, intent.head, conflicts)
    ]
    merged = await merge.read_merged_entries(repo, worktree.path)
    intent = structs.replace(intent, conflicts=tuple(conflicts), others=tuple(others), merged=tuple(merged.items()))
    record(intent)
    await _refuse_stray_conflicts(request, repo, intent, record)
    return intent


async def _causes_conflict(project: Project, other: MergedWork, head: str, conflicts: list[str]) -> bool:
    """Return whether a ticket's changes are among those that git cannot merge, not merely in the same files."""
    objects = project.repo.objects
    for id in other.merges:
        if await project.repo.contains(head, id):
            continue
        parent = objects.commit(id).parents[0]
        for path in conflicts:
            before, ours, theirs = (objects.entry(commit, path) for commit in (parent, head, id))
            if theirs not in (before, ours) and not objects.merge_entries(before, ours, theirs):
                return True
    return not other.merges


def hand_to_worker(intent: CatchingUp, output: str, record: Recorder) -> Rejection:
    """Give a merge that a hook has rejected to the worker, and return the Rejection that says so."""
    record(CaughtUp(intent.ticket))
    reason = "A hook rejects the merge of accepted work into its branch. That merge is staged, and not committed."
    return Rejection(Cause.RACED, reason, output, tip=intent.base, by_hook=True)


async def finish_merge(repo: Repo, worktree: Worktree, record: Recorder, edited: Sequence[str] = ()) -> None:
    """Record that a catch-up merge is committed, and update the submodules."""
    record(CaughtUp(worktree.planned.ticket, tuple(edited)))
    await worktrees.update_submodules(repo, worktree.path, repo.root)


async def _run_merge(request: CatchUpRequest, project: Project, intent: CatchingUp, record: Recorder) -> list[str]:
    """Run `git merge`, unless it would overwrite uncommitted files, and return the paths in conflict."""
    repo = project.repo
    assignment = request.assignment
    cwd = request.worktree.path
    fork = await repo.merge_base(intent.base, intent.head)
    incoming = set(repo.objects.changed_paths(fork, intent.base))
    dirty = await repo.status(cwd)
    from_setup = {path for path in incoming if request.worktree.is_unchanged_since_setup(path)}
    if clash := sorted(incoming.intersection(dirty.paths) - from_setup):
        reason = f"Uncommitted files outside its footprint are in the way of accepted work: {join_items(clash)}."
        raise Rejection(Cause.REFUSED, reason, "Undo them, or report needs-triage if the work needs them.")
    added = (path for path in incoming - from_setup if not repo.objects.entry(intent.head, path))
    in_the_way = (path for path in added if (cwd / path).is_file())
    ignored = sorted(path for path in in_the_way if not project.files.is_copy_or_dependency(cwd, intent.head, path))
    if ignored:
        reason = f"Ignored files are in the way of accepted work: {join_items(ignored)}."  # git would overwrite them
        raise Rejection(Cause.REFUSED, reason, "Move them, or delete them if they are not needed.")
    await repo.run_on_paths("restore", "--staged", paths=dirty.changed, cwd=cwd)
    await merge.restore_paths(repo, cwd, intent.head, from_setup)
    if project.changes_dependencies(intent.base, incoming):
        request.installer.mark_outdated()
    record(intent)
    if intent.base == assignment.incoming:  # both sides are accepted work, so neither's edits are dropped
        protected, message = [], assignment.subject
    else:
        dropped = [] if assignment.incoming else project.files.split_changes(fork, intent.head, assignment.footprint)[1]
        protected = [change.path for change in dropped if change.path in incoming]
        message = assignment.subject_from(project.config.subjects.catch_up)
    install_step = project.install_step_for(request.installer.reinstall, intent.base, incoming)
    try:
        return await merge.merge(repo, cwd, merge.MergeSpec(intent.base, message, protected, intent.base), install_step)
    except merge.MergeRejected as error:
        raise hand_to_worker(intent, error.output, record) from None
    except GitError as error:
        await _undo_merge(repo, request.worktree, intent, request.set_aside_folder, record)
        raise Rejection(Cause.FATAL, "git could not merge accepted work into it.", error.output) from None


async def _undo_merge(repo: Repo, worktree: Worktree, intent: CatchingUp, folder: Path, record: Recorder) -> None:
    """Restore the files of a merge that was cut off. What git cannot make again stays, or is moved to `folder`."""
    cwd = worktree.path
    worktrees.remove_stale_locks(repo, cwd, worktree.branch)
    status = await repo.status(cwd)
    if status.head == intent.head and not intent.conflicts:
        objects = repo.objects
        fork = await repo.merge_base(intent.base, intent.head)
        # Nothing was staged when the merge began, and git writes the index last. So if a file is staged, git has
        # written it whole, and any difference from the index is somebody's edit.
        staged = {path for path, letters in status.changed.items() if letters[0] != "."}
        edited = {path for path in staged if status.changed[path][1] != "."}
        written = {*objects.changed_paths(fork, intent.base), *staged, *status.unmerged} - edited
        snapshot = await snapshots.create(repo, cwd, status, written.intersection(status.paths))

        def can_be_made_again(path: str) -> bool:
            before, ours, theirs = (objects.entry(commit, path) for commit in (fork, intent.head, intent.base))
            return objects.entry(snapshot.tree, path) in ("", ours, theirs, objects.merge_entries(before, ours, theirs))

        unknown = [path for path in written if path in snapshot.left_out or not can_be_made_again(path)]
        set_aside.move_files(worktree, sorted(path for path in unknown if (cwd / path).is_file()), folder, record)
        await repo.run("merge", "--quit", cwd=cwd)
        await merge.restore_paths(repo, cwd, intent.head, written)
        await repo.run_on_paths("reset", "--quiet", paths=edited, cwd=cwd)
    record(CaughtUp(intent.ticket))


async def _awaits_resolver(repo: Repo, worktree: Worktree, intent: CatchingUp) -> bool:
    """Return whether a merge had conflicts and has not been aborted. A committed one is still to be checked."""
    if not intent.conflicts:
        return False
    if merge.is_in_progress(worktree.path):
        return True
    return await repo.contains(await repo.resolve("HEAD", worktree.path), intent.base)


async def _refuse_stray_conflicts(request: CatchUpRequest, repo: Repo, intent: CatchingUp, record: Recorder) -> None:
    """Abort the merge and raise a Rejection if a conflict is outside the footprint, which binds a resolver too."""
    stray = find_outside_footprint(intent.conflicts, request.assignment.footprint)
    if not stray:
        return
    worktrees.remove_stale_locks(repo, request.worktree.path, request.worktree.branch)
    await repo.run("merge", "--abort", cwd=request.worktree.path)
    record(CaughtUp(intent.ticket))
    refusal = footprint_rejection(request.assignment, stray)
    fork = await repo.merge_base(intent.base, intent.head)
    if set(stray) <= set(repo.objects.changed_paths(fork, intent.head)):
        raise refusal  # the worker's own edits, which the worker can take back
    raise Rejection(Cause.FATAL, f"Its conflict is outside its footprint: {join_items(stray)}.", refusal.detail)
