"""Finds a ticket's criteria: the list under its acceptance heading, or else the paragraphs there and all checkboxes."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from frontier.tickets import words
from frontier.tickets.fields import Field
from frontier.tickets.markdown import Block, Document

_LABEL_LEVEL = 7  # "**Acceptance:**" on a line of its own ends at any heading
_TAG = re.compile(r"</?\w+>")
_NOT_CRITERIA = re.compile(r"(?i)\W*(?:out of scope|non.goals|not in scope|notes?)\W*$")


def find_criteria(document: Document, fields: list[Field]) -> list[Block]:
    """Return the blocks that are the ticket's criteria, in order."""
    every_box = find_checkboxes(document, fields)
    other_fields = {line for field in fields if field.name in ("status", "blockers") for line in field.lines}
    other_fields.update(entry.line for field in fields if field.name == "blockers" for entry in field.entries)
    below = [block for block in _acceptance_blocks(document) if block.line not in other_fields]
    lists = [list(run) for is_list, run in groupby(below, key=_is_in_list) if is_list]
    # Beside a list of boxes, one without any is a note.
    with_boxes = [items for items in lists if any(block.box for block in items)]
    if listed := [block for items in with_boxes or lists for block in _list_criteria(items)]:
        return listed
    return sorted([*_prose_criteria(below, fields), *every_box], key=lambda block: block.line)


def find_checkboxes(document: Document, fields: list[Field]) -> list[Block]:
    """Return every checkbox that is not among the blockers."""
    blockers = {entry.line for field in fields if field.name == "blockers" for entry in field.entries}
    return [
        block
        for block in document.blocks
        if block.box and block.line not in blockers and block.sections[-1:] != ("blockers",)
    ]


def opens_acceptance(block: Block) -> bool:
    """Return whether the block is a heading or a label such as "Acceptance criteria"."""
    if block.kind == "heading":
        return bool(block.sections and words.ACCEPTANCE.fullmatch(block.text[:200]))
    alone = block.kind == "text" and not block.depth and block.lines[-1].rstrip().endswith((":", "：", "**"))
    return alone and bool(words.ACCEPTANCE.fullmatch(block.lines[-1][:200]))


def _is_in_list(block: Block) -> bool:
    return bool(block.depth or block.box)


def _prose_criteria(blocks: list[Block], fields: list[Field]) -> Iterator[Block]:
    """Yield the paragraphs that say something, and are not a field such as `Exclusive: db`."""
    in_fields = {line for field in fields if field.name not in ("work", "after", "follows") for line in field.lines}
    for block in blocks:
        text = _TAG.sub("", block.text).strip("*_.() ")
        says_something = words.WORD.search(text) and not words.NONE.fullmatch(text)
        if says_something and not _is_in_list(block) and block.line not in in_fields:
            yield block


def _acceptance_blocks(document: Document) -> Iterator[Block]:
    """Yield the text blocks under every acceptance heading or label, except prose in subsections such as Notes."""
    level = 0
    skipping = False
    for index, block in enumerate(document.blocks):
        if opens_acceptance(block):
            level = block.depth if block.kind == "heading" else level or _LABEL_LEVEL
            skipping = False
        elif level and block.kind == "heading":
            level = level if block.depth > level else 0
            skipping = bool(
                block.sections[-1:] not in (("",), ("work",), ("follows",)) or _NOT_CRITERIA.match(block.text)
            )
        elif level == _LABEL_LEVEL and not _is_in_list(block) and not opens_acceptance(document.blocks[index - 1]):
            level = 0
        elif level and block.kind == "text" and (block.box or not skipping):
            yield block


def _list_criteria(blocks: list[Block]) -> list[Block]:
    """Return each checkbox, and each outermost plain item joined with its nested text.

    An item above checkboxes is only their caption.
    """
    items: list[Block] = []
    for block in blocks:
        if block.box:
            if items and not items[-1].box and block.depth > items[-1].depth:
                items.pop()
            items.append(block)
        elif block.item and block.depth == 1:
            items.append(block)
        elif items and not items[-1].box:
            items[-1] = replace(items[-1], text=f"{items[-1].text} {'- ' if block.item else ''}{block.text}")
    return items
