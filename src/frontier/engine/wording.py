"""A ticket is accepted against its wording at that moment, so one that has been edited during the run is read again."""

from frontier.engine.board import Board
from frontier.model.assignments import Assignment
from frontier.model.instructions import Advance
from frontier.steps.project import Project
from frontier.workspace.lanes import Lane


async def refresh(order: Advance, project: Project, board: Board, lane: Lane, first_read_at: str) -> None:
    """Before a merge. Raises a Rejection if the ticket, as it now reads, must wait."""
    assignment = board.assignments[order.ticket]
    if not assignment.ticket or not board.reread:
        return
    read_at = board.read_at.get(order.ticket, first_read_at)
    if project.files.is_ignored(project.files.relative(assignment.ticket.path)):
        if not project.files.edited_outside_git(assignment.files) and not _has_new_task(assignment):
            return
        checkout = project.repo.root
    else:
        if _entries(project, assignment, read_at) == _entries(project, assignment, order.onto):
            return
        await lane.reset(order.onto)
        checkout = lane.path
    board.assign([board.reread(assignment, checkout, await project.repo.tracked(order.onto))])
    board.read_at[order.ticket] = order.onto


def _entries(project: Project, assignment: Assignment, commit: str) -> list[str]:
    """Of its files, and of the directory in which a new task would be."""
    paths = [project.files.relative(file.path) for file in assignment.files]
    return [project.repo.objects.entry(commit, path) for path in (*paths, paths[0].removesuffix(".md"))]


def _has_new_task(assignment: Assignment) -> bool:
    known = {file.path for file in assignment.files}
    return any(path not in known for path in assignment.files[0].path.with_suffix("").rglob("*.md"))
