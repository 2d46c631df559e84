"""Laying text out for 80 columns, without rich: most runs in CI never import it."""

import re
import textwrap
from collections.abc import Iterable, Sequence

from frontier.report import display
from frontier.report.widths import cell_width, fit
from frontier.text import escape_ci_commands, one_line

WIDTH = 80
_SGR = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "cyan": "36"}
_GIT_COMMAND = re.compile(r"`git [^`]*`")
_GLUE = "\N{NO-BREAK SPACE}"

Line = tuple[str, str]  # text and style; a style is names from _SGR
BLANK: Line = ("", "")


def render_lines(lines: Iterable[Line], colour: bool) -> str:
    def styled(text: str, style: str) -> str:
        codes = ";".join(_SGR[name] for name in style.split())
        return f"\x1b[{codes}m{text}\x1b[0m" if colour and codes else text

    return "\n".join(styled(escape_ci_commands(text).rstrip(), style) for text, style in lines)


def render_paragraphs(parts: Iterable[Iterable[Line]], colour: bool) -> str:
    """Render groups of lines, with a blank line between the groups that are not empty."""
    texts = [render_lines(part, colour) for part in parts]
    return "\n\n".join(text for text in texts if text)


def wrap(text: str, start: str = "", style: str = "") -> list[Line]:
    """Return a paragraph that hangs under `start`. Paths and other long words stay whole."""
    return [(line, style) for line in wrapped_lines(one_line(text, 8000), start, " " * len(start))]


def wrapped_lines(text: str, start: str, indent: str) -> list[str]:
    """Return the lines of a paragraph. A quoted git command stays on one line, so that it can be copied."""
    glued = _GIT_COMMAND.sub(lambda command: command[0].replace(" ", _GLUE), text)
    wrapper = textwrap.TextWrapper(WIDTH, start, indent, break_long_words=False, break_on_hyphens=False)
    return [line.replace(_GLUE, " ") for line in wrapper.wrap(glued)]


def row_style(state: str) -> str:
    """Return the style of a ticket's row. What went well stays plain, so that the rest stands out."""
    style = display.STATE_STYLES[state]
    return "" if style == "green" else style


def format_table(header: Sequence[str], rows: Sequence[Sequence[str]], elastic: int = -1, right: int = 0) -> list[str]:
    """Return a table's lines, header first, leaving out empty columns.

    The column numbered `elastic` shrinks to fit, and the last `right` columns are aligned right.
    """
    used = [n for n in range(len(header)) if any(row[n] for row in rows)]
    widths = {n: max(cell_width(row[n]) for row in (header, *rows)) for n in used}
    excess = sum(widths.values()) + 2 * len(used) - WIDTH
    if elastic in widths and excess > 0:
        narrowest = min(widths[elastic], 12)
        widths[elastic] = max(widths[elastic] - excess, narrowest)
    first_right = len(header) - right
    lines = []
    for row in (header, *rows):
        texts = [row[n].rjust(width) if n >= first_right else fit(row[n], width) for n, width in widths.items()]
        lines.append("".join(f"  {text}" for text in texts))
    return lines
