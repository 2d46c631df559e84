"""The Markdown that an agent adds among the tickets: a document lands, and a ticket lands held."""

from frontier.errors import Refusal
from frontier.git.objects import Change
from frontier.model.assignments import Assignment
from frontier.model.events import Cause, Rejection
from frontier.model.facts import Recorder
from frontier.model.instructions import Notice
from frontier.model.tickets import Feature, Ticket, TicketStatus
from frontier.steps.project import Project
from frontier.tickets import edit
from frontier.tickets.feature import read_feature
from frontier.tickets.files import split_number_and_slug
from frontier.tickets.layout import MARKDOWN_SUFFIXES
from frontier.workspace.worktree import Worktree


def hold_tk(project: Project, assignment: Assignment, changes: list[Change], record: Recorder) -> list[Change]:
    """Those that `tk create` has put outside the feature. Nothing else is kept in that directory."""
    objects = project.repo.objects
    corrections = []
    for change in changes:
        file = project.repo.root / change.path
        is_new_ticket = not change.old and file.parent.name == ".tickets" and file.suffix == ".md"
        if is_new_ticket and not (project.feature and file.is_relative_to(project.feature.root)):
            text = (objects.content(change.new) or b"").decode(errors="surrogateescape")
            held = edit.set_status(text, "needs-triage")
            if held != text:
                corrections.append(objects.with_content(change, held.encode(errors="surrogateescape")))
            _report(project, assignment, change.path, record)
    return corrections


def _report(project: Project, assignment: Assignment, path: str, record: Recorder) -> None:
    what = f"{assignment.id}'s agent wrote the ticket {project.secrets.hide(path)}."
    record(Notice(f"{what} It will not run until you have set it to ready.", code="new-ticket-held"))


def hold(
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
        if change.path.lower().endswith(MARKDOWN_SUFFIXES)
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
        _refuse_if_it_disturbs(feature, now, part, change.path)
        if part.state in (TicketStatus.READY, TicketStatus.CLAIMED):
            held = edit.set_status(part.text, feature.triage_word).encode()
            corrections.append(project.repo.objects.with_content(change, held))
        _report(project, assignment, change.path, record)
    return corrections


def _is_new(project: Project, feature: Feature, path: str) -> bool:
    return (project.repo.root / path).relative_to(feature.root).as_posix() not in feature.skipped


def _refuse_if_it_disturbs(before: Feature, feature: Feature, new: Ticket, path: str) -> None:
    """A ticket that the worker has renamed is still in `before`, and will not go."""
    remedy = "If it is a document, give it a name with no number, and no status. Otherwise delete it, and say so."
    if new not in feature.tickets:
        raise Rejection(Cause.REFUSED, f"{path} would be read as a new task of a ticket.", remedy)
    number = split_number_and_slug(new.path.stem)[0]
    others = (other for other in (*before.tickets, *feature.tickets) if other is not new)
    if number and any(split_number_and_slug(other.path.stem)[0] == number for other in others):
        raise Rejection(Cause.REFUSED, f"{path} would be read as a second ticket {number}.", remedy)
    if problems := [str(problem) for problem in feature.problems if new.path.name in problem.where]:
        raise Rejection(Cause.REFUSED, f"{path} would be read as a ticket that has faults.", "\n".join(problems))
