"""A graph of tickets as a Mermaid flowchart, which GitHub and GitLab draw in a pull request."""

import re
from collections.abc import Iterable, Mapping

from frontier.model.tickets import TicketStatus
from frontier.report.plan.view import PlanGraphView
from frontier.text import one_line

_GREEN, _BLUE, _YELLOW = "fill:#dafbe1,stroke:#1a7f37", "fill:#ddf4ff,stroke:#0969da", "fill:#fff8c5,stroke:#9a6700"
_RED, _GREY = "fill:#ffebe9,stroke:#cf222e", "fill:#f6f8fa,stroke:#8c959f"
STYLES = {
    **dict.fromkeys(("done", "accepted"), _GREEN),
    **dict.fromkeys(("ready", "running"), _BLUE),
    **dict.fromkeys(("held", "claimed", "waiting", "blocked"), _YELLOW),
    "failed": _RED,
}


def render_plan_mermaid(graph: PlanGraphView) -> str:
    titles = {ticket.id: ticket.title for ticket in graph.tickets}
    edges = [(blocker, ticket.id) for ticket in graph.tickets for blocker in ticket.blocked_by]
    classes = {}
    for ticket in graph.tickets:
        waits = ticket.state is TicketStatus.READY and ticket.id in graph.waiting
        classes[ticket.id] = "waiting" if waits else ticket.state.value
    return render_mermaid(titles, edges, classes)


def render_mermaid(titles: Mapping[str, str], edges: Iterable[tuple[str, str]], classes: Mapping[str, str]) -> str:
    """Return a flowchart, without a code fence.

    `titles` and `classes` are keyed by ticket id. An edge goes from a blocker to its dependent.
    """
    nodes = {id: f"t{n}" for n, id in enumerate(titles)}
    names = {id: re.sub(r"[^a-z]", "", classes.get(id, "").lower()) or "other" for id in titles}
    lines = ["flowchart TD"]
    for id, title in titles.items():
        lines.append(f'    {nodes[id]}["{_safe_label(f"{id} {title}")}<br>({names[id]})"]:::is_{names[id]}')
    lines += [f"    {nodes[a]} --> {nodes[b]}" for a, b in edges if a in nodes and b in nodes]
    lines += [f"    classDef is_{name} {STYLES.get(name, _GREY)},color:#1f2328" for name in sorted(set(names.values()))]
    return "\n".join(lines)


def _safe_label(text: str) -> str:
    # Dropped, not escaped: an escape looks like "#96;", and "Fix #96" in a squashed commit would close an issue.
    return one_line(re.sub(r"[^\w ,.'/()-]+|(?<=GH)-", " ", one_line(text), flags=re.IGNORECASE), 60)
