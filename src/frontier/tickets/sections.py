"""The commands under Validation, and the names under Exclusive."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from frontier.errors import Problem
from frontier.shell import hidden_space
from frontier.text import one_line
from frontier.tickets import words
from frontier.tickets.fields import Field
from frontier.tickets.markdown import CODE_SPAN, Block, Document, without_markers

SHELLS = ("", "sh", "bash", "shell", "zsh", "dash", "posix", "shellscript", "console", "shell session", "terminal")
OUTPUTS = ("text", "txt", "plain", "plaintext", "output", "log", "json", "yaml", "xml", "csv", "diff", "html")
_BEFORE_OUTPUT = re.compile(
    r"(?i)(^\W*((example|sample) )?(output|results?)|\b(prints?|expected( \w+)?|should (see|show)))\W*$"
)
_ASIDE = re.compile(r"(?<!\w)[(（](?!and |plus |also )[^()（）]*[)）]", re.I)
_AND = re.compile(rf"(?<![^\s(])(?:{words.AND}|and/or|[&+/|])(?!\S)|[·•和与與及]", re.I)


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
                _add_script(block.text, file, block.line + 2, found)
        elif block.kind in ("text", "row"):
            _code_lines(block, file, found)
    found.notes += [f"line {block.line + 1}: a block taken for output" for block in shown]
    if shown and not found.values:
        complain(
            shown[0],
            "The only block under Validation looks like output, so nothing would run.",
            "Put the command in a ```sh block.",
        )
    return found


def _add_script(script: str, file: str, first_line: int, found: Found) -> None:
    found.values.append(script.strip("\n"))
    if space := hidden_space(script):
        found.problems.append(space.problem("A command under Validation", f"{file}:{first_line + space.line}"))


def _code_lines(block: Block, file: str, found: Found) -> None:
    in_sentence = False
    for number, line in enumerate(block.lines, block.line + 1):
        text = without_markers(line).strip()
        span = CODE_SPAN.match(text)
        if span and span.end() == len(text) and not in_sentence:
            _add_script(span[2].strip().removeprefix("$ "), file, number, found)
            continue
        if span or "`" in text or (number == block.line + 1 and not text.endswith(":")):
            found.notes.append(f"line {number}: {one_line(text, 60)}")
        in_sentence = not text.endswith((":", ".", "："))


def exclusive(fields: list[Field]) -> tuple[str, ...]:
    """The names under Exclusive. One too many only makes a ticket wait, so where in doubt a text is split."""
    names: list[str] = []
    for entry in (entry for each in fields if each.name == "exclusive" for entry in each.entries):
        if entry.aside and not re.fullmatch(r"`.*`|\S+", entry.text):
            continue
        for part in re.split(r"[,;，、；\n]|<br ?/?>", _ASIDE.sub(" ", _listed_lines(entry.text))):
            names += _resources(part)
    return tuple(dict.fromkeys(name for name in names if name and name not in words.NO))


def _listed_lines(text: str) -> str:
    """A value's first line, and those that carry its list on. Prose may follow them."""
    lines = text.split("\n")
    for n, (above, line) in enumerate(pairwise(lines), 1):
        if not above.endswith((",", ";", "&", "+", " and", " or")) and not re.match(r"`|and |or |\S+$", line):
            return "\n".join(lines[:n])
    return text


def _resources(text: str) -> Iterator[str]:
    """The names between two commas. A dash or a colon starts a remark, in which only code spans are names."""
    text, *remarks = re.split(r"\s[—–-]|—|:\s", text)
    for part in _AND.split(text):
        if "`" in part:
            yield from map(_resource, re.findall(r"`([^`]+)`", part) or [part])
        elif _resource(part) != "n/a":
            # Bare, "db/port" may be one name or two.
            yield from map(_resource, [part, *part.split("/")])
    for remark in remarks:
        yield from map(_resource, re.findall(r"`([^`]+)`", remark))


def _resource(text: str) -> str:
    name = " ".join(text.casefold().split()).strip("`*_\"'“”.。—–-[]() ")
    return re.sub(r"^(?:(?:both|also|the) )+[*_\"']*", "", name)
