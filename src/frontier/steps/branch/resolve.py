"""The resolver's step: one agent's turn at a conflict, and the checks on its resolution."""

from collections import Counter
from dataclasses import dataclass, replace

from frontier.git import merge, worktrees
from frontier.git.objects import Change, Objects
from frontier.model import project_files
from frontier.model.assignments import Assignment, Decision
from frontier.model.events import Cause, Rejection, Resolved
from frontier.model.facts import CatchingUp
from frontier.model.instructions import Resolve
from frontier.model.reports import Report, Role, WorkerStatus
from frontier.steps.branch import catch_up
from frontier.steps.branch.installer import Installer
from frontier.steps.branch.leftovers import commit_leftovers
from frontier.steps.branch.vetting import find_marked_files
from frontier.steps.effects import AgentQuery, Effects, JobContext, ask_for_report
from frontier.steps.project import Project
from frontier.text import join_items, mentions_path, one_line
from frontier.workspace.path_policy import find_outside_footprint
from frontier.workspace.worktree import Worktree

_MAX_COMPARED_SIZE = 50 << 20  # bytes


@dataclass(frozen=True)
class ResolveRequest:
    """What a resolver's step is given."""

    order: Resolve
    assignment: Assignment
    worktree: Worktree
    conflict: CatchingUp
    others: tuple[Assignment, ...] = ()  # the accepted tickets on the other side of the conflict
    decisions: tuple[Decision, ...] = ()


async def resolve(request: ResolveRequest, project: Project, effects: Effects) -> Resolved:
    """Have the resolver finish a merge, then commit and check its resolution. Raises a Rejection."""
    worktrees.remove_stale_locks(project.repo, request.worktree.path, request.worktree.branch)
    worktree, order = request.worktree, request.order
    context = JobContext(
        worktree.path, order.slot, request.assignment.ticket, worktree.branch, order.base, worktree.excludes
    )
    installer = Installer(project, effects, context, request.worktree)
    if not project.changes_dependencies(request.conflict.base, request.conflict.conflicts):
        await installer.install()  # otherwise `setup` would only fail on the conflict markers
    context = replace(
        context, excludes=installer.worktree.excludes, generated_files=tuple(installer.worktree.generated_files)
    )
    report = await _ask_resolver(request, project, effects, context)
    if report.status in (WorkerStatus.TRIAGE, WorkerStatus.QUESTION):
        reason = f"The resolver could not settle its conflict: {one_line(report.summary, 300)}"
        raise Rejection(Cause.FATAL, reason, report.summary)
    if report.status is WorkerStatus.CHECKPOINT:
        raise Rejection(Cause.UNRESOLVED, "The resolver did not finish.", report.summary)
    head = await _commit_resolution(request, project, installer, report)
    edited = _find_edits_outside_conflicts(request, project, head)
    await _vet_resolution(request, project, report, head, edited)
    await catch_up.finish_merge(project.repo, request.worktree, effects.record, [change.path for change in edited])
    return Resolved(request.order.order, request.order.ticket)


async def _ask_resolver(request: ResolveRequest, project: Project, effects: Effects, context: JobContext) -> Report:
    """Ask the resolver to mend a conflict, and return its report."""
    order = request.order
    prompt = project.prompts.render(
        Role.RESOLVER,
        assignment=request.assignment,
        others=request.others,
        conflicts=request.conflict.conflicts,
        dropped=order.dropped,
        ours=request.conflict.head,
        theirs=request.conflict.base,
        note=order.note,
        decisions=request.decisions,
        setup=project.setup_in(context.path).script,
        signs_off=bool(project.repo.sign_off),
        **project.results_prompt_values(request.assignment),
        verify=project.checks_for(request.assignment, *request.others),
    )
    query = AgentQuery(Role.RESOLVER, f"resolve:{request.conflict.base}:{order.attempt}", prompt)
    return await ask_for_report(project, effects, context, query)


async def _commit_resolution(request: ResolveRequest, project: Project, installer: Installer, report: Report) -> str:
    """Commit the merge if the resolver has not, and return the branch's head."""
    repo = project.repo
    conflict = request.conflict
    if marked := find_marked_files(repo, request.worktree.path, conflict):
        raise Rejection(Cause.FATAL, f"The resolver left conflict markers in {join_items(marked)}.")
    if repo.has_hooks and merge.is_in_progress(request.worktree.path):
        await installer.install()
    record = installer.record
    try:
        head = await commit_leftovers(
            project, request.assignment, installer.worktree, record, report, conflict.conflicts
        )
    except Rejection as rejection:
        if rejection.by_hook:
            raise catch_up.hand_to_worker(conflict, rejection.detail, record) from None
        raise Rejection(Cause.FATAL, f"The resolution was refused. {rejection.reason}", rejection.detail) from None
    if not await repo.contains(head, conflict.base) or not await repo.contains(head, conflict.head):
        raise Rejection(Cause.FATAL, "The resolver abandoned the merge, or one side of it.", report.summary)
    return head


def _find_edits_outside_conflicts(request: ResolveRequest, project: Project, head: str) -> list[Change]:
    """Return the changes from git's own merge to the resolver's, in the files that had no conflict."""
    objects = project.repo.objects
    conflict = request.conflict
    merged = dict(conflict.merged)
    changes = []
    for path in sorted({*merged, *objects.changed_paths(conflict.head, head)} - set(conflict.conflicts)):
        change = Change(path, merged.get(path, objects.entry(conflict.head, path)), objects.entry(head, path))
        is_incoming = path not in merged and change.new == objects.entry(conflict.base, path)
        if change.old != change.new and not is_incoming and not project.files.is_ticket(path):
            changes.append(change)
    return changes


async def _vet_resolution(
    request: ResolveRequest, project: Project, report: Report, head: str, edited: list[Change]
) -> None:
    """Raise a Rejection if the resolver left the footprint, or dropped one side without saying so."""
    objects = project.repo.objects
    conflict = request.conflict
    footprint = request.assignment.footprint
    fork = await project.repo.merge_base(conflict.base, conflict.head)
    changes, _ = project.files.split_changes(conflict.base, head, footprint)
    changed_by_worker = set(objects.changed_paths(fork, conflict.head))  # the worker answers for its own strays
    if stray := find_outside_footprint(
        (change.path for change in changes if change.path not in changed_by_worker), footprint
    ):
        raise Rejection(Cause.FATAL, f"The resolver left the footprint: {join_items(stray)}.")
    lost = [path for path in conflict.conflicts if _picks_a_side(objects, conflict, fork, head, path)]
    lost += [change.path for change in edited if _undoes_a_side(objects, fork, change)]
    declared = "\n".join(report.deviations)
    if dropped := [path for path in lost if not mentions_path(declared, path)]:
        reason = f"The resolver dropped one side of {join_items(dropped)}."
        raise Rejection(Cause.ONE_SIDED, reason, report.summary, paths=tuple(dropped))


def _picks_a_side(objects: Objects, conflict: CatchingUp, fork: str, head: str, path: str) -> bool:
    """Return whether a conflicted file was resolved to one side's version, losing the other side's change."""
    before, result, ours, theirs = (
        _count_lines(objects, objects.entry(commit, path)) for commit in (fork, head, conflict.head, conflict.base)
    )
    return (result == ours and _is_change_lost(before, theirs, result)) or (
        result == theirs and _is_change_lost(before, ours, result)
    )


def _is_change_lost(before: Counter[bytes], side: Counter[bytes], result: Counter[bytes]) -> bool:
    """Return whether `result` lacks the lines that `side` added or, if it added none, has those that it deleted."""
    if side - before:
        return _lacks_an_addition(before, side, result)
    return _undoes_a_deletion(before, side, result)


def _lacks_an_addition(before: Counter[bytes], side: Counter[bytes], result: Counter[bytes]) -> bool:
    return any(result[line] < side[line] for line in side - before)


def _undoes_a_deletion(before: Counter[bytes], side: Counter[bytes], result: Counter[bytes]) -> bool:
    return any(result[line] > side[line] for line in before - side)


def _undoes_a_side(objects: Objects, fork: str, edit: Change) -> bool:
    """Return whether an edit to a cleanly merged file takes back some of what the merge brought."""
    original = objects.entry(fork, edit.path)
    if edit.new == original:
        return True
    if project_files.is_lock_file(edit.path):  # a lock file is meant to be generated again
        return False
    before, merged, result = (_count_lines(objects, entry) for entry in (original, edit.old, edit.new))
    return _lacks_an_addition(before, merged, result) or _undoes_a_deletion(before, merged, result)


def _count_lines(objects: Objects, entry: str) -> Counter[bytes]:
    """Return how often each line occurs in a file, since a change may add a line that the file has elsewhere."""
    content = objects.content(entry, max_bytes=_MAX_COMPARED_SIZE)
    if content is None:  # the file's entry then counts as its one line
        return Counter([entry.encode()] if entry else [])
    return Counter(line for line in content.splitlines() if line.strip())
