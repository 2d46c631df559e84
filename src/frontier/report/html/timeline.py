"""The layout of the page's drawing of what each slot and lane did, over time."""

import bisect
import re
from collections.abc import Iterable
from dataclasses import dataclass

from frontier.report import display
from frontier.report.html.drawings import CHARACTER_WIDTH, WIDTH, Box, fit_label
from frontier.report.view import BarView, TimelineView
from frontier.report.widths import cell_width
from frontier.text import one_line

_LABEL_WIDTH = 170
_ROW_HEIGHT = 24
_MAX_IDLE = 60  # seconds; a longer gap is left out
_MAX_TICKS = 9
_TICK_INTERVALS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 43200, 86400)  # seconds


@dataclass(frozen=True)
class TimelineDrawing:
    width: float
    height: float
    boxes: list[Box]
    rows: list[tuple[float, str]]  # y, and its label
    ticks: list[tuple[float, str]]  # x, and its label
    breaks: list[float]  # x, where idle time is left out


class _TimeAxis:
    """A scale from time to x that leaves out idle stretches, since a night may lie between two invocations."""

    def __init__(self, bars: Iterable[BarView]) -> None:
        stretches = sorted((bar.began, bar.ended) for bar in bars)
        reached = stretches[0][0]
        self.starts = [reached]  # when each busy period starts
        self._offsets = [reached]  # what to take off the times in that period
        for began, ended in stretches:
            if began - reached > _MAX_IDLE:
                self.starts.append(began)
                self._offsets.append(self._offsets[-1] + began - reached)
            reached = max(reached, ended)
        self.seconds = reached - self._offsets[-1]
        self.scale = (WIDTH - _LABEL_WIDTH - 20) / max(self.seconds, 0.001)  # pixels a second

    def x(self, at: float) -> float:
        period = bisect.bisect_right(self.starts, at) - 1
        return self._x_of_busy_seconds(at - self._offsets[period])

    def ticks(self) -> list[tuple[float, str]]:
        """Return the x and the label of each tick."""
        fitting = [step for step in _TICK_INTERVALS if self.seconds / step <= _MAX_TICKS]
        step = fitting[0] if fitting else int(self.seconds / _MAX_TICKS)
        return [
            (self._x_of_busy_seconds(seconds), _tick_label(seconds))
            for seconds in range(0, int(self.seconds) + 1, step)
        ]

    def _x_of_busy_seconds(self, seconds: float) -> float:
        return round(_LABEL_WIDTH + seconds * self.scale, 1)


def draw_timeline(timeline: TimelineView) -> TimelineDrawing | None:
    if not timeline.bars:
        return None
    axis = _TimeAxis(timeline.bars)
    tops = {track: n * _ROW_HEIGHT + 22.0 for n, track in enumerate(timeline.tracks)}
    return TimelineDrawing(
        width=WIDTH,
        height=len(tops) * _ROW_HEIGHT + 24,
        boxes=[_build_box(bar, axis, tops[bar.track]) for bar in timeline.bars],
        rows=[(y, fit_label(track, 26)) for track, y in tops.items()],
        ticks=axis.ticks(),
        breaks=[axis.x(start) for start in axis.starts[1:]],
    )


def _build_box(bar: BarView, axis: _TimeAxis, y: float) -> Box:
    seconds = bar.ended - bar.began
    width = max(seconds * axis.scale - 0.5, 1)
    label_fits = width > CHARACTER_WIDTH * cell_width(bar.label) + 5
    lines = (bar.label,) if bar.label and label_fits else ()
    tip = f"{one_line(bar.description)}: {display.duration(seconds)}, from {display.local_time(bar.began)}"
    return Box(axis.x(bar.began), y, round(width, 1), _ROW_HEIGHT - 5, bar.kind, bar.ticket, lines, tip)


def _tick_label(seconds: int) -> str:
    """Return a duration without a zero ending, such as "5m" for "5m00s"."""
    return re.sub(r"(?<=[hm])00[ms]", "", display.duration(seconds))
