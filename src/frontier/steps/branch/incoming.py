"""The branch of an assignment that takes in other people's commits, such as those of the base branch.

Those commits land as they are, also where they change tickets or settings. Only what agents add is vetted.
"""

from collections.abc import Collection

from frontier.git.tree_merge import write_merged_tree
from frontier.model.assignments import Assignment
from frontier.model.events import Cause, Rejection
from frontier.steps.branch.vetting import vet
from frontier.steps.project import Project
from frontier.text import join_items
from frontier.workspace.worktree import Worktree


async def vet_merge(
    project: Project, assignment: Assignment, worktree: Worktree, fork: str, head: str, deviations: Collection[str]
) -> None:
    """Raise a Rejection unless a branch has the incoming commits, and all that agents have added to them may land."""
    repo, incoming = project.repo, assignment.incoming
    if not await repo.contains(head, incoming):
        raise Rejection(Cause.REFUSED, f"Its branch no longer has {incoming[:12]}.", "Merge that commit again.")
    common = await repo.merge_base(fork, incoming)
    plain_merge = await write_plain_merge(project, assignment, fork)
    _, protected = project.files.split_changes(plain_merge, head, assignment.footprint)
    # Where both sides have changed a file, git or the resolver had to write it.
    contested = set(repo.objects.changed_paths(common, fork)) & set(repo.objects.changed_paths(common, incoming))
    if edited := [change.path for change in protected if change.path not in contested]:
        reason = f"It edits tickets or settings that the merge did not need edited: {join_items(edited)}."
        raise Rejection(Cause.REFUSED, reason, "Put them back as the merge had them.")
    await vet(project, assignment, worktree, plain_merge, head, deviations)


async def write_plain_merge(project: Project, assignment: Assignment, accepted: str) -> str:
    """Return a scratch merge of the incoming commit, with nothing by an agent. A file in conflict is theirs."""
    repo, incoming = project.repo, assignment.incoming
    tree = write_merged_tree(repo.objects, await repo.merge_base(accepted, incoming), accepted, incoming)
    return repo.objects.write_scratch_commit(tree, accepted, incoming, message=f"{assignment.subject}\n")
