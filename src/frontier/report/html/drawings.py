"""What the page's two drawings share. Lengths are in pixels."""

from dataclasses import dataclass

from frontier.report.widths import shorten
from frontier.text import one_line

WIDTH = 1040  # of the page's column
CHARACTER_WIDTH = 7


@dataclass(frozen=True)
class Box:
    x: float
    y: float
    width: float
    height: float
    kind: str  # a class in the stylesheet
    ticket: str
    lines: tuple[str, ...]
    tip: str


def label(text: str, characters: int) -> str:
    return shorten(one_line(text), characters)
