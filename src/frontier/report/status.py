"""`frontier status`: where a run stands, at a glance."""

from collections.abc import Iterator
from typing import Any

from frontier.ledger.history import History
from frontier.report import activity, saved, words
from frontier.report.handback import closing, opening
from frontier.report.needs import needs, next_step
from frontier.report.result import result
from frontier.report.terminal import WIDTH, Line, cells, fit, paragraphs, table, wrap
from frontier.text import count


def status_json(history: History) -> dict[str, Any]:
    data, started = result(history), history.started
    for entry, ticket in zip(data["tickets"], history.scope, strict=True):
        row, seconds = activity.row(history, ticket), round(words.busy(history, ticket.spans), 1)
        entry |= {"stage": ticket.stage or None, "attempt": row.attempt, "seconds": seconds}
        entry["activity"] = None if history.ended else row.action or None
    return data | {
        "state": {"running": "live", "dead": "dead"}.get(words.outcome(history), "ended"),
        "run": saved.number(history),
        "kind": started.kind,
        "name": started.name,
        "branch": started.branch,
        "pid": None if history.ended else started.pid,
        "seconds": round(words.elapsed(history), 1),
        "paused": [{"agent": p.agent, "until": p.until, "why": p.why} for p in activity.pauses(history)],
        "next": next_step(history)[1] or None,
    }


def status_text(history: History, colour: bool = False) -> str:
    when = words.clock(history.last, "%a %d %b %H:%M")
    about = f"last active {when}" if history.ended else f"process {history.started.pid}"
    top = [*opening(history), (f"Run {saved.number(history)}, {about}.", "dim")]
    for pause in activity.pauses(history):
        top += wrap(activity.pause_text(history, pause), style="yellow")
    return paragraphs([top, _rows(history), _pointers(history), closing(history)], colour)


def _rows(history: History) -> Iterator[Line]:
    rows = [*(activity.row(history, ticket) for ticket in words.shown(history)), *activity.run_rows(history)]
    if not rows:
        return
    columns = [(r.id, r.stage, r.title, str(r.attempt or ""), r.time, r.cost) for r in rows]
    header, *lines = table(("", "stage", "title", "attempt", "time", "cost"), columns, elastic=2, right=3)
    yield header, "dim"
    indent = " " * header.index("stage")
    for row, line in zip(rows, lines, strict=True):
        yield line, words.TONES[row.standing].replace("green", "")
        if row.action and row.standing not in ("accepted", "done"):
            yield indent + fit(row.action, min(cells(row.action), WIDTH - len(indent))), "dim"


def _pointers(history: History) -> Iterator[Line]:
    lines = [f"Review: {verdict}"] if (verdict := words.verdict(history)) else []
    if number := len(needs(history)):
        verb = "needs" if number == 1 else "need"
        lines.append(f"{count(number, 'thing')} {verb} you: frontier report{saved.run_flag(history)}")
    if not history.ended:
        lines.append("To watch: frontier logs -f")
    yield from ((line, "") for line in lines)
