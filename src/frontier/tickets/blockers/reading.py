"""Interprets a ticket's blockers fields. Every mention of a ticket or a path in them is accounted for.

A mention is a blocker unless the words next to it plainly say otherwise, and then it is waived with the reason.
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
from frontier.tickets.blockers.clauses import BRACKETS, CONTENT, MENTION_LIST, SENTENCE_END, FieldClause, split_clauses
from frontier.tickets.blockers.mentions import MARK, mark_mentions
from frontier.tickets.blockers.references import Reference, TicketIndex
from frontier.tickets.fields import FieldEntry
from frontier.tickets.markdown import match_end
from frontier.tickets.parser import ParsedTicket

_AFTERWARDS = re.compile(rf"(?i)\b(?:verif|test|check|run|measure)\w* (?:\w+ )?(?:after|once)\b(?!.{{0,40}}{MARK})")
_OPENS_WITH_MENTION = re.compile(rf"(?>(?:[\s*_`~\[\u23e9-\u27bf\ufe0f]|{phrases.LEAD}:?)*)(?={MARK})", re.I)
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
_ADDITION = re.compile(r"(?i)(?:and |plus |also |\+ ?)+")
_LABEL = re.compile(r"(?i)\W*(hard|internal|local|direct)\w*( \w+)?\W*")
_CLEARED = re.compile(r"(?i)(?:[(（]|[—–-]\s)(?:already )?(?:done|merged|landed|shipped|resolved|已完成)[)）]?[.。]?$")


@dataclass(frozen=True)
class ExternalBlocker:
    """A blocker that is not a ticket of this feature."""

    text: str
    line: int
    cleared: bool  # the author ticked the item, or marked it "(done)"
    unknown: str = ""  # a number that no ticket has, or that several have
    foreign: Path | None = None  # the file, if the blocker is a ticket of another feature


@dataclass
class Blockers:
    """Everything that one ticket's blockers fields name."""

    ids: dict[str, int] = field(default_factory=dict)  # the line of each blocking ticket
    in_passing: dict[str, int] = field(default_factory=dict)  # tickets that only a remark names; they block too
    external: dict[str, ExternalBlocker] = field(default_factory=dict)
    waivers: dict[str, Waiver] = field(default_factory=dict)
    ranges: list[tuple[str, str]] = field(default_factory=list)  # the first and last id of each blocking range


def read_blockers(parsed: ParsedTicket, index: TicketIndex) -> Blockers:
    """Return the tickets and external blockers that a ticket's fields name, and what is waived."""
    blockers = Blockers()
    says_none = False
    for entry in parsed.blockers:
        listed = entry.text.split(", ")
        is_plain_list = all(id in index.tickets for id in listed)
        if is_plain_list and not (entry.guessed or entry.waiver):  # fast path for the usual form
            for id in listed:
                blockers.ids.setdefault(id, entry.line)
            says_none = False
        else:
            says_none = _EntryReader(entry, parsed, index, blockers).read(below_none=says_none and entry.is_remark)
    waived = {id for id, waiver in blockers.waivers.items() if waiver.reason is WaiverReason.NOT_REQUIRED}
    blockers.in_passing = {
        id: line for id, line in blockers.in_passing.items() if id not in blockers.ids and id not in waived
    }
    for id in (*blockers.ids, *blockers.in_passing, parsed.ticket.id):
        blockers.waivers.pop(id, None)
    return blockers


def _has_other_words(head: str) -> bool:
    """Return whether a clause has words besides its mentions and a lead such as "depends on"."""
    return bool(words.WORD.search(MENTION_LIST.sub("", _OPENS_WITH_MENTION.sub("", head, 1))))


class _EntryReader:
    """Reads one entry of a blockers field into a Blockers. The methods take parts of the marked text."""

    def __init__(self, entry: FieldEntry, parsed: ParsedTicket, index: TicketIndex, blockers: Blockers) -> None:
        self.entry = entry
        self.ticket_id = parsed.ticket.id
        self.index = index
        self.blockers = blockers
        self.outstanding: list[str] = []  # the text of this entry's uncleared external blockers
        self.text = re.sub(r"[^\S\n]+", " ", _NOISE.sub("", entry.text)).strip().translate(_WIDE)
        self.marked = mark_mentions(_STRUCK.sub("", self.text).strip(), index, parsed)

    def read(self, below_none: bool) -> bool:
        """Record the entry's blockers.

        Return whether the entry says "None" or, given `below_none`, still falls under one.
        """
        text = self.marked.text
        none = _NONE.match(text)
        if self.entry.waiver and self.entry.waiver is not WaiverReason.OUTRANKED:
            for mention, reference in self.marked.references.items():
                if reference.ids or reference.foreign:
                    self.waive(mention, self.entry.waiver)
            self.waive_unmentioned_ids()
            return below_none
        if self.entry.waiver and self.demands_other_work(text):
            self.add_external(text)
        only_tickets = MENTION_LIST.fullmatch(text.rstrip("."))
        if none or (below_none and not only_tickets):
            self.read_after_none(text[none.end() if none else 0 :])
        elif not CONTENT.search(text) and "?" in text:
            self.add_external_unless_waived(text)
        else:
            remark = phrases.REMARK.match(text) or (self.entry.is_remark and not only_tickets)
            self.read_items(text, listing=not remark)
        self.waive_unmentioned_ids()
        return bool(none) or below_none

    def read_items(self, text: str, listing: bool, explaining: bool = False) -> None:
        """Read a text clause by clause.

        `listing` says that the text opens as a list of blockers, which goes on until a dash, a full stop or other words
        start explaining. `explaining` says that the text is in brackets.
        """
        after_label = False
        for clause, following in pairwise([*split_clauses(text), FieldClause("", "")]):
            head = clause.head
            if clause.before_dash and _LABEL.fullmatch(head):
                continue
            listing = listing and (after_label or clause.after not in ("stop", "dash"))
            after_label = listing and self.is_a_label(clause, following)
            if after_label:
                self.waive(clause.text, WaiverReason.DESCRIPTION)
                continue
            in_place = listing or (clause.after == "semicolon" and clause.before_dash)
            opens = bool(_OPENS_WITH_MENTION.match(head))
            if in_place and self.marked.mentions(head) and not opens and self.names_a_feature(head):
                self.add_external_unless_waived(clause.text)  # the number belongs to the other feature
                continue
            goes_on = opens and not explaining and clause.after in ("comma", "also", "semicolon")
            self.read_mentions(clause, listed=goes_on or (listing and "related" not in head), first=opens and listing)
            for bracket in BRACKETS.finditer(clause.text):
                adds = match_end(_ADDITION, bracket[1])  # "01 (and 03)"
                # In "The store (01)", only the bracket names the ticket.
                names_it = listing and not self.marked.mentions(head) and _OPENS_WITH_MENTION.match(bracket[1])
                self.read_items(bracket[1][adds:], bool(adds or names_it), explaining=True)
            if listing and not opens and self.is_an_item(clause):
                if self.is_about_tickets(clause.text):
                    self.note_description(clause)
                else:
                    item = f"{clause.text} — {following.text}" if clause.before_dash else clause.text
                    self.add_external_unless_waived(item)
            elif CONTENT.search(head):
                if not (explaining or clause.after == "dash" or (opens and listing)) and self.asks_for_more(clause):
                    self.add_external_unless_waived(clause.text)
                listing = listing and opens and not _has_other_words(head)

    def is_an_item(self, clause: FieldClause) -> bool:
        """Return whether a clause is another item of the list, and not a reason for the previous item."""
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
        """Return whether a text names another feature, epic, repository or pull request."""
        return bool(_OTHER_WORK.search(text)) or self.names_a_feature(text)

    def names_a_feature(self, text: str) -> bool:
        """Return whether a text names a sibling feature, or has what may be a feature's slug before a mention."""
        text = text[:1000]
        return bool(_SLUG_BEFORE.search(text)) or any(map(self.index.is_sibling_feature, _NAME.findall(text)))

    def note_description(self, clause: FieldClause) -> None:
        """Have the plan show words that were taken to describe a blocker, in case they ask for more."""
        ids = (id for mention in self.marked.mentions(clause.text) for id in self.marked.references[mention].ids)
        if any(id in self.blockers.ids for id in ids):
            self.waive(clause.text, WaiverReason.DESCRIPTION)

    def demands_other_work(self, text: str) -> bool:
        """Return whether a text says that something other than the tickets that it names must come first."""
        hinted = self.names_other_work(text) or bool(phrases.NEEDED.search(text[:1000]))
        return self.is_demand(text, hinted) and not self.is_about_tickets(text)

    def asks_for_more(self, clause: FieldClause) -> bool:
        """Return whether a remark says that something other than a ticket must happen too."""
        text = clause.head
        if phrases.SOFT.search(text) and not phrases.HARD.search(text):
            return False
        if phrases.OUTSIDE.search(text):
            return True
        demands = phrases.GATE.search(text) and phrases.ALSO.search(text)
        other_work = _OTHER_WORK.search(text[-12:]) and clause.after == "also"
        return bool(other_work or (demands and (_OTHER_WORK.search(text) or not self.marked.mentions(text))))

    def read_mentions(self, clause: FieldClause, listed: bool, first: bool) -> None:
        """Record each mention in a clause as a blocker, or waive it.

        `listed` says that the clause is a list item, and `first` that a mention opens it, in the list that opens the
        field.
        """
        for n, run in enumerate(MENTION_LIST.finditer(clause.head)):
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
                    self.waive(mention, WaiverReason.NOT_REQUIRED)
                elif self.marked.references[mention].loose and not (first or (listed and is_explained)):
                    self.waive(mention, WaiverReason.NOT_A_TICKET)  # "01 — in sizes 1, 2"
                else:
                    firm = (listed and not n) or needed or phrases.HARD.search(lead)
                    bracket = BRACKETS.match(rest.lstrip()) if last else None
                    written = f"{mention} {bracket[0]}" if bracket else mention
                    self.add_blocker(mention, written, bool(firm), asked=bool(phrases.GATE.search(lead)))

    def add_blocker(self, mention: str, written: str, firm: bool, asked: bool) -> None:
        """Record what a mention refers to as a blocker, a remark or a waiver.

        `firm` says that the mention is plainly a blocker, and `asked` that a word such as "needs" comes before it.
        """
        reference = self.marked.references[mention]
        position = self.index.position
        doubted = self.entry.guessed or bool(self.entry.waiver)
        for id in reference.ids:
            earlier = position[id] < position.get(self.ticket_id, len(position))
            if not earlier and (doubted or not (firm or asked)):
                self.waive(id, self.entry.waiver or WaiverReason.LATER)
            elif firm:
                self.blockers.ids.setdefault(id, self.entry.line)
            elif self.entry.waiver and not asked:
                self.waive(id, self.entry.waiver)
            elif id != self.ticket_id:
                self.blockers.in_passing.setdefault(id, self.entry.line)
        blocks = any(id in self.blockers.ids or id in self.blockers.in_passing for id in reference.ids)
        if reference.range_ends and blocks:
            self.blockers.ranges.append(reference.range_ends)
        if reference.outside:
            path = self.marked.restore(mention)
            is_ticket = re.search(r"(?:issues|tickets|tasks)/|/\d+-[^/]*$", path) and "adr" not in path.lower()
            if firm or is_ticket or (asked and reference.unknown):
                self.add_external_unless_waived(written, reference)
            elif not reference.unknown:
                self.waive(mention, WaiverReason.NOT_A_TICKET)

    def read_after_none(self, text: str) -> None:
        """Record any demand in the text after "None".

        "None, runs alongside 02" has no blocker, but "None here, but billing lands first" has.
        """
        text = re.sub(rf"^ but (?={MARK})", " except ", text)
        only_here = phrases.HERE.match(text)
        for sentence in SENTENCE_END.split(text[only_here.end() if only_here else 0 :]):
            *conceded, last = phrases.BUT.split(sentence)
            # "Needs 01 later, but this part stands alone" takes back its demand. "Needs a key, but ask Ann" does not.
            taken_back = phrases.SOFT.search(last) or re.search(r"(?i)\b(?:now|itself|can)\b", last)
            for part in [last] if taken_back else [*conceded, last]:
                elsewhere = only_here and re.search(r"feature|\d", self.marked.restore(part))
                if not self.is_demand(part, bool(elsewhere)):
                    continue
                local = [mention for mention in self.marked.mentions(part) if self.marked.references[mention].ids]
                foreign = any(self.marked.references[mention].foreign for mention in self.marked.mentions(part))
                if foreign or (local and not phrases.OUTSIDE.search(part) and not _OTHER_WORK.search(part)):
                    for mention in self.marked.mentions(part):
                        self.add_blocker(mention, mention, firm=True, asked=True)
                else:
                    self.add_external_unless_waived(part)
        for mention, reference in self.marked.references.items():
            if reference.ids and not reference.loose:
                self.waive(mention, WaiverReason.NONE)

    def is_demand(self, text: str, elsewhere: bool) -> bool:
        """Return whether a text says that something must come first. With `elsewhere`, no demanding word is needed."""
        other_waits = re.match(rf"(?i)\W*{MARK}\S* (?:needs|depends|requires|waits)", text)
        if other_waits or phrases.THIS_FIRST.search(re.sub(MARK, "other", text)):
            return False
        if phrases.HARD.search(text):
            return True
        exception = phrases.EXCEPT.search(text)
        asks = elsewhere or exception or phrases.GATE.search(_AFTERWARDS.sub("", text)) or phrases.OUTSIDE.search(text)
        return bool(asks) and not phrases.SOFT.search(phrases.EXCEPT.sub("", text))

    def waive_unmentioned_ids(self) -> None:
        """Waive each ticket id that was not taken for a mention, as in "12 tables", so none is dropped silently."""
        quoted = " ".join(self.outstanding)
        kept = set(_TOKEN.findall(self.marked.restore(self.marked.text)))
        for token in set(_TOKEN.findall(self.text)).difference(_TOKEN.findall(quoted)):
            if token in self.index.tickets:
                self.waive(token, WaiverReason.NOT_A_TICKET if token in kept else WaiverReason.STRUCK)

    def waive(self, text: str, why: WaiverReason) -> None:
        """Record that the ticket does not wait for a mention or a text, and why."""
        reference = self.marked.references.get(text)
        for name in (reference and reference.ids) or [one_line(self.marked.restore(text).replace("`", ""), 100)]:
            self.blockers.waivers.setdefault(name, Waiver(name, self.entry.line + 1, why))

    def add_external_unless_waived(self, text: str, reference: Reference | None = None) -> None:
        """Record an external blocker, or waive it if the entry is not binding. Another feature's file always blocks."""
        if not self.entry.waiver or (reference and reference.foreign):
            self.add_external(text, reference)
        elif not self.outstanding:
            self.waive(self.text, self.entry.waiver)

    def add_external(self, text: str, reference: Reference | None = None) -> None:
        """Record an external blocker, unless the entry's key was only a guess."""
        if self.entry.guessed:
            return
        text = self.marked.restore(text)
        cleared = self.entry.ticked or bool(_CLEARED.search(text.strip()[-40:]))
        text = one_line(text.replace("`", "").strip(" \n*_,;。；，—–-").rstrip("."))
        self.outstanding += [] if cleared else [text]
        unknown, foreign = (reference.unknown, reference.foreign) if reference else ("", None)
        self.blockers.external.setdefault(text, ExternalBlocker(text, self.entry.line, cleared, unknown, foreign))
