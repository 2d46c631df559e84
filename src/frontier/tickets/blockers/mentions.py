"""Finds every mention of a ticket or a path in a text, and replaces each with one marker character.

What is left is the wording around the mentions. No comma in a title and no word in a link can then be mistaken for it.
"""

import re
from dataclasses import dataclass, replace

from frontier.tickets import words
from frontier.tickets.blockers import phrases
from frontier.tickets.blockers.references import STOP, Reference, TicketIndex
from frontier.tickets.parser import ParsedTicket

_FIRST_MARK = 0xF0000  # a plane of Unicode that is for private use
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
class MarkedText:
    """A text in which each mention is replaced by one marker character."""

    text: str  # with a character of MARK for each mention
    references: dict[str, Reference]  # by marker character
    written: dict[int, str]  # the original text, by the marker's code point

    def mentions(self, part: str) -> list[str]:
        """Return the marker characters in a part of the text."""
        return _MARK.findall(part)

    def restore(self, part: str) -> str:
        """Return a part of the text with its mentions written out again."""
        return part.translate(self.written)


def mark_mentions(text: str, index: TicketIndex, source: ParsedTicket) -> MarkedText:
    """Replace each mention in the text of the ticket `source` with a marker character."""
    text = _MARK.sub("", text)
    parts = []
    references: dict[str, Reference] = {}
    written: dict[int, str] = {}
    done = 0
    for match in _START.finditer(text):
        reference = _match_mention(text, match.start(), index, source) if match.start() >= done else None
        if reference:
            before = text[done : match.start()].rstrip("`*_\"'“")
            code = _FIRST_MARK + len(written)
            written[code] = text[done + len(before) : reference.end]
            references[chr(code)] = reference
            parts += [before, chr(code)]
            done = reference.end
    return MarkedText("".join(parts) + text[done:], references, written)


def _match_mention(text: str, start: int, index: TicketIndex, source: ParsedTicket) -> Reference | None:
    """Return the reference at `start`, unless the words around it show it to be a count or another thing's number."""
    reference = index.match_reference(text, start, source)
    if not reference or (reference.end == len(text) and not start):
        return reference
    before = text[max(start - 30, 0) : start]
    if phrases.NON_TICKET_PREFIX.search(before) or (reference.loose and not _OPENING.search(before)):
        return None
    end = index.skip_title(text, reference.end, reference.ids[0]) if len(reference.ids) == 1 else reference.end
    if end > reference.end:
        return replace(reference, end=end, loose=False)
    if elsewhere := _match_other_feature(text, end, index):
        return Reference(elsewhere.end(), outside=True)
    if reference.bare and not STOP.match(text, end) and not _NO_NOUN.match(text, end):  # "12 tables"
        return reference if not reference.loose and _AFTER_COMMA.search(before) else None
    return reference


def _match_other_feature(text: str, end: int, index: TicketIndex) -> re.Match[str] | None:
    """Match words that assign a number to another feature, as in "02 of the billing feature" or "02 (billing)"."""
    named = _FEATURE.match(text, end, end + 100)
    if named and index.is_sibling_feature(named[1]):
        return named
    return phrases.ELSEWHERE.match(text, end)
