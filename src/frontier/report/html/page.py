"""A run as one HTML page, with no script and nothing to fetch."""

import jinja2
from markupsafe import Markup

from frontier.report import display, results_text
from frontier.report.export.portable import hide_local_paths
from frontier.report.html.graph import draw_graph
from frontier.report.html.timeline import draw_timeline
from frontier.report.view import RunView, TicketView
from frontier.text import pluralize, printable


def render_page(run: RunView) -> str:
    """Return a run as one self-contained HTML page."""
    run = hide_local_paths(run)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("frontier.report.html"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_strip_unprintable,
    )
    return environment.get_template("page.html").render(
        run=run,
        display=display,
        results_text=results_text,
        count=pluralize,
        figures=_ticket_figures,
        anchors={ticket.id: f"ticket-{n}" for n, ticket in enumerate((*run.earlier, *run.tickets), 1)},
        graph=draw_graph(run),
        timeline=draw_timeline(run.timeline),
    )


def _strip_unprintable(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value)
    return value


def _ticket_figures(ticket: TicketView) -> str:
    """Return a ticket's attempts, time and cost on one line."""
    if not ticket.started:
        return ""
    figures = []
    if ticket.setbacks:
        figures.append(pluralize(len(ticket.setbacks) + 1, "attempt"))
    figures.append(display.duration(ticket.seconds))
    if cost := display.money(ticket.cost, unknown="cost unknown"):
        figures.append(cost)
    return " · ".join(figures)
