"""Taking what `setup` wrote out of a ticket's work."""

from frontier.git.objects import Change, Objects, id_of
from frontier.model.assignments import Assignment
from frontier.model.facts import Rewrite
from frontier.steps.project import Project
from frontier.workspace.files import installed_directory
from frontier.workspace.worktree import Worktree


async def drop_dependencies(project: Project, assignment: Assignment, worktree: Worktree, fork: str, head: str) -> str:
    """Where git does not ignore a .venv or the like, `git add -A` commits it. Returns the branch's head.

    The commits are made again without it, since a later one would leave it in the history.
    """
    repo = project.repo
    found = {installed_directory(worktree.path, path) for path in repo.objects.paths(fork, head)} - {""}
    vendored = {path for path in found if repo.objects.entry(fork, path) or assignment.footprint.names(path)}
    removals = [Change(path, "", "") for path in found - vendored]
    if not removals:
        return head
    copies: dict[str, str] = {}
    for id in (await repo.text("rev-list", "--topo-order", "--reverse", head, f"^{fork}")).split():
        commit = repo.objects.commit(id)
        parents = [copies.get(parent, parent) for parent in commit.parents]
        copies[id] = await repo.commit_tree(
            repo.objects.amended_tree(id, removals), parents, commit.message, copy_of=id
        )
    await repo.run(
        "update-ref", "-m", "frontier: drop dependencies", f"refs/heads/{worktree.branch}", copies[head], head
    )
    await repo.on_paths("rm", "--cached", "-rqf", "--ignore-unmatch", paths=found - vendored, cwd=worktree.path)
    return copies[head]


def without_setup(project: Project, assignment: Assignment, worktree: Worktree, changes: list[Change]) -> list[Change]:
    rewrites = {rewrite.path: rewrite for rewrite in worktree.opened.rewrote} if worktree.opened else {}
    corrections = []
    for change in (change for change in changes if change.path in worktree.made):
        is_named = assignment.asks_for(change.path)
        if change.path not in rewrites:
            is_only_setups = id_of(change.new) == worktree.made[change.path] and not is_named
            wanted = change.old if is_only_setups else change.new
        elif is_named and len(changes) == 1:  # the ticket is about that very change
            wanted = change.new
        else:
            wanted = _subtracted(project.repo.objects, change, rewrites[change.path])
        if wanted != change.new:
            corrections.append(Change(change.path, change.new, wanted))
    return corrections


def _subtracted(objects: Objects, change: Change, rewrite: Rewrite) -> str:
    """The file's entry with the worker's changes, and without those of `setup`."""
    if change.new == rewrite.after:
        return change.old
    if not change.new or not rewrite.after:
        return change.new
    if _undone(objects, Change(change.path, "", change.old), rewrite) != change.old:
        return change.new  # accepted work has made the same change
    return _undone(objects, change, rewrite)


def _undone(objects: Objects, change: Change, rewrite: Rewrite) -> str:
    if not change.new:
        return ""
    if merged := objects.merged_entry(rewrite.after, change.new, rewrite.before):
        return merged
    # git takes changes to neighbouring lines for a conflict, so put back each line that `setup` replaced.
    before, after, now = (
        (objects.content(entry) or b"").splitlines(keepends=True)
        for entry in (rewrite.before, rewrite.after, change.new)
    )
    if len(before) != len(after):
        return change.new
    known = set(before)
    originals = {new: old for old, new in zip(before, after, strict=True) if new not in known}
    return objects.with_content(change, b"".join(originals.get(line, line) for line in now)).new
