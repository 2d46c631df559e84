"""Corrections that frontier commits on a ticket's branch, after its worker: to what `setup` wrote, and to tickets."""

from frontier.errors import Refusal
from frontier.git import merge
from frontier.git.objects import Change
from frontier.model.assignments import Assignment, fill_subject
from frontier.model.events import Cause, Rejection
from frontier.model.facts import Recorder
from frontier.model.instructions import Notice
from frontier.model.tickets import Feature, State, Ticket
from frontier.steps.project import Project
from frontier.text import names_file
from frontier.tickets import edit
from frontier.tickets.draft import split_name
from frontier.tickets.feature import read_feature
from frontier.tickets.layout import SUFFIXES
from frontier.workspace.worktree import Worktree


async def amend(
    project: Project, assignment: Assignment, worktree: Worktree, fork: str, head: str, record: Recorder
) -> str:
    """Returns the branch's head. Raises a Rejection for a ticket file that cannot land."""
    repo = project.repo
    changes = repo.objects.changes(fork, head)
    corrections = [
        *_without_setup(project, assignment, worktree, changes),
        *_tickets_held(project, assignment, worktree, changes, record),
    ]
    if not corrections:
        return head
    subject = fill_subject(project.config.subjects.work, assignment.id, assignment.title)
    message = f"{subject}\n\nLeave out what setup wrote, and hold new tickets."
    new = await repo.commit_tree(repo.objects.amended_tree(head, corrections), [head], message)
    await repo.run("update-ref", f"refs/heads/{worktree.branch}", new, head)
    paths = {change.path for change in corrections}
    needed = {path for path in paths if worktree.is_as_set_up(path)}  # by the next agent here
    await repo.on_paths("reset", "--quiet", paths=needed, cwd=worktree.path)
    await merge.take(repo, worktree.path, new, paths - needed)
    return new


def _without_setup(project: Project, assignment: Assignment, worktree: Worktree, changes: list[Change]) -> list[Change]:
    """A ticket that names such a file may be about that very change."""
    if not worktree.opened:
        return []
    objects = project.repo.objects
    made = dict(worktree.opened.made)
    rewrites = {rewrite.path: rewrite for rewrite in worktree.opened.rewrote}
    wording = "\n".join([assignment.brief, *(part.text for part in assignment.parts)])
    corrections = []
    for change in changes:
        if change.path not in made or names_file(wording, change.path):
            continue
        rewrite = rewrites.get(change.path)
        if rewrite is None:
            wanted = change.old if change.new[-40:] == made[change.path] else change.new
        elif change.new == rewrite.after:
            wanted = change.old
        elif objects.merged_entry(rewrite.after, change.old, rewrite.before) == change.old:
            wanted = objects.merged_entry(rewrite.after, change.new, rewrite.before) or change.new
        else:  # accepted work has made the same change
            wanted = change.new
        if wanted != change.new:
            corrections.append(Change(change.path, change.new, wanted))
    return corrections


def _tickets_held(
    project: Project, assignment: Assignment, worktree: Worktree, changes: list[Change], record: Recorder
) -> list[Change]:
    """Only the reader of tickets can tell one from a document, so it reads the worktree."""
    feature = project.feature
    if feature is None:
        return []
    directory = feature.root.relative_to(project.repo.root)
    unknown = {
        worktree.path / change.path: change
        for change in changes
        if change.path.lower().endswith(SUFFIXES)
        and (worktree.path / change.path).is_relative_to(worktree.path / directory)
        and not project.files.is_protected(change.path, assignment.footprint)
    }
    if not unknown:
        return []
    try:
        now = read_feature(worktree.path / directory, project.config.statuses)
    except Refusal as refusal:
        raise Rejection(Cause.REFUSED, "With its Markdown files, the tickets cannot be read.", str(refusal)) from None
    # One that the user has added since the start is as much theirs as the others.
    deleted = (change for change in unknown.values() if not change.new and project.files.is_ticket(change.path))
    corrections = [Change(change.path, "", change.old) for change in deleted if _is_new(project, feature, change.path)]
    for part in (part for ticket in now.tickets for part in (ticket, *ticket.tasks) if part.path in unknown):
        change = unknown[part.path]
        if change.old:
            corrections.append(Change(change.path, change.new, change.old))
            continue
        _refuse_if_it_disturbs(now, part, change.path)
        if part.state in (State.READY, State.CLAIMED):
            held = edit.set_status(part.text, feature.triage_word).encode()
            corrections.append(project.repo.objects.with_content(change, held))
        what = f"{assignment.id}'s agent wrote the ticket {project.secrets.hide(change.path)}."
        record(Notice(f"{what} It will not run until you have set it to ready."))
    return corrections


def _is_new(project: Project, feature: Feature, path: str) -> bool:
    return (project.repo.root / path).relative_to(feature.root).as_posix() not in feature.skipped


def _refuse_if_it_disturbs(feature: Feature, new: Ticket, path: str) -> None:
    remedy = "If it is a document, give it a name with no number, and no status. Otherwise delete it, and say so."
    if new not in feature.tickets:
        raise Rejection(Cause.REFUSED, f"{path} would be read as a new task of a ticket.", remedy)
    number = split_name(new.path.stem)[0]
    if number and any(other is not new and split_name(other.path.stem)[0] == number for other in feature.tickets):
        raise Rejection(Cause.REFUSED, f"{path} would be read as a second ticket {number}.", remedy)
    if problems := [str(problem) for problem in feature.problems if new.path.name in problem.where]:
        raise Rejection(Cause.REFUSED, f"{path} would be read as a ticket that has faults.", "\n".join(problems))
