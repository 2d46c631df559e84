"""Reads the names of the shared resources in a ticket's Exclusive field."""

import re
from collections.abc import Iterator
from itertools import pairwise

from frontier.tickets import words
from frontier.tickets.fields import Field

_BRACKETED_REMARK = re.compile(r"(?<!\w)[(（](?!and |plus |also )[^()（）]*[)）]", re.I)
_AND = re.compile(rf"(?<![^\s(])(?:{words.AND}|and/or|[&+/|])(?!\S)|[·•和与與及]", re.I)


def read_exclusive(fields: list[Field]) -> tuple[str, ...]:
    """Return the names under Exclusive. An extra name only makes a ticket wait, so doubtful text is split."""
    names: list[str] = []
    for entry in (entry for each in fields if each.name == "exclusive" for entry in each.entries):
        if entry.is_remark and not re.fullmatch(r"`.*`|\S+", entry.text):
            continue
        for part in re.split(r"[,;，、；\n]|<br ?/?>", _BRACKETED_REMARK.sub(" ", _drop_trailing_prose(entry.text))):
            names += _split_names(part)
    return tuple(dict.fromkeys(name for name in names if name and name not in words.NO))


def _drop_trailing_prose(text: str) -> str:
    """Return a value's first line and the lines that continue its list."""
    lines = text.split("\n")
    for n, (above, line) in enumerate(pairwise(lines), 1):
        if not above.endswith((",", ";", "&", "+", " and", " or")) and not re.match(r"`|and |or |\S+$", line):
            return "\n".join(lines[:n])
    return text


def _split_names(text: str) -> Iterator[str]:
    """Yield the names in text that has no commas.

    A dash or a colon starts a remark, in which only code spans are names.
    """
    text, *remarks = re.split(r"\s[—–-]|—|:\s", text)
    for part in _AND.split(text):
        if "`" in part:
            yield from map(_normalize_name, re.findall(r"`([^`]+)`", part) or [part])
        elif _normalize_name(part) != "n/a":
            # Bare, "db/port" may be one name or two.
            yield from map(_normalize_name, [part, *part.split("/")])
    for remark in remarks:
        yield from map(_normalize_name, re.findall(r"`([^`]+)`", remark))


def _normalize_name(text: str) -> str:
    name = " ".join(text.casefold().split()).strip("`*_\"'“”.。—–-[]() ")
    return re.sub(r"^(?:(?:both|also|the) )+[*_\"']*", "", name)
