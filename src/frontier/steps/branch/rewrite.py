"""After the user has rewritten the integration branch, only a ticket's own commits may follow it."""

import asyncio
import itertools
import re
from dataclasses import dataclass

from frontier.git.objects import Commit
from frontier.git.repo import Repo
from frontier.model.assignments import EAGER_TRAILER
from frontier.steps.project import Project
from frontier.workspace.worktree import Worktree

_LATEST_MOVES = 200  # of the integration branch, from its reflog
_WRITTEN = re.compile(r"commit|revert|frontier")  # how a reflog's entry begins
_MADE_AGAIN = ("frontier: carry over", "frontier: drop dependencies")
_COPIED = re.compile(r"cherry-pick|am:|[^:(]*\((pick|continue|squash|fixup|reword)\)")


@dataclass(frozen=True)
class Lineage:
    """What the ledger knows of a ticket's branch."""

    bases: frozenset[str] = frozenset()  # the commits that it began at or took in, which are not its own
    heads: frozenset[str] = frozenset()  # where its workers left it


async def dropped_base(project: Project, worktree: Worktree, lineage: Lineage, base: str, head: str) -> str:
    """The latest commit that the ticket's branch took from the integration branch and that has gone from it, or ""."""
    repo = project.repo
    last = repo.objects.commit(head)
    if head == base or (last.parents == (base,) and head not in lineage.bases and not last.trailer(EAGER_TRAILER)):
        return ""
    tip = await repo.tip(project.branch)
    if not tip or not await repo.contains(tip, base):  # no landing will follow, and the next invocation looks again
        return ""
    # The worker may have taken in commits that frontier never saw. The reflog has those.
    only_here, former_tips, gone = await asyncio.gather(
        _stamps(repo, "--topo-order", head, f"^{tip}"),
        _former_tips(project),
        _gone(repo, lineage, tip),
    )
    bases = lineage.bases | {id for id in only_here if repo.objects.commit(id).trailer(EAGER_TRAILER)}
    suspects = [id for id, stamp in only_here.items() if id in bases or id in former_tips or stamp in gone]
    if not suspects:
        return ""
    own, rebased = await _made_in(repo, worktree, lineage)
    for id in suspects:
        is_copy = only_here[id] in gone and id not in own
        # The user may have merged some of its own commits, to try them, and undone that.
        is_taken_in = id in former_tips and id not in own | rebased | lineage.heads
        if id in bases or is_copy or is_taken_in:
            return id
    return ""


async def last_taken_in(project: Project, lineage: Lineage, head: str, fork: str) -> str:
    """The latest commit that a branch has of the integration branch. That is `fork`, unless some were dropped."""
    only_here = (await project.repo.text("rev-list", "--topo-order", head, f"^{fork}")).split()
    taken_in = lineage.bases | (await _former_tips(project) - lineage.heads)
    return next((id for id in only_here if id in taken_in), fork)


async def _former_tips(project: Project) -> set[str]:
    ref = f"refs/heads/{project.branch}"
    return set((await project.repo.ask("reflog", "show", "--format=%H", f"-n{_LATEST_MOVES}", ref, "--")).split())


async def _stamps(repo: Repo, *revisions: str) -> dict[str, str]:
    """Of each commit, what a rebase leaves as it is."""
    rows = await repo.text("rev-list", "--no-commit-header", "--format=%H %at %ae %s", *revisions, "--")
    return {row[:40]: row[41:] for row in rows.split("\n") if row}


async def _gone(repo: Repo, lineage: Lineage, tip: str) -> set[str]:
    """The stamps of the dropped commits, by which to know the copies that a worker's rebase makes of them."""
    bases = [base for base in lineage.bases if repo.objects.has(base) and not await repo.contains(tip, base)]
    return set((await _stamps(repo, "--first-parent", *bases, f"^{tip}")).values()) if bases else set()


async def _made_in(repo: Repo, worktree: Worktree, lineage: Lineage) -> tuple[set[str], set[str]]:
    """The commits that were written on the ticket's branch, and those that were copied onto it."""
    refs = ("HEAD", f"refs/heads/{worktree.branch}")
    rows = (await repo.ask("log", "--walk-reflogs", "--format=%H %gs", *refs, "--", cwd=worktree.path)).split("\n")
    written = {row[:40] for row in rows if _WRITTEN.match(row, 41)}
    # frontier makes a ticket's commits again several at a time, and the reflog has only the last of them.
    for tip in (row[:40] for row in rows if row.startswith(_MADE_AGAIN, 41)):
        ids = (commit.id for commit in repo.objects.first_parents(tip))
        written.update(itertools.takewhile(lambda id: id not in lineage.bases, ids))
    return written, {row[:40] for row in rows if _COPIED.match(row, 41)}


async def stand_in(project: Project, dropped: str, base: str, head: str) -> str:
    """A commit that has `base`'s tree and follows `dropped`. Merging it makes the rewrite an ordinary change."""
    repo = project.repo
    tree = repo.objects.tree_id(base)
    taken_in = await repo.merge_base(head, base)
    if taken_in and not await repo.contains(dropped, taken_in):  # the worker has merged accepted work by itself
        return repo.objects.scratch_commit(tree, dropped, taken_in)
    if repo.objects.tree_id(dropped) == tree:
        return dropped
    return repo.objects.scratch_commit(tree, dropped)


async def carry_over(project: Project, worktree: Worktree, merged: str, base: str, subject: str) -> str:
    """Make the branch's own commits again on `base`, once it has `merged` the stand-in. Returns its new head.

    Its tree stays the same, so nothing changes in the worktree.
    """
    repo = project.repo
    head = await repo.tip(worktree.branch)
    ids = await repo.text("rev-list", "--topo-order", "--reverse", "--no-merges", head, f"^{merged}", f"^{base}")
    pending = [repo.objects.commit(id) for id in ids.split()]
    new = base
    while pending and (tree := _applied(project, pending[0], new)):
        original = pending.pop(0)
        new = await repo.commit_tree(tree, [new], original.message, copy_of=original.id)
    if repo.objects.tree_id(new) != repo.objects.tree_id(head):
        message = "\n".join(commit.message for commit in pending) or subject
        new = await repo.commit_tree(
            repo.objects.tree_id(head), [new], message, copy_of=pending[0].id if pending else ""
        )
    await repo.run("update-ref", "-m", "frontier: carry over", f"refs/heads/{worktree.branch}", new, head)
    return new


def _applied(project: Project, commit: Commit, onto: str) -> str:
    """Its tree on another parent, or "" if a file that it changes differs there and so may hold what was dropped."""
    objects = project.repo.objects
    changes = objects.changes(commit.parents[0] if commit.parents else "", commit.id)
    if any(objects.entry(onto, change.path) != change.old for change in changes):
        return ""
    return objects.amended_tree(onto, changes)
