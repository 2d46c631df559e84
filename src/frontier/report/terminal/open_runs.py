"""The list of the runs that are live or unfinished, for `frontier status`."""

from collections.abc import Iterator, Sequence

from frontier.report import display
from frontier.report.terminal.layout import WIDTH, Line, render_paragraphs
from frontier.report.view import RunView
from frontier.report.widths import shorten
from frontier.text import join_items, one_line


def render_open_runs(title: str, runs: Sequence[RunView], colour: bool = False) -> str:
    """Return two lines for each run: where it stands and what it needs, and the command that shows more."""
    return render_paragraphs([[(title, "bold"), *(line for run in runs for line in _run_lines(run))]], colour)


def _run_lines(run: RunView) -> Iterator[Line]:
    need = _describe_need(run)
    text = one_line(f"{run.heading}: {run.outcome}. {need or _describe_progress(run)}", 400)
    style = "yellow" if need and not run.ended else display.OUTCOME_STYLES.get(run.outcome, "")
    yield f"  {shorten(text, WIDTH - 2)}", style
    yield f"    frontier status{run.report_flag}", ""


def _describe_need(run: RunView) -> str:
    """Return what the run needs of the user, or "" if it is live and needs nothing."""
    asking = [question.ticket for question in run.questions if not question.stored_request]
    stuck = [ticket for ticket in run.tickets if ticket.commands]
    needs = [f"Answer {join_items(asking, 4)}."] if asking else []
    for label in dict.fromkeys(ticket.state_label for ticket in stuck):
        ids = [ticket.short_id for ticket in stuck if ticket.state_label == label]
        needs.append(f"{label.capitalize()}: {join_items(ids, 4)}.")
    return " ".join(needs) or run.headline.partition("\n")[0]


def _describe_progress(run: RunView) -> str:
    return f"{display.state_counts(run.tally)}." if run.tally else ""
