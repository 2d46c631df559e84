"""Finds every mention of a ticket or a path in a text, and puts one character in the place of each.

What is left is the wording around the mentions. No comma in a title and no word in a link can then be mistaken for it.
"""

import re
from dataclasses import dataclass, replace

from frontier.tickets import words
from frontier.tickets.blockers import phrases
from frontier.tickets.blockers.references import STOP, Names, Reference
from frontier.tickets.draft import Draft

_FIRST = 0xF0000  # a plane of Unicode that is for private use
MARK = "[\U000f0000-\U000fffff]"
_MARK = re.compile(MARK)
_START = re.compile(
    r"(?<![\w./#\\])(?<!\w-)(?:[\w#\[]|\.\.?[/\\]|\.\w)|(?<=[^\x00-\x7f])[A-Za-z0-9#\[]|(?<=\d/)[#\dA-Z]"
)
_OPENING = re.compile(rf"(?:^|[^\w\s]|\n|{words.AND}|{phrases.LEAD})[\s*_]*$", re.I)
_AFTER_COMMA = re.compile(rf"(?:^|[,;，、；]|{words.AND})[\s*_]*$", re.I)
_NO_NOUN = re.compile(
    r"\s*(?:[)）#\d]|[^\x00-\x7f]|(?:is|are|has|have|must|needs?|lands?|for|first|to|too|gives)\b|'s)"
)
_FEATURE = re.compile(r"\s*(?:\(|\(?(?:in|of|from) )`?([\w.-]+)`?(?:\)|(?=[,.;]|$))")


@dataclass(frozen=True)
class Marked:
    text: str  # with a character of MARK for each mention
    references: dict[str, Reference]  # by that character
    written: dict[int, str]

    def mentions(self, part: str) -> list[str]:
        return _MARK.findall(part)

    def restored(self, part: str) -> str:
        return part.translate(self.written)


def mark(text: str, names: Names, source: Draft) -> Marked:
    text = _MARK.sub("", text)
    parts = []
    references: dict[str, Reference] = {}
    written: dict[int, str] = {}
    done = 0
    for match in _START.finditer(text):
        found = _mention(text, match.start(), names, source) if match.start() >= done else None
        if found:
            before = text[done : match.start()].rstrip("`*_\"'“")
            code = _FIRST + len(written)
            written[code] = text[done + len(before) : found.end]
            references[chr(code)] = found
            parts += [before, chr(code)]
            done = found.end
    return Marked("".join(parts) + text[done:], references, written)


def _mention(text: str, start: int, names: Names, source: Draft) -> Reference | None:
    found = names.at(text, start, source)
    if not found or (found.end == len(text) and not start):
        return found
    before = text[max(start - 30, 0) : start]
    if phrases.OTHERS_NUMBER.search(before) or (found.loose and not _OPENING.search(before)):
        return None
    end = names.after_title(text, found.end, found.ids[0]) if len(found.ids) == 1 else found.end
    if end > found.end:
        return replace(found, end=end, loose=False)
    if elsewhere := _elsewhere(text, end, names):
        return Reference(elsewhere.end(), outside=True)
    if found.bare and not STOP.match(text, end) and not _NO_NOUN.match(text, end):  # "12 tables"
        return found if not found.loose and _AFTER_COMMA.search(before) else None
    return found


def _elsewhere(text: str, end: int, names: Names) -> re.Match[str] | None:
    """As in "02 of the billing feature", or "02 (billing)" where that is the feature next door."""
    named = _FEATURE.match(text, end, end + 100)
    if named and names.is_neighbour(named[1]):
        return named
    return phrases.ELSEWHERE.match(text, end)
