"""A plan's tickets, one a row, beside the rails that join them."""

from collections.abc import Iterator

from rich.cells import cell_len, set_cell_size

from frontier.model.tickets import Ticket
from frontier.report.plan_view import PlanView
from frontier.report.terminal.layout import WIDTH
from frontier.report.terminal.rails import rails
from frontier.text import count, listed, one_line

# By the part that a ticket has in the plan.
MARKS = {"starts": "●", "follows": "○", "waits": "!", "done": "✓", "dropped": "×", "outside": "·"}
LEGEND = {"starts": "starts now", "follows": "follows", "outside": "not in this run"}


def graph_lines(plan: PlanView) -> Iterator[str]:
    tickets = {ticket.id: ticket for ticket in plan.graph.tickets}
    parts = _parts(plan)
    rows = _rows(tickets, {id: MARKS[part] for id, part in parts.items()})
    rails_width = max(len(row) for _, row in rows)
    id_width = min(max(map(len, tickets)), 12)
    for id, row in rows:
        if id:
            start = f"{row:<{rails_width}}  {one_line(id):<{id_width}}  {tickets[id].state:<7}  "
            yield _ticket_line(start, tickets[id])
        else:
            yield row
    yield ""
    used = set(parts.values())
    yield "   ".join(f"{mark} {LEGEND.get(part, part)}" for part, mark in MARKS.items() if part in used)


def _parts(plan: PlanView) -> dict[str, str]:
    frontier = set(plan.frontier)
    parts = {}
    for ticket in plan.graph.tickets:
        if ticket.id in frontier:
            parts[ticket.id] = "starts"
        elif ticket.id in plan.to_run:
            parts[ticket.id] = "follows"
        elif ticket.id in plan.graph.waiting:
            parts[ticket.id] = "waits"
        elif ticket.state.open:
            parts[ticket.id] = "outside"
        else:
            parts[ticket.id] = ticket.state.value
    return parts


def _rows(tickets: dict[str, Ticket], marks: dict[str, str]) -> list[tuple[str, str]]:
    """Too wide a drawing loses first the rails of finished work, then all of them. Each row names its blockers."""
    blockers = _blockers_first(tickets)
    order = list(blockers)
    if rows := rails(order, blockers, marks):
        return rows
    unfinished = {id: [other for other in blockers[id] if tickets[other].state.open] for id in order}
    if rows := rails(order, unfinished, marks):
        return rows
    return [(id, marks[id]) for id in order]


def _blockers_first(tickets: dict[str, Ticket]) -> dict[str, list[str]]:
    """The tickets by number, but each below its blockers; and those blockers, less any that close a cycle."""
    blockers: dict[str, list[str]] = {}
    seen = set()
    for first in tickets:
        stack = [first]  # not recursion: a chain may be thousands long
        while stack:
            id = stack[-1]
            if id not in seen:
                seen.add(id)
                stack += [other for other in reversed(tickets[id].blocked_by) if other not in seen]
                continue
            stack.pop()
            if id not in blockers:
                blockers[id] = [other for other in tickets[id].blocked_by if other in blockers]
    return blockers


def _ticket_line(start: str, ticket: Ticket) -> str:
    after = _after(start, ticket)
    room = max(WIDTH - cell_len(start + after), 1)
    title = ticket.title
    if cell_len(title) > room:
        title = set_cell_size(title, room - 1) + "…"
    return (start + set_cell_size(title, room) + after).rstrip()


def _after(start: str, ticket: Ticket) -> str:
    """Its blockers, as fully as leaves room for a title."""
    if not ticket.blocked_by:
        return ""
    named = f"  after {listed(list(ticket.blocked_by), 4)}"
    if cell_len(start + named) <= WIDTH - 20:
        return named
    counted = f"  after {count(len(ticket.blocked_by), 'ticket')}"
    if cell_len(start + counted) <= WIDTH - 8:
        return counted
    return ""
