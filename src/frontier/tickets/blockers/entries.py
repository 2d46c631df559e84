"""Which of a ticket's fields speak of its blockers, and how far each is believed."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from frontier.errors import Problem, Refusal
from frontier.model.tickets import WaiverReason
from frontier.tickets import words
from frontier.tickets.fields import Field, FieldEntry

LONGEST = 100_000  # characters
MOST_GUESSES = 100
_VAGUE_KEY = re.compile(r"(?i)^(?!.*block).*(?:d[eé]pend[eêa]n|deps|prereq|(?<!前置)依[赖賴](?!于)|依存|의존성)")
_LIKE_A_TICKET = re.compile(r"[#`\[]|\d+\b(?! [a-z])|0\d")
_PLAINLY_A_TICKET = re.compile(r"(?i)[`\[*]*(?:(?:issue|ticket|task)s? #?\d|#\d|0\d)")
_HAS_A_CODE = re.compile(r"\W*(?:\w+ )?(?:#|0|[A-Z]+-?)\d|\d\d")


def blocker_entries(fields: list[Field], statuses: list[Field], file: str) -> tuple[FieldEntry, ...]:
    sure = list(filter(is_for_blockers, fields))
    if sum(len(entry.text) for field in sure for entry in field.entries) > LONGEST:
        what = f"The blockers take over {LONGEST:,} characters."
        raise Refusal(Problem(what, "Use a range, such as 01-99.", f"{file}:{sure[0].line + 1}"))
    stated = list(_by_rank(sure))
    # A key that only resembles one may mean "Blocks" in another language, so it yields to any that is sure.
    guesses = islice(_guesses(fields, resembling=not stated), MOST_GUESSES)
    return (*stated, *guesses, *_in_statuses(statuses))


def is_for_blockers(field: Field) -> bool:
    """`After: 02` is. `After: the page loads` is not, and nor is an `After: #333` that may describe the work."""
    if field.name != "after":
        return field.name == "blockers"
    texts = [entry.text for entry in field.entries]
    if field.top and any(map(_LIKE_A_TICKET.match, texts)):
        return True
    may_describe_work = not field.top and words.key(field.key) not in ("requires", "needs")
    return not may_describe_work and bool(texts) and all(map(_PLAINLY_A_TICKET.match, texts))


def _by_rank(fields: list[Field]) -> Iterator[FieldEntry]:
    """In the body, "Dependencies" is as often about packages and code. So a field that is surer outranks it."""
    has_better = any(not _is_vague(field) and (field.top or field.entries) for field in fields)
    for field in fields:
        if has_better and _is_vague(field):
            yield from (replace(e, set_aside=e.set_aside or WaiverReason.OUTRANKED) for e in field.entries)
        else:
            yield from field.entries


def _is_vague(field: Field) -> bool:
    return not field.top and bool(_VAGUE_KEY.search(field.key))


def _guesses(fields: list[Field], resembling: bool) -> Iterator[FieldEntry]:
    """What stands under a key that may be for blockers. Only the earlier tickets in it count."""
    for field in fields:
        if field.name in ("after", "follows") and not is_for_blockers(field):
            compares = not field.top and words.key(field.key) == "after"  # "Before: 5", then "After: 3"
            entries = [entry for entry in field.entries if not compares or _PLAINLY_A_TICKET.match(entry.text)]
        elif field.name == "order" and resembling:
            entries = [entry for entry in field.entries if _HAS_A_CODE.match(entry.text[:100])]
        else:
            continue
        yield from (replace(entry, text=entry.text[:1000], guessed=True) for entry in entries)


def _in_statuses(statuses: list[Field]) -> Iterator[FieldEntry]:
    """As in "ready (after 01)". In "blocked-by-01-03" a hyphen may be "and" or "to", and the range covers both."""
    for field in statuses:
        if after := words.AFTER_TICKETS.search(field.value[:400]):
            yield FieldEntry(after[1], field.line)
