"""What a plan says beside the graph: what may waste a run, and what was not taken for a blocker."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from frontier.model.tickets import Feature, Ticket, TicketStatus, WaiverReason
from frontier.report.plan_view import PlanWarning
from frontier.text import listed

_REASONS = {
    WaiverReason.SAID_SO: "the field says that this need not come first",
    WaiverReason.NONE: 'the field opens with "None"',
    WaiverReason.STRUCK: "it is struck out",
    WaiverReason.LATER: "only a remark names it, and it is a later ticket",
    WaiverReason.IMPLIED: "only a remark names it, and another blocker already waits for it",
    WaiverReason.NOT_A_TICKET: "it does not read as a ticket here",
    WaiverReason.OUTRANKED: "the ticket has a field for blockers, and this prose does not say that it must wait",
    WaiverReason.DESCRIBES: "only the ticket there is waited for; list anything else by itself",
    WaiverReason.OTHER_KEY: "it stands under another key",
    WaiverReason.ANOTHERS: "it is listed under another ticket",
}


def set_aside(feature: Feature) -> dict[str, tuple[str, ...]]:
    scope = set(feature.scope)
    chosen = (ticket for ticket in feature.tickets if ticket.id in scope and ticket.state.open)
    return {ticket.id: notes for ticket in chosen if (notes := tuple(_notes(ticket)))}


def _notes(ticket: Ticket) -> Iterator[str]:
    for part in _parts(ticket):
        grouped: dict[tuple[int, WaiverReason], list[str]] = {}
        for aside in part.set_aside:
            grouped.setdefault((aside.line, aside.why), []).append(f'"{aside.text}"')
        for (line, why), texts in grouped.items():
            yield f"{', '.join(texts)} ({_place(ticket, part, line)}): {_REASONS[why]}."


def warnings(feature: Feature, order: Sequence[str]) -> tuple[PlanWarning, ...]:
    """`order` has the tickets that the run will do, each after its blockers."""
    by_id = {ticket.id: ticket for ticket in feature.tickets}
    in_run = set(order)
    tickets = [ticket for ticket in feature.tickets if ticket.id in in_run]
    found = []
    if bare := tuple(ticket.id for ticket in tickets if not any(part.criteria for part in _parts(ticket))):
        text = 'No criteria, so the judge has little to check. List some under "## Acceptance criteria".'
        found.append(PlanWarning("no_criteria", bare, text))
    for ticket in tickets:
        for part in _parts(ticket):
            for heading in part.unrun:
                what = f'The commands under "{heading.text}" ({_place(ticket, part, heading.line)}) are not run.'
                found.append(PlanWarning("not_run", (ticket.id,), f'{what} To run them, call it "Validation".'))
            for need in part.unlisted:
                what = f"Its description seems to need {need.text} ({_place(ticket, part, need.line)})"
                text = f'{what}, but it will not wait for that. If it should, add {need.text} to "Blocked by".'
                found.append(PlanWarning("unlisted_blocker", (ticket.id,), text))
    return (*found, *_shared_files(by_id, order))


def _shared_files(tickets: Mapping[str, Ticket], order: Sequence[str]) -> Iterator[PlanWarning]:
    naming: dict[str, list[str]] = {}
    for id in order:
        for file in dict.fromkeys(file for part in _parts(tickets[id]) for file in part.files):
            naming.setdefault(file, []).append(id)
    shared = {file: ids for file, ids in naming.items() if len(ids) > 1}
    if not shared:
        return
    place = {id: n for n, id in enumerate(order)}
    before: dict[str, int] = {}  # all that a ticket waits for, as one bit for each place: sets would be quadratic
    for id in order:
        before[id] = 0
        for blocker in (blocker for blocker in tickets[id].blocked_by if blocker in place):
            before[id] |= before[blocker] | 1 << place[blocker]
    groups: dict[tuple[str, ...], list[str]] = {}
    for file, ids in shared.items():
        # They go one at a time if each waits for the one before it.
        loose = [
            (a, b) for a, b in pairwise(ids) if not before[b] >> place[a] & 1 and not _apart(tickets[a], tickets[b])
        ]
        if loose:
            groups.setdefault(tuple(dict.fromkeys(id for pair in loose for id in pair)), []).append(file)
    for group, files in groups.items():
        what = f"These may run side by side, and each names {listed(files, 3)}."
        yield PlanWarning(
            "shared_file", group, f'{what} If they edit it, order them or give them one "Exclusive" name.'
        )


def _apart(one: Ticket, other: Ticket) -> bool:
    names, others = ({name for part in _parts(ticket) for name in part.exclusive} for ticket in (one, other))
    return bool(names & others) or any(part.sensitive for part in (*_parts(one), *_parts(other)))


def _parts(ticket: Ticket) -> list[Ticket]:
    return [ticket, *(task for task in ticket.tasks if task.state is not TicketStatus.DROPPED)]


def _place(ticket: Ticket, part: Ticket, line: int) -> str:
    return f"line {line}" if part is ticket else f"task {part.id}, line {line}"
