"""What a run would do, for a person, a program or a pull request."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from frontier.config import Config
from frontier.errors import Problem
from frontier.model.tickets import Feature, State, Ticket
from frontier.report.mermaid import mermaid
from frontier.report.rails import rails
from frontier.schedule.graph import Shape, shape, waits
from frontier.text import count, listed, one_line, plain

WIDTH = 80
MARKS = {"starts": "●", "follows": "○", "waits": "!", "done": "✓", "dropped": "×", "outside": "·"}
LEGEND = {"starts": "starts now", "follows": "follows", "outside": "not in this run"}


def plan_json(feature: Feature | None, config: Config, problems: Iterable[Problem]) -> dict[str, Any]:
    """`feature` is None if it could not be read."""
    result = {"format": 1, "frontier": [], "problems": [str(problem) for problem in problems], "tickets": []}
    if feature is None:
        return result
    graph, waiting, scope = shape(feature), waits(feature), set(feature.scope)
    return result | {
        "feature": feature.name,
        "frontier": graph.frontier,
        "scope": feature.scope,
        "task": feature.task or None,
        "longest_chain": graph.longest_chain,
        "useful_jobs": graph.useful_jobs,
        "setup": config.setup or None,
        "check": config.check or None,
        "skipped": feature.skipped,
        "tickets": [_ticket_json(t) | {"in_scope": t.id in scope, "waits": waiting.get(t.id)} for t in feature.tickets],
    }


def _ticket_json(ticket: Ticket) -> dict[str, Any]:
    keys = (
        "id",
        "file",
        "title",
        "state",
        "blocked_by",
        "external",
        "outstanding",
        "validation",
        "boundary",
        "exclusive",
    )
    return {key: getattr(ticket, key) for key in keys} | {
        "criteria": [{"text": criterion.text, "ticked": criterion.ticked} for criterion in ticket.criteria],
        "tasks": [_ticket_json(task) for task in ticket.tasks],
    }


def plan_mermaid(feature: Feature) -> str:
    waiting = waits(feature)
    return mermaid(
        {ticket.id: ticket.title for ticket in feature.tickets},
        [(blocker, ticket.id) for ticket in feature.tickets for blocker in ticket.blocked_by],
        {t.id: "waiting" if t.id in waiting and t.state is State.READY else t.state for t in feature.tickets},
    )


def plan_text(feature: Feature, config: Config) -> str:
    graph, waiting = shape(feature), waits(feature)
    running = {id for wave in graph.waves for id in wave}
    counts = Counter(ticket.state for ticket in feature.tickets)
    states = ", ".join(f"{counts[state]} {state}" for state in State if counts[state])
    parts = [
        [f"{one_line(feature.name)}: {count(len(feature.tickets), 'ticket')} ({states})"],
        list(_graph(feature, graph, waiting, running)),
        _titled("Waiting", [line for id, why in waiting.items() for line in _wrap(f"  {id}  ", why)]),
        _titled("Tickets in this run", list(_details(feature, running))),
        list(_commands(config)) if running else [],
        _wrap("Not tickets: ", listed(list(feature.skipped))) if feature.skipped else [],
        list(_summary(feature, graph, config, waiting)),
    ]
    return plain("\n\n".join("\n".join(part) for part in parts if part))


def _graph(feature: Feature, graph: Shape, waiting: dict[str, str], running: set[str]) -> Iterator[str]:
    from rich.cells import cell_len, set_cell_size

    tickets = {ticket.id: ticket for ticket in feature.tickets}
    kinds = {id: "outside" if ticket.state.open else ticket.state.value for id, ticket in tickets.items()}
    kinds |= (
        dict.fromkeys(waiting, "waits") | dict.fromkeys(running, "follows") | dict.fromkeys(graph.frontier, "starts")
    )
    order, blockers = _blockers_first(tickets)
    marks = {id: MARKS[kind] for id, kind in kinds.items()}
    # Too wide a drawing loses first the rails of finished work, then all of them. Each row still names its blockers.
    unfinished = {id: [other for other in blockers[id] if tickets[other].state.open] for id in order}
    rows = rails(order, blockers, marks) or rails(order, unfinished, marks) or [(id, marks[id]) for id in order]
    indent, id_width = max(len(row) for _, row in rows), min(max(map(len, order)), 12)
    for id, row in rows:
        if not id:
            yield row
            continue
        ticket = tickets[id]
        start = f"{row:<{indent}}  {one_line(id):<{id_width}}  {ticket.state:<7}  "
        after = f"  after {listed(list(ticket.blocked_by), 4)}" if ticket.blocked_by else ""
        if cell_len(start + after) > WIDTH - 20 and after:
            after = f"  after {count(len(ticket.blocked_by), 'ticket')}"
        if cell_len(start + after) > WIDTH - 8:
            after = ""
        room = max(WIDTH - cell_len(start + after), 1)
        title = ticket.title if cell_len(ticket.title) <= room else set_cell_size(ticket.title, room - 1) + "…"
        yield (start + set_cell_size(title, room) + after).rstrip()
    yield ""
    yield "   ".join(f"{mark} {LEGEND.get(kind, kind)}" for kind, mark in MARKS.items() if kind in kinds.values())


def _blockers_first(tickets: dict[str, Ticket]) -> tuple[list[str], dict[str, list[str]]]:
    """The tickets by number, but each below its blockers; and the edges, less those that close a cycle."""
    blockers: dict[str, list[str]] = {}
    seen = set()
    for first in tickets:
        stack = [first]
        while stack:
            id = stack[-1]
            if id not in seen:
                seen.add(id)
                stack += [other for other in reversed(tickets[id].blocked_by) if other not in seen]
            elif stack.pop() not in blockers:
                blockers[id] = [other for other in tickets[id].blocked_by if other in blockers]
    return list(blockers), blockers


def _details(feature: Feature, running: set[str]) -> Iterator[str]:
    for ticket in (ticket for ticket in feature.tickets if ticket.id in running):
        lines = list(_facts(ticket, "      "))
        for task in (task for task in ticket.tasks if task.state is not State.DROPPED):
            skipped = task.state.open and feature.task not in ("", task.id)
            lines.append(
                f"      task {task.id} ({'not in this run' if skipped else task.state}): {one_line(task.title, 45)}"
            )
            lines += [] if skipped else _facts(task, "        ")
        if lines:
            yield f"  {ticket.id}  {one_line(ticket.title, 60)}"
            yield from lines


def _facts(ticket: Ticket, indent: str) -> Iterator[str]:
    if ticket.boundary:
        yield from _wrap(
            f"{indent}writes in: ", ", ".join(f"not {p[1:]}" if p[0] == "!" else p for p in ticket.boundary)
        )
    if ticket.exclusive:
        yield from _wrap(f"{indent}exclusive: ", ", ".join(ticket.exclusive))
    for script in ticket.validation:
        yield from _script(indent, script)
    for note in ticket.notes:
        yield from _wrap(f"{indent}not run: ", note)


def _script(indent: str, script: str) -> Iterator[str]:
    """In full, with hidden characters spelled out: this is what the reader agrees to run."""
    for n, line in enumerate(script.split("\n")):
        visible = "".join(c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in line)
        yield f"{indent}{'>' if n else '$'} {visible}"


def _commands(config: Config) -> Iterator[str]:
    if config.setup:
        yield "Setup, in each worktree and before each check"
        yield from _script("  ", config.setup)
    if config.check:
        yield "Check, on the starting commit and on every merge"
        yield from _script("  ", config.check)
    else:
        yield "No check is set. A run needs one: use `frontier init`, or --check."


def _summary(feature: Feature, graph: Shape, config: Config, waiting: dict[str, str]) -> Iterator[str]:
    if feature.problems:
        yield f"A run would be refused: {count(len(feature.problems), 'problem')} to mend first."
    elif not graph.frontier:
        yield "Nothing can start: every open ticket waits." if waiting else "Nothing is left to do."
    else:
        chain = graph.longest_chain
        steps = " → ".join(chain if len(chain) <= 16 else [*chain[:8], "…", *chain[-4:]])
        yield from _wrap("Starts first:   ", listed(list(graph.frontier), 16))
        yield from _wrap("Longest chain:  ", f"{steps} ({len(chain)} of {sum(map(len, graph.waves))} to run)")
        yield f"Useful jobs:    {graph.useful_jobs} (jobs is {config.jobs})"


def _titled(title: str, lines: list[str]) -> list[str]:
    return [title, *lines] if lines else []


def _wrap(start: str, text: str) -> list[str]:
    indent = " " * (len(start) if len(start) <= 24 else 6)
    return textwrap.wrap(
        text, WIDTH, initial_indent=start, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False
    )
