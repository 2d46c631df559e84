"""A plan's warnings about what may waste a run, and its notes on what was not taken for a blocker."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from frontier.model.tickets import Feature, Ticket, TicketStatus, WaiverReason
from frontier.report.plan.view import PlanWarning
from frontier.text import join_items

_REASONS = {
    WaiverReason.NOT_REQUIRED: "the field says that this need not come first",
    WaiverReason.NONE: 'the field opens with "None"',
    WaiverReason.STRUCK: "it is struck out",
    WaiverReason.LATER: "only a remark names it, and it is a later ticket",
    WaiverReason.IMPLIED: "only a remark names it, and another blocker already waits for it",
    WaiverReason.NOT_A_TICKET: "it does not read as a ticket here",
    WaiverReason.OUTRANKED: "the ticket has a field for blockers, and this prose does not say that it must wait",
    WaiverReason.DESCRIPTION: "only the ticket there is waited for; list anything else by itself",
    WaiverReason.OTHER_KEY: "it stands under another key",
    WaiverReason.OTHER_TICKET: "it is listed under another ticket",
}


def find_waived_blockers(feature: Feature) -> dict[str, tuple[str, ...]]:
    """Return, for each open ticket in scope, notes on the references that were not taken for blockers."""
    scope = set(feature.scope)
    chosen = (ticket for ticket in feature.tickets if ticket.id in scope and ticket.state.is_open)
    return {ticket.id: notes for ticket in chosen if (notes := tuple(_waiver_notes(ticket)))}


def _waiver_notes(ticket: Ticket) -> Iterator[str]:
    for part in _ticket_and_tasks(ticket):
        grouped: dict[tuple[int, WaiverReason], list[str]] = {}
        for aside in part.waivers:
            grouped.setdefault((aside.line, aside.reason), []).append(f'"{aside.text}"')
        for (line, why), texts in grouped.items():
            yield f"{', '.join(texts)} ({_location(ticket, part, line)}): {_REASONS[why]}."


def find_warnings(feature: Feature, order: Sequence[str]) -> tuple[PlanWarning, ...]:
    """Return the plan's warnings. `order` has the tickets that the run will do, each after its blockers."""
    by_id = {ticket.id: ticket for ticket in feature.tickets}
    in_run = set(order)
    tickets = [ticket for ticket in feature.tickets if ticket.id in in_run]
    warnings = []
    if without_criteria := tuple(
        ticket.id for ticket in tickets if not any(part.criteria for part in _ticket_and_tasks(ticket))
    ):
        text = 'No criteria, so the judge has little to check. List some under "## Acceptance criteria".'
        warnings.append(PlanWarning("no_criteria", without_criteria, text))
    for ticket in tickets:
        for part in _ticket_and_tasks(ticket):
            for heading in part.unrun_headings:
                what = f'The commands under "{heading.text}" ({_location(ticket, part, heading.line)}) are not run.'
                warnings.append(PlanWarning("not_run", (ticket.id,), f'{what} To run them, call it "Validation".'))
            for need in part.unlisted_blockers:
                what = f"Its description seems to need {need.text} ({_location(ticket, part, need.line)})"
                text = f'{what}, but it will not wait for that. If it should, add {need.text} to "Blocked by".'
                warnings.append(PlanWarning("unlisted_blocker", (ticket.id,), text))
    return (*warnings, *_shared_file_warnings(by_id, order))


def _shared_file_warnings(tickets: Mapping[str, Ticket], order: Sequence[str]) -> Iterator[PlanWarning]:
    """Warn of tickets that name the same file and may run at the same time."""
    ids_by_file: dict[str, list[str]] = {}
    for id in order:
        for file in dict.fromkeys(file for part in _ticket_and_tasks(tickets[id]) for file in part.named_files):
            ids_by_file.setdefault(file, []).append(id)
    shared = {file: ids for file, ids in ids_by_file.items() if len(ids) > 1}
    if not shared:
        return
    position = {id: n for n, id in enumerate(order)}
    ancestors: dict[str, int] = {}  # what each ticket waits for, as a bit for each position: sets would be quadratic
    for id in order:
        ancestors[id] = 0
        for blocker in (blocker for blocker in tickets[id].blocked_by if blocker in position):
            ancestors[id] |= ancestors[blocker] | 1 << position[blocker]
    groups: dict[tuple[str, ...], list[str]] = {}
    for file, ids in shared.items():
        # The tickets go one at a time if each waits for the one before it.
        concurrent = [
            (a, b)
            for a, b in pairwise(ids)
            if not ancestors[b] >> position[a] & 1 and not _are_exclusive(tickets[a], tickets[b])
        ]
        if concurrent:
            groups.setdefault(tuple(dict.fromkeys(id for pair in concurrent for id in pair)), []).append(file)
    for group, files in groups.items():
        what = f"These may run side by side, and each names {join_items(files, 3)}."
        advice = 'If they would rewrite the same lines, order them or give them one "Exclusive" name.'
        yield PlanWarning("shared_file", group, f"{what} {advice}")


def _are_exclusive(one: Ticket, other: Ticket) -> bool:
    """Return whether two tickets never run together: they share an Exclusive name, or one is sensitive."""
    names, others = ({name for part in _ticket_and_tasks(ticket) for name in part.exclusive} for ticket in (one, other))
    return bool(names & others) or any(part.sensitive for part in (*_ticket_and_tasks(one), *_ticket_and_tasks(other)))


def _ticket_and_tasks(ticket: Ticket) -> list[Ticket]:
    """Return the ticket and its tasks, except dropped tasks."""
    return [ticket, *(task for task in ticket.tasks if task.state is not TicketStatus.DROPPED)]


def _location(ticket: Ticket, part: Ticket, line: int) -> str:
    return f"line {line}" if part is ticket else f"task {part.id}, line {line}"
