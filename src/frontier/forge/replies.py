"""frontier's replies. It posts as the user, so only a hidden marker tells them from the user's own comments."""

import re

from frontier.forge.description import truncate
from frontier.forge.text import defuse
from frontier.model.feedback import FeedbackItem, FeedbackKind

_MAX_BYTES = 60_000
# A marker is a whole line. In a quotation, the line begins with ">".
_MARKER = re.compile(r"^<!-- frontier:reply ([0-9a-f]+) -->[ \r]*$", re.MULTILINE)
_WEB_ADDRESS = re.compile(r"https?://[^\s<>()]+")


def compose_reply(item: FeedbackItem, markdown: str, mark: str) -> str:
    """Return the whole text of a reply: a link to the item unless it is a thread, the answer, and the marker."""
    marker = f"<!-- frontier:reply {mark} -->"
    if not _MARKER.fullmatch(marker):
        raise ValueError(f"A mark is made of hexadecimal digits, and {mark!r} is not.")
    if item.kind is not FeedbackKind.THREAD and _WEB_ADDRESS.fullmatch(item.url):
        markdown = f"In answer to [this {item.kind}]({item.url}):\n\n{markdown}"
    return f"{truncate(defuse(markdown), _MAX_BYTES).rstrip()}\n\n{marker}"


def find_marks(body: str) -> list[str]:
    """Return the marks in a comment, without those that it only quotes."""
    return _MARKER.findall(body)


def is_reply(body: str) -> bool:
    """Return whether a comment ends as frontier's replies do. One that a person has added to does not."""
    return bool(_MARKER.fullmatch(body.rstrip().rpartition("\n")[2]))
