"""A ticket's Boundary: the places that it grants, and those that it rules out.

`grants` reads one sentence. This module decides what the headings, lead-ins and columns above it make of it.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from frontier.errors import Problem
from frontier.text import one_line
from frontier.tickets import grants, words
from frontier.tickets.fields import Field
from frontier.tickets.grants import PLACE, Clause, Form
from frontier.tickets.markdown import CODE_SPAN, Block, Document, without_markers
from frontier.tickets.sections import Found

_TOP = -10  # the rank above every heading
_LIST_FORM = (
    'Write lists, one place in backticks to a line: "May edit:" above "- `src/a`", '
    'and "Do not edit:" above "- `src/b`".'
)
_SENTENCE = re.compile(r"(?:(?<=[.;!][*_]{2})|(?<=[.;!]))\s+|(?<=[。；])|(?<=[\0)])\s*\n(?=\s*[*_]*[A-Z])")
_FULL_STOP = re.compile(r"[.;!。；][*_]*$")
_OWN_NAME = re.compile(r"(?i)^\W*(?:\d+[.)] )?(?:(?:hard|ticket|task) )?boundar(?:y|ies)|[()（）]")
_POINTS_BACK = re.compile(
    r"\b(?:it(?! (?:small|simple))|they|them|these|those|both|above|latter|former|there|th(?:is|at) (?:one|is))\b"
)
_BARE_PATH = re.compile(r"(?<![\w/])(?!and/or|read/write)[\w.*-]+/[\w.*-]*|[\w*-]{2}\.[a-z]{1,5}\b|\*\.\w")


class Sense(Enum):
    ALLOW = auto()
    FORBID = auto()
    UNCLEAR = auto()


@dataclass
class _LeadIn:
    """A heading, or a line that says what the places below it are."""

    rank: int  # it governs the blocks of a higher rank
    sense: Sense
    line: int
    text: str
    followed: bool = False


def read_boundary(document: Document, fields: list[Field], file: str) -> Found:
    """The places as written, with "!" before those that are not granted."""
    parts = [_field_blocks(document, field) for field in fields if field.name == "boundary"]
    parts = [blocks for blocks in (*parts, document.section("boundary")) if blocks]
    found = Found()
    if not parts:
        return found

    def complain(line: int, what: str, remedy: str) -> None:
        found.problems.append(Problem(what, remedy, f"{file}:{line + 1}"))

    places: dict[str, int] = {}
    for blocks in parts:
        reader = _BoundaryReader()
        reader.read(blocks)
        places = reader.places | places
        for line, text in reader.unclear.items():
            complain(line, f'The Boundary cannot be read for certain at "{one_line(text, 80)}".', _LIST_FORM)
    ruled_out = {_path(place) for place in places if place.startswith("!")}
    for place, line in sorted(places.items(), key=lambda item: item[1]):
        granted = not place.startswith("!")
        path = place.removeprefix("!").replace("\\", "/")
        if re.match(r"[/~]|\w:/|\w+://", path) or ".." in path.split("/"):
            if granted:
                what = f"The Boundary names {one_line(place, 60)}, which is not a place inside the repository."
                complain(line, what, "Write it relative to the repository's root.")
        elif not granted or _path(place) not in ruled_out:
            found.values.append(place)
        elif not found.problems:
            complain(line, f"The Boundary both grants {one_line(place, 60)} and rules it out.", _LIST_FORM)
    if not found.problems and all(place.startswith("!") for place in found.values):
        remedy = f"{_LIST_FORM} `.` is the whole repository, as is a ticket with no Boundary."
        complain(parts[-1][0].line, "The Boundary names no place to write in.", remedy)
    return found


def _path(place: str) -> str:
    return posixpath.normpath(place.removeprefix("!").replace("\\", "/"))


def _field_blocks(document: Document, field: Field) -> list[Block]:
    """A Boundary that is written as a field, as the blocks of a section."""
    if field.line in document.front:
        return [
            Block("text", entry.line, (), entry.text if "`" in entry.text else f"`{entry.text}`")
            for entry in field.entries
        ]
    if not field.lines:
        return []
    own, *others = [block for block in document.blocks if not field.lines.isdisjoint(_line_numbers(block))]
    if "boundary" in own.under:
        return []
    key_line = min(field.lines)
    lines = [field.value]
    if own.kind != "row":
        rest_of_line = own.lines[field.line - own.line][field.start + len(field.value) :]
        lines += filter(_is_prohibition_field, re.split(r"[·•|]", rest_of_line))
        for number, line in enumerate(own.lines, own.line):
            if number > field.line and (number in field.lines or _is_prohibition_field(line)):
                lines.append(line.lstrip("> \t"))
    blocks = [Block("text", field.line, (), "\n".join(lines)), *others]
    # Without a code span, such a line is prose about the design.
    if not any("`" in block.text for block in blocks):
        return []
    qualified = re.search(r"(?i)boundar\w+\s?[(（][^()]*[)）]", own.lines[key_line - own.line])
    if qualified:
        blocks.insert(0, Block("heading", key_line, (), qualified[0], depth=2))
    return blocks


def _line_numbers(block: Block) -> range:
    return range(block.line, block.line + len(block.lines))


def _is_prohibition_field(text: str) -> bool:
    """Such as "Do not touch: `a`", beside the field "Boundary"."""
    key = re.split(r"[:：]", text)[0][:100]
    return "`" in text and not words.field_name(key) and grants.warns(grants.shape(key))


class _BoundaryReader:
    def __init__(self) -> None:
        self.places: dict[str, int] = {}  # each with its line
        self.unclear: dict[int, str] = {}  # by line
        self.lead_ins: list[_LeadIn] = []
        self.in_doubt = False  # a bare place could be carrying on something that is no grant
        self.listed_at: int | None = None  # the rank of the list item that has just named a bare place
        self.columns: list[str] = []

    def read(self, blocks: list[Block]) -> None:
        in_list = False
        for block in blocks:
            if block.kind in ("fence", "indented") and self.sense() is not Sense.ALLOW:
                self.unclear.setdefault(block.line, block.text)
            if block.kind not in ("heading", "text", "row"):
                continue
            rank = _rank(block)
            # A paragraph's lead-in governs the paragraphs after it too, until a list has answered it.
            if rank != 0 or in_list:
                self.close(rank)
            in_list = rank > 0
            if self.listed_at is not None and rank <= self.listed_at:
                self.listed_at = None
            if block.kind == "heading":
                self.heading(block)
            elif block.kind == "row":
                self.row(block)
            else:
                for sentence, places in _sentences(_text(block)):
                    self.sentence(sentence, places, block)
        self.close(_TOP)

    def close(self, rank: int) -> None:
        while self.lead_ins and self.lead_ins[-1].rank >= rank:
            lead_in = self.lead_ins.pop()
            if lead_in.sense is Sense.ALLOW:
                continue
            if lead_in.rank == 0 or not lead_in.followed:
                self.in_doubt = True
            if lead_in.sense is Sense.FORBID and not lead_in.followed and lead_in.rank >= 0:
                self.unclear.setdefault(lead_in.line, lead_in.text)  # it may be about the places above it

    def sense(self) -> Sense:
        return self.lead_ins[-1].sense if self.lead_ins else Sense.ALLOW

    def heading(self, block: Block) -> None:
        self.in_doubt = False
        text = _OWN_NAME.sub(" ", block.text)
        if "`" in text:
            for sentence, places in _sentences(text):
                self.sentence(sentence, places, block)
        else:
            self.lead(self.sense_below(text, listed=False), text, block)

    def row(self, block: Block) -> None:
        line = block.lines[0].strip("> \t").removeprefix("|").removesuffix("|")
        cells = [cell.strip() for cell in re.split(r"(?<!\\)\|", line)]
        if not block.depth:
            self.columns = cells
            if "`" in block.text:
                self.unclear.setdefault(block.line, block.text)
            return
        pairs = [(column, cell) for column, cell in zip(self.columns, cells, strict=False) if cell]
        remarks = [self.cell_as_remark(column, cell) for column, cell in pairs if "`" not in cell]
        for column, cell in pairs:
            if "`" in cell:
                in_doubt = self.in_doubt
                self.lead(self.sense_below(column, listed=True), column, block)
                for sentence, places in _sentences(": ".join([cell, *remarks])):
                    self.sentence(sentence, places, block)
                self.close(_rank(block))
                self.in_doubt = in_doubt
        if "`" not in block.text and _BARE_PATH.search(block.text):
            self.unclear.setdefault(block.line, block.text)

    def cell_as_remark(self, column: str, cell: str) -> str:
        """A "yes" under "Read-only" says "read-only"."""
        answer = words.key(cell)
        if answer == "yes":
            return column
        if grants.warns(grants.shape(column)):
            return "?"
        if answer in ("write", "edit"):
            return "writable"
        if answer == "read" or (answer == "no" and self.sense_below(column, listed=True) is Sense.ALLOW):
            return "read-only"
        return cell

    def sentence(self, text: str, places: list[str], block: Block) -> None:
        body = _FULL_STOP.sub("", text)
        listed = _rank(block) > 0
        if listed or grants.shape(body).startswith("@"):
            for lead_in in self.lead_ins:
                lead_in.followed = True
        leads = body.rstrip("*_ ").endswith((":", "："))
        if not places:
            self.prose(text, body, leads, block)
            return
        # An empty place stands for the list that a colon announces.
        clauses = grants.read(f"{body} {PLACE}", [*places, ""]) if leads else grants.read(body, places)
        senses = [self.sense_of(clause, clauses or [], listed) for clause in clauses or ()]
        if not clauses or Sense.UNCLEAR in senses:
            self.unclear.setdefault(block.line, _spelled(text, places))
            self.record(places, Sense.UNCLEAR, block.line)
            return
        for clause, sense in zip(clauses, senses, strict=True):
            self.record(list(clause.places), sense, block.line)
        first = clauses[0].form
        if first in (Form.BAN, Form.SEE, Form.EXCEPT):
            self.in_doubt = True
        elif first in (Form.GRANT, Form.ORDER):
            self.in_doubt = False
        elif first is Form.NAME and listed and senses[0] is Sense.ALLOW:
            self.listed_at = _rank(block)
        if leads:
            self.lead(senses[-1], text, block)
        elif (listed or block.kind == "heading") and Sense.FORBID in senses:  # for what is nested below it
            sense = Sense.UNCLEAR if Sense.ALLOW in senses else Sense.FORBID
            self.lead_ins.append(_LeadIn(_rank(block), sense, block.line, text, followed=True))

    def prose(self, text: str, body: str, leads: bool, block: Block) -> None:
        """A sentence with no code span. It may still lead in to places, or take back those above it."""
        shape = grants.shape(body)
        if not leads and grants.read(body, []) is not None:
            return  # "Do not touch anything else"
        sense = self.sense_below(body, listed=_rank(block) > 0)
        warns = grants.warns(shape)
        names_a_path = _BARE_PATH.search(body[:2000]) and (warns or self.sense() is not Sense.ALLOW)
        # With a full stop, "Read-only." may as well be about the places above it.
        hangs = sense is Sense.FORBID and body != text and not re.search(r"following|below", shape)
        points_back = hangs or (warns and _POINTS_BACK.search(shape))
        takes_back = points_back and not leads and self.places and self.sense() is Sense.ALLOW
        if names_a_path or takes_back:
            self.unclear.setdefault(block.line, text)
        elif leads or (sense is not Sense.UNCLEAR and self.listed_at is None):
            self.lead(sense, text, block)
        elif self.listed_at is not None:  # a remark on that item
            if not grants.describes(shape):
                self.unclear.setdefault(block.line, text)
        elif body == text:  # with no full stop, it is a label
            self.lead(Sense.UNCLEAR, text, block)
        else:
            self.in_doubt = True

    def lead(self, sense: Sense, text: str, block: Block) -> None:
        self.lead_ins.append(_LeadIn(_rank(block), sense, block.line, text))
        self.in_doubt = False

    def sense_below(self, lead_in: str, listed: bool) -> Sense:
        """What a lead-in says of the places below it: "Do not touch:" and "These are read-only:" alike."""
        body = lead_in.strip("*_:： ")
        for sentence in (f"{body} {PLACE}", re.sub(r"(?i)\b(?:these|the following)( \w+s)?\b", PLACE, body, count=1)):
            clauses = grants.read(sentence, [""])
            if clauses:
                return self.sense_of(clauses[-1], clauses, listed)
        return Sense.UNCLEAR

    def sense_of(self, clause: Clause, sentence: list[Clause], listed: bool) -> Sense:
        above = self.sense()
        if clause.form in grants.PROHIBITIONS:
            return Sense.FORBID
        if clause.form is Form.EXCEPT:
            reverses_a_grant = above is Sense.ALLOW and (clause is not sentence[0] or not self.in_doubt)
            return Sense.FORBID if reverses_a_grant else Sense.UNCLEAR
        if above is Sense.ALLOW:
            return Sense.UNCLEAR if clause.form is Form.NAME and self.in_doubt else Sense.ALLOW
        if clause.form is Form.NAME or (clause.form is Form.ORDER and listed):
            return above
        return Sense.UNCLEAR

    def record(self, places: list[str], sense: Sense, line: int) -> None:
        for place in filter(None, places):
            entry = place if sense is Sense.ALLOW else "!" + place.removeprefix("!")
            self.places.setdefault(entry, line)


def _rank(block: Block) -> int:
    """Headings are below 0 and paragraphs at 0. Then come list items, each before its own paragraphs, then rows."""
    if block.kind == "heading":
        return _TOP + block.depth
    if block.kind == "row":
        return 1000
    if block.depth and not block.item:
        return 2 * block.depth + 1
    return 2 * block.depth


def _text(block: Block) -> str:
    """A paragraph with its line breaks, without list markers."""
    if not block.lines:
        return block.text
    first, *others = block.lines
    return "\n".join([without_markers(first), *(line.lstrip("> \t") for line in others)])


def _sentences(text: str) -> Iterator[tuple[str, list[str]]]:
    """Each sentence with PLACE for its code spans, and their contents."""
    text = text.replace(PLACE, "")
    spans = (span[2].strip() for span in CODE_SPAN.finditer(text))
    for sentence in _SENTENCE.split(CODE_SPAN.sub(PLACE, text)):
        if sentence.strip():
            yield " ".join(sentence.split()), [next(spans) for _ in range(sentence.count(PLACE))]


def _spelled(sentence: str, places: list[str]) -> str:
    remaining = iter(places)
    return re.sub(PLACE, lambda _: f"`{next(remaining)}`", sentence)
