"""Replaying a ticket's own commits, when the base that it was given has been replaced.

The user may have rewritten the integration branch. Or the base was speculative: it had the tree of the candidate on
which an eager ticket started. Such a base never lands, so an eager ticket's commits are always replayed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from frontier.git import signing
from frontier.git.objects import Change, Commit, Objects
from frontier.model.assignments import UNACCEPTED_TRAILER, Assignment
from frontier.model.events import Candidate, Cause, Rejection
from frontier.steps.project import Project


@dataclass(frozen=True)
class Lineage:
    """What the ledger has recorded of a ticket's branch."""

    bases: frozenset[str] = frozenset()  # the commits that the branch was given to start from
    heads: frozenset[str] = frozenset()  # the ticket's own commits


async def find_replaced_base(project: Project, lineage: Lineage, base: str, head: str) -> str:
    """Return the latest commit that the branch at `head` was given and that the integration branch lacks, or "".

    `base` is the accepted commit.
    """
    repo = project.repo
    last = repo.objects.commit(head)
    if head == base or (last.parents == (base,) and head not in lineage.bases and not last.trailer(UNACCEPTED_TRAILER)):
        return ""
    tip = await repo.branch_tip(project.branch)
    if not tip or not await repo.contains(tip, base):  # no landing will follow, and the next invocation looks again
        return ""
    only_here = (await repo.run_text("rev-list", "--topo-order", head, f"^{tip}", "--")).split()
    own = lineage.heads.intersection(only_here)
    for id in only_here:
        # A clone with no ledger has only the trailer to go by.
        is_given = id in lineage.bases or repo.objects.commit(id).trailer(UNACCEPTED_TRAILER)
        # The user may have merged the ticket's own commits, to try them, and undone that.
        if is_given and not any([await repo.contains(id, commit) for commit in own]):
            return id
    return ""


async def make_replacement_base(project: Project, replaced: str, base: str, head: str) -> str:
    """Return a commit that has `base`'s tree and follows `replaced`. Merged, it makes a rewrite an ordinary change."""
    repo = project.repo
    tree = repo.objects.tree_id(base)
    taken_in = await repo.merge_base(head, base)
    if taken_in and not await repo.contains(replaced, taken_in):  # somebody has merged accepted work into the branch
        return repo.objects.write_scratch_commit(tree, replaced, taken_in)
    if repo.objects.tree_id(replaced) == tree:
        return replaced
    return repo.objects.write_scratch_commit(tree, replaced)


def make_speculative_base(project: Project, base: str, ahead: Sequence[Candidate]) -> str:
    """Return a new commit on the accepted one, with the tree of the last of these unlanded candidates.

    The candidate's own commits would not do: on a branch that is kept or pushed, they would pass for landed tickets.
    """
    ids = ", ".join(candidate.ticket for candidate in ahead)
    message = f"The work of {ids}, which is not accepted yet\n\n{UNACCEPTED_TRAILER}: {ids}\n"
    return project.repo.objects.write_scratch_commit(ahead[-1].tree, base, message=message)


async def refuse_if_base_is_lost(project: Project, speculative_base: str, head: str) -> None:
    """Raise a Rejection if a branch no longer stands on its speculative base, whose code would pass for its own."""
    if project.repo.objects.has(speculative_base) and not await project.repo.contains(head, speculative_base):
        short = speculative_base[:12]
        reason = f"Its branch no longer stands on {short}, the commit with its blockers' work."
        detail = (
            "That commit was amended, squashed or reset away. Put this ticket's own work on top of it, for example "
            f"with `git reset --soft {short}` and a new commit, and leave the blockers' work in place."
        )
        raise Rejection(Cause.REFUSED, reason, detail)


async def find_same_tree(project: Project, commit: str, tip: str) -> str:
    """Return the latest commit under `tip` that has the tree of `commit`, and is no ancestor of it, or ""."""
    repo = project.repo
    tree = repo.objects.tree_id(commit)
    others = (await repo.run_text("rev-list", "--first-parent", tip, f"^{commit}", "--")).split()
    return next((other for other in others if repo.objects.tree_id(other) == tree), "")


async def replay(project: Project, assignment: Assignment, head: str, old_base: str, new_base: str) -> str:
    """Make the commits from `old_base` to `head` again on `new_base`, and return the last. No ref is moved.

    The two bases have one tree, so the result has the tree of `head`. From the first commit that does not apply by
    itself, the rest become one.
    """
    repo = project.repo
    ids = await repo.run_text(
        "rev-list", "--topo-order", "--reverse", "--no-merges", head, f"^{old_base}", f"^{new_base}"
    )
    pending = [repo.objects.commit(id) for id in ids.split()]
    new = new_base
    while pending and (tree := _apply_commit(repo.objects, pending[0], new)):
        original = pending.pop(0)
        new = await signing.commit_tree(repo, tree, [new], original.message, copy_of=original.id)
    if repo.objects.tree_id(new) != repo.objects.tree_id(head):
        subject = assignment.subject_from(project.config.subjects.work)
        message = "\n".join(commit.message for commit in pending) or subject
        new = await signing.commit_tree(
            repo, repo.objects.tree_id(head), [new], message, copy_of=pending[0].id if pending else ""
        )
    return new


def _apply_commit(objects: Objects, commit: Commit, onto: str) -> str:
    """Return the tree that a commit gives on another parent, or "" if it conflicts there."""
    changes = []
    for change in objects.changes(commit.parents[0] if commit.parents else "", commit.id):
        now = objects.entry(onto, change.path)
        if now == change.old:
            changes.append(change)
        elif merged := objects.merge_entries(change.old, now, change.new):
            changes.append(Change(change.path, now, merged))
        else:
            return ""
    return objects.write_amended_tree(onto, changes)
