"""An imported ticket's text: as first written, and with the blockers that a later import finds."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass

from frontier.importers import quoting
from frontier.model.tickets import Ticket
from frontier.tickets.draft import split_name

_ORIGIN = re.compile(r"(?im)^\W{0,6}Imported from[*_:]{1,3}[ \t]+(.*\S)")
# What was offered once is not offered again, so a blocker that the user removed stays removed.
_SEEN = re.compile(r"(?m)^<!-- blockers already imported:([ \w]*) -->")
_NONE = "- None"


@dataclass(frozen=True)
class Blocker:
    origin: str
    external: str = ""  # how to write it while it is no ticket of the feature
    done: bool = False

    @property
    def mark(self) -> str:
        return hashlib.sha256(self.origin.casefold().encode()).hexdigest()[:6]


@dataclass(frozen=True)
class Imported:
    origin: str  # what it was made from; a later import knows it by this
    number: str
    title: str
    status: str
    blockers: tuple[Blocker, ...]
    body: str  # from quoting.body
    closes: str = ""


def file_name(number: str, title: str) -> str:
    slug = re.sub(r"[\W_]+", "-", title.lower()).encode()[:60].decode(errors="ignore").strip("-")
    # Issue 2025 with the title "01-31 outage" would read as a date.
    plain = slug and split_name(f"{number}-{slug}")[0] == number
    return f"{number}-{slug if plain else 'ticket'}.md"


def name_of(ticket: Ticket) -> str:
    """How another ticket's blockers name it."""
    return ticket.id if ticket.id == split_name(ticket.path.stem)[0] else f"`{ticket.path.name}`"


def origin_of(text: str) -> str:
    match = _ORIGIN.search(text.partition("\n## ")[0])
    return match[1] if match else ""


def first_text(ticket: Imported, names: Mapping[str, str]) -> str:
    """`names` has the feature's name for each origin that it holds, in lower case."""
    fields = {"Status": ticket.status, "Closes": ticket.closes, "Imported from": ticket.origin}
    items: dict[str, str] = {}
    for blocker in ticket.blockers:
        if item := _item(blocker, names):
            items[blocker.mark] = item
    parts = [
        f"# {ticket.number}: {quoting.title(ticket.title)}",
        "\n".join(f"**{name}:** {value}" for name, value in fields.items() if value),
        "## Blocked by",
        "\n".join([*(items.values() or [_NONE]), _seen(list(items))]),
        ticket.body,
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def with_new_blockers(text: str, ticket: Imported, names: Mapping[str, str]) -> str:
    """Adds blockers that were never offered, and updates external ones that stand exactly as they were written."""
    record = _SEEN.search(text)
    if not record:
        return text
    newline = "\r\n" if "\r\n" in text else "\n"
    above = text[: record.start()]
    seen = record[1].split()
    for blocker in ticket.blockers:
        item = _item(blocker, names)
        line = item + newline if item else ""
        if blocker.mark in seen:
            above = above.replace(f"\n- [ ] {blocker.external}{newline}", "\n" + line, 1)
        elif item:
            above = above.removesuffix(_NONE + newline) + line
            seen.append(blocker.mark)
    return above + _seen(seen) + text[record.end() :]


def _item(blocker: Blocker, names: Mapping[str, str]) -> str:
    if name := names.get(blocker.origin.casefold()):
        return f"- {name}"
    return "" if blocker.done else f"- [ ] {blocker.external}"


def _seen(marks: list[str]) -> str:
    return " ".join(["<!-- blockers already imported:", *marks, "-->"])
