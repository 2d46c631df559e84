"""What an eager ticket starts from: the accepted commit, with the work of its blockers that have not landed yet.

That commit never lands. Once they have, the ticket's own commits are carried over, as after any rewritten base.
"""

import contextlib
from collections.abc import Sequence

from frontier.git import additions
from frontier.git.objects import Change, Objects
from frontier.model.assignments import EAGER_TRAILER, Assignment, Merged
from frontier.model.events import Cause, Rejection
from frontier.model.facts import Grounded, Recorder
from frontier.model.instructions import Offer
from frontier.model.project_files import is_changelog
from frontier.steps.branch.rewrite import Lineage, last_taken_in
from frontier.steps.project import Project
from frontier.workspace.worktree import Worktree


def lay(project: Project, base: str, offers: Sequence[tuple[Offer, Assignment]]) -> tuple[str, list[Merged]]:
    """Returns the commit, and what each has brought to it. Raises a Rejection if they do not merge."""
    objects = project.repo.objects
    commit = base
    brought = []
    ids = ", ".join(offer.ticket for offer, _ in offers)
    message = f"The work of {ids}, which is not accepted yet\n\n{EAGER_TRAILER}: {ids}\n"
    for offer, assignment in offers:
        changes, _ = project.files.split_changes(offer.fork, offer.head, assignment.footprint)
        merged = [_on_top(objects, commit, change) for change in changes]
        commit = objects.scratch_commit(objects.amended_tree(commit, merged), base, message=message)
        brought.append(Merged(assignment, frozenset(change.path for change in changes)))
    return commit, brought


def _on_top(objects: Objects, commit: str, change: Change) -> Change:
    now = objects.entry(commit, change.path)
    if now in (change.old, change.new):
        return change
    entry = objects.merged_entry(change.old, now, change.new)
    if not entry and is_changelog(change.path):
        entry = additions.of_both(objects, change.old, now, change.new)
    if not entry:
        raise Rejection(Cause.TOO_SOON, f"Its blockers conflict in {change.path}.")
    return Change(change.path, now, entry)


async def restore(project: Project, worktree: Worktree, ground: str, lineage: Lineage, record: Recorder) -> str:
    """Put the groundwork back under a branch whose worker has amended, squashed or rebased it. Returns the groundwork.

    Else the blockers' code would pass for the ticket's own, or the ticket's own for theirs.
    """
    repo = project.repo
    objects = repo.objects
    head = await repo.tip(worktree.branch)
    if not objects.has(ground) or await repo.contains(head, ground):
        return ground
    laid = objects.commit(ground)
    fork = await repo.merge_base(await repo.tip(project.branch) or laid.parents[0], head) or laid.parents[0]
    fork = await last_taken_in(project, lineage, head, fork)
    ids = (await repo.text("rev-list", "--reverse", "--no-merges", head, f"^{fork}")).split()
    # An amended or rebased commit keeps its author. Whatever that one lacks, the worker has taken out.
    is_kept_whole = objects.author_variables(ground) in map(objects.author_variables, ids)
    still_there = []
    for change in objects.changes(laid.parents[0], ground):
        if is_kept_whole or _is_still_there(objects, change, fork, head):
            with contextlib.suppress(Rejection):  # accepted work has the last word on that file
                still_there.append(_on_top(objects, fork, change))
    ground = objects.scratch_commit(objects.amended_tree(fork, still_there), fork, message=laid.message)
    messages = (objects.commit(id).message for id in ids)
    own = [message for message in messages if f"{EAGER_TRAILER}: " not in message] or ["Work on the ticket"]
    record(Grounded(worktree.place.ticket, ground))
    again = await repo.commit_tree(objects.tree_id(head), [ground], "\n".join(own))
    await repo.run("update-ref", "-m", "frontier: restore", f"refs/heads/{worktree.branch}", again, head)
    return ground


def _is_still_there(objects: Objects, change: Change, fork: str, head: str) -> bool:
    """After a reset. Lines that the worker has changed again cannot be told, and count as there."""
    now = objects.entry(head, change.path)
    if now == objects.entry(fork, change.path):
        return False
    return objects.merged_entry(change.old, now, change.new) in ("", now)
