"""Reads a ticket's Boundary: the places that it grants, and the places that it forbids.

`boundary_grammar` parses one sentence. This module applies the headings, lead-ins and table columns above the sentence.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from frontier.errors import Problem
from frontier.text import one_line
from frontier.tickets import boundary_grammar, words
from frontier.tickets.boundary_grammar import PLACE, Clause, ClauseKind
from frontier.tickets.fields import Field
from frontier.tickets.markdown import CODE_SPAN, Block, Document, without_markers

_TOP_RANK = -10  # the rank above every heading
_LIST_FORM_REMEDY = (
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


class Access(Enum):
    """What the text says about writing to a place."""

    ALLOW = auto()
    FORBID = auto()
    UNCLEAR = auto()


@dataclass
class _LeadIn:
    """A heading or a line that says whether the places below it are granted."""

    rank: int  # the lead-in governs the following blocks of a higher rank
    access: Access
    line: int
    text: str
    followed: bool = False  # a list or a place has come below the lead-in


def read_boundary(document: Document, fields: list[Field], file: str) -> tuple[list[str], list[Problem]]:
    """Return the places as written, with "!" before each forbidden one, and any problems, which name `file`."""
    parts = [_field_blocks(document, field) for field in fields if field.name == "boundary"]
    parts = [blocks for blocks in (*parts, document.section("boundary")) if blocks]
    if not parts:
        return [], []
    entries: list[str] = []
    problems: list[Problem] = []

    def add_problem(line: int, code: str, what: str, remedy: str) -> None:
        problems.append(Problem(what, remedy, f"{file}:{line + 1}", code=code))

    places: dict[str, int] = {}
    for blocks in parts:
        reader = _BoundaryReader()
        reader.read(blocks)
        places = reader.places | places
        for line, text in reader.unclear.items():
            what = f'The Boundary cannot be read for certain at "{one_line(text, 80)}".'
            add_problem(line, "boundary-unclear", what, _LIST_FORM_REMEDY)
    forbidden = {_normalize_path(place) for place in places if place.startswith("!")}
    for place, line in sorted(places.items(), key=lambda item: item[1]):
        granted = not place.startswith("!")
        path = place.removeprefix("!").replace("\\", "/")
        if re.match(r"[/~]|\w:/|\w+://", path) or ".." in path.split("/"):
            if granted:
                what = f"The Boundary names {one_line(place, 60)}, which is not a place inside the repository."
                add_problem(line, "boundary-outside-repository", what, "Write it relative to the repository's root.")
        elif not granted or _normalize_path(place) not in forbidden:
            entries.append(place)
        elif not problems:
            what = f"The Boundary both grants {one_line(place, 60)} and rules it out."
            add_problem(line, "boundary-contradiction", what, _LIST_FORM_REMEDY)
    if not problems and all(place.startswith("!") for place in entries):
        remedy = f"{_LIST_FORM_REMEDY} `.` is the whole repository, as is a ticket with no Boundary."
        add_problem(parts[-1][0].line, "boundary-empty", "The Boundary names no place to write in.", remedy)
    return entries, problems


def _normalize_path(place: str) -> str:
    return posixpath.normpath(place.removeprefix("!").replace("\\", "/"))


def _field_blocks(document: Document, field: Field) -> list[Block]:
    """Convert a Boundary that is written as a field into the blocks of an equivalent section."""
    if field.line in document.front_matter:
        return [
            Block("text", entry.line, (), entry.text if "`" in entry.text else f"`{entry.text}`")
            for entry in field.entries
        ]
    if not field.lines:
        return []
    own, *others = [block for block in document.blocks if not field.lines.isdisjoint(_line_numbers(block))]
    if "boundary" in own.sections:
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
    """Return whether the text is a field such as "Do not touch: `a`", which may stand beside the Boundary field."""
    key = re.split(r"[:：]", text)[0][:100]
    return (
        "`" in text and not words.field_name(key) and boundary_grammar.has_warning_word(boundary_grammar.to_shape(key))
    )


class _BoundaryReader:
    """Collects the places of one Boundary section, and the lines whose meaning is not certain."""

    def __init__(self) -> None:
        self.places: dict[str, int] = {}  # the line of each place
        self.unclear: dict[int, str] = {}  # the text of each unclear line
        self.lead_ins: list[_LeadIn] = []
        self.in_doubt = False  # a bare place could be carrying on something that is no grant
        self.listed_at: int | None = None  # the rank of the list item that has just named a bare place
        self.columns: list[str] = []

    def read(self, blocks: list[Block]) -> None:
        in_list = False
        for block in blocks:
            if block.kind in ("fence", "indented") and self.current_access() is not Access.ALLOW:
                self.unclear.setdefault(block.line, block.text)
            if block.kind not in ("heading", "text", "row"):
                continue
            rank = _rank(block)
            # A paragraph's lead-in governs the paragraphs after it too, until a list has answered it.
            if rank != 0 or in_list:
                self.close_lead_ins(rank)
            in_list = rank > 0
            if self.listed_at is not None and rank <= self.listed_at:
                self.listed_at = None
            if block.kind == "heading":
                self.read_heading(block)
            elif block.kind == "row":
                self.read_row(block)
            else:
                for sentence, places in _split_sentences(_paragraph_text(block)):
                    self.read_sentence(sentence, places, block)
        self.close_lead_ins(_TOP_RANK)

    def close_lead_ins(self, rank: int) -> None:
        """End the lead-ins that do not govern a block of this rank."""
        while self.lead_ins and self.lead_ins[-1].rank >= rank:
            lead_in = self.lead_ins.pop()
            if lead_in.access is Access.ALLOW:
                continue
            if lead_in.rank == 0 or not lead_in.followed:
                self.in_doubt = True
            if lead_in.access is Access.FORBID and not lead_in.followed and lead_in.rank >= 0:
                self.unclear.setdefault(lead_in.line, lead_in.text)  # the ban may be about the places above

    def current_access(self) -> Access:
        """Return what the innermost lead-in says. With no lead-in, places are granted."""
        return self.lead_ins[-1].access if self.lead_ins else Access.ALLOW

    def read_heading(self, block: Block) -> None:
        self.in_doubt = False
        text = _OWN_NAME.sub(" ", block.text)
        if "`" in text:
            for sentence, places in _split_sentences(text):
                self.read_sentence(sentence, places, block)
        else:
            self.open_lead_in(self.lead_in_access(text, listed=False), text, block)

    def read_row(self, block: Block) -> None:
        """Read a table row. Each column's header is the lead-in for the places in that column."""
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
                self.open_lead_in(self.lead_in_access(column, listed=True), column, block)
                for sentence, places in _split_sentences(": ".join([cell, *remarks])):
                    self.read_sentence(sentence, places, block)
                self.close_lead_ins(_rank(block))
                self.in_doubt = in_doubt
        if "`" not in block.text and _BARE_PATH.search(block.text):
            self.unclear.setdefault(block.line, block.text)

    def cell_as_remark(self, column: str, cell: str) -> str:
        """Reword a cell as a remark on the row's places: "yes" under "Read-only" becomes "Read-only"."""
        answer = words.normalize(cell)
        if answer == "yes":
            return column
        if boundary_grammar.has_warning_word(boundary_grammar.to_shape(column)):
            return "?"
        if answer in ("write", "edit"):
            return "writable"
        if answer == "read" or (answer == "no" and self.lead_in_access(column, listed=True) is Access.ALLOW):
            return "read-only"
        return cell

    def read_sentence(self, text: str, places: list[str], block: Block) -> None:
        """Record the places of one sentence, which has PLACE for each of `places`, or mark its line as unclear."""
        body = _FULL_STOP.sub("", text)
        listed = _rank(block) > 0
        if listed or boundary_grammar.to_shape(body).startswith("@"):
            for lead_in in self.lead_ins:
                lead_in.followed = True
        ends_with_colon = body.rstrip("*_ ").endswith((":", "："))
        if not places:
            self.read_prose(text, body, ends_with_colon, block)
            return
        # An empty place stands for the list that a colon announces.
        clauses = (
            boundary_grammar.parse_sentence(f"{body} {PLACE}", [*places, ""])
            if ends_with_colon
            else boundary_grammar.parse_sentence(body, places)
        )
        accesses = [self.clause_access(clause, clauses or [], listed) for clause in clauses or ()]
        if not clauses or Access.UNCLEAR in accesses:
            self.unclear.setdefault(block.line, _restore_places(text, places))
            self.record_places(places, Access.UNCLEAR, block.line)
            return
        for clause, access in zip(clauses, accesses, strict=True):
            self.record_places(list(clause.places), access, block.line)
        first = clauses[0].kind
        if first in (ClauseKind.BAN, ClauseKind.SEE, ClauseKind.EXCEPT):
            self.in_doubt = True
        elif first in (ClauseKind.GRANT, ClauseKind.ORDER):
            self.in_doubt = False
        elif first is ClauseKind.NAME and listed and accesses[0] is Access.ALLOW:
            self.listed_at = _rank(block)
        if ends_with_colon:
            self.open_lead_in(accesses[-1], text, block)
        elif (listed or block.kind == "heading") and Access.FORBID in accesses:  # for what is nested below it
            access = Access.UNCLEAR if Access.ALLOW in accesses else Access.FORBID
            self.lead_ins.append(_LeadIn(_rank(block), access, block.line, text, followed=True))

    def read_prose(self, text: str, body: str, ends_with_colon: bool, block: Block) -> None:
        """Read a sentence with no code span, which may still lead in to places or take back the places above."""
        shape = boundary_grammar.to_shape(body)
        if not ends_with_colon and boundary_grammar.parse_sentence(body, []) is not None:
            return  # "Do not touch anything else"
        access = self.lead_in_access(body, listed=_rank(block) > 0)
        warns = boundary_grammar.has_warning_word(shape)
        names_a_path = _BARE_PATH.search(body[:2000]) and (warns or self.current_access() is not Access.ALLOW)
        # With a full stop, "Read-only." may as well be about the places above it.
        hangs = access is Access.FORBID and body != text and not re.search(r"following|below", shape)
        points_back = hangs or (warns and _POINTS_BACK.search(shape))
        takes_back = points_back and not ends_with_colon and self.places and self.current_access() is Access.ALLOW
        if names_a_path or takes_back:
            self.unclear.setdefault(block.line, text)
        elif ends_with_colon or (access is not Access.UNCLEAR and self.listed_at is None):
            self.open_lead_in(access, text, block)
        elif self.listed_at is not None:  # a remark on that item
            if not boundary_grammar.is_description(shape):
                self.unclear.setdefault(block.line, text)
        elif body == text:  # a sentence with no full stop is a label
            self.open_lead_in(Access.UNCLEAR, text, block)
        else:
            self.in_doubt = True

    def open_lead_in(self, access: Access, text: str, block: Block) -> None:
        self.lead_ins.append(_LeadIn(_rank(block), access, block.line, text))
        self.in_doubt = False

    def lead_in_access(self, lead_in: str, listed: bool) -> Access:
        """Return what a lead-in such as "Do not touch:" or "These are read-only:" says of the places below."""
        body = lead_in.strip("*_:： ")
        for sentence in (f"{body} {PLACE}", re.sub(r"(?i)\b(?:these|the following)( \w+s)?\b", PLACE, body, count=1)):
            clauses = boundary_grammar.parse_sentence(sentence, [""])
            if clauses:
                return self.clause_access(clauses[-1], clauses, listed)
        return Access.UNCLEAR

    def clause_access(self, clause: Clause, sentence: list[Clause], listed: bool) -> Access:
        """Return what a clause says of its places, given its sentence and the current lead-in."""
        above = self.current_access()
        if clause.kind in boundary_grammar.PROHIBITIONS:
            return Access.FORBID
        if clause.kind is ClauseKind.EXCEPT:
            reverses_a_grant = above is Access.ALLOW and (clause is not sentence[0] or not self.in_doubt)
            return Access.FORBID if reverses_a_grant else Access.UNCLEAR
        if above is Access.ALLOW:
            return Access.UNCLEAR if clause.kind is ClauseKind.NAME and self.in_doubt else Access.ALLOW
        if clause.kind is ClauseKind.NAME or (clause.kind is ClauseKind.ORDER and listed):
            return above
        return Access.UNCLEAR

    def record_places(self, places: list[str], access: Access, line: int) -> None:
        for place in filter(None, places):
            entry = place if access is Access.ALLOW else "!" + place.removeprefix("!")
            self.places.setdefault(entry, line)


def _rank(block: Block) -> int:
    """Return how deeply a block is nested.

    Headings are below 0 and paragraphs at 0. Then come list items, each before its own paragraphs, and then table rows.
    """
    if block.kind == "heading":
        return _TOP_RANK + block.depth
    if block.kind == "row":
        return 1000
    if block.depth and not block.item:
        return 2 * block.depth + 1
    return 2 * block.depth


def _paragraph_text(block: Block) -> str:
    """Return a paragraph's text with its line breaks, and without list markers."""
    if not block.lines:
        return block.text
    first, *others = block.lines
    return "\n".join([without_markers(first), *(line.lstrip("> \t") for line in others)])


def _split_sentences(text: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each sentence with PLACE for its code spans, and the contents of the spans."""
    text = text.replace(PLACE, "")
    spans = (span[2].strip() for span in CODE_SPAN.finditer(text))
    for sentence in _SENTENCE.split(CODE_SPAN.sub(PLACE, text)):
        if sentence.strip():
            yield " ".join(sentence.split()), [next(spans) for _ in range(sentence.count(PLACE))]


def _restore_places(sentence: str, places: list[str]) -> str:
    """Return the sentence with a code span again for each PLACE."""
    remaining = iter(places)
    return re.sub(PLACE, lambda _: f"`{next(remaining)}`", sentence)
