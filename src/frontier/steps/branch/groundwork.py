"""What an eager ticket starts from: the accepted commit, with the work of its blockers that have not landed yet.

That commit never lands. Once they have, the ticket's own commits are replayed, as for any replaced base.
"""

from collections.abc import Sequence

from frontier.git import additions
from frontier.git.objects import Change, Objects
from frontier.model.assignments import EAGER_TRAILER, Assignment, Merged
from frontier.model.events import Cause, Rejection
from frontier.model.instructions import Offer
from frontier.model.project_files import is_changelog
from frontier.steps.branch.replay import Lineage
from frontier.steps.project import Project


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


async def refuse_if_rewritten(project: Project, ground: str, lineage: Lineage, head: str) -> None:
    """Raise a Rejection if a branch no longer stands on its groundwork, whose code would pass for the ticket's own."""
    if not project.repo.objects.has(ground):
        return
    # A kill may have come between the replay and the record that it is done.
    allowed = filter(project.repo.objects.has, (ground, *lineage.replayed_onto))
    if not any([await project.repo.contains(head, commit) for commit in allowed]):
        reason = f"Its branch no longer stands on {ground[:12]}, the commit with its blockers' work."
        detail = (
            "That commit was amended, squashed or reset away. Put this ticket's own work on top of it, for example "
            f"with `git reset --soft {ground[:12]}` and a new commit, and leave the blockers' work in place."
        )
        raise Rejection(Cause.REFUSED, reason, detail)
