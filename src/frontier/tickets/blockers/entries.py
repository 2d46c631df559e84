"""Selects the field entries that name a ticket's blockers, and marks how far each is trusted."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from frontier.errors import Problem, Refusal
from frontier.model.tickets import WaiverReason
from frontier.tickets import words
from frontier.tickets.fields import Field, FieldEntry

MAX_BLOCKERS_LENGTH = 100_000  # characters
MAX_GUESSES = 100
_VAGUE_KEY = re.compile(r"(?i)^(?!.*block).*(?:d[eé]pend[eêa]n|deps|prereq|(?<!前置)依[赖賴](?!于)|依存|의존성)")
_LIKE_A_TICKET = re.compile(r"[#`\[]|\d+\b(?! [a-z])|0\d")
_PLAINLY_A_TICKET = re.compile(r"(?i)[`\[*]*(?:(?:issue|ticket|task)s? #?\d|#\d|0\d)")
_HAS_A_CODE = re.compile(r"\W*(?:\w+ )?(?:#|0|[A-Z]+-?)\d|\d\d")


def blocker_entries(fields: list[Field], statuses: list[Field], file: str) -> tuple[FieldEntry, ...]:
    """Return the entries that may name blockers: from blockers fields, from similar keys, and from the status."""
    sure = list(filter(is_blockers_field, fields))
    if sum(len(entry.text) for field in sure for entry in field.entries) > MAX_BLOCKERS_LENGTH:
        what = f"The blockers take over {MAX_BLOCKERS_LENGTH:,} characters."
        raise Refusal(
            Problem(what, "Use a range, such as 01-99.", f"{file}:{sure[0].line + 1}", code="blockers-too-long")
        )
    stated = list(_ranked_entries(sure))
    # A key that only resembles a blockers key may mean "Blocks" in another language, so a certain key overrides it.
    guesses = islice(_guessed_entries(fields, include_similar_keys=not stated), MAX_GUESSES)
    return (*stated, *guesses, *_status_entries(statuses))


def is_blockers_field(field: Field) -> bool:
    """Return whether a field certainly lists blockers.

    `After: 02` does. `After: the page loads` does not, and nor does an `After: #333` that may describe the work.
    """
    if field.name != "after":
        return field.name == "blockers"
    texts = [entry.text for entry in field.entries]
    if field.top and any(map(_LIKE_A_TICKET.match, texts)):
        return True
    may_describe_work = not field.top and words.normalize(field.key) not in ("requires", "needs")
    return not may_describe_work and bool(texts) and all(map(_PLAINLY_A_TICKET.match, texts))


def _ranked_entries(fields: list[Field]) -> Iterator[FieldEntry]:
    """Yield the fields' entries, marking a vague field's as outranked if the ticket has a more certain field."""
    has_better = any(not _is_vague(field) and (field.top or field.entries) for field in fields)
    for field in fields:
        if has_better and _is_vague(field):
            yield from (replace(e, waiver=e.waiver or WaiverReason.OUTRANKED) for e in field.entries)
        else:
            yield from field.entries


def _is_vague(field: Field) -> bool:
    """Return whether a field is "Dependencies" or the like in the body, where it is often about packages."""
    return not field.top and bool(_VAGUE_KEY.search(field.key))


def _guessed_entries(fields: list[Field], include_similar_keys: bool) -> Iterator[FieldEntry]:
    """Yield the entries under keys that may be for blockers, marked as guesses. Only earlier tickets in them count."""
    for field in fields:
        if field.name in ("after", "follows") and not is_blockers_field(field):
            compares = not field.top and words.normalize(field.key) == "after"  # "Before: 5", then "After: 3"
            entries = [entry for entry in field.entries if not compares or _PLAINLY_A_TICKET.match(entry.text)]
        elif field.name == "order" and include_similar_keys:
            entries = [entry for entry in field.entries if _HAS_A_CODE.match(entry.text[:100])]
        else:
            continue
        yield from (replace(entry, text=entry.text[:1000], guessed=True) for entry in entries)


def _status_entries(statuses: list[Field]) -> Iterator[FieldEntry]:
    """Yield the tickets named in a status, as in "ready (after 01)".

    In "blocked-by-01-03" a hyphen may be "and" or "to", and the range covers both.
    """
    for field in statuses:
        if after := words.AFTER_TICKETS.search(field.value[:400]):
            yield FieldEntry(after[1], field.line)
