"""Checks the planner's proposal, and renders it as ticket files.

frontier writes the status and the blockers, and quotes the planner's text so that it sets no field.
"""

import graphlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from frontier.importers import quoting
from frontier.importers.drafts.target import DraftTarget
from frontier.importers.ticket import blocker_name, file_name
from frontier.model.reports import ProposedTicket, Report
from frontier.model.tickets import Ticket, TicketStatus
from frontier.text import one_line
from frontier.tickets.blockers.order import sort_blockers_first
from frontier.tickets.files import MAX_FILE_BYTES
from frontier.tickets.parser import parse_ticket

MAX_CRITERION_LENGTH = 2000  # characters; a worker and a judge are shown no more
MAX_PROPOSED_TICKETS = 200


class InvalidProposal(Exception):
    """The proposal cannot be used. Each fault is a sentence for the planner, in the planner's own ticket numbers."""

    def __init__(self, *faults: str) -> None:
        super().__init__("\n".join(faults))
        self.faults = faults


def render_ticket_files(report: Report, target: DraftTarget) -> dict[Path, str]:
    """Return the text of each proposed ticket that the feature lacks, numbered to come after its blockers.

    Raise InvalidProposal if the proposal has faults.
    """
    if len(report.tickets) > MAX_PROPOSED_TICKETS:
        raise InvalidProposal(f"There are over {MAX_PROPOSED_TICKETS} tickets. Propose fewer.")
    if not (report.tickets or report.questions or target.tickets):
        raise InvalidProposal("There is neither a ticket nor a question.")
    graph = _ProposedGraph(report.tickets, target.tickets)
    if faults := list(graph.find_faults()):
        raise InvalidProposal(*faults)
    numbers = {n: f"{number:02}" for number, n in enumerate(graph.in_order(), target.first_number)}
    files = {}
    for n, number in numbers.items():
        proposed = graph.new[n]
        blockers = graph.blockers(proposed)
        names = [blocker_name(ticket) for ticket in target.tickets if ticket in blockers]
        names += [numbers[other] for other in numbers if other in blockers]
        path = _ticket_path(proposed, number, target)
        files[path] = text = _render_ticket(proposed, number, names, target)
        if len(text.encode()) > MAX_FILE_BYTES:
            faults.append(f"Ticket {n} is over 1 MB. Shorten it.")
        elif not _reads_as_intended(proposed, path, text, target):
            faults.append(f"The title or text of ticket {n} reads as a status, a kind or another field. Reword it.")
    if faults:
        raise InvalidProposal(*faults)
    return files


def _title_key(title: str) -> str:
    """Return a title in the form in which titles are compared. Punctuation counts, as in "Parse C" and "Parse C++"."""
    return one_line(title).casefold().rstrip(".")


class _ProposedGraph:
    """The proposed tickets and their blockers. A proposed ticket is named by the planner's number."""

    def __init__(self, proposed: Sequence[ProposedTicket], existing: Sequence[Ticket]) -> None:
        self._proposed = proposed
        by_title = {_title_key(ticket.title): ticket for ticket in existing}
        twins = {each.n: by_title.get(_title_key(_clean_title(each))) for each in proposed}
        self.new = {each.n: each for each in proposed if not twins[each.n]}
        # A ticket that the feature already has is not written again; its dependents wait for the existing ticket.
        self._by_number: Mapping[str, int | Ticket] = {str(n): twin or n for n, twin in twins.items()}
        self._existing = {
            name: ticket
            for ticket in existing
            for name in (ticket.id.lstrip("0"), ticket.id, ticket.path.stem, ticket.path.name, ticket.file)
        }

    def blockers(self, proposed: ProposedTicket) -> list[int | Ticket | None]:
        """Return each blocker as a proposed number, an existing ticket, or None if it names neither."""
        return [self._resolve_blocker(name) for name in proposed.blocked_by]

    def _resolve_blocker(self, name: int | str) -> int | Ticket | None:
        """Resolve a blocker's name.

        A plain number is first of all the planner's own, and a name such as "01" an existing ticket's.
        """
        if str(name) in self._by_number:
            return self._by_number[str(name)]
        return self._existing.get(str(name)) or self._by_number.get(str(name).lstrip("0"))

    def find_faults(self) -> Iterator[str]:
        for n, times in Counter(each.n for each in self._proposed).items():
            if times > 1:
                yield f"{times} tickets have the number {n}."
        titled: dict[str, int] = {}
        for n, proposed in self.new.items():
            if not _title_key(proposed.title):
                yield f"Ticket {n} has no title."
            elif (first := titled.setdefault(_title_key(proposed.title), n)) != n:
                yield f"Tickets {first} and {n} have the same title."
            yield from self._ticket_faults(proposed)
        try:
            self.in_order()
        except graphlib.CycleError as error:
            cycle = " -> ".join(map(str, reversed(error.args[1])))
            yield f"These tickets form a cycle, each blocked by the next: {cycle}."

    def _ticket_faults(self, proposed: ProposedTicket) -> Iterator[str]:
        criteria = _clean_criteria(proposed)
        if not criteria:
            yield f"Ticket {proposed.n} has no criteria."
        elif max(map(len, criteria)) > MAX_CRITERION_LENGTH:
            yield f"Ticket {proposed.n} has a criterion of over {MAX_CRITERION_LENGTH:,} characters."
        for name, blocker in zip(proposed.blocked_by, self.blockers(proposed), strict=True):
            blocked = f"Ticket {proposed.n} is blocked by {one_line(str(name), 80)}"
            if blocker is None:
                yield f"{blocked}, but there is no such ticket."
            elif isinstance(blocker, Ticket) and blocker.state is TicketStatus.DROPPED:
                yield f"{blocked}, which was dropped and will not be built."

    def in_order(self) -> list[int]:
        """Return the numbers of the new tickets with blockers first, and otherwise as the planner numbered them."""
        return sort_blockers_first(
            {n: [other for other in self.blockers(each) if isinstance(other, int)] for n, each in self.new.items()}
        )


def _clean_title(proposed: ProposedTicket) -> str:
    """Return the proposed title in a form that sets no state and does not mark the ticket as work for a person."""
    return quoting.quote_title(proposed.title).replace("HITL", "hitl")


def _ticket_path(proposed: ProposedTicket, number: str, target: DraftTarget) -> Path:
    return target.folder / file_name(number, _clean_title(proposed))


def _render_ticket(proposed: ProposedTicket, number: str, blockers: Sequence[str], target: DraftTarget) -> str:
    files = "\n".join(f"- `{one_line(file, 300).replace('`', '')}`" for file in dict.fromkeys(proposed.files))
    parts = [
        f"# {number}: {_clean_title(proposed)}",
        f"**Status:** {target.ready_word}\n**Blocked by:** {', '.join(blockers) or 'None'}",
        _quote(proposed.description),
        _quote(f"## Files likely to change\n\n{files}") if files else "",
        "## Acceptance criteria",
        "\n".join(f"- [ ] {criterion}" for criterion in _clean_criteria(proposed)),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _clean_criteria(proposed: ProposedTicket) -> list[str]:
    """Return each criterion as one line, with no checkbox of its own and no comment that would hide the rest."""
    lines = (re.sub(r"^(?:[-*] )?\[[ xX]\](?: |$)", "", one_line(text, 100_000)) for text in proposed.criteria)
    return [line.replace("<!--", r"<\!--") for line in lines if line]


def _reads_as_intended(proposed: ProposedTicket, path: Path, text: str, target: DraftTarget) -> bool:
    """Return whether the ticket reader finds a ready ticket with the proposed criteria, and no other field."""
    parsed = parse_ticket(text, path, path.name, "", target.vocabulary)
    ticket = parsed.ticket
    granted = (ticket.validation, ticket.boundary, ticket.exclusive, ticket.sensitive, ticket.closes, parsed.problems)
    return (
        ticket.state is TicketStatus.READY
        and len(ticket.criteria) == len(_clean_criteria(proposed))
        and not any(granted)
    )


def _quote(text: str) -> str:
    return quoting.quote_body(quoting.parse(text), [])
