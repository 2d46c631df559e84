"""`frontier status`: where a run stands, at a glance."""

from collections.abc import Iterator

from frontier.report import words
from frontier.report.terminal.handback import closing, opening
from frontier.report.terminal.layout import WIDTH, Line, paragraphs, row_style, table, wrap
from frontier.report.view import RunView
from frontier.report.widths import shorten
from frontier.text import count


def status_text(run: RunView, colour: bool = False) -> str:
    return paragraphs([_top(run), _rows(run), _pointers(run), closing(run)], colour)


def _top(run: RunView) -> Iterator[Line]:
    yield from opening(run)
    if run.ended:
        yield f"Run {run.number}, last active {words.clock(run.last_active, '%a %d %b %H:%M')}.", "dim"
    else:
        yield f"Run {run.number}, process {run.pid}.", "dim"
    for pause in run.pauses:
        yield from wrap(words.paused(pause), style="yellow")


def _rows(run: RunView) -> Iterator[Line]:
    rows = [*(ticket.activity for ticket in run.tickets), *run.own_jobs]
    if not rows:
        return
    columns = [(r.id, r.stage, r.title, str(r.attempt) if r.attempt else "", r.time, r.cost) for r in rows]
    header, *lines = table(("", "stage", "title", "attempt", "time", "cost"), columns, elastic=2, right=3)
    yield header, "dim"
    indent = " " * header.index("stage")
    for row, line in zip(rows, lines, strict=True):
        yield line, row_style(row.standing)
        if row.action and row.standing not in ("accepted", "done"):
            yield indent + shorten(row.action, WIDTH - len(indent)), "dim"


def _pointers(run: RunView) -> Iterator[Line]:
    if run.review:
        yield f"Review: {words.verdict(run.review)}", ""
    if run.needs:
        verb = "needs" if len(run.needs) == 1 else "need"
        yield f"{count(len(run.needs), 'thing')} {verb} you: frontier report{run.run_flag}", ""
    if not run.ended:
        yield "To watch: frontier logs -f", ""
