"""Splits a blockers entry, whose mentions are marked, into clauses."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from frontier.tickets import words
from frontier.tickets.blockers.mentions import MARK

BRACKETS = re.compile(r"[*_]*[(（]((?>(?:[^()（）]|[(（][^()（）]{0,300}[)）]){0,1000}))[)）][*_]*")
MENTION_LIST = re.compile(rf"{MARK}(?>(?:(?>(?:[\s,，、&+/→·•・|\\]|->|<br\s?/?>|{words.AND}){{0,20}}){MARK})*)", re.I)
_STOP = r"。|[.!][*_]*(?=\s|$)"
_BREAK = re.compile(
    rf"{MENTION_LIST.pattern}|`[^`]{{0,300}}`|{BRACKETS.pattern}"  # nothing inside these ends a clause
    rf"|(?P<stop>{_STOP})|(?P<semicolon>[;；])|(?P<dash>\s[-–]+\s|—+|[:：](?!//))"
    rf"|(?P<also>(?<![\w-]){words.AND}(?![\w-])|(?<!\w)\+|(?:和|及|과|와)(?=\s?{MARK}))"
    rf"|(?P<comma>[,，、&→·•・]|\s(?:/|\\?\|)\s|<br\s?/?>|\n(?={MENTION_LIST.pattern}\s*(?:$|[—–(:.-])))",
    re.I,
)
SENTENCE_END = re.compile(
    rf"{_STOP}|[;；()（）]|,(?= (?:and )?(?:can run )?(?:in )?(?:parallel|alongside|independent))"
)
CONTENT = re.compile(rf"[^\W_]|{MARK}")


@dataclass(frozen=True)
class FieldClause:
    """A part of a blockers entry between two breaks, such as commas or dashes."""

    text: str
    after: str  # the kind of break before the clause, as named in _BREAK; empty for the first clause
    label: str = ""  # the words before a dash or a colon that introduce the clause, as in "Parallel with: 02"
    before_dash: bool = False

    @cached_property
    def head(self) -> str:
        """Return the clause's text without anything in brackets."""
        return BRACKETS.sub(" ", self.text).strip()


def split_clauses(text: str) -> Iterator[FieldClause]:
    """Yield the clauses of a marked text, leaving out empty ones."""
    start = 0
    after = label = ""
    for match in (match for match in _BREAK.finditer(text) if match.lastgroup):
        part = text[start : match.start()].strip()
        if CONTENT.search(part):
            yield FieldClause(part, after, label, match.lastgroup == "dash")
            label = f"{part}: " if match.lastgroup == "dash" and not re.search(MARK, part) else ""
        if CONTENT.search(part) or after == "comma":  # ", and"
            after = str(match.lastgroup)
        start = match.end()
    if CONTENT.search(text, start):
        yield FieldClause(text[start:].strip(), after, label)
