"""frontier's replies. It posts as the user, so only a hidden marker tells them from the user's own comments."""

import re
from collections.abc import Sequence

from frontier.forge.description import truncate
from frontier.forge.protocol import Answer
from frontier.forge.text import defuse
from frontier.model.feedback import FeedbackItem, FeedbackKind

_MAX_BYTES = 60_000
_SEPARATOR = "\n\n---\n\n"
_BYTES_AROUND_SECTION = 100  # enough for a separator and a marker
# A marker is a whole line. In a quotation, the line begins with ">".
_MARKER = re.compile(r"^<!-- frontier:reply ([0-9a-f]+) -->[ \r]*$", re.MULTILINE)
_WEB_ADDRESS = re.compile(r"https?://[^\s<>()]+")


def compose_reply(answers: Sequence[Answer]) -> str:
    """Return the whole text of a reply: each answer, and then their markers."""
    markers = [f"<!-- frontier:reply {answer.mark} -->" for answer in answers]
    if not all(map(_MARKER.fullmatch, markers)):
        raise ValueError(f"A mark is made of hexadecimal digits, and one in {markers!r} is not.")
    return "\n".join([compose_text(answers), "", *markers])


def compose_text(answers: Sequence[Answer]) -> str:
    """Return the part of a reply that a reader sees."""
    return truncate(_SEPARATOR.join(map(_compose_section, answers)), _MAX_BYTES).rstrip()


def fits_in_one_reply(answers: Sequence[Answer]) -> bool:
    """Return whether a reply with these answers would be posted whole."""
    return sum(len(_compose_section(answer).encode()) + _BYTES_AROUND_SECTION for answer in answers) <= _MAX_BYTES


def _compose_section(answer: Answer) -> str:
    """Return one answer, defused. Outside a thread, it begins by saying which item it is for."""
    item = answer.item
    if item.kind is FeedbackKind.THREAD:
        return defuse(answer.markdown)
    return defuse(f"In answer to {_name(item)}:\n\n{answer.markdown}")


def _name(item: FeedbackItem) -> str:
    name = f"the check `{item.author.replace('`', '')}`" if item.kind is FeedbackKind.CHECK else f"this {item.kind}"
    return f"[{name}]({item.url})" if _WEB_ADDRESS.fullmatch(item.url) else name


def find_marks(body: str) -> list[str]:
    """Return the marks in a comment, without those that it only quotes."""
    return _MARKER.findall(body)


def is_reply(body: str) -> bool:
    """Return whether a comment ends as frontier's replies do. One that a person has added to does not."""
    return bool(_MARKER.fullmatch(body.rstrip().rpartition("\n")[2]))
