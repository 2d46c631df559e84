"""What the page's two drawings share. Lengths are in pixels."""

from dataclasses import dataclass

from frontier.report.widths import shorten
from frontier.text import one_line

WIDTH = 1040  # of the page's column
CHARACTER_WIDTH = 7


@dataclass(frozen=True)
class Box:
    """A labelled rectangle in a drawing. `tip` is its tooltip."""

    x: float
    y: float
    width: float
    height: float
    kind: str  # a class in the stylesheet
    ticket: str
    lines: tuple[str, ...]
    tip: str


def fit_label(text: str, characters: int) -> str:
    """Return the text on one line of at most `characters` cells."""
    return shorten(one_line(text), characters)
