"""The directory that an import goes into: what it holds, what is added to it, and what the user is told."""

import os
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from frontier import config
from frontier.errors import Problem, Refusal
from frontier.importers.files import write_all
from frontier.importers.ticket import Imported, file_name, first_text, name_of, origin_of, with_new_blockers
from frontier.model.tickets import Ticket, TicketStatus
from frontier.text import listed, one_line
from frontier.tickets import layout
from frontier.tickets.draft import LARGEST, read_text, shown, split_name
from frontier.tickets.feature import read_feature, read_ticket
from frontier.tickets.status import read_status


class Destination:
    def __init__(self, directory: Path) -> None:
        self.directory = layout.absolute(directory)
        if self.directory.exists() and not self.directory.is_dir():
            raise Refusal(Problem("This is a file.", "Give a directory for the tickets.", str(directory)))
        self.project = layout.project_root(self.directory)
        self.statuses = config.load(self.project).statuses
        self.vocabulary, self.triage_words = layout.own_words(self.directory, self.statuses)
        self.root = self.folder = self.directory
        self.tickets: tuple[Ticket, ...] = ()
        self.imported: dict[str, Ticket] = {}  # by origin, in lower case

    def read(self, source: str, closing: Mapping[str, str] = {}) -> None:
        """Every origin of this import starts with `source`. `closing` has the origin for each value of Closes."""
        if not self.directory.exists():
            return
        self.root = layout.feature_root(self.directory, self.vocabulary)
        self.folder = layout.holders(self.root)[0] if self.root == self.directory else self.directory
        try:
            self.tickets = read_feature(self.root, self.statuses).tickets
        except Refusal as refusal:
            if refusal.problems != (layout.no_tickets(self.root),):
                raise
        for ticket in self.tickets:
            origin = origin_of(ticket.text) or closing.get(ticket.closes.casefold(), "")
            if origin and not origin.casefold().startswith(source.casefold()):
                what = f"The directory holds a different import: {ticket.file} is from {one_line(origin)}."
                raise Refusal(Problem(what, "Import into another directory.", shown(self.directory)))
            if origin:
                self.imported.setdefault(origin.casefold(), ticket)
        # A ticket that was moved out of the reader's sight was put aside, and must not come back.
        read = {ticket.path for ticket in self.tickets}
        files = [path for pattern in ("*.md", "*/*.md", "*/*/*.md") for path in self.root.glob(pattern)]
        for path in sorted(set(files) - read):
            origin = _origin_in(path).casefold()
            if origin.startswith(source.casefold()):
                self.imported.setdefault(origin, read_ticket(path, self.statuses))

    def add(self, tickets: Sequence[Imported], notes: Sequence[str], documents: Mapping[str, str] = {}) -> str:
        """Writes what is new, and returns what to tell the user."""
        left: dict[Imported, Ticket] = {}
        for ticket in tickets:
            if own := self.imported.get(ticket.origin.casefold()):
                left[ticket] = own
        added = [ticket for ticket in tickets if ticket not in left]
        names = {origin: self._name(ticket) for origin, ticket in self.imported.items()}
        names |= {ticket.origin.casefold(): ticket.number for ticket in added}
        new = {self.folder / file_name(ticket.number, ticket.title): first_text(ticket, names) for ticket in added}
        self._check(new)
        edited: dict[Ticket, str] = {}
        for ticket, own in left.items():
            if own.state.open:
                text = with_new_blockers(own.text, ticket, names)
                if text != own.text:
                    edited[own] = text
        if not self.imported:  # they go first: once a ticket is there, this is no longer the first import
            new = {self.root / name: text for name, text in documents.items() if not (self.root / name).exists()} | new
        write_all(self.folder, new, {own.path: text for own, text in edited.items()})
        return "\n".join(one_line(line, 1000) for line in self._report(added, left, list(edited), notes))

    def path_of(self, path: Path) -> str:
        """In a code span, as an agent at the repository's root would open it."""
        inside = path.is_relative_to(self.project) and (self.project / ".git").exists()
        return "`" + one_line(str(path.relative_to(self.project) if inside else path), 1000).replace("`", "'") + "`"

    def _name(self, ticket: Ticket) -> str:
        if any(ticket is other for other in self.tickets):
            return name_of(ticket)
        return f"`{os.path.relpath(ticket.path, self.folder)}`"

    def _check(self, new: Mapping[Path, str]) -> None:
        taken = {split_name(ticket.path.stem)[0].lstrip("0"): ticket for ticket in self.tickets}
        problems = []
        for path, text in new.items():
            if other := taken.get(split_name(path.stem)[0].lstrip("0")):
                what = f"This ticket has the number that the import needs for {path.name}."
                problems.append(Problem(what, "Renumber it, or import into another directory.", shown(other.path)))
            if len(text.encode()) > LARGEST:
                problems.append(Problem("The ticket would be over 1 MB.", "Shorten its source.", path.name))
        if len(new) + len(self.tickets) > layout.MOST:
            problems.append(Problem(f"There would be over {layout.MOST:,} tickets.", "Import fewer."))
        if problems:
            raise Refusal(*problems[:10])

    def _report(
        self, added: list[Imported], left: dict[Imported, Ticket], edited: list[Ticket], notes: Sequence[str]
    ) -> list[str]:
        states = {t: read_status(t.status, self.vocabulary).state or TicketStatus.HELD for t in (*added, *left)}
        counts = ", ".join(f"{count} {state}" for state, count in Counter(states[t] for t in added).items())
        where = shown(self.directory)
        if added:
            lines = [f"Added {len(added)} to {where} ({counts}): {listed([ticket.number for ticket in added])}."]
        else:
            lines = [f"Added nothing to {where}."]
        waiting: dict[str, list[str]] = {}
        for ticket in (ticket for ticket in added if states[ticket] in (TicketStatus.HELD, TicketStatus.CLAIMED)):
            waiting.setdefault(ticket.status, []).append(ticket.number)
        lines += [f"Will not run while {status}: {listed(numbers)}." for status, numbers in waiting.items()]
        if edited:
            lines.append(f"Brought the blockers up to date, and changed nothing else: {_ids(edited)}.")
        if same := [own for own in left.values() if own not in edited]:
            lines.append(f"Left {len(same)} unchanged: {_ids(same)}.")
        if ended := [own for ticket, own in left.items() if own.state.open and not states[ticket].open]:
            lines.append(f"Still open here, but done or dropped at the source: {_ids(ended)}.")
        return [*lines, *notes, f"Next: read the tickets, commit them, and run frontier plan {shlex.quote(where)}"]


def _ids(tickets: list[Ticket]) -> str:
    return listed([ticket.id for ticket in tickets])


def _origin_in(path: Path) -> str:
    try:
        return origin_of(read_text(path)) if path.is_file() else ""
    except Refusal:
        return ""
