"""Cuts a text whose mentions are marked into clauses, each with the kind of break before it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from frontier.tickets import words
from frontier.tickets.blockers.mentions import MARK

BRACKETS = re.compile(r"[*_]*[(（]((?:[^()（）]|[(（][^()（）]{0,300}[)）]){0,1000}+)[)）][*_]*")
RUN = re.compile(rf"{MARK}(?:(?:[\s,，、&+/→·•・|\\]|->|<br\s?/?>|{words.AND}){{0,20}}+{MARK})*+", re.I)
_STOP = r"。|[.!][*_]*(?=\s|$)"
_BREAK = re.compile(
    rf"{RUN.pattern}|`[^`]{{0,300}}`|{BRACKETS.pattern}"  # nothing inside these ends a clause
    rf"|(?P<stop>{_STOP})|(?P<semicolon>[;；])|(?P<dash>\s[-–]+\s|—+|[:：](?!//))"
    rf"|(?P<also>(?<![\w-]){words.AND}(?![\w-])|(?<!\w)\+|(?:和|及|과|와)(?=\s?{MARK}))"
    rf"|(?P<comma>[,，、&→·•・]|\s(?:/|\\?\|)\s|<br\s?/?>|\n(?={RUN.pattern}\s*(?:$|[—–(:.-])))",
    re.I,
)
SENTENCE_END = re.compile(
    rf"{_STOP}|[;；()（）]|,(?= (?:and )?(?:can run )?(?:in )?(?:parallel|alongside|independent))"
)
SAYS = re.compile(rf"[^\W_]|{MARK}")


@dataclass(frozen=True)
class FieldClause:
    text: str
    after: str  # the break before it, as named in _BREAK; empty for the first
    label: str = ""  # the words that a dash or a colon joins it to, as in "Parallel with: 02"
    before_dash: bool = False

    @cached_property
    def head(self) -> str:
        """Without what stands in brackets."""
        return BRACKETS.sub(" ", self.text).strip()


def clauses(text: str) -> Iterator[FieldClause]:
    start = 0
    after = label = ""
    for match in (match for match in _BREAK.finditer(text) if match.lastgroup):
        part = text[start : match.start()].strip()
        if SAYS.search(part):
            yield FieldClause(part, after, label, match.lastgroup == "dash")
            label = f"{part}: " if match.lastgroup == "dash" and not re.search(MARK, part) else ""
        if SAYS.search(part) or after == "comma":  # ", and"
            after = str(match.lastgroup)
        start = match.end()
    if SAYS.search(text, start):
        yield FieldClause(text[start:].strip(), after, label)
