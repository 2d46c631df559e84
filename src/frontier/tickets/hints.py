"""Finds what a ticket's prose suggests but frontier does not act on, for the plan to warn about."""

import re
from collections.abc import Iterator

from frontier.model.tickets import Passage
from frontier.text import one_line
from frontier.tickets.fields import Field
from frontier.tickets.markdown import CODE_SPAN, Block, Document

_CHECKING = re.compile(r"(?i)\W*(?:\w+ ){0,2}(?:verif|validat|test(?:s|ing)?\b|checks?\b)|验证|驗證")
_RECORD = re.compile(r"(?i)result|evidence|\blog\b|report|notes|结果")
_COMMAND = re.compile(r"(?:\$ )?(?:\./\S+|[a-z][\w.-]* [\w./-])")
_SHELLS = ("sh", "bash", "shell", "zsh", "console")
_NEED = re.compile(
    r"(?i)\b(?:blocked (?:by|on|until)|depends (?:up)?on|requires|needs|waits? (?:for|on|until)|builds on|after|once"
    r"|until)\W{1,4}(?=\S{0,40}\d|(?:ticket|issue|task)s? )"
)
_FIRST = re.compile(r"(?i)\S*\d\S* (?:must|has to|needs to) (?:be )?(?:land|ship|merge|finish|complete|done)")
_DIGIT = re.compile(r"\d")
_DENIED = re.compile(r"(?i)(?:\bnot|n't|\bno|\bnothing)\b[\w ]{0,12}$")
_FILE = re.compile(
    r"`(?:\./)?((?:[\w.@-]+/)+[\w.-]+\.[a-z]\w{0,5}|[\w-]+\.(?:py|[jt]sx?|go|rs|json|toml|ya?ml))(?::[\d-]+)?`"
)


def find_unrun_headings(document: Document) -> tuple[Passage, ...]:
    """Return the headings that sound like Validation and have commands below them, which will not be run."""
    headings = []
    heading = None
    for block in document.blocks:
        if block.kind == "heading" and (not heading or block.depth <= heading.depth):
            checks = block.sections and "validation" not in block.sections and _CHECKING.match(block.text[:100])
            heading = block if checks and not _RECORD.search(block.text[:100]) else None
        elif heading and _has_command(block):
            headings.append(Passage(one_line(heading.text, 40), heading.line + 1))
            heading = None
    return tuple(headings)


def _has_command(block: Block) -> bool:
    if block.kind == "fence":
        return block.language in _SHELLS or (not block.language and bool(_COMMAND.match(block.text)))
    return block.kind == "text" and any(_COMMAND.match(span[2]) for span in CODE_SPAN.finditer(block.text[:2000]))


def find_dependency_phrases(document: Document, fields: list[Field]) -> Iterator[Passage]:
    """Yield each phrase such as "blocked until ..." outside the fields. A phrase may name a ticket."""
    related = [field for field in fields if field.name in ("blockers", "related", "status")]
    field_lines = {entry.line for field in related for entry in field.entries}.union(
        *(field.lines for field in related)
    )
    for block in document.blocks:
        if block.kind != "text" or block.line in field_lines or not _DIGIT.search(block.text):
            continue
        text = " ".join(line.strip() for n, line in enumerate(block.lines, block.line) if n not in field_lines)[:5000]
        for match in _NEED.finditer(text):
            if match[0].lower().startswith("until") or not _DENIED.search(text[: match.start()][-30:]):
                yield Passage(text[match.start() :].partition(". ")[0][:200], block.line + 1)
        if " must " in text or "s to " in text:
            yield from (Passage(match[0], block.line + 1) for match in _FIRST.finditer(text[:1000]))


def find_named_files(document: Document) -> tuple[str, ...]:
    """Return the files named in code spans. Markdown files are left out, since tickets name them as reading matter."""
    prose = (block for block in document.blocks if block.kind in ("text", "row") and "validation" not in block.sections)
    named = (name for block in prose if "`" in block.text for name in _FILE.findall(block.text[:5000]))
    return tuple(dict.fromkeys(name for name in named if not name.endswith(".md")))
