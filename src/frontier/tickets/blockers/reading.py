"""What a ticket's blockers fields mean. Every mention of a ticket or a path in them is accounted for.

A mention is a blocker unless the words next to it plainly say otherwise, and then it is set aside with the reason.
An item that names no ticket is a blocker from outside. After "None", and in prose that a proper field outranks, only a
demand counts.
"""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from frontier.model.tickets import Waiver, WaiverReason
from frontier.text import one_line
from frontier.tickets import words
from frontier.tickets.blockers import phrases
from frontier.tickets.blockers.clauses import BRACKETS, RUN, SAYS, SENTENCE_END, FieldClause, clauses
from frontier.tickets.blockers.mentions import MARK, mark
from frontier.tickets.blockers.references import Names, Reference
from frontier.tickets.draft import Draft
from frontier.tickets.fields import FieldEntry
from frontier.tickets.markdown import match_end

_AFTERWARDS = re.compile(rf"(?i)\b(?:verif|test|check|run|measure)\w* (?:\w+ )?(?:after|once)\b(?!.{{0,40}}{MARK})")
_LED = re.compile(rf"(?:[\s*_`~\[\u23e9-\u27bf\ufe0f]|{phrases.LEAD}:?)*+(?={MARK})", re.I)
_NONE = re.compile(rf"[\s*_`\"'(（\[]*(?:{words.NONE.pattern})|[—–-]+\s*(?=[(（])|[—–]+\s*(?=none)", re.I)
_STRUCK = re.compile(
    r"(?i)~~(?![#\d\[])[^~]{1,300}~~(?:[^\w,;]{0,9}(?:done|resolved|cleared|unblocked)(?:[^()]{0,300}\)|[\d -]*))?"
)
_NOISE = re.compile("(?m)[\u200b\ufeff]|^(?:[•・] ?|-(?=[#0-9]))")  # with bullets that Markdown does not know
_WIDE = str.maketrans("０１２３４５６７８９＃‑−", "0123456789#--")
_TOKEN = re.compile(r"\d{4}-\d\d-\d\d|[A-Za-z0-9]+(?:\.\d+)*")
_OTHER_WORK = re.compile(r"(?i)(?<!this )\b(?:feature|epic|repo)\b|\bPR #?\d")
_ONLY_TICKETS = re.compile(rf"{MARK}(?:.*{MARK})?")  # with whatever joins them
_NAME = re.compile(r"\w[\w-]*")
_SLUG_BEFORE = re.compile(rf"(?a:\b[a-z]\w*-[\w-]+)`? {MARK}")  # as in "saved-carts 03"
_ADDS = re.compile(r"(?i)(?:and |plus |also |\+ ?)+")
_LABEL = re.compile(r"(?i)\W*(hard|internal|local|direct)\w*( \w+)?\W*")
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
    in_passing: dict[str, int] = field(default_factory=dict)  # tickets that only a remark names; they block too
    external: dict[str, External] = field(default_factory=dict)
    set_aside: dict[str, Waiver] = field(default_factory=dict)
    ranges: list[tuple[str, str]] = field(default_factory=list)  # the ends of those that it waits for


def read_blockers(draft: Draft, names: Names) -> Blockers:
    found = Blockers()
    none = False
    for entry in draft.blockers:
        listed = entry.text.split(", ")
        if not (entry.guessed or entry.set_aside) and all(id in names.drafts for id in listed):  # as most are written
            for id in listed:
                found.ids.setdefault(id, entry.line)
            none = False
        else:
            none = _EntryReader(entry, draft, names, found).read(below_none=none and entry.aside)
    waived = {id for id, aside in found.set_aside.items() if aside.why is WaiverReason.SAID_SO}
    found.in_passing = {id: line for id, line in found.in_passing.items() if id not in found.ids and id not in waived}
    for id in (*found.ids, *found.in_passing, draft.ticket.id):
        found.set_aside.pop(id, None)
    return found


class _EntryReader:
    """Reads one entry of a field. Its methods take parts of the marked text."""

    def __init__(self, entry: FieldEntry, draft: Draft, names: Names, found: Blockers) -> None:
        self.entry = entry
        self.draft = draft
        self.names = names
        self.found = found
        self.waits_for: list[str] = []  # the words for which it holds the ticket back
        self.text = re.sub(r"[^\S\n]+", " ", _NOISE.sub("", entry.text)).strip().translate(_WIDE)
        self.marked = mark(_STRUCK.sub("", self.text).strip(), names, draft)

    def read(self, below_none: bool) -> bool:
        """Returns whether the entry says "None"."""
        text = self.marked.text
        none = _NONE.match(text)
        if self.entry.set_aside and self.entry.set_aside is not WaiverReason.OUTRANKED:
            for mention in (mention for mention, found in self.marked.references.items() if found.ids or found.foreign):
                self.put_aside(mention, self.entry.set_aside)
            self.account_for_the_rest()
            return below_none
        if self.entry.set_aside and self.demands_other_work(text):
            self.wait_for(text)
        only_tickets = RUN.fullmatch(text.rstrip("."))
        if none or (below_none and not only_tickets):
            self.after_none(text[none.end() if none else 0 :])
        elif not SAYS.search(text) and "?" in text:
            self.outside(text)
        else:
            remark = phrases.REMARK.match(text) or (self.entry.aside and not only_tickets)
            self.items(text, listing=not remark)
        if not none:
            self.account_for_the_rest()
        return bool(none) or below_none

    def items(self, text: str, listing: bool, explaining: bool = False) -> None:
        """A list of blockers goes on until a dash, a full stop or other words start explaining it."""
        after_label = False
        for clause, following in pairwise([*clauses(text), FieldClause("", "")]):
            head = clause.head
            if clause.before_dash and _LABEL.fullmatch(head):
                continue
            listing = listing and (after_label or clause.after not in ("stop", "dash"))
            after_label = listing and self.is_a_label(clause, following)
            if after_label:
                self.put_aside(clause.text, WaiverReason.DESCRIBES)
                continue
            in_place = listing or (clause.after == "semicolon" and clause.before_dash)
            if in_place and self.marked.mentions(head) and not _LED.match(head) and self.names_a_feature(head):
                self.outside(clause.text)  # the number is that feature's
                continue
            opens = bool(_LED.match(head))
            goes_on = opens and not explaining and clause.after in ("comma", "also", "semicolon")
            self.weigh(clause, listed=goes_on or (listing and "related" not in head), first=opens and listing)
            for bracket in BRACKETS.finditer(clause.text):
                adds = match_end(_ADDS, bracket[1])  # "01 (and 03)"
                names_it = listing and not self.marked.mentions(head) and _LED.match(bracket[1])  # "The store (01)"
                self.items(bracket[1][adds:], bool(adds or names_it), explaining=True)
            if listing and not opens and self.is_an_item(clause):
                if self.is_about_tickets(clause.text):
                    self.note_description(clause)
                else:
                    self.outside(f"{clause.text} — {following.text}" if clause.before_dash else clause.text)
            elif SAYS.search(head):
                if not (explaining or clause.after == "dash" or (opens and listing)) and self.asks_for_more(clause):
                    self.outside(clause.text)
                listing = listing and opens and not words.WORD.search(RUN.sub("", _LED.sub("", head, 1)))

    def is_an_item(self, clause: FieldClause) -> bool:
        further = clause.after == "also" and re.match(r"(?i)(?:all|these|this|that)\b", clause.text)
        return bool(not clause.after or further or not (phrases.REASON.match(clause.text) or _NONE.match(clause.text)))

    def is_a_label(self, clause: FieldClause, following: FieldClause) -> bool:
        """Return whether a clause only introduces the tickets after its colon or dash, as in "Wacht op: 01"."""
        if not clause.before_dash or self.marked.mentions(clause.text) or not _ONLY_TICKETS.fullmatch(following.head):
            return False
        return self.is_about_tickets(f"{clause.text} {following.head}")

    def is_about_tickets(self, text: str) -> bool:
        """Return whether a text names tickets and nothing else to wait for. Its other words may be in any language."""
        named = [self.marked.references[mention] for mention in self.marked.mentions(text)]
        if not named or not all(reference.ids or reference.foreign for reference in named):
            return False
        return not (phrases.OUTSIDE.search(text) or self.names_other_work(text))

    def names_other_work(self, text: str) -> bool:
        return bool(_OTHER_WORK.search(text)) or self.names_a_feature(text)

    def names_a_feature(self, text: str) -> bool:
        return bool(_SLUG_BEFORE.search(text[:1000])) or any(map(self.names.is_neighbour, _NAME.findall(text[:1000])))

    def note_description(self, clause: FieldClause) -> None:
        """Have the plan show words that were taken to describe a blocker, in case they ask for more."""
        ids = (id for mention in self.marked.mentions(clause.text) for id in self.marked.references[mention].ids)
        if any(id in self.found.ids for id in ids):
            self.put_aside(clause.text, WaiverReason.DESCRIBES)

    def demands_other_work(self, text: str) -> bool:
        """Return whether a text says that something other than the tickets that it names must come first."""
        hinted = self.names_other_work(text) or bool(phrases.NEEDED.search(text[:1000]))
        return self.demands(text, hinted) and not self.is_about_tickets(text)

    def asks_for_more(self, clause: FieldClause) -> bool:
        """Whether a remark says that something other than a ticket must happen too."""
        text = clause.head
        if phrases.SOFT.search(text) and not phrases.HARD.search(text):
            return False
        if phrases.OUTSIDE.search(text):
            return True
        demands = phrases.GATE.search(text) and phrases.ALSO.search(text)
        other_work = _OTHER_WORK.search(text[-12:]) and clause.after == "also"
        return bool(other_work or (demands and (_OTHER_WORK.search(text) or not self.marked.mentions(text))))

    def weigh(self, clause: FieldClause, listed: bool, first: bool) -> None:
        """Decides on each mention in a clause. With `first`, a mention opens it, in the list that opens the field."""
        for n, run in enumerate(RUN.finditer(clause.head)):
            lead = (clause.label + clause.head[max(run.start() - 100, 0) : run.start()])[-100:]
            mentions = self.marked.mentions(run[0])
            rest = clause.text.partition(mentions[-1])[2][:200]
            is_explained = rest.strip() or clause.before_dash or clause.after == "semicolon"
            needed = bool(phrases.NEEDED.match(rest))
            waived_before = phrases.WAIVED_BEFORE.search(lead) and not phrases.HARD.search(lead)
            waived = waived_before or (not first and phrases.WAIVED_AFTER.match(rest))
            for mention in mentions:
                last = mention == mentions[-1]
                if (waived and not (needed and last)) or (last and phrases.NOT_A_BLOCKER.match(rest)):
                    self.put_aside(mention, WaiverReason.SAID_SO)
                elif self.marked.references[mention].loose and not (first or (listed and is_explained)):
                    self.put_aside(mention, WaiverReason.NOT_A_TICKET)  # "01 — in sizes 1, 2"
                else:
                    firm = (listed and not n) or needed or phrases.HARD.search(lead)
                    bracket = BRACKETS.match(rest.lstrip()) if last else None
                    written = f"{mention} {bracket[0]}" if bracket else mention
                    self.block(mention, written, bool(firm), asked=bool(phrases.GATE.search(lead)))

    def block(self, mention: str, written: str, firm: bool, asked: bool) -> None:
        found = self.marked.references[mention]
        place = self.names.place
        doubted = self.entry.guessed or bool(self.entry.set_aside)
        for id in found.ids:
            earlier = place[id] < place.get(self.draft.ticket.id, len(place))
            if not earlier and (doubted or not (firm or asked)):
                self.put_aside(id, self.entry.set_aside or WaiverReason.LATER)
            elif firm:
                self.found.ids.setdefault(id, self.entry.line)
            elif self.entry.set_aside and not asked:
                self.put_aside(id, self.entry.set_aside)
            elif id != self.draft.ticket.id:
                self.found.in_passing.setdefault(id, self.entry.line)
        if found.ends and any(id in self.found.ids or id in self.found.in_passing for id in found.ids):
            self.found.ranges.append(found.ends)
        if found.outside:
            is_ticket = re.search(r"(?:issues|tickets|tasks)/|/\d+-[^/]*$", self.marked.restored(mention))
            if firm or (is_ticket and "adr" not in self.marked.restored(mention).lower()) or (asked and found.unknown):
                self.outside(written, found)
            elif not found.unknown:
                self.put_aside(mention, WaiverReason.NOT_A_TICKET)

    def after_none(self, text: str) -> None:
        """ "None, runs alongside 02" has no blocker. "None here, but billing lands first" has."""
        text = re.sub(rf"^ but (?={MARK})", " except ", text)
        only_here = phrases.HERE.match(text)
        for sentence in SENTENCE_END.split(text[only_here.end() if only_here else 0 :]):
            *conceded, said = phrases.BUT.split(sentence)
            # "Needs 01 later, but this part stands alone" takes back its demand. "Needs a key, but ask Ann" does not.
            taken_back = phrases.SOFT.search(said) or re.search(r"(?i)\b(?:now|itself|can)\b", said)
            for part in [said] if taken_back else [*conceded, said]:
                elsewhere = only_here and re.search(r"feature|\d", self.marked.restored(part))
                if not self.demands(part, bool(elsewhere)):
                    continue
                local = [mention for mention in self.marked.mentions(part) if self.marked.references[mention].ids]
                foreign = any(self.marked.references[mention].foreign for mention in self.marked.mentions(part))
                if foreign or (local and not phrases.OUTSIDE.search(part) and not _OTHER_WORK.search(part)):
                    for mention in self.marked.mentions(part):
                        self.block(mention, mention, firm=True, asked=True)
                else:
                    self.outside(part)
        for mention, found in self.marked.references.items():
            if found.ids and not found.loose:
                self.put_aside(mention, WaiverReason.NONE)

    def demands(self, text: str, elsewhere: bool) -> bool:
        if phrases.THIS_FIRST.search(re.sub(MARK, "other", text)) or re.match(
            rf"(?i)\W*{MARK}\S* (?:needs|depends|requires|waits)", text
        ):
            return False
        if phrases.HARD.search(text):
            return True
        exception = phrases.EXCEPT.search(text)
        asks = elsewhere or exception or phrases.GATE.search(_AFTERWARDS.sub("", text)) or phrases.OUTSIDE.search(text)
        return bool(asks) and not phrases.SOFT.search(phrases.EXCEPT.sub("", text))

    def account_for_the_rest(self) -> None:
        """A sibling's id that was not even taken for a mention, as in "12 tables", is still never dropped unsaid."""
        quoted = " ".join(self.waits_for)
        kept = set(_TOKEN.findall(self.marked.restored(self.marked.text)))
        for token in set(_TOKEN.findall(self.text)).difference(_TOKEN.findall(quoted)):
            if token in self.names.drafts:
                self.put_aside(token, WaiverReason.NOT_A_TICKET if token in kept else WaiverReason.STRUCK)

    def put_aside(self, text: str, why: WaiverReason) -> None:
        found = self.marked.references.get(text)
        for name in (found and found.ids) or [one_line(self.marked.restored(text).replace("`", ""), 100)]:
            self.found.set_aside.setdefault(name, Waiver(name, self.entry.line + 1, why))

    def outside(self, text: str, found: Reference | None = None) -> None:
        if not self.entry.set_aside or (found and found.foreign):
            self.wait_for(text, found)
        elif not self.waits_for:
            self.put_aside(self.text, self.entry.set_aside)

    def wait_for(self, text: str, found: Reference | None = None) -> None:
        if self.entry.guessed:
            return
        text = self.marked.restored(text)
        cleared = self.entry.ticked or bool(_CLEARED.search(text.strip()[-40:]))
        text = one_line(text.replace("`", "").strip(" \n*_,;。；，—–-").rstrip("."))
        self.waits_for += [] if cleared else [text]
        unknown, foreign = (found.unknown, found.foreign) if found else ("", None)
        self.found.external.setdefault(text, External(text, self.entry.line, cleared, unknown, foreign))
