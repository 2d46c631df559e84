"""Corrections that frontier commits on a ticket's branch, after its worker: to what `setup` wrote, and to tickets."""

from frontier.git import merge
from frontier.model.assignments import Assignment
from frontier.model.facts import Recorder
from frontier.steps.branch import new_tickets
from frontier.steps.branch.setup_changes import drop_dependencies, without_setup
from frontier.steps.project import Project
from frontier.workspace.worktree import Worktree


async def amend(
    project: Project, assignment: Assignment, worktree: Worktree, fork: str, head: str, record: Recorder
) -> str:
    """Returns the branch's head. Raises a Rejection for a ticket file that cannot land."""
    repo = project.repo
    head = await drop_dependencies(project, assignment, worktree, fork, head)
    changes = repo.objects.changes(fork, head)
    corrections = [
        *without_setup(project, assignment, worktree, changes),
        *new_tickets.hold(project, assignment, worktree, changes, record),
        *new_tickets.hold_tk(project, assignment, changes, record),
    ]
    if not corrections:
        return head
    subject = assignment.subject_from(project.config.subjects.work)
    message = f"{subject}\n\nLeave out what setup wrote, and hold new tickets."
    new = await repo.commit_tree(repo.objects.amended_tree(head, corrections), [head], message)
    await repo.run("update-ref", f"refs/heads/{worktree.branch}", new, head)
    paths = {change.path for change in corrections}
    needed = {path for path in paths if worktree.is_as_set_up(path)}  # by the next agent here
    await repo.on_paths("reset", "--quiet", paths=needed, cwd=worktree.path)
    await merge.take(repo, worktree.path, new, paths - needed)
    return new
