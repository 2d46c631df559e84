"""The Markdown that an agent adds among the tickets: a document lands, and a ticket lands held."""

from frontier.errors import Refusal
from frontier.git import merge, signing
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


async def commit_ticket_corrections(
    project: Project, assignment: Assignment, worktree: Worktree, fork: str, head: str, record: Recorder
) -> str:
    """Add a commit that holds new tickets and undoes edits to others, if needed, and return the branch's head.

    This is the one commit that frontier adds to a worker's own. Raises a Rejection for a ticket that cannot land.
    """
    repo = project.repo
    changes = repo.objects.changes(fork, head)
    corrections = [
        *_correct_feature_tickets(project, assignment, worktree, changes, record),
        *_correct_tk_tickets(project, assignment, changes, record),
    ]
    if not corrections:
        return head
    subject = assignment.subject_from(project.config.subjects.work)
    message = f"{subject}\n\nHold the new tickets, and leave the others as they were."
    new = await signing.commit_tree(repo, repo.objects.write_amended_tree(head, corrections), [head], message)
    await repo.run("update-ref", f"refs/heads/{worktree.branch}", new, head)
    await merge.restore_paths(repo, worktree.path, new, {change.path for change in corrections})
    return new


def _correct_feature_tickets(
    project: Project, assignment: Assignment, worktree: Worktree, changes: list[Change], record: Recorder
) -> list[Change]:
    """Return the changes that hold a branch's new tickets, and undo its edits to those that the user has added.

    Only the reader of tickets can tell a ticket from a document, so the feature is read from the worktree.
    """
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
        in_worktree = read_feature(worktree.path / directory, project.config.statuses)
    except Refusal as refusal:
        raise Rejection(Cause.REFUSED, "With its Markdown files, the tickets cannot be read.", str(refusal)) from None
    # A ticket that the user has added since the start is protected like the others.
    deleted = (change for change in unknown.values() if not change.new and project.files.is_ticket(change.path))
    corrections = [
        Change(change.path, "", change.old)
        for change in deleted
        if _was_added_since_start(project, feature, change.path)
    ]
    for part in (part for ticket in in_worktree.tickets for part in (ticket, *ticket.tasks) if part.path in unknown):
        change = unknown[part.path]
        if change.old:
            corrections.append(Change(change.path, change.new, change.old))
            continue
        _refuse_invalid_ticket(feature, in_worktree, part, change.path)
        if part.state in (TicketStatus.READY, TicketStatus.CLAIMED):
            held = edit.set_status(part.text, feature.triage_word).encode()
            corrections.append(project.repo.objects.with_content(change, held))
        _record_held_ticket(project, assignment, change.path, record)
    return corrections


def _was_added_since_start(project: Project, feature: Feature, path: str) -> bool:
    """Return whether a file in the feature is not one that the first reading saw and skipped."""
    return (project.repo.root / path).relative_to(feature.root).as_posix() not in feature.skipped


def _refuse_invalid_ticket(before: Feature, after: Feature, new: Ticket, path: str) -> None:
    """Raise a Rejection if a new file would be read as a task, as a duplicate number or as a faulty ticket.

    Numbers in `before` count too, since a worker's renaming of a ticket is undone.
    """
    remedy = "If it is a document, give it a name with no number, and no status. Otherwise delete it, and say so."
    if new not in after.tickets:
        raise Rejection(Cause.REFUSED, f"{path} would be read as a new task of a ticket.", remedy)
    number = split_number_and_slug(new.path.stem)[0]
    others = (other for other in (*before.tickets, *after.tickets) if other is not new)
    if number and any(split_number_and_slug(other.path.stem)[0] == number for other in others):
        raise Rejection(Cause.REFUSED, f"{path} would be read as a second ticket {number}.", remedy)
    if problems := [str(problem) for problem in after.problems if new.path.name in problem.where]:
        raise Rejection(Cause.REFUSED, f"{path} would be read as a ticket that has faults.", "\n".join(problems))


def _correct_tk_tickets(
    project: Project, assignment: Assignment, changes: list[Change], record: Recorder
) -> list[Change]:
    """Return the changes that hold the tickets which `tk create` has put in .tickets, outside the feature.

    Nothing but tickets is kept in that directory.
    """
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
            _record_held_ticket(project, assignment, change.path, record)
    return corrections


def _record_held_ticket(project: Project, assignment: Assignment, path: str, record: Recorder) -> None:
    what = f"{assignment.id}'s agent wrote the ticket {project.secrets.hide(path)}."
    record(Notice(f"{what} It will not run until you have set it to ready.", code="new-ticket-held"))
