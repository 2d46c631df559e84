"""Where things go in the drawing of what each slot and lane did, over time."""

import bisect
import re
from collections.abc import Iterable
from dataclasses import dataclass

from frontier.report import words
from frontier.report.html.drawings import CHARACTER_WIDTH, WIDTH, Box, label
from frontier.report.view import BarView, TimelineView
from frontier.report.widths import cells
from frontier.text import one_line

_LEFT = 170  # the width of the labels
_ROW = 24  # the height of a track
_LONGEST_IDLE = 60  # seconds; a longer gap is left out
_MOST_STEPS = 9
_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 43200, 86400)  # seconds between ticks


@dataclass(frozen=True)
class TimelineDrawing:
    width: float
    height: float
    boxes: list[Box]
    rows: list[tuple[float, str]]  # y, and its label
    ticks: list[tuple[float, str]]  # x, and its label
    breaks: list[float]  # x, where idle time is left out


class _TimeAxis:
    """Time from left to right, without the idle stretches: a night may lie between two invocations."""

    def __init__(self, bars: Iterable[BarView]) -> None:
        stretches = sorted((bar.began, bar.ended) for bar in bars)
        reached = stretches[0][0]
        self.starts = [reached]  # of each busy period
        self._offsets = [reached]  # what to take off the times in that period
        for began, ended in stretches:
            if began - reached > _LONGEST_IDLE:
                self.starts.append(began)
                self._offsets.append(self._offsets[-1] + began - reached)
            reached = max(reached, ended)
        self.seconds = reached - self._offsets[-1]
        self.scale = (WIDTH - _LEFT - 20) / max(self.seconds, 0.001)  # pixels a second

    def x(self, at: float) -> float:
        period = bisect.bisect_right(self.starts, at) - 1
        return self._x_after(at - self._offsets[period])

    def ticks(self) -> list[tuple[float, str]]:
        fitting = [step for step in _STEPS if self.seconds / step <= _MOST_STEPS]
        step = fitting[0] if fitting else int(self.seconds / _MOST_STEPS)
        return [(self._x_after(seconds), _tick_label(seconds)) for seconds in range(0, int(self.seconds) + 1, step)]

    def _x_after(self, seconds: float) -> float:
        return round(_LEFT + seconds * self.scale, 1)


def draw_timeline(timeline: TimelineView) -> TimelineDrawing | None:
    if not timeline.bars:
        return None
    axis = _TimeAxis(timeline.bars)
    tops = {track: n * _ROW + 22.0 for n, track in enumerate(timeline.tracks)}
    return TimelineDrawing(
        width=WIDTH,
        height=len(tops) * _ROW + 24,
        boxes=[_box(bar, axis, tops[bar.track]) for bar in timeline.bars],
        rows=[(y, label(track, 26)) for track, y in tops.items()],
        ticks=axis.ticks(),
        breaks=[axis.x(start) for start in axis.starts[1:]],
    )


def _box(bar: BarView, axis: _TimeAxis, y: float) -> Box:
    seconds = bar.ended - bar.began
    width = max(seconds * axis.scale - 0.5, 1)
    label_fits = width > CHARACTER_WIDTH * cells(bar.label) + 5
    lines = (bar.label,) if bar.label and label_fits else ()
    tip = f"{one_line(bar.description)}: {words.duration(seconds)}, from {words.clock(bar.began)}"
    return Box(axis.x(bar.began), y, round(width, 1), _ROW - 5, bar.kind, bar.ticket, lines, tip)


def _tick_label(seconds: int) -> str:
    """Such as "5m", for "5m00s"."""
    return re.sub(r"(?<=[hm])00[ms]", "", words.duration(seconds))
