"""Whose work a retained branch is. A number alone does not say: tickets are renumbered, deleted and replaced."""

from collections.abc import Collection, Mapping

from frontier.engine.plan.plan import Plan
from frontier.model.assignments import Assignment
from frontier.model.facts import TicketsRenamed
from frontier.model.ids import TicketId
from frontier.model.instructions import Notice, TicketPlanned
from frontier.presence.survey import have_same_slug
from frontier.text import one_line
from frontier.workspace import names


def follow_renumbering(plan: Plan, assignments: Mapping[TicketId, Assignment]) -> None:
    """File each retained branch under the id that its ticket has now."""
    known = plan.history.tickets
    retained = [
        ticket for ticket in known.values() if ticket.worktree and not (ticket.planned.fix_round or ticket.abandoned)
    ]
    stay = {
        ticket.planned.ticket
        for ticket in retained
        if is_same_ticket(ticket.planned, assignments.get(ticket.planned.ticket))
    }
    moves: dict[TicketId, TicketId] = {}
    for ticket in retained:
        id = ticket.planned.ticket
        if id in stay:
            continue
        free = [other for other in assignments.values() if other.id not in stay and other.id not in moves.values()]
        renumbered = None if ticket.landed else _find_renumbered(ticket.planned, free)
        if renumbered:
            moves[id] = renumbered.id
        elif id in assignments:
            choices = map(TicketId, names.numbered_names(f"{id}-replaced"))
            moves[id] = next(name for name in choices if name not in known and name not in assignments)
            what = f"{id} is no longer the ticket {one_line(ticket.planned.title, 100)!r}, so it starts afresh."
            plan.record(Notice(f"{what} The old ticket's work is kept on {ticket.branch}.", code="ticket-replaced"))
    if moves:
        plan.record(TicketsRenamed(tuple(moves.items())))


def is_same_ticket(planned: TicketPlanned, assignment: Assignment | None) -> bool:
    """Return whether an assignment is the ticket that was planned. Its title or its file name may differ, not both."""
    if assignment is None or assignment.ticket is None:
        return False
    return planned.title == assignment.title or have_same_slug(planned.file, assignment.ticket.path.name)


def _find_renumbered(planned: TicketPlanned, assignments: Collection[Assignment]) -> Assignment | None:
    """Return the one assignment that is the planned ticket under another id, or None if there is not exactly one."""
    same = [other for other in assignments if other.title == planned.title]
    if not same:
        same = [other for other in assignments if is_same_ticket(planned, other)]
    return same[0] if len(same) == 1 else None
