"""Replaying a ticket's own commits, when the base that it was given has been replaced.

The user may have rewritten the integration branch, or the base was the work of blockers that have landed since.
"""

from dataclasses import dataclass

from frontier.git.objects import Change, Commit, Objects
from frontier.model.assignments import EAGER_TRAILER
from frontier.steps.project import Project
from frontier.workspace.worktree import Worktree


@dataclass(frozen=True)
class Lineage:
    """What the ledger has recorded of a ticket's branch."""

    bases: frozenset[str] = frozenset()  # the commits that it was given, which are not its own
    heads: frozenset[str] = frozenset()  # commits of its own
    replayed_onto: frozenset[str] = frozenset()  # accepted commits that may have taken its groundwork's place


async def replaced_base(project: Project, lineage: Lineage, base: str, head: str) -> str:
    """Return the latest commit that the branch at `head` was given and that the integration branch lacks, or "".

    `base` is the accepted commit.
    """
    repo = project.repo
    last = repo.objects.commit(head)
    if head == base or (last.parents == (base,) and head not in lineage.bases and not last.trailer(EAGER_TRAILER)):
        return ""
    tip = await repo.tip(project.branch)
    if not tip or not await repo.contains(tip, base):  # no landing will follow, and the next invocation looks again
        return ""
    only_here = (await repo.text("rev-list", "--topo-order", head, f"^{tip}", "--")).split()
    own = lineage.heads.intersection(only_here)
    for id in only_here:
        # A clone with no ledger has only the trailer to go by.
        is_given = id in lineage.bases or repo.objects.commit(id).trailer(EAGER_TRAILER)
        # The user may have merged the ticket's own commits, to try them, and undone that.
        if is_given and not any([await repo.contains(id, commit) for commit in own]):
            return id
    return ""


async def replacement(project: Project, replaced: str, base: str, head: str) -> str:
    """Return a commit that has `base`'s tree and follows `replaced`. Merged, it makes a rewrite an ordinary change."""
    repo = project.repo
    tree = repo.objects.tree_id(base)
    taken_in = await repo.merge_base(head, base)
    if taken_in and not await repo.contains(replaced, taken_in):  # somebody has merged accepted work into the branch
        return repo.objects.scratch_commit(tree, replaced, taken_in)
    if repo.objects.tree_id(replaced) == tree:
        return replaced
    return repo.objects.scratch_commit(tree, replaced)


async def replay(project: Project, worktree: Worktree, merged: str, base: str, subject: str) -> str:
    """Make the branch's own commits again on `base`, once it has `merged` the replacement. Returns its new head.

    Its tree stays the same, so nothing changes in the worktree. From the first commit that does not apply by itself,
    the rest become one.
    """
    repo = project.repo
    head = await repo.tip(worktree.branch)
    ids = await repo.text("rev-list", "--topo-order", "--reverse", "--no-merges", head, f"^{merged}", f"^{base}")
    pending = [repo.objects.commit(id) for id in ids.split()]
    new = base
    while pending and (tree := _applied(repo.objects, pending[0], new)):
        original = pending.pop(0)
        new = await repo.commit_tree(tree, [new], original.message, copy_of=original.id)
    if repo.objects.tree_id(new) != repo.objects.tree_id(head):
        message = "\n".join(commit.message for commit in pending) or subject
        new = await repo.commit_tree(
            repo.objects.tree_id(head), [new], message, copy_of=pending[0].id if pending else ""
        )
    await repo.run("update-ref", "-m", "frontier: replay", f"refs/heads/{worktree.branch}", new, head)
    return new


def _applied(objects: Objects, commit: Commit, onto: str) -> str:
    """Return the tree that a commit gives on another parent, or "" if it conflicts there."""
    changes = []
    for change in objects.changes(commit.parents[0] if commit.parents else "", commit.id):
        now = objects.entry(onto, change.path)
        if now == change.old:
            changes.append(change)
        elif merged := objects.merged_entry(change.old, now, change.new):
            changes.append(Change(change.path, now, merged))
        else:
            return ""
    return objects.amended_tree(onto, changes)
