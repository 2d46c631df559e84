"""Where progress is shown."""

from collections.abc import Callable
from typing import Protocol

from frontier.report.terminal.layout import Line, render
from frontier.report.terminal.stderr import Stderr
from frontier.report.view import LiveView

# Gives the view that fits in so many lines, or None before the run has started. A plain screen never pays for one.
LiveViewSource = Callable[[int], LiveView | None]


class Screen(Protocol):
    def show(self, lines: list[Line], get_view: LiveViewSource) -> None: ...

    def clear(self) -> None:
        """Take away whatever is not meant to stay."""


class PlainScreen:
    def show(self, lines: list[Line], get_view: LiveViewSource) -> None:
        if lines:
            Stderr().write(render(lines, colour=False) + "\n")

    def clear(self) -> None:
        pass
