"""Writes an imported ticket's text, and updates its blockers on a later import."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass

from frontier.importers import quoting
from frontier.model.tickets import Ticket
from frontier.tickets.files import split_number_and_slug

_ORIGIN = re.compile(r"(?im)^\W{0,6}Imported from[*_:]{1,3}[ \t]+(.*\S)")
# A blocker that was imported once is not added again, so a blocker that the user removed stays removed.
_IMPORTED_BLOCKERS = re.compile(r"(?m)^<!-- blockers already imported:([ \w]*) -->")
_NONE = "- None"


@dataclass(frozen=True)
class ImportedBlocker:
    """Something that blocks an item in the source tracker."""

    origin: str
    external: str = ""  # the text to write while the blocker is not a ticket of the feature
    done: bool = False

    @property
    def digest(self) -> str:
        """Return the short hash by which a ticket remembers that this blocker was imported."""
        return hashlib.sha256(self.origin.casefold().encode()).hexdigest()[:6]


@dataclass(frozen=True)
class ImportedTicket:
    """An item of another tracker, ready to be written as a ticket."""

    origin: str  # names the source item, so that a later import recognises the ticket
    number: str
    title: str
    status: str
    blockers: tuple[ImportedBlocker, ...]
    body: str  # from quoting.quote_body
    closes: str = ""


def file_name(number: str, title: str) -> str:
    """Return the file name for a ticket, such as `02-add-tax.md`."""
    slug = re.sub(r"[\W_]+", "-", title.lower()).encode()[:60].decode(errors="ignore").strip("-")
    # Issue 2025 with the title "01-31 outage" would read as a date.
    plain = slug and split_number_and_slug(f"{number}-{slug}")[0] == number
    return f"{number}-{slug if plain else 'ticket'}.md"


def blocker_name(ticket: Ticket) -> str:
    """Return the name by which another ticket's blockers field can refer to this ticket."""
    return ticket.id if ticket.id == split_number_and_slug(ticket.path.stem)[0] else f"`{ticket.path.name}`"


def parse_origin(text: str) -> str:
    """Return the value of a ticket's "Imported from" field, or ""."""
    match = _ORIGIN.search(text.partition("\n## ")[0])
    return match[1] if match else ""


def render_ticket(ticket: ImportedTicket, names: Mapping[str, str]) -> str:
    """Return the text of a newly imported ticket.

    `names` maps each lower-case origin in the feature to its blocker name.
    """
    fields = {"Status": ticket.status, "Closes": ticket.closes, "Imported from": ticket.origin}
    items: dict[str, str] = {}
    for blocker in ticket.blockers:
        if item := _blocker_item(blocker, names):
            items[blocker.digest] = item
    parts = [
        f"# {ticket.number}: {quoting.quote_title(ticket.title)}",
        "\n".join(f"**{name}:** {value}" for name, value in fields.items() if value),
        "## Blocked by",
        "\n".join([*(items.values() or [_NONE]), _imported_blockers_comment(list(items))]),
        # A deeper heading would not end the section above, and its text would be read as blockers.
        "## Description" if ticket.body.startswith("###") else "",
        ticket.body,
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def update_blockers(text: str, ticket: ImportedTicket, names: Mapping[str, str]) -> str:
    """Return a ticket's text with new blockers added, and with unedited external blockers brought up to date."""
    record = _IMPORTED_BLOCKERS.search(text)
    if not record:
        return text
    newline = "\r\n" if "\r\n" in text else "\n"
    above = text[: record.start()]
    seen = record[1].split()
    for blocker in ticket.blockers:
        item = _blocker_item(blocker, names)
        line = item + newline if item else ""
        if blocker.digest in seen:
            above = above.replace(f"\n- [ ] {blocker.external}{newline}", "\n" + line, 1)
        elif item:
            above = above.removesuffix(_NONE + newline) + line
            seen.append(blocker.digest)
    return above + _imported_blockers_comment(seen) + text[record.end() :]


def _blocker_item(blocker: ImportedBlocker, names: Mapping[str, str]) -> str:
    """Return the list item for a blocker, or "" if the blocker is external and done."""
    if name := names.get(blocker.origin.casefold()):
        return f"- {name}"
    return "" if blocker.done else f"- [ ] {blocker.external}"


def _imported_blockers_comment(digests: list[str]) -> str:
    return " ".join(["<!-- blockers already imported:", *digests, "-->"])
