"""Laying text out for 80 columns, without rich: most runs in CI never import it."""

import textwrap
import unicodedata
from collections.abc import Iterable, Sequence

from frontier.text import inert, one_line

WIDTH = 80
_SGR = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "cyan": "36"}

Line = tuple[str, str]  # its text, and its style: names from _SGR
BLANK: Line = ("", "")


def render(lines: Iterable[Line], colour: bool) -> str:
    def styled(text: str, style: str) -> str:
        codes = ";".join(_SGR[name] for name in style.split())
        return f"\x1b[{codes}m{text}\x1b[0m" if colour and codes else text

    return "\n".join(styled(inert(text).rstrip(), style) for text, style in lines)


def paragraphs(parts: Iterable[Iterable[Line]], colour: bool) -> str:
    """With a blank line between those that have anything in them."""
    return "\n\n".join(filter(None, (render(part, colour) for part in parts)))


def wrap(text: str, start: str = "", style: str = "") -> list[Line]:
    """A paragraph that hangs under `start`. Paths and other long words stay whole."""
    wrapper = textwrap.TextWrapper(WIDTH, start, " " * len(start), break_long_words=False, break_on_hyphens=False)
    return [(line, style) for line in wrapper.wrap(one_line(text, 8000))]


def cells(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def fit(text: str, width: int) -> str:
    """Exactly `width` cells: cut short, or padded."""
    if cells(text) > width:
        text = text[:width]
        while text and cells(text) >= width:
            text = text[:-1]
        text += "…" * (width > 0)
    return text + " " * (width - cells(text))


def table(header: Sequence[str], rows: Sequence[Sequence[str]], elastic: int = -1, right: int = 0) -> list[str]:
    """Empty columns are left out. Column `elastic` gives way to fit, and the last `right` are aligned right."""
    used = [n for n in range(len(header)) if any(row[n] for row in rows)]
    widths = {n: max(cells(row[n]) for row in (header, *rows)) for n in used}
    if elastic in widths and (excess := sum(widths.values()) + 2 * len(used) - WIDTH) > 0:
        widths[elastic] = max(widths[elastic] - excess, min(widths[elastic], 12))
    return [
        "".join("  " + (row[n].rjust(w) if n >= len(header) - right else fit(row[n], w)) for n, w in widths.items())
        for row in (header, *rows)
    ]
