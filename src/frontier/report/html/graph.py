"""The layout of the page's drawing of the tickets' graph."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

import networkx as nx

from frontier.report import display
from frontier.report.html.drawings import CHARACTER_WIDTH, WIDTH, Box, fit_label
from frontier.report.view import RunView, TicketView
from frontier.text import one_line

MAX_NODES = 300
_TALL, _SHORT = 44, 28  # a box with a title, and one with only an id
_MARGIN = 10

_Node = str | tuple[str, int]  # a ticket's id; or a blocker's, with a column that its edges cross
_Point = tuple[float, float]


@dataclass(frozen=True)
class GraphDrawing:
    width: float
    height: float
    boxes: list[Box]
    paths: list[str]


@dataclass(frozen=True)
class _BoxSize:
    width: int
    height: int
    gap: int  # between columns


def draw_graph(run: RunView) -> GraphDrawing | None:
    """Lay the tickets out, or return None if the run has no graph worth drawing.

    Blockers go to the left of their dependents. Tickets with neither go in rows underneath.
    """
    tickets = display.graph_tickets(run)
    if run.kind != "run" or not 1 < len(tickets) <= MAX_NODES:
        return None
    edges = [(blocker, id) for id, ticket in tickets.items() for blocker in ticket.blocked_by if blocker in tickets]
    columns, routes = _assign_columns(edges, list(tickets))
    size = _box_size(len(columns), tickets)
    positions, bottom = _place_columns(columns, tickets, size)

    top = bottom + 14 if columns else bottom
    per_row = (WIDTH + _MARGIN) // (size.width + _MARGIN)
    for n, id in enumerate([id for id in tickets if id not in positions]):
        row, column = divmod(n, per_row)
        y = top + (row + 0.5) * (size.height + _MARGIN)
        positions[id] = (column * (size.width + _MARGIN), y)
        bottom = y + size.height / 2 + 5

    boxes = [_build_box(ticket, positions[id], size) for id, ticket in tickets.items()]
    paths = [_svg_path([positions[node] for node in route], size) for route in routes]
    return GraphDrawing(max(box.x for box in boxes) + size.width, bottom, boxes, paths)


def _assign_columns(edges: list[tuple[str, str]], order: list[str]) -> tuple[list[list[_Node]], list[list[_Node]]]:
    """Return the columns of nodes, and each edge's route. A long edge has a node in each column that it crosses."""
    graph: nx.DiGraph[str] = nx.DiGraph(edges)
    if not nx.is_directed_acyclic_graph(graph):  # done tickets may form a cycle
        graph = nx.DiGraph([(a, b) for a, b in edges if order.index(a) < order.index(b)])
    columns: list[list[_Node]] = [[*sorted(ids, key=order.index)] for ids in nx.topological_generations(graph)]
    depth = {id: n for n, column in enumerate(columns) for id in column}

    routes: list[list[_Node]] = []
    predecessors: dict[_Node, set[_Node]] = defaultdict(set)
    for blocker, dependent in sorted(nx.transitive_reduction(graph).edges):
        crossings = [(blocker, n) for n in range(depth[blocker] + 1, depth[dependent])]
        for crossing in crossings:
            if crossing not in predecessors:  # one blocker's edges share their crossings
                columns[crossing[1]].append(crossing)
        route: list[_Node] = [blocker, *crossings, dependent]
        for node, successor in pairwise(route):
            predecessors[successor].add(node)
        routes.append(route)

    for left, column in pairwise(columns):
        _untangle(column, left, predecessors)
    return columns, routes


def _untangle(column: list[_Node], left: list[_Node], predecessors: dict[_Node, set[_Node]]) -> None:
    """Sort a column so that each node is near its predecessors, and few edges cross."""
    rank = {node: n for n, node in enumerate(left)}
    column.sort(key=lambda node: fmean(rank[other] for other in predecessors[node]))


def _box_size(columns: int, ids: Collection[str]) -> _BoxSize:
    pitch = (WIDTH + 36) // max(columns, 1)
    if pitch > 140:
        return _BoxSize(min(pitch - 36, 200), _TALL, 36)
    width = min(8 * max(map(len, ids)), 100) + 18  # only the ids fit
    return _BoxSize(width, _SHORT, max(pitch - width, 24))


def _place_columns(
    columns: list[list[_Node]], ids: Collection[str], size: _BoxSize
) -> tuple[dict[_Node, _Point], float]:
    """Return the middle of each node's left side, and the height of the tallest column, on which all are centred."""
    heights = [[size.height + _MARGIN if node in ids else _MARGIN for node in column] for column in columns]
    tallest = max(map(sum, heights), default=0)
    positions: dict[_Node, _Point] = {}
    for n, column in enumerate(columns):
        y = (tallest - sum(heights[n])) / 2
        for node, height in zip(column, heights[n], strict=True):
            positions[node] = (n * (size.width + size.gap), y + height / 2)
            y += height
    return positions, tallest


def _build_box(ticket: TicketView, position: _Point, size: _BoxSize) -> Box:
    x, y = position
    texts = [f"{ticket.id} · {ticket.state_label}", ticket.title] if size.height == _TALL else [ticket.id]
    characters = (size.width - 14) // CHARACTER_WIDTH
    lines = tuple(fit_label(text, characters) for text in texts)
    tip = one_line(f"{ticket.id} {ticket.title}") + f": {ticket.state_label}"
    return Box(x, y - size.height / 2, size.width, size.height, ticket.state, ticket.id, lines, tip)


def _svg_path(points: list[_Point], size: _BoxSize) -> str:
    gap = size.gap
    first_x, first_y = points[0]
    steps = [f"M{first_x + size.width:g} {first_y:g}"]
    for (_, from_y), (x, y) in pairwise(points):
        steps.append(f"H{x - gap:g}C{x - gap / 2:g} {from_y:g} {x - gap / 2 - 4:g} {y:g} {x - 5:g} {y:g}")
    return "".join(steps)
