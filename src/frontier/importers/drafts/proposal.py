"""The planner's proposal: its faults, or else the ticket files that it comes to."""

import graphlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from frontier.importers.drafts import ticket_text
from frontier.importers.drafts.target import DraftTarget
from frontier.importers.ticket import name_of
from frontier.model.reports import ProposedTicket, Report
from frontier.model.tickets import Ticket, TicketStatus
from frontier.text import one_line
from frontier.tickets.blockers.order import blockers_first
from frontier.tickets.draft import LARGEST

MOST_TICKETS = 200


class Faulty(Exception):
    """Each fault is a sentence for the planner, in its own numbers."""

    def __init__(self, *faults: str) -> None:
        super().__init__("\n".join(faults))
        self.faults = faults


def ticket_files(report: Report, target: DraftTarget) -> dict[Path, str]:
    """What the feature lacks, numbered so that each ticket comes after its blockers. Raises Faulty."""
    if len(report.tickets) > MOST_TICKETS:
        raise Faulty(f"There are over {MOST_TICKETS} tickets. Propose fewer.")
    if not (report.tickets or report.questions or target.tickets):
        raise Faulty("There is neither a ticket nor a question.")
    graph = _ProposedGraph(report.tickets, target.tickets)
    if faults := list(graph.faults()):
        raise Faulty(*faults)
    numbers = {n: f"{number:02}" for number, n in enumerate(graph.in_order(), target.first_number)}
    files = {}
    for n, number in numbers.items():
        proposed = graph.new[n]
        blockers = graph.blockers(proposed)
        names = [name_of(ticket) for ticket in target.tickets if ticket in blockers]
        names += [numbers[other] for other in numbers if other in blockers]
        path = ticket_text.path_of(proposed, number, target)
        files[path] = text = ticket_text.text_of(proposed, number, names, target)
        if len(text.encode()) > LARGEST:
            faults.append(f"Ticket {n} is over 1 MB. Shorten it.")
        elif not ticket_text.reads_as_meant(proposed, path, text, target):
            faults.append(f"The title or text of ticket {n} reads as a status, a kind or another field. Reword it.")
    if faults:
        raise Faulty(*faults)
    return files


def _title_key(title: str) -> str:
    """Punctuation counts, as in "Parse C" and "Parse C++"."""
    return one_line(title).casefold().rstrip(".")


class _ProposedGraph:
    def __init__(self, proposed: Sequence[ProposedTicket], existing: Sequence[Ticket]) -> None:
        self._proposed = proposed
        by_title = {_title_key(ticket.title): ticket for ticket in existing}
        twins = {each.n: by_title.get(_title_key(ticket_text.title_of(each))) for each in proposed}
        self.new = {each.n: each for each in proposed if not twins[each.n]}
        # One that the feature has already is not written again, and what waits for it waits for that ticket.
        self._own: Mapping[str, int | Ticket] = {str(n): twin or n for n, twin in twins.items()}
        self._existing = {
            name: ticket
            for ticket in existing
            for name in (ticket.id.lstrip("0"), ticket.id, ticket.path.stem, ticket.path.name, ticket.file)
        }

    def blockers(self, proposed: ProposedTicket) -> list[int | Ticket | None]:
        return [self._find(name) for name in proposed.blocked_by]

    def _find(self, name: int | str) -> int | Ticket | None:
        """A number is first of all the planner's own. A name such as "01" is first of all a ticket's."""
        if str(name) in self._own:
            return self._own[str(name)]
        return self._existing.get(str(name)) or self._own.get(str(name).lstrip("0"))

    def faults(self) -> Iterator[str]:
        for n, times in Counter(each.n for each in self._proposed).items():
            if times > 1:
                yield f"{times} tickets have the number {n}."
        titled: dict[str, int] = {}
        for n, proposed in self.new.items():
            if not _title_key(proposed.title):
                yield f"Ticket {n} has no title."
            elif (first := titled.setdefault(_title_key(proposed.title), n)) != n:
                yield f"Tickets {first} and {n} have the same title."
            yield from self._faults_of(proposed)
        try:
            self.in_order()
        except graphlib.CycleError as error:
            cycle = " -> ".join(map(str, reversed(error.args[1])))
            yield f"These tickets form a cycle, each blocked by the next: {cycle}."

    def _faults_of(self, proposed: ProposedTicket) -> Iterator[str]:
        criteria = ticket_text.criteria_of(proposed)
        if not criteria:
            yield f"Ticket {proposed.n} has no criteria."
        elif max(map(len, criteria)) > ticket_text.LONGEST_CRITERION:
            yield f"Ticket {proposed.n} has a criterion of over {ticket_text.LONGEST_CRITERION:,} characters."
        for name, blocker in zip(proposed.blocked_by, self.blockers(proposed), strict=True):
            blocked = f"Ticket {proposed.n} is blocked by {one_line(str(name), 80)}"
            if blocker is None:
                yield f"{blocked}, but there is no such ticket."
            elif isinstance(blocker, Ticket) and blocker.state is TicketStatus.DROPPED:
                yield f"{blocked}, which was dropped and will not be built."

    def in_order(self) -> list[int]:
        """Blockers first, and otherwise as the planner numbered them."""
        return blockers_first(
            {n: [other for other in self.blockers(each) if isinstance(other, int)] for n, each in self.new.items()}
        )
