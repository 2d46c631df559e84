"""Resolves the blockers that depend on the whole feature: tickets named in passing, and a parent's children."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice

from frontier.model.tickets import Passage, Ticket, TicketStatus, Waiver, WaiverReason
from frontier.tickets.blockers.mentions import mark_mentions
from frontier.tickets.blockers.reading import Blockers
from frontier.tickets.blockers.references import TicketIndex
from frontier.tickets.parser import ParsedTicket

MAX_TICKETS_SEARCHED = 200  # so that a long chain or a long list is not walked once for each ticket


def link_blockers(
    parsed_tickets: Sequence[ParsedTicket], blockers: Mapping[str, Blockers], index: TicketIndex
) -> list[Ticket]:
    """Return the tickets with their final blockers. The `ids` in `blockers` are completed in place."""
    for parsed in parsed_tickets:
        _resolve_remarks(parsed.ticket.id, blockers, index)
    for child in parsed_tickets:
        if not child.parent or child.ticket.state is TicketStatus.DROPPED:
            continue
        for parent in index.find_by_code(child.parent):
            # A child that says it needs its parent is right: the parent then comes first.
            mutual = parent == child.ticket.id or _waits_for(child.ticket.id, parent, blockers, index)
            if index.tickets[parent].ticket.state.is_open and not mutual:
                blockers[parent].ids.setdefault(child.ticket.id, 0)
    return [_build_ticket(parsed, blockers, index) for parsed in parsed_tickets]


def _resolve_remarks(id: str, blockers: Mapping[str, Blockers], index: TicketIndex) -> None:
    """Make each ticket that only a remark names a blocker, unless another blocker already waits for it."""
    own = blockers[id]
    for other, line in own.in_passing.items():
        if _waits_for(id, other, blockers, index):
            own.waivers[other] = Waiver(other, line + 1, WaiverReason.IMPLIED)
        else:
            own.ids[other] = line


def _waits_for(id: str, other: str, blockers: Mapping[str, Blockers], index: TicketIndex) -> bool:
    """Return whether ticket `id` waits for `other`, directly or not.

    A done ticket does not pass on the wait for an open one.
    """
    is_open = index.tickets[other].ticket.state.is_open
    seen = {id}
    queue = [id]
    for current in queue:
        if other in blockers[current].ids:
            return True
        if len(seen) < MAX_TICKETS_SEARCHED:
            new = [
                n
                for n in islice(blockers[current].ids, MAX_TICKETS_SEARCHED)
                if n not in seen and (index.tickets[n].ticket.state.is_open or not is_open)
            ]
            seen.update(new)
            queue += new
    return False


def _build_ticket(parsed: ParsedTicket, blockers: Mapping[str, Blockers], index: TicketIndex) -> Ticket:
    """Return the ticket with its blockers, waivers and unlisted blockers filled in."""
    own = blockers[parsed.ticket.id]
    if not (own.ids or own.external or own.waivers or parsed.dependency_phrases):
        return parsed.ticket
    return replace(
        parsed.ticket,
        blocked_by=tuple(sorted(own.ids, key=index.position.__getitem__)),
        external=tuple(own.external),
        waivers=tuple(sorted(own.waivers.values(), key=lambda waiver: (waiver.line, waiver.text))),
        unlisted_blockers=_find_unlisted(parsed, blockers, index),
    )


def _find_unlisted(parsed: ParsedTicket, blockers: Mapping[str, Blockers], index: TicketIndex) -> tuple[Passage, ...]:
    """Return the open tickets that the description says are needed, but that the ticket would not wait for."""
    id = parsed.ticket.id
    unlisted: dict[str, Passage] = {}
    for phrase in parsed.dependency_phrases:
        references = mark_mentions(phrase.text, index, parsed).references.values()
        for other in (other for reference in references if not reference.loose for other in reference.ids):
            if other == id or other in blockers[id].waivers or not index.tickets[other].ticket.state.is_open:
                continue
            if not _waits_for(id, other, blockers, index) and not _waits_for(other, id, blockers, index):
                unlisted.setdefault(other, Passage(other, phrase.line))
    return tuple(unlisted.values())
