"""The directory that an import goes into."""

import os
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from frontier import config
from frontier.errors import Problem, Refusal
from frontier.importers.files import write_all_or_none
from frontier.importers.ticket import (
    ImportedTicket,
    blocker_name,
    file_name,
    parse_origin,
    render_ticket,
    update_blockers,
)
from frontier.model.tickets import Ticket, TicketStatus
from frontier.text import join_items, one_line
from frontier.tickets import layout
from frontier.tickets.feature import read_feature, read_ticket
from frontier.tickets.files import MAX_FILE_BYTES, display_path, read_text, split_number_and_slug
from frontier.tickets.status import parse_status


class Destination:
    """A feature directory: reads the tickets that it holds, adds imported ones, and reports what changed."""

    def __init__(self, directory: Path) -> None:
        self.directory = layout.absolute_path(directory)
        if self.directory.exists() and not self.directory.is_dir():
            raise Refusal(
                Problem("This is a file.", "Give a directory for the tickets.", str(directory), code="not-a-directory")
            )
        self.project = layout.find_project_root(self.directory)
        self.statuses = config.load(self.project).statuses
        self.vocabulary, self.triage_words = layout.read_vocabulary(self.directory, self.statuses)
        self.root = self.folder = self.directory
        self.tickets: tuple[Ticket, ...] = ()
        self.imported: dict[str, Ticket] = {}  # by origin, in lower case

    def read_existing(self, source: str, closing: Mapping[str, str] = {}) -> None:
        """Read the tickets already there, and refuse if one comes from another import.

        Every origin of this import starts with `source`. `closing` maps each value of a Closes field to its origin.
        """
        if not self.directory.exists():
            return
        self.root = layout.find_feature_root(self.directory, self.vocabulary)
        self.folder = layout.ticket_directories(self.root)[0] if self.root == self.directory else self.directory
        try:
            self.tickets = read_feature(self.root, self.statuses).tickets
        except Refusal as refusal:
            if refusal.problems != (layout.no_tickets_problem(self.root),):
                raise
        for ticket in self.tickets:
            origin = parse_origin(ticket.text) or closing.get(ticket.closes.casefold(), "")
            if origin and not origin.casefold().startswith(source.casefold()):
                what = f"The directory holds a different import: {ticket.file} is from {one_line(origin)}."
                raise Refusal(
                    Problem(
                        what, "Import into another directory.", display_path(self.directory), code="different-import"
                    )
                )
            if origin:
                self.imported.setdefault(origin.casefold(), ticket)
        # A ticket that was moved out of the reader's sight was put aside, and must not come back.
        read = {ticket.path for ticket in self.tickets}
        files = [path for pattern in ("*.md", "*/*.md", "*/*/*.md") for path in self.root.glob(pattern)]
        for path in sorted(set(files) - read):
            origin = _read_origin(path).casefold()
            if origin.startswith(source.casefold()):
                self.imported.setdefault(origin, read_ticket(path, self.statuses))

    def add(self, tickets: Sequence[ImportedTicket], notes: Sequence[str], documents: Mapping[str, str] = {}) -> str:
        """Write the new tickets and update the blockers of existing ones, and return the report for the user.

        `documents` are written only by the first import.
        """
        existing: dict[ImportedTicket, Ticket] = {}
        for ticket in tickets:
            if on_disk := self.imported.get(ticket.origin.casefold()):
                existing[ticket] = on_disk
        added = [ticket for ticket in tickets if ticket not in existing]
        names = {origin: self._blocker_name(ticket) for origin, ticket in self.imported.items()}
        names |= {ticket.origin.casefold(): ticket.number for ticket in added}
        new = {self.folder / file_name(ticket.number, ticket.title): render_ticket(ticket, names) for ticket in added}
        self._check_new_files(new)
        edited: dict[Ticket, str] = {}
        for ticket, on_disk in existing.items():
            if on_disk.state.is_open:
                text = update_blockers(on_disk.text, ticket, names)
                if text != on_disk.text:
                    edited[on_disk] = text
        if not self.imported:  # documents go first: once a ticket is there, this is no longer the first import
            new = {self.root / name: text for name, text in documents.items() if not (self.root / name).exists()} | new
        write_all_or_none(self.folder, new, {on_disk.path: text for on_disk, text in edited.items()})
        return "\n".join(one_line(line, 1000) for line in self._report_lines(added, existing, list(edited), notes))

    def format_path(self, path: Path) -> str:
        """Return a path in a code span, as an agent at the repository's root would open it."""
        inside = path.is_relative_to(self.project) and (self.project / ".git").exists()
        return "`" + one_line(str(path.relative_to(self.project) if inside else path), 1000).replace("`", "'") + "`"

    def _blocker_name(self, ticket: Ticket) -> str:
        """Return the name by which a new ticket can refer to an existing one, even one that was moved aside."""
        if any(ticket is other for other in self.tickets):
            return blocker_name(ticket)
        return f"`{os.path.relpath(ticket.path, self.folder)}`"

    def _check_new_files(self, new: Mapping[Path, str]) -> None:
        """Raise Refusal if a new ticket's number is taken, or if the tickets are too large or too many."""
        taken = {split_number_and_slug(ticket.path.stem)[0].lstrip("0"): ticket for ticket in self.tickets}
        problems = []
        for path, text in new.items():
            if other := taken.get(split_number_and_slug(path.stem)[0].lstrip("0")):
                what = f"This ticket has the number that the import needs for {path.name}."
                problems.append(
                    Problem(
                        what,
                        "Renumber it, or import into another directory.",
                        display_path(other.path),
                        code="ticket-number-taken",
                    )
                )
            if len(text.encode()) > MAX_FILE_BYTES:
                problems.append(
                    Problem("The ticket would be over 1 MB.", "Shorten its source.", path.name, code="ticket-too-large")
                )
        if len(new) + len(self.tickets) > layout.MAX_TICKETS:
            problems.append(
                Problem(
                    f"There would be over {layout.MAX_TICKETS:,} tickets.", "Import fewer.", code="too-many-tickets"
                )
            )
        if problems:
            raise Refusal(*problems[:10])

    def _report_lines(
        self,
        added: list[ImportedTicket],
        existing: dict[ImportedTicket, Ticket],
        edited: list[Ticket],
        notes: Sequence[str],
    ) -> list[str]:
        states = {t: parse_status(t.status, self.vocabulary).state or TicketStatus.HELD for t in (*added, *existing)}
        counts = ", ".join(f"{count} {state}" for state, count in Counter(states[t] for t in added).items())
        where = display_path(self.directory)
        if added:
            lines = [f"Added {len(added)} to {where} ({counts}): {join_items([ticket.number for ticket in added])}."]
        else:
            lines = [f"Added nothing to {where}."]
        waiting: dict[str, list[str]] = {}
        for ticket in (ticket for ticket in added if states[ticket] in (TicketStatus.HELD, TicketStatus.CLAIMED)):
            waiting.setdefault(ticket.status, []).append(ticket.number)
        lines += [f"Will not run while {status}: {join_items(numbers)}." for status, numbers in waiting.items()]
        if edited:
            lines.append(f"Brought the blockers up to date, and changed nothing else: {_list_ids(edited)}.")
        if same := [on_disk for on_disk in existing.values() if on_disk not in edited]:
            lines.append(f"Left {len(same)} unchanged: {_list_ids(same)}.")
        if ended := [
            on_disk for ticket, on_disk in existing.items() if on_disk.state.is_open and not states[ticket].is_open
        ]:
            lines.append(f"Still open here, but done or dropped at the source: {_list_ids(ended)}.")
        return [*lines, *notes, f"Next: read the tickets, commit them, and run frontier plan {shlex.quote(where)}"]


def _list_ids(tickets: list[Ticket]) -> str:
    return join_items([ticket.id for ticket in tickets])


def _read_origin(path: Path) -> str:
    """Return the origin that a file names, or "" if it names none or cannot be read."""
    try:
        return parse_origin(read_text(path)) if path.is_file() else ""
    except Refusal:
        return ""
