"""Reading the items of `frontier revise --from FILE`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from frontier.errors import Problem, Refusal
from frontier.model.assignments import digest
from frontier.model.feedback import FeedbackItem, FeedbackKind

MAX_BYTES = 200_000
_ITEM_START = re.compile(r"(?:[-*+•]|\d+[.)])\s+(?:\[(?P<box>[ xX])\]\s+)?")
_HEADING = re.compile(r"(#{1,6})\s")
_FENCE = re.compile(r"\s*(```|~~~)")


@dataclass
class _Block:
    """A heading, an entry of a list, or the text between those."""

    lines: list[str]
    level: int = 0  # of a heading
    is_entry: bool = False
    is_ticked: bool = False

    @property
    def text(self) -> str:
        return "\n".join(self.lines).strip()


def parse_items(content: bytes, name: str) -> list[FeedbackItem]:
    """Return an item for each entry of a Markdown list that is not ticked, and for any text outside the lists.

    Each item begins with the headings above it, and the text that introduces its list. Raises a Refusal.
    """
    if len(content) > MAX_BYTES:
        what = f"The feedback is over {MAX_BYTES:,} bytes."
        raise Refusal(Problem(what, "Give it in parts.", name, code="feedback-too-long"))
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Refusal(Problem("This is not UTF-8 text.", "Save it as that.", name, code="feedback-not-utf8")) from None
    unique = dict.fromkeys(_with_context(_split(text.splitlines())))
    return [FeedbackItem(f"file:{digest(*each.split())}", FeedbackKind.FILE, each) for each in unique]


def _split(lines: list[str]) -> list[_Block]:
    """Return the blocks of a text. Indented lines, and fenced code, belong to the entry above them."""
    blocks = [_Block([])]
    is_fenced = False
    for line in map(str.rstrip, lines):
        last = blocks[-1]
        if is_fenced or _FENCE.match(line):
            last.lines.append(line)
            is_fenced ^= bool(_FENCE.match(line))
        elif start := _ITEM_START.match(line):
            blocks.append(_Block([line[start.end() :]], is_entry=True, is_ticked=start["box"] in ("x", "X")))
        elif last.is_ticked and (start := _ITEM_START.match(line.lstrip())) and start["box"] == " ":
            blocks.append(_Block([line.lstrip()[start.end() :]], is_entry=True))  # still open, under a ticked one
        elif heading := _HEADING.match(line):
            blocks += _Block([line], level=len(heading[1])), _Block([])
        elif last.is_entry and line[:1].strip() and (last.is_ticked or not last.lines[-1]):
            blocks.append(_Block([line]))
        else:
            last.lines.append(line)
    return [block for block in blocks if block.text]


def _with_context(blocks: list[_Block]) -> Iterator[str]:
    """Yield each item's text. Only ticked entries are left out: a block that introduces nothing is itself an item."""
    headings: list[_Block] = []
    introduction: list[_Block] = []
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        if not block.is_entry:
            introduction = []
        if block.level:
            headings = [each for each in headings if each.level < block.level]
            if following and (not following.level or following.level > block.level):
                headings.append(block)
                continue
        elif not block.is_entry and block.text.endswith(":") and following and following.is_entry:
            introduction = [block]
            continue
        if not block.is_ticked:
            yield "\n".join(each.text for each in (*headings, *introduction, block))
