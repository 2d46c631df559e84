"""The parts of a ticket that acceptance uses: criteria, Validation and Boundary."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from frontier.errors import Problem
from frontier.text import one_line
from frontier.tickets import words
from frontier.tickets.fields import Field
from frontier.tickets.markdown import BOX, CODE_SPAN, MARKERS, Block, Document, match_end

SHELLS = ("", "sh", "bash", "shell", "zsh", "dash", "posix", "shellscript", "console", "shell session", "terminal")
OUTPUTS = ("text", "txt", "plain", "plaintext", "output", "log", "json", "yaml", "xml", "csv", "diff", "html")
_BEFORE_OUTPUT = re.compile(
    r"(?i)(^\W*((example|sample) )?(output|results?)|\b(prints?|expected( \w+)?|should (see|show)))\W*$"
)
_CLAUSE = re.compile(r"[.;!。；](?:\s|$)|[()]|\s[—–]\s|,\s(?=(?:but|and \w+|not|never|edits|changes|stay|keep|only)\b)")


def boxes(document: Document, fields: list[Field]) -> list[Block]:
    """The checkboxes that are criteria."""
    blockers = {entry.line for field in fields if field.name == "blockers" for entry in field.entries}
    return [
        block
        for block in document.blocks
        if block.box and block.line not in blockers and block.under[-1:] != ("blockers",)
    ]


@dataclass
class Found:
    values: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def validation(document: Document, file: str) -> Found:
    found = Found()
    blocks = document.section("validation")
    shown: list[Block] = []

    def complain(block: Block, what: str, remedy: str) -> None:
        found.problems.append(Problem(what, remedy, f"{file}:{block.line + 1}"))

    for before, block in pairwise(blocks):
        if block.kind == "indented":
            complain(
                block,
                "An indented block under Validation may or may not be a command.",
                "Fence it: ```sh to run it, ```text for output.",
            )
        elif block.kind == "fence":
            announced = before.kind != "fence" and _BEFORE_OUTPUT.search(before.text[-100:])
            if block.language in OUTPUTS or (announced and not block.language):
                shown.append(block)
            elif block.language not in SHELLS:
                complain(
                    block,
                    f"Validation runs in sh, but this block is {one_line(block.language, 20)}.",
                    "Write the command that runs it in a ```sh block, or mark it ```text.",
                )
            elif re.match(r"\s*(#.*\n\s*)*[$%❯] ", block.text[:2000]):
                complain(
                    block,
                    "This block under Validation is a transcript, with prompts.",
                    "Keep only the commands, without $ and output.",
                )
            elif block.text.strip():
                found.values.append(block.text.strip("\n"))
        elif block.kind in ("text", "row"):
            _code_lines(block, found)
    found.notes += [f"line {block.line + 1}: a block taken for output" for block in shown]
    if shown and not found.values:
        complain(
            shown[0],
            "The only block under Validation looks like output, so nothing would run.",
            "Put the command in a ```sh block.",
        )
    return found


def _code_lines(block: Block, found: Found) -> None:
    in_sentence = False
    for number, line in enumerate(block.lines, block.line + 1):
        text = line[match_end(BOX, line) or match_end(MARKERS, line) :].strip()
        span = CODE_SPAN.match(text)
        if span and span.end() == len(text) and not in_sentence:
            found.values.append(span[2].strip().removeprefix("$ "))
            continue
        if span or "`" in text or (number == block.line + 1 and not text.endswith(":")):
            found.notes.append(f"line {number}: {one_line(text, 60)}")
        in_sentence = not text.endswith((":", ".", "："))


def boundary(document: Document, fields: list[Field], file: str) -> Found:
    found = Found()
    blocks = document.section("boundary")
    # "**Boundary:** `src`" counts too, but without a code span such a line is prose about the design.
    inline = [entry for f in fields if f.name == "boundary" and (f.lines or f.top) for entry in f.entries]
    inline = [entry for entry in inline if "`" in entry.text or entry.line in document.front]
    places = [(e.line, place) for e in inline for place in _places(e.text if "`" in e.text else f"`{e.text}`", False)]
    ruled_out = False  # by a lead-in such as "Do not touch:"
    for block in (block for block in blocks if block.kind in ("text", "row", "heading")):
        lead_in = block.kind == "heading" or block.text.rstrip("*_").endswith(":")
        places += [(block.line, place) for place in _places(block.text, ruled_out and not lead_in and block.depth > 0)]
        if lead_in:
            ruled_out = list(_places(f"{block.text[-200:]} `x`", False))[-1:] == ["!x"]
    for line, place in places:
        path = place.removeprefix("!").replace("\\", "/")
        if not (re.match(r"[/~]|\w:/|\w+://", path) or ".." in path.split("/")):
            found.values.append(place)
        elif not place.startswith("!"):
            what = f"The Boundary names {one_line(place, 60)}, which is not a place inside the repository."
            found.problems.append(Problem(what, "Write it relative to the repository's root.", f"{file}:{line + 1}"))
    found.values = list(dict.fromkeys(found.values))
    if (blocks or inline) and not found.problems and all(place.startswith("!") for place in found.values):
        remedy = (
            "Put each path, glob or project name in backticks, or remove the section to allow the whole repository."
        )
        line = blocks[0].line if blocks else inline[0].line
        found.problems.append(Problem("The Boundary names no place to write in.", remedy, f"{file}:{line + 1}"))
    return found


def _places(text: str, ruled_out: bool) -> Iterator[str]:
    """The code spans, with "!" before those that their sentence rules out. "Nothing outside `a`" rules a in."""
    spans = (span[2].strip() for span in CODE_SPAN.finditer(text))
    for clause in _CLAUSE.split(CODE_SPAN.sub("\0", text.replace("\0", ""))):
        prose = clause.split("\0")
        out = ruled_out
        if words.OFF_LIMITS.search(clause):
            out = not out
        for before in prose[:-1]:
            for _ in words.NEGATION.findall(words.OFF_LIMITS.sub("", before)):
                out = not out
            if place := next(spans, ""):
                yield "!" + place.removeprefix("!") if out else place
