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
        board.task_files[order.ticket] = project.files.tasks_outside_git(assignment.ticket)
        has_new_task = not board.task_files[order.ticket] <= {file.path for file in assignment.files}
        if not project.files.edited_outside_git(assignment.files) and not has_new_task:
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
