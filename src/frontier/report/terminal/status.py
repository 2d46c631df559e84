"""`frontier status`: where a run stands, at a glance."""

from collections.abc import Iterator

from msgspec import structs

from frontier.report import words
from frontier.report.terminal.handback import FEW_TICKETS, closing, commands, opening
from frontier.report.terminal.layout import WIDTH, Line, paragraphs, row_style, table, wrap
from frontier.report.terminal.remarks import questions, remarks
from frontier.report.view import ActivityView, RunView, TicketView
from frontier.report.widths import shorten
from frontier.text import count, listed, one_line

MOST = 5  # of each kind of remark, and of tickets with their commands
LONGEST_REMARK = 140  # characters


def status_text(run: RunView, colour: bool = False) -> str:
    declared = remarks(run, MOST, LONGEST_REMARK, f"frontier report{run.run_flag}")
    parts = [_top(run), questions(run), _rows(run), declared, _to_retry(run), _pointers(run), closing(run)]
    return paragraphs(parts, colour)


def _top(run: RunView) -> Iterator[Line]:
    yield from opening(run)
    if run.ended:
        yield f"Run {run.number}, last active {words.clock(run.last_active, '%a %d %b %H:%M')}.", "dim"
    else:
        yield f"Run {run.number}, process {run.pid}.", "dim"
    for pause in run.pauses:
        yield from wrap(words.paused(pause), style="yellow")


def _rows(run: RunView) -> Iterator[Line]:
    tickets = (*run.earlier, *run.tickets)
    rows = [*(_row(ticket, summarised=len(tickets) <= FEW_TICKETS) for ticket in tickets), *run.own_jobs]
    if not rows:
        return
    columns = [(r.id, r.stage, r.title, str(r.attempt) if r.attempt else "", r.time, r.cost) for r in rows]
    header, *lines = table(("", "stage", "title", "attempt", "time", "cost"), columns, elastic=2, right=3)
    yield header, "dim"
    indent = " " * header.index("stage")
    for row, line in zip(rows, lines, strict=True):
        yield line, row_style(row.standing)
        if row.action:
            yield indent + shorten(row.action, WIDTH - len(indent)), "dim"


def _row(ticket: TicketView, summarised: bool) -> ActivityView:
    row = ticket.activity
    if ticket.word != ticket.standing:
        row = structs.replace(row, stage=ticket.word)
    if ticket.standing in ("accepted", "done"):
        return structs.replace(row, action=one_line(words.summary(ticket)) if summarised and ticket.landed else "")
    return structs.replace(row, action=ticket.stored) if ticket.stored else row


def _to_retry(run: RunView) -> Iterator[Line]:
    tickets = [ticket for ticket in run.tickets if ticket.commands]
    for ticket in tickets[:MOST]:
        yield from wrap(f"{ticket.word.capitalize()}: {words.ticket_name(ticket)}", style=words.TONES[ticket.word])
        yield from commands(ticket.commands)
    if len(tickets) > MOST:
        yield f"The same fits {listed([ticket.short_id for ticket in tickets[MOST:]])}.", "dim"


def _pointers(run: RunView) -> Iterator[Line]:
    if run.review:
        minor = f", with {count(len(run.review.minor), 'minor finding')}" if run.review.minor else ""
        yield f"Review: {words.verdict(run.review)}{minor}", ""
    if run.needs:
        verb = "needs" if len(run.needs) == 1 else "need"
        yield f"{count(len(run.needs), 'thing')} {verb} you: frontier report{run.run_flag}", ""
    if not run.ended:
        yield "To watch: frontier logs -f", ""
