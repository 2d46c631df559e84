"""Imported text, made to say nothing to the ticket reader but its criteria.

A section in which the reader finds nothing else stays as it is. Any other is put in a fence, with its criteria below.
"""

import re
from itertools import pairwise

from frontier.text import fenced, one_line, plain
from frontier.tickets import markdown, sections, status, words
from frontier.tickets.criteria import criteria as criteria_of
from frontier.tickets.criteria import opens_acceptance
from frontier.tickets.fields import read_fields
from frontier.tickets.markdown import Block, Document

_HARMLESS = {"", "work", "related"}
# A title goes into a merge's subject, where GitHub would obey "Fix #7".
_CLOSING = re.compile(r"(?i)\b((?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s*)(?=[\w./-]*#\d|gh-\d|https?://)")


def parse(text: str) -> Document:
    return markdown.parse(plain(text))


def criteria(document: Document) -> list[Block]:
    return criteria_of(document, read_fields(document))


def title(text: str) -> str:
    text = _CLOSING.sub(lambda match: match[1].rstrip() + " issue ", one_line(text, 300))
    while mark := next((match for match, _ in status.title_marks(text)), None):  # "[DONE]" would be a state
        text = (
            text.replace("`", "'") if text.count("`") % 2 else f"{text[: mark.start()]}`{mark[0]}`{text[mark.end() :]}"
        )
    return re.sub(r"(?<!\S)(?=#+$)|(?<=<)(?=!--)", r"\\", text) or "Untitled"


def words_as_blocker(text: str, url: str) -> str:
    """A link whose text starts with a bracket names no ticket, whatever follows."""
    return f"[(in {one_line(re.sub(r'[][<>`]', ' ', text))})]({url})"


def body(document: Document, boxes: list[Block], ticks: bool = True) -> str:
    """The text, with `boxes` as its only criteria, and then its Validation under a heading that is not run."""
    gentle = _body(document, boxes, ticks, strict=False)
    if [block.text for block in criteria(markdown.parse(f"# Title\n\n{gentle}\n"))] == [box.text for box in boxes]:
        return gentle
    return _body(document, boxes, ticks, strict=True)


def _body(document: Document, boxes: list[Block], ticks: bool, strict: bool) -> str:
    """Only the whole shows which lists are criteria. With `strict`, no heading for acceptance is left to decide it."""
    lines = [line.rstrip("\n") for line in document.lines]
    if not ticks:
        for box in (block for block in document.all_blocks if block.box):
            lines[box.line] = re.sub(r"\[[^]]*\]", "[ ]", lines[box.line], count=1)
    headings = {block.line: block for block in document.all_blocks if block.kind == "heading"}
    by_line = {box.line: box for box in boxes}
    parts = []
    for start, end in pairwise(sorted({0, *headings, len(lines)})):
        whole = _trimmed(lines[start:end])
        if not whole:
            continue
        own = [by_line[n] for n in range(start, end) if n in by_line]
        # A heading at the margin ends whatever came before it, so each section can be judged alone.
        if heading := headings.get(start):
            top = f"{'#' * max(heading.depth, 2)} {one_line(heading.text, 100_000)}"
            below = _trimmed(lines[start + len(heading.lines) : end])
            kept = f"{top}\n\n{below}".rstrip("\n")
        else:
            kept = f"## Description\n\n{whole}"
        if _says_only(kept, own, strict):
            parts.append(kept)
        else:
            listed = "\n".join(f"- [{'x' if box.ticked and ticks else ' '}] {box.text}" for box in own)
            parts += ["## Quoted, with no effect on this ticket's fields", fenced(whole, "markdown"), listed]
    if commands := sections.validation(document, "").values:
        parts += [
            "## Imported validation, not run",
            "To have these commands run, read them, then change the heading above to the one word Validation:",
            *(fenced(command, "sh") for command in commands),
        ]
    # With another bullet, no line can pass for one of the comments that frontier writes and later believes.
    return re.sub(r"(?m)^-(?= \w+ by frontier)", "*", "\n\n".join(filter(None, parts)))


def _says_only(section: str, boxes: list[Block], strict: bool) -> bool:
    document = markdown.parse(f"# Title\n\n{section}\n")
    prose = [block for block in document.all_blocks if block.kind in ("text", "heading")]
    return (
        document.unread is None
        and all(set(block.under) <= _HARMLESS for block in document.all_blocks)
        and all(field.name in _HARMLESS for field in read_fields(document))
        and not (strict and any(map(opens_acceptance, document.all_blocks)))
        and not (strict and [box.text for box in criteria(document)] != [box.text for box in boxes])
        and not any(words.SAYS_PERSON.search(block.text) or "<" * 7 in "".join(block.lines) for block in prose)
    )


def _trimmed(lines: list[str]) -> str:
    filled = [n for n, line in enumerate(lines) if line.strip()]
    return "\n".join(lines[filled[0] : filled[-1] + 1]) if filled else ""
