"""`frontier status`: where a run stands, at a glance."""

from collections.abc import Iterator

from msgspec import structs

from frontier.report import display
from frontier.report.terminal.handback import FEW_TICKETS, closing_lines, command_lines, opening_lines
from frontier.report.terminal.layout import WIDTH, Line, format_table, render_paragraphs, row_style, wrap
from frontier.report.terminal.remarks import question_lines, remark_lines
from frontier.report.view import ActivityView, RunView, TicketView
from frontier.report.widths import shorten
from frontier.text import join_items, one_line, pluralize

MAX_LISTED = 5  # of each kind of remark, and of tickets with their commands
MAX_REMARK_LENGTH = 140  # characters


def render_status(run: RunView, colour: bool = False) -> str:
    remark_section = remark_lines(run, MAX_LISTED, MAX_REMARK_LENGTH, f"frontier report{run.report_flag}")
    parts = [
        _header_lines(run),
        question_lines(run),
        _activity_table(run),
        remark_section,
        _retry_lines(run),
        _see_also_lines(run),
        closing_lines(run),
    ]
    return render_paragraphs(parts, colour)


def _header_lines(run: RunView) -> Iterator[Line]:
    yield from opening_lines(run)
    if run.ended:
        yield f"Run {run.number}, last active {display.local_time(run.last_active, '%a %d %b %H:%M')}.", "dim"
    else:
        yield f"Run {run.number}, process {run.pid}.", "dim"
    for pause in run.pauses:
        yield from wrap(display.pause_text(pause), style="yellow")


def _activity_table(run: RunView) -> Iterator[Line]:
    tickets = (*run.earlier, *run.tickets)
    rows = [*(_ticket_row(ticket, summarised=len(tickets) <= FEW_TICKETS) for ticket in tickets), *run.run_jobs]
    if not rows:
        return
    columns = [(r.id, r.stage, r.title, str(r.attempt) if r.attempt else "", r.time, r.cost) for r in rows]
    header, *lines = format_table(("", "stage", "title", "attempt", "time", "cost"), columns, elastic=2, right=3)
    yield header, "dim"
    indent = " " * header.index("stage")
    for row, line in zip(rows, lines, strict=True):
        yield line, row_style(row.state)
        if row.action:
            yield indent + shorten(row.action, WIDTH - len(indent)), "dim"


def _ticket_row(ticket: TicketView, summarised: bool) -> ActivityView:
    """Return a ticket's row. With `summarised`, a landed ticket shows its summary in place of an action."""
    row = ticket.activity
    if ticket.state_label != ticket.state:
        row = structs.replace(row, stage=ticket.state_label)
    if ticket.state in ("accepted", "done"):
        return structs.replace(
            row, action=one_line(display.ticket_summary(ticket)) if summarised and ticket.landed else ""
        )
    return structs.replace(row, action=ticket.stored_request) if ticket.stored_request else row


def _retry_lines(run: RunView) -> Iterator[Line]:
    tickets = [ticket for ticket in run.tickets if ticket.commands]
    for ticket in tickets[:MAX_LISTED]:
        yield from wrap(
            f"{ticket.state_label.capitalize()}: {display.ticket_name(ticket)}",
            style=display.STATE_STYLES[ticket.state_label],
        )
        yield from command_lines(ticket.commands)
    if len(tickets) > MAX_LISTED:
        yield f"The same fits {join_items([ticket.short_id for ticket in tickets[MAX_LISTED:]])}.", "dim"


def _see_also_lines(run: RunView) -> Iterator[Line]:
    """Yield the review's verdict, and the commands that show more."""
    if run.review:
        minor = f", with {pluralize(len(run.review.minor), 'minor finding')}" if run.review.minor else ""
        yield f"Review: {display.verdict_text(run.review)}{minor}", ""
    if run.needs:
        verb = "needs" if len(run.needs) == 1 else "need"
        yield f"{pluralize(len(run.needs), 'thing')} {verb} you: frontier report{run.report_flag}", ""
    if not run.ended:
        yield f"To watch: frontier logs{run.run_flag} -f", ""
