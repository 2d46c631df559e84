"""A run as Markdown, for a job's summary and a pull request's body."""

from collections.abc import Iterable, Iterator

from frontier.report import words
from frontier.report.export.markdown import code_block, escaped, table_row
from frontier.report.export.mermaid import mermaid
from frontier.report.view import NeedView, RunView
from frontier.text import count, inert

# In bytes, for each part. With the short parts they stay under the 65,536 that a pull request's body may hold.
ROOM = {"needs": 24_000, "graph": 10_000, "tickets": 16_000, "fixed": 4_000, "costs": 2_000}
MOST_NODES, MOST_EDGES = 100, 400  # past these a graph is unreadable, or Mermaid refuses it

_MARKS = {"green": "✅", "red": "❌", "yellow": "⚠️", "cyan": "⏳", "dim": "➖"}
_LOCAL_FACTS = ("Worktree", "Log", "Read", "Tidy")  # of no use on another machine


def summary(run: RunView) -> str:
    mark = _MARKS[words.RUN_TONES.get(run.outcome, "dim")]
    reason, _, more = run.reason.partition("\n")
    counts = f"{count(len(run.scope), 'ticket')}: {words.tally(run.tally)}. " if run.scope else ""
    parts = [
        f"## {mark} {escaped(run.heading)}: {run.outcome}",
        escaped(reason),
        code_block(more),
        f"{counts}Time and cost: {escaped(words.spent(run.seconds, run.cost))}.",
        _review(run) if run.kind == "review" else "",
        _section("Needs you", (piece for need in run.needs for piece in _need(need)), ROOM["needs"]),
        _graph(run),
        _section("Tickets", _tickets(run), ROOM["tickets"]),
        _review(run) if run.kind != "review" else "",
        _section("Findings fixed", _fixed(run), ROOM["fixed"]),
        _section("Time and cost", _costs(run), ROOM["costs"]),
    ]
    if run.next_step:
        parts += [f"{run.next_step.advice}:", code_block(run.next_step.command)]
    return inert("\n\n".join(part.strip("\n") for part in parts if part)) + "\n"


def _section(title: str, pieces: Iterable[str], room: int) -> str:
    kept = []
    for piece in pieces:
        room -= len(piece.encode())
        if room < 0:
            kept.append("\n*The rest is left out for length. `frontier report` has all of it.*")
            break
        kept.append(piece)
    return f"### {title}\n\n{''.join(kept)}" if kept else ""


def _need(need: NeedView) -> Iterator[str]:
    yield f"{_MARKS[need.tone]} **{escaped(need.title)}**\n\n"
    if need.text:
        yield f"{escaped(need.text)}\n\n"
    yield code_block(need.evidence)
    for n, (item, remark) in enumerate(need.items, 1):
        bullet = f"{n}." if need.numbered else "-"
        second_line = f"<br>{escaped(remark)}" if remark else ""
        yield f"{bullet} {escaped(item)}{second_line}\n"
    ending = "\n" if need.items else ""
    facts = [f"{label}: {escaped(value)}" for label, value in need.facts if label not in _LOCAL_FACTS]
    if facts:
        ending += " · ".join(facts) + "\n\n"
    yield ending


def _graph(run: RunView) -> str:
    edges = [(blocker, ticket.id) for ticket in run.scope for blocker in ticket.blocked_by]
    if run.kind != "run" or not 0 < len(run.scope) <= MOST_NODES or len(edges) > MOST_EDGES:
        return ""
    titles = {ticket.id: ticket.title for ticket in run.scope}
    standings = {ticket.id: ticket.standing for ticket in run.scope}
    chart = mermaid(titles, edges, standings)
    return f"```mermaid\n{chart}\n```" if len(chart.encode()) < ROOM["graph"] else ""


def _tickets(run: RunView) -> Iterator[str]:
    if run.tickets:
        yield "| Ticket | Outcome | Merge | Attempts | Time | Cost |\n|---|---|---|--:|--:|--:|\n"
    for ticket in run.tickets:
        yield table_row(
            escaped(f"{ticket.id} {ticket.title}", 120),
            f"{_MARKS[words.TONES[ticket.standing]]} {ticket.standing}",
            ticket.merge[:7],
            str(ticket.activity.attempt) if ticket.started else "",
            words.ticket_time(ticket),
            escaped(words.money(ticket.cost)),
        )


def _review(run: RunView) -> str:
    if not run.review:
        return ""
    facts = " · ".join(f"{label}: {escaped(value)}" for label, value in words.review_facts(run.review))
    return f"### Review: {escaped(words.verdict(run.review))}\n\n{facts}"


def _fixed(run: RunView) -> Iterator[str]:
    if run.review:
        for finding in run.review.fixed:
            yield f"- {escaped(words.located(finding), 300)}\n"


def _costs(run: RunView) -> Iterator[str]:
    if run.shares:
        yield "| | Calls | Time | Cost |\n|---|--:|--:|--:|\n"
    for share in run.shares:
        yield table_row(share.name, str(share.calls), words.duration(share.seconds), escaped(words.money(share.cost)))
