"""Where things go in the page's two drawings: the graph of tickets, and the timeline of slots and lanes."""

import bisect
import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

import networkx as nx

from frontier.ledger.history import History
from frontier.report import words
from frontier.report.events import STAGES
from frontier.report.terminal import cells, fit
from frontier.schedule.messages import Cause
from frontier.text import one_line

WIDTH = 1040  # pixels, of the page's column
MOST_NODES = 300
_LEFT, _ROW = 170, 24  # the timeline's labels, and the height of a row
_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 43200, 86400)  # seconds between ticks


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


@dataclass(frozen=True)
class Graph:
    width: float
    height: float
    boxes: list[Box]
    paths: list[str]


@dataclass(frozen=True)
class Timeline:
    width: float
    height: float
    boxes: list[Box]
    rows: list[tuple[float, str]]  # y, and its label
    ticks: list[tuple[float, str]]  # x, and its label
    breaks: list[float]  # x, where idle time is left out


def graph(history: History) -> Graph | None:
    """Blockers to the left of their dependents. Tickets with neither go in rows underneath."""
    tickets = {ticket.plan.ticket: ticket for ticket in history.scope}
    if history.started.kind != "run" or not 1 < len(tickets) <= MOST_NODES:
        return None
    edges = [(blocker, id) for id, t in tickets.items() for blocker in t.plan.blocked_by if blocker in tickets]
    columns, routes = _layers(edges, list(tickets))
    pitch = (WIDTH + 36) // max(len(columns), 1)
    if pitch > 140:
        width, height, gap = min(pitch - 36, 200), 44, 36
    else:  # only the ids fit
        width, height = min(8 * max(map(len, tickets)), 100) + 18, 28
        gap = max(pitch - width, 24)
    places: dict[object, tuple[float, float]] = {}  # the middle of its left side
    sizes = [[height + 10 if node in tickets else 10 for node in column] for column in columns]
    bottom: float = max(map(sum, sizes), default=0)
    for n, column in enumerate(columns):
        y = (bottom - sum(sizes[n])) / 2
        for node, size in zip(column, sizes[n], strict=True):
            places[node], y = (n * (width + gap), y + size / 2), y + size
    across, top = (WIDTH + 10) // (width + 10), bottom + 14 * bool(columns)
    for n, id in enumerate([id for id in tickets if id not in places]):
        places[id] = (n % across * (width + 10), top + (n // across + 0.5) * (height + 10))
        bottom = places[id][1] + height / 2 + 5

    boxes = []
    for id, ticket in tickets.items():
        (x, y), standing, room = places[id], words.standing(history, ticket), int((width - 14) / 7)
        lines = (f"{id} · {standing}", ticket.plan.title) if height > 28 else (id,)
        tip = one_line(f"{id} {ticket.plan.title}") + f": {standing}"
        boxes.append(Box(x, y - height / 2, width, height, standing, id, tuple(_cut(t, room) for t in lines), tip))
    paths = [_path([places[node] for node in route], width, gap) for route in routes]
    return Graph(max(box.x for box in boxes) + width, bottom, boxes, paths)


def _layers(edges: list[tuple[str, str]], order: list[str]) -> tuple[list[list[object]], list[list[object]]]:
    """The columns, and each edge's way through them. A long edge takes a place in each column that it crosses."""
    whole: nx.DiGraph[str] = nx.DiGraph(edges)
    if not nx.is_directed_acyclic_graph(whole):  # done tickets may form a cycle
        whole = nx.DiGraph([(a, b) for a, b in edges if order.index(a) < order.index(b)])
    columns: list[list[object]] = [[*sorted(ids, key=order.index)] for ids in nx.topological_generations(whole)]
    depth = {id: n for n, column in enumerate(columns) for id in column}
    routes: list[list[object]] = []
    before: dict[object, set[object]] = defaultdict(set)
    for a, b in sorted(nx.transitive_reduction(whole).edges):
        routes.append([a, *((a, n) for n in range(depth[a] + 1, depth[b])), b])
        for n, (one, other) in enumerate(pairwise(routes[-1]), depth[a] + 1):
            if other != b and other not in before:
                columns[n].append(other)
            before[other].add(one)
    for left, column in pairwise(columns):  # near what leads to it, so that few edges cross
        rank = {node: n for n, node in enumerate(left)}
        column.sort(key={node: fmean(rank[one] for one in before[node]) for node in column}.__getitem__)
    return columns, routes


def _path(points: list[tuple[float, float]], width: float, gap: float) -> str:
    steps = [f"M{points[0][0] + width:g} {points[0][1]:g}"]
    for (_, y0), (x, y) in pairwise(points):
        steps.append(f"H{x - gap:g}C{x - gap / 2:g} {y0:g} {x - gap / 2 - 4:g} {y:g} {x - 5:g} {y:g}")
    return "".join(steps)


def _cut(text: str, room: int) -> str:
    text = one_line(text)
    return fit(text, min(cells(text), room))


def timeline(history: History) -> Timeline | None:
    end = words.now(history)
    bars = []  # row, began, ended, kind, ticket, label, tip
    for id, ticket in history.tickets.items():
        for span in ticket.spans:
            row = (
                (1, span.place, f"slot {span.place}") if span.stage == "work" else (2, span.place, f"lane {span.place}")
            )
            kind = {None: span.stage, Cause.CHECKPOINT: span.stage, Cause.CANCELLED: "void", Cause.MOVED: "void"}
            tip = f"{id} {STAGES[span.stage]}" + (f" ({span.setback})" if span.setback else "")
            label = words.short_id(ticket)
            bars.append((row, span.began, span.ended or end, kind.get(span.setback, "setback"), id, label, tip))
    for job in history.whole.jobs:
        name = words.job_name(job.start)
        first = name == "baseline"
        row = (0 if first else 3, name == "lead", name)
        bars.append((row, job.began, job.ended or end, "test" if first else "review", "", "", name))
    if not bars:
        return None

    starts, offsets, total = _without_idle_time(sorted((bar[1], bar[2]) for bar in bars))
    scale = (WIDTH - _LEFT - 20) / max(total, 0.001)
    rows = {row: n * _ROW + 22.0 for n, row in enumerate(sorted({bar[0] for bar in bars}))}
    boxes = []
    for row, began, ended, kind_, id, label, tip in bars:
        x = _LEFT + (began - offsets[bisect.bisect_right(starts, began) - 1]) * scale
        width = max((ended - began) * scale - 0.5, 1)
        lines = (label,) if label and width > 7 * cells(label) + 5 else ()
        tip = f"{one_line(tip)}: {words.duration(ended - began)}, from {words.clock(began)}"
        boxes.append(Box(round(x, 1), rows[row], round(width, 1), _ROW - 5, kind_, id, lines, tip))
    step = next((step for step in _STEPS if total / step <= 9), int(total / 9))
    ticks = [
        (round(_LEFT + at * scale, 1), re.sub(r"(?<=[hm])00[ms]", "", words.duration(at)))
        for at in range(0, int(total) + 1, step)
    ]
    breaks = [round(_LEFT + (start - offset) * scale, 1) for start, offset in zip(starts, offsets, strict=True)][1:]
    labels = [(y, _cut(row[2], 26)) for row, y in rows.items()]
    return Timeline(WIDTH, len(rows) * _ROW + 24, boxes, labels, ticks, breaks)


def _without_idle_time(stretches: list[tuple[float, float]]) -> tuple[list[float], list[float], float]:
    """A night may lie between two invocations. When each busy period starts, what to take off its times; the sum."""
    starts, offsets, reached = [stretches[0][0]], [stretches[0][0]], stretches[0][0]
    for began, ended in stretches:
        if began - reached > 60:
            starts.append(began)
            offsets.append(offsets[-1] + began - reached)
        reached = max(reached, ended)
    return starts, offsets, reached - offsets[-1]
