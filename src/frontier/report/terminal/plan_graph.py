"""A plan's tickets, one a row, beside the rails that join them."""

from collections.abc import Iterator

from rich.cells import cell_len, set_cell_size

from frontier.model.tickets import Ticket
from frontier.report.plan.view import PlanView
from frontier.report.terminal.layout import WIDTH
from frontier.report.terminal.rails import draw_rails
from frontier.text import join_items, one_line, pluralize

# Both are keyed by a ticket's category in the plan.
MARKS = {"starts": "●", "follows": "○", "waits": "!", "done": "✓", "dropped": "×", "outside": "·"}
LEGEND = {"starts": "starts now", "follows": "follows", "outside": "not in this run"}


def graph_lines(plan: PlanView) -> Iterator[str]:
    tickets = {ticket.id: ticket for ticket in plan.graph.tickets}
    categories = _categorize(plan)
    rows = _draw_rows(tickets, {id: MARKS[category] for id, category in categories.items()})
    rails_width = max(len(row) for _, row in rows)
    id_width = min(max(map(len, tickets)), 12)
    for id, row in rows:
        if id:
            start = f"{row:<{rails_width}}  {one_line(id):<{id_width}}  {tickets[id].state:<7}  "
            yield _ticket_line(start, tickets[id])
        else:
            yield row
    yield ""
    used = set(categories.values())
    yield "   ".join(f"{mark} {LEGEND.get(category, category)}" for category, mark in MARKS.items() if category in used)


def _categorize(plan: PlanView) -> dict[str, str]:
    """Return each ticket's key in `MARKS`."""
    frontier, to_run = set(plan.frontier), set(plan.to_run)
    categories = {}
    for ticket in plan.graph.tickets:
        if ticket.id in frontier:
            categories[ticket.id] = "starts"
        elif ticket.id in to_run:
            categories[ticket.id] = "follows"
        elif ticket.id in plan.graph.waiting:
            categories[ticket.id] = "waits"
        elif ticket.state.is_open:
            categories[ticket.id] = "outside"
        else:
            categories[ticket.id] = ticket.state.value
    return categories


def _draw_rows(tickets: dict[str, Ticket], marks: dict[str, str]) -> list[tuple[str, str]]:
    """Return each row's ticket id and drawing.

    A drawing that is too wide loses first the rails of finished work, then all rails. Each row names its blockers
    anyway.
    """
    blockers = _blockers_first(tickets)
    order = list(blockers)
    if rows := draw_rails(order, blockers, marks):
        return rows
    unfinished = {id: [other for other in blockers[id] if tickets[other].state.is_open] for id in order}
    if rows := draw_rails(order, unfinished, marks):
        return rows
    return [(id, marks[id]) for id in order]


def _blockers_first(tickets: dict[str, Ticket]) -> dict[str, list[str]]:
    """Return each ticket's blockers, except any that close a cycle.

    The keys are in order of number, but each comes after its blockers.
    """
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
    after = _blockers_suffix(start, ticket)
    room = max(WIDTH - cell_len(start + after), 1)
    title = ticket.title
    if cell_len(title) > room:
        title = set_cell_size(title, room - 1) + "…"
    return (start + set_cell_size(title, room) + after).rstrip()


def _blockers_suffix(start: str, ticket: Ticket) -> str:
    """Return the text that names a ticket's blockers, as fully as leaves room for a title."""
    if not ticket.blocked_by:
        return ""
    named = f"  after {join_items(list(ticket.blocked_by), 4)}"
    if cell_len(start + named) <= WIDTH - 20:
        return named
    counted = f"  after {pluralize(len(ticket.blocked_by), 'ticket')}"
    if cell_len(start + counted) <= WIDTH - 8:
        return counted
    return ""
