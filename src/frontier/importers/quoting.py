"""Quotes imported text, so that the ticket reader finds no field in it but the criteria.

A section in which the reader finds nothing else stays as it is. Any other is put in a fence, with its criteria below.
"""

import re
from itertools import pairwise

from frontier.text import code_block, one_line, printable
from frontier.tickets import markdown, status, words
from frontier.tickets.criteria import find_criteria, opens_acceptance
from frontier.tickets.fields import read_fields
from frontier.tickets.markdown import Block, Document
from frontier.tickets.validation import read_validation

_HARMLESS = {"", "work", "related"}
# A title goes into a merge's subject, where GitHub would obey "Fix #7".
_CLOSING = re.compile(r"(?i)\b((?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s*)(?=[\w./-]*#\d|gh-\d|https?://)")


def parse(text: str) -> Document:
    """Parse imported Markdown, with control characters removed."""
    return markdown.parse(printable(text))


def read_criteria(document: Document) -> list[Block]:
    return find_criteria(document, read_fields(document))


def quote_title(text: str) -> str:
    """Return a title as one line that sets no state, closes no issue and opens no comment."""
    text = _CLOSING.sub(lambda match: match[1].rstrip() + " issue ", one_line(text, 300))
    while mark := next((match for match, _ in status.find_title_marks(text)), None):  # "[DONE]" would be a state
        text = (
            text.replace("`", "'") if text.count("`") % 2 else f"{text[: mark.start()]}`{mark[0]}`{text[mark.end() :]}"
        )
    return re.sub(r"(?<!\S)(?=#+$)|(?<=<)(?=!--)", r"\\", text) or "Untitled"


def quote_external_blocker(text: str, url: str) -> str:
    """Return text as a link that names no ticket. The link's text starts with a bracket, which ensures that."""
    return f"[(in {one_line(re.sub(r'[][<>`]', ' ', text))})]({url})"


def quote_body(document: Document, boxes: list[Block], ticks: bool = True) -> str:
    """Return the text with `boxes` as its only criteria, followed by its Validation under a heading that is not run.

    Without `ticks`, every box is cleared.
    """
    lenient = _quote_sections(document, boxes, ticks, strict=False)
    read_back = read_criteria(markdown.parse(f"# Title\n\n{lenient}\n"))
    if [block.text for block in read_back] == [box.text for box in boxes]:
        return lenient
    return _quote_sections(document, boxes, ticks, strict=True)


def _quote_sections(document: Document, boxes: list[Block], ticks: bool, strict: bool) -> str:
    """Return the text with each section kept, or fenced if it would set a field.

    Only the whole text shows which lists are criteria. With `strict`, no acceptance heading is left to decide that.
    """
    lines = [line.rstrip("\n") for line in document.lines]
    if not ticks:
        for box in (block for block in document.all_blocks if block.box):
            lines[box.line] = re.sub(r"\[[^]]*\]", "[ ]", lines[box.line], count=1)
    headings = {block.line: block for block in document.all_blocks if block.kind == "heading"}
    by_line = {box.line: box for box in boxes}
    parts = []
    for start, end in pairwise(sorted({0, *headings, len(lines)})):
        whole = _join_trimmed(lines[start:end])
        if not whole:
            continue
        own = [by_line[n] for n in range(start, end) if n in by_line]
        # A heading at the margin ends whatever came before it, so each section can be judged alone.
        if heading := headings.get(start):
            top = f"{'#' * max(heading.depth, 2)} {one_line(heading.text, 100_000)}"
            below = _join_trimmed(lines[start + len(heading.lines) : end])
            kept = f"{top}\n\n{below}".rstrip("\n")
        else:
            kept = f"## Description\n\n{whole}"
        if _is_harmless(kept, own, strict):
            parts.append(kept)
        else:
            listed = "\n".join(f"- [{'x' if box.ticked and ticks else ' '}] {box.text}" for box in own)
            parts += ["## Quoted, with no effect on this ticket's fields", code_block(whole, "markdown"), listed]
    if commands := read_validation(document, "").scripts:
        parts += [
            "## Imported validation, not run",
            "To have these commands run, read them, then change the heading above to the one word Validation:",
            *(code_block(command, "sh") for command in commands),
        ]
    # With another bullet, no line can pass for one of the comments that frontier writes and later believes.
    return re.sub(r"(?m)^-(?= \w+ by frontier)", "*", "\n\n".join(filter(None, parts)))


def _is_harmless(section: str, boxes: list[Block], strict: bool) -> bool:
    """Return whether a section sets no field. With `strict`, its criteria must also be exactly `boxes`."""
    document = markdown.parse(f"# Title\n\n{section}\n")
    prose = [block for block in document.all_blocks if block.kind in ("text", "heading")]
    return (
        document.hidden_from is None
        and all(set(block.sections) <= _HARMLESS for block in document.all_blocks)
        and all(field.name in _HARMLESS for field in read_fields(document))
        and not (strict and any(map(opens_acceptance, document.all_blocks)))
        and not (strict and [box.text for box in read_criteria(document)] != [box.text for box in boxes])
        and not any(words.SAYS_PERSON.search(block.text) or "<" * 7 in "".join(block.lines) for block in prose)
    )


def _join_trimmed(lines: list[str]) -> str:
    """Join the lines, without blank lines at either end."""
    filled = [n for n, line in enumerate(lines) if line.strip()]
    return "\n".join(lines[filled[0] : filled[-1] + 1]) if filled else ""
