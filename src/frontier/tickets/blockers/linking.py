"""The blockers that depend on the whole feature: those named in passing, a parent's children, and the unlisted."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from frontier.model.tickets import Passage, Ticket, TicketStatus, Waiver, WaiverReason
from frontier.tickets.blockers.mentions import mark
from frontier.tickets.blockers.reading import Blockers
from frontier.tickets.blockers.references import Names
from frontier.tickets.draft import Draft

FURTHEST = 200  # so that a long chain is not walked once for each ticket


def link(drafts: Sequence[Draft], read: Mapping[str, Blockers], names: Names) -> list[Ticket]:
    """Changes `read`, whose `ids` then are all of a ticket's blockers."""
    for draft in drafts:
        _settle_remarks(draft.ticket.id, read, names)
    for child in (draft for draft in drafts if draft.parent and draft.ticket.state is not TicketStatus.DROPPED):
        for parent in names.with_code(child.parent):
            # A child that says it needs its parent is right: the parent is then its groundwork.
            mutual = parent == child.ticket.id or _waits_for(child.ticket.id, parent, read, names)
            if names.drafts[parent].ticket.state.open and not mutual:
                read[parent].ids.setdefault(child.ticket.id, 0)
    return [_linked(draft, read, names) for draft in drafts]


def _settle_remarks(id: str, read: Mapping[str, Blockers], names: Names) -> None:
    own = read[id]
    for other, line in own.in_passing.items():
        if _waits_for(id, other, read, names):
            own.set_aside[other] = Waiver(other, line + 1, WaiverReason.IMPLIED)
        else:
            own.ids[other] = line


def _waits_for(id: str, other: str, read: Mapping[str, Blockers], names: Names) -> bool:
    """A done ticket does not pass on the wait for an open one."""
    is_open = names.drafts[other].ticket.state.open
    seen = {id}
    queue = [id]
    for current in queue:
        if other in read[current].ids:
            return True
        if len(seen) < FURTHEST:
            new = [n for n in read[current].ids if n not in seen and (names.drafts[n].ticket.state.open or not is_open)]
            seen.update(new)
            queue += new
    return False


def _linked(draft: Draft, read: Mapping[str, Blockers], names: Names) -> Ticket:
    own = read[draft.ticket.id]
    if not (own.ids or own.external or own.set_aside or draft.needs):
        return draft.ticket
    return replace(
        draft.ticket,
        blocked_by=tuple(sorted(own.ids, key=names.place.__getitem__)),
        external=tuple(own.external),
        set_aside=tuple(sorted(own.set_aside.values(), key=lambda aside: (aside.line, aside.text))),
        unlisted=_unlisted(draft, read, names),
    )


def _unlisted(draft: Draft, read: Mapping[str, Blockers], names: Names) -> tuple[Passage, ...]:
    """The open tickets that its description says it needs, and that it would not wait for."""
    id = draft.ticket.id
    found: dict[str, Passage] = {}
    for need in draft.needs:
        references = mark(need.text, names, draft).references.values()
        for other in (other for reference in references if not reference.loose for other in reference.ids):
            if other == id or other in read[id].set_aside or not names.drafts[other].ticket.state.open:
                continue
            if not _waits_for(id, other, read, names) and not _waits_for(other, id, read, names):
                found.setdefault(other, Passage(other, need.line))
    return tuple(found.values())
