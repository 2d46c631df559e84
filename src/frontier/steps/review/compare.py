"""Naming the change that is to be reviewed, so that a verdict holds for that one alone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from frontier.model.assignments import Assignment, Decision, digest
from frontier.model.events import Compared, Diff
from frontier.model.instructions import Compare
from frontier.steps.project import Project
from frontier.steps.review.scope import ReviewScope, bring_up_to_date
from frontier.tickets.edit import set_status, strip_comments


@dataclass(frozen=True)
class CompareRequest:
    """What the step that names the change under review is given."""

    order: Compare
    scope: ReviewScope
    spec: Sequence[Assignment]  # what the change was meant to do
    decisions: Sequence[Decision]  # the user's, on the review's findings


async def compare(request: CompareRequest, project: Project) -> Compared:
    """Return the hashes that identify the change under review and what was asked of it."""
    order, spec, decisions = request.order, request.spec, request.decisions
    objects = project.repo.objects
    base = await bring_up_to_date(project.repo, request.scope, project.branch, request.scope.start, order.head)
    files = [file for assignment in sorted(spec, key=lambda assignment: assignment.id) for file in assignment.files]
    diff = Diff(
        base=base,
        head=order.head,
        hash=objects.hash_change(base, order.head, project.files.is_ticket),
        spec=digest(*(_strip_progress(file.text) for file in files), *(decision.text for decision in decisions)),
        aside=tuple(filter(project.files.is_ticket, objects.changed_paths(base, order.head))),
    )
    return Compared(order.order, diff)


def _strip_progress(ticket: str) -> str:
    """Return a ticket's text without the status, ticks and comments that change as it is built."""
    text = strip_comments(set_status(ticket, "done"))
    return re.sub(r"\[[xX]\]", "[ ]", text).strip()
