"""The one commit that frontier adds to a worker's own: it holds the new tickets, and undoes edits to others."""

from frontier.git import merge, signing
from frontier.model.assignments import Assignment
from frontier.model.facts import Recorder
from frontier.steps.branch import new_tickets
from frontier.steps.project import Project
from frontier.workspace.worktree import Worktree


async def amend(
    project: Project, assignment: Assignment, worktree: Worktree, fork: str, head: str, record: Recorder
) -> str:
    """Returns the branch's head. Raises a Rejection for a ticket file that cannot land."""
    repo = project.repo
    changes = repo.objects.changes(fork, head)
    corrections = [
        *new_tickets.hold(project, assignment, worktree, changes, record),
        *new_tickets.hold_tk(project, assignment, changes, record),
    ]
    if not corrections:
        return head
    subject = assignment.subject_from(project.config.subjects.work)
    message = f"{subject}\n\nHold the new tickets, and leave the others as they were."
    new = await signing.commit_tree(repo, repo.objects.write_amended_tree(head, corrections), [head], message)
    await repo.run("update-ref", f"refs/heads/{worktree.branch}", new, head)
    await merge.restore_paths(repo, worktree.path, new, {change.path for change in corrections})
    return new
