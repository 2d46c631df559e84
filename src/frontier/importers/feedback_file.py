"""Reading the items of `frontier revise --from FILE`."""

import re

from frontier.errors import Problem, Refusal
from frontier.model.assignments import digest
from frontier.model.feedback import FeedbackItem, FeedbackKind

MAX_BYTES = 200_000
_ITEM_START = re.compile(r"(?:[-*+•]|\d+[.)])\s+(?:\[(?P<box>[ xX])\]\s+)?")
_HEADING = re.compile(r"#{1,6}\s")
_FENCE = re.compile(r"\s*(```|~~~)")


def parse_items(content: bytes, name: str) -> list[FeedbackItem]:
    """Return an item for each entry of a Markdown list that is not ticked, and for any text outside the lists.

    A heading, or a last line that ends in a colon, only introduces a list. Raises a Refusal.
    """
    if len(content) > MAX_BYTES:
        what = f"The feedback is over {MAX_BYTES:,} bytes."
        raise Refusal(Problem(what, "Give it in parts.", name, code="feedback-too-long"))
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Refusal(Problem("This is not UTF-8 text.", "Save it as that.", name, code="feedback-not-utf8")) from None
    texts = ("\n".join(lines).strip() for lines in _split(text.splitlines()))
    unique = dict.fromkeys(filter(None, texts))
    return [FeedbackItem(f"file:{digest(*each.split())}", FeedbackKind.FILE, each) for each in unique]


def _split(lines: list[str]) -> list[list[str]]:
    """Return the lines of each item. Indented lines, and fenced blocks, belong to the item above them."""
    current: list[str] = []
    items = [current]
    is_prose, is_fenced = True, False
    for line in lines:
        start = None if is_fenced else _ITEM_START.match(line)
        if start:
            if is_prose and "\n".join(current).strip().endswith(":") and len(list(filter(str.strip, current))) == 1:
                current.clear()
            current, is_prose = [line[start.end() :]], False
            if start["box"] not in ("x", "X"):
                items.append(current)
        elif not is_fenced and _HEADING.match(line):
            current, is_prose = [], True
            items.append(current)
        else:
            current.append(line.rstrip())
            is_fenced ^= bool(_FENCE.match(line))
    return items
