"""What a list of blockers means. It is prose, so each clause is a blocker, a remark on one, or a reason to wait."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from frontier.text import one_line
from frontier.tickets import words
from frontier.tickets.draft import Draft
from frontier.tickets.fields import FieldEntry
from frontier.tickets.markdown import match_end
from frontier.tickets.references import LINK, STOP, Names, Reference

_BRACKETS = r"[(（](?:[^()（）]|[(（][^()（）]{0,300}[)）]){0,1000}+[)）]"
_ASIDE = re.compile(rf"\s*[*_]*{_BRACKETS}[*_]*")
_WHOLE = rf"{LINK.pattern}|`[^`]{{0,300}}`|{_BRACKETS}"  # nothing inside these ends a clause
_FULL_STOP = r"[;；。]|[.!][*_]*(?=\s|$)"
_DASH = r"\s[-–]+\s|—+|[:：](?!//)"
_COMMA = rf"[,，、&+→·•・]|\s(?:/|\\?\|)\s|<br\s?/?>|(?<![\w-]){words.AND}(?![\w-])"
_BREAK = re.compile(rf"{_WHOLE}|(?P<stop>{_FULL_STOP})|(?P<dash>{_DASH})|(?P<comma>{_COMMA})|(?P<wrap>\n)", re.I)
_SENTENCE = re.compile(rf"{LINK.pattern}|`[^`]{{0,300}}`|(?P<stop>{_FULL_STOP}|[()（）])")
_FOREIGN_AND = r"(?<=[\d)] )(?!not|no |of|vs)(?-i:[^\W\d_A-Z]{1,3})(?= #?0\d)"  # "01 och 02"
_JOIN = re.compile(rf"(?:[\s,，、&+/→·•・|\\]|->|<br\s?/?>|{words.AND}|{_FOREIGN_AND}){{1,20}}", re.I)
_STRUCK = re.compile(r"(?i)~~(?![#\d\[])[^~]{1,300}~~(?:[^\w,;]{0,9}(?:done|resolved|cleared|unblocked)[\d -]*\)?)?")
_NOISE = re.compile("(?m)[\u200b\ufeff]|^(?:[•・] ?|-(?=[#0-9]))")  # with bullets that Markdown does not know
_BLANK = re.compile(r"[\s*_]*")
_EMPTY = re.compile(r"[\s*_`\"'(（\[]*")
_MENTION = re.compile(rf"\[|(?<![\w./-])(?:#\d|{words.TICKET}\s#?\d|0\d|[\w./-]{{1,200}}\.md\b)", re.I)
_OTHER_WORK = re.compile(r"(?i)[\w' -]{0,40}\b(?:feature|PR #?\d+)\W*$")
_CLEARED = re.compile(r"(?i)(?:[(（]|[—–-]\s)(?:already )?(?:done|merged|landed|shipped|resolved|已完成)[)）]?[.。]?$")


@dataclass(frozen=True)
class External:
    text: str
    line: int
    cleared: bool  # its author ticked it, or marked it "(done)"
    unknown: str = ""  # a number that no ticket has, or that several have
    foreign: Path | None = None


@dataclass
class Blockers:
    ids: dict[str, int] = field(default_factory=dict)  # each with its line
    external: dict[str, External] = field(default_factory=dict)


def read_blockers(draft: Draft, names: Names) -> Blockers:
    found = Blockers()
    for entry in draft.blockers:
        _BlockerReader(entry, draft, names, found).read()
    return found


class _BlockerReader:
    def __init__(self, entry: FieldEntry, draft: Draft, names: Names, found: Blockers) -> None:
        self.entry = entry
        self.draft = draft
        self.names = names
        self.found = found
        self.text = re.sub(r"[^\S\n]+", " ", _STRUCK.sub("", _NOISE.sub("", entry.text))).strip()
        if not self.text.isascii():
            self.text = self.text.translate(str.maketrans("０１２３４５６７８９＃‑−", "0123456789#--"))

    def read(self) -> None:
        text = self.text
        none = words.NONE.match(text, match_end(_EMPTY, text))
        if not words.WORD.search(text):
            if "?" in text:
                self.outside(text)
        elif none and not self.reference(0):
            self.after_none(none.end())
        elif dash := re.match(r"[—–-]+\s*(?=[(（])|[—–]+\s*(?=none)", text, re.I):
            self.after_none(dash.end())
        elif words.REMARK.match(text):
            self.after_none(0)
        elif self.entry.aside and not self.is_blocker(0, strict=True):
            self.remarks(0, len(text))
        else:
            self.clauses()

    def clauses(self) -> None:
        """Walks the clauses. A list goes on until a dash or other words start explaining it."""
        text = self.text
        position = match_end(_BLANK, text)
        listing = True  # the list of blockers is still going on
        stopped = False  # a sentence of prose has ended
        after = ""  # the kind of break before this clause
        while position < len(text):
            explains = after == "dash"
            if after == "stop" and not listing:
                stopped = True
            after_semicolon = text[max(position - 3, 0) : position].rstrip().endswith((";", "；"))
            if after_semicolon and self.is_earlier(self.reference(position)):
                stopped = False  # "01 gives the store; 02 gives the panel"
            if listing and after == "stop" and self.reference(position) and not self.is_blocker(position, strict=False):
                listing = not words.SOFT.search(text, position, self.clause_end(position)[0])  # "01; 02 is optional"
            if (listing and self.reference(position)) or (not explains and self.is_blocker(position, stopped)):
                position = self.take(position)
                end, following, after = self.clause_end(position)
                listing = not words.WORD.search(text, position, end)
                self.asides(position, end)
            else:
                end, following, next_break = self.clause_end(position)
                clause = text[position:end]
                further = after == "and" and re.match(r"(?i)(?:all|these|this|that)\b", clause)
                if listing and (
                    not position or further or not (words.REASON.match(clause) or words.NONE.match(clause))
                ):
                    following, next_break = self.unnamed(position, end, following, next_break)
                    listing = next_break != "stop"
                elif next_break == "dash" and after == "stop" and re.fullmatch(r"(?!ADR)[\w-]+ 0\d+\s*", clause):
                    self.outside(clause)  # "02 — store; billing 03 — tax"
                elif explains:
                    self.asides(position, end)
                else:
                    self.remarks(position, end, joined=after == "and")
                    listing = False
                after = next_break
            if after not in ("comma", "and", "wrap") and text[following - 1 : following] not in ";；":
                listing = False
            position = match_end(_BLANK, text, following)

    def clause_end(self, start: int) -> tuple[int, int, str]:
        """Where the clause ends, where the next one starts, and what lies between them."""
        for match in _BREAK.finditer(self.text, start):
            kind = match.lastgroup
            # A line may wrap in the middle of a sentence.
            if kind == "wrap" and match.start() > start and not self.is_blocker(match.end(), strict=True):
                continue
            if kind == "comma":
                end = match_end(_JOIN, self.text, match.end())
                joined = re.search(r"(?i)and|plus|\+", self.text[match.start() : end])
                return match.start(), end, "and" if joined else "comma"
            if kind:
                return match.start(), match.end(), kind
        return len(self.text), len(self.text), "stop"

    def reference(self, start: int) -> Reference | None:
        found = self.names.at(self.text, start, self.draft)
        if not found:
            return None
        end = self.names.after_title(self.text, found.end, found.ids[0]) if len(found.ids) == 1 else found.end
        if end == found.end and self.is_elsewhere(end):
            return None
        counts = (
            found.loose
            and end == found.end
            and not STOP.match(self.text, end)
            and not self.text[end : end + 2].strip().isdigit()
        )
        return None if counts else Reference(end, found.ids, found.unknown, found.foreign, found.outside, found.loose)

    def is_earlier(self, found: Reference | None) -> bool:
        own = self.names.place.get(self.draft.ticket.id, 0)
        return bool(found and found.ids and all(self.names.place[id] < own for id in found.ids))

    def is_elsewhere(self, end: int) -> bool:
        """As in "02 of the billing feature", or "02 (billing)" where that is the feature next door."""
        named = re.match(r"\s*(?:\(|\(?(?:in|of|from) )`?([\w.-]+)`?(?:[),.;]|$)", self.text[end : end + 100])
        other = self.names.root.parent / named[1] if named else self.names.root
        next_door = other != self.names.root and any(os.path.isdir(other / name) for name in words.TICKET_FOLDERS)
        return next_door or bool(words.ELSEWHERE.match(self.text, end))

    def is_blocker(self, start: int, strict: bool) -> bool:
        """Whether a reference in the middle of prose is one more blocker, as in "03 — store, and 04 — panel"."""
        found = self.reference(start)
        if (
            not found
            or found.loose
            or (found.unknown and found.unknown[0] != "0")
            or (found.outside and not found.unknown and not found.foreign)
        ):
            return False
        end = found.end
        for _ in range(20):
            join = match_end(_JOIN, self.text, end)
            found = self.reference(join) if join > end else None
            if not found:
                break
            end = found.end
        rest = re.split(r"[,;.(（，。；—]", self.text[end : end + 200])[0].strip()
        if STOP.match(self.text, end):
            return True
        return not (strict or words.VERB.match(rest) or self.is_soft(end, end + len(rest) + 1))

    def take(self, start: int) -> int:
        """Records the references that follow one another from here, and returns where they end."""
        end = start
        while found := self.reference(start):
            end = found.end
            while aside := _ASIDE.match(self.text, end):
                end = aside.end()
            if not words.NOT_A_BLOCKER.match(self.text, found.end):
                self.record(found, self.text[start:end])
            self.asides(found.end, end)
            start = match_end(_JOIN, self.text, end)
            spaced = not self.text[end:start].strip(" ")
            if start == end or (spaced and not re.match(r"[#\d\[`]", self.text[start : start + 1])):
                break
        return end

    def record(self, found: Reference, text: str) -> None:
        if self.entry.guessed and not self.is_earlier(found):
            return  # what a ticket blocks comes after it
        for id in found.ids:
            self.found.ids.setdefault(id, self.entry.line)
        if found.outside:
            self.outside(text, found)

    def outside(self, text: str, found: Reference | None = None) -> None:
        if self.entry.guessed:
            return
        cleared = self.entry.ticked or bool(_CLEARED.search(text.strip()[-40:]))
        text = one_line(text.replace("`", "").strip(" \n*_,;.。；，—–-"))
        unknown = found.unknown if found else ""
        foreign = found.foreign if found else None
        self.found.external.setdefault(text, External(text, self.entry.line, cleared, unknown, foreign))

    def unnamed(self, start: int, end: int, following: int, after: str) -> tuple[int, str]:
        """A clause that stands where a blocker should, and does not start with a ticket."""
        clause = self.text[start:end]
        if not words.WORD.search(clause):
            return following, after
        if after == "dash" and re.fullmatch(r"(?i)\W*(hard|internal|local|direct)\w*( \w+)?\W*", clause):
            return following, "comma"
        bracket = re.search(r"[(（](?=[^()（）]*[)）]\W*$)", clause[:400])
        named = bracket and self.is_blocker(start + bracket.end(), strict=False)  # "The store (01)"
        # "The store from 01"
        source = re.search(r"(?i)\b(?:from|in|by) (?=[#\[`]|0\d|(?:ticket|issue) )", clause[:400])
        inner = bracket if named else source
        if inner and self.reference(start + inner.end()) and not words.OUTSIDE.search(clause):
            self.take(start + inner.end())
        elif after == "dash":
            rest, _, _ = self.clause_end(following)
            self.outside(self.text[start:rest])
        else:
            self.outside(clause)
        return following, after

    def asides(self, start: int, end: int) -> None:
        """What stands in brackets after a blocker explains it, unless it adds another: "(and 02)"."""
        for aside in _ASIDE.finditer(self.text, start, min(end, start + 2000)):
            if added := re.match(r"(?i)[\s*_]*[(（](?:and |plus |also |\+ ?)+", aside[0]):
                self.remarks(aside.start() + added.end(), aside.end() - 1, joined=True, adds=True)

    def remarks(self, start: int, end: int, joined: bool = False, adds: bool = False) -> None:
        """Prose after the blockers, which counts only where it says that something else must happen too."""
        for first, last in self.sentences(start, end):
            text = self.text[first:last]
            if self.is_soft(first, last):
                continue
            demands = words.GATE.search(text) and (
                adds
                or words.ALSO.search(text)
                or re.search(r"(?i)blocked (by|on)|wait(s|ing)? (for|on)|first\W*$|^\W*(needs|requires|depends)", text)
            )
            outside = words.OUTSIDE.search(text) or (joined and _OTHER_WORK.match(text))
            likewise = joined and re.match(r"(?i)\s*so (must|does|do)\b", text)  # "01 must land, and so must 03"
            if demands or outside or likewise or (adds and not words.REASON.match(text)):
                self.demand(first, last)

    def after_none(self, start: int) -> None:
        """ "None, runs alongside 02" has no blocker. "None here, but billing lands first" has."""
        only_here = words.HERE.match(self.text, start)
        for first, last in self.sentences(only_here.end() if only_here else start, len(self.text)):
            text = self.text[first:last]
            but = words.BUT.search(text)
            text = text[but.start() :] if but else text
            # "Cannot start until" is no softer for its "not".
            hard = re.search(r"(?i)\buntil\b|\bnot (?:\w+ )?before\b|(?:not|n't) [\w ]{0,40}without\b", text)
            elsewhere = only_here and re.search(r"feature|\d", text)
            asks = but or elsewhere or words.GATE.search(text) or words.OUTSIDE.search(text)
            if hard or (asks and not self.is_soft(last - len(text), last)):
                self.demand(last - len(text), last)

    def is_soft(self, start: int, end: int) -> bool:
        """Whether a sentence only advises, denies a blocker, or says what this ticket blocks."""
        text = self.text[start:end].strip(" —–-,")
        if (words.SOFT.search(text) and not words.MUST.search(text)) or words.REVERSE.search(text):
            return True
        # After "but", a "not" is more often bad news: "but the key has not come".
        return bool(words.DENIAL.search(text)) and not words.BUT.match(text)

    def demand(self, start: int, end: int) -> None:
        """A sentence that asks for something: the tickets that it names, or else itself."""
        text = self.text[start:end]
        mentions = (self.reference(start + mention.start()) for mention in _MENTION.finditer(text[:1000]))
        found = [reference for reference in mentions if reference and reference.ids != (self.draft.ticket.id,)]
        foreign = [reference for reference in found if reference.foreign]
        if words.OUTSIDE.search(text) or not found or (not foreign and re.search(r"(?i)\b(feature|repo|PR #)", text)):
            self.outside(text)
            return
        for reference in found:
            self.record(reference, text)

    def sentences(self, start: int, end: int) -> list[tuple[int, int]]:
        stops = [match for match in _SENTENCE.finditer(self.text, start, end) if match["stop"]]
        spans = zip([start, *(stop.end() for stop in stops)], [*(stop.start() for stop in stops), end], strict=True)
        return [(first, last) for first, last in spans if words.WORD.search(self.text, first, last)]
