"""A run as one HTML page, with no script and nothing to fetch."""

import jinja2
from markupsafe import Markup

from frontier.report import words
from frontier.report.export.portable import portable
from frontier.report.html.graph import draw_graph
from frontier.report.html.timeline import draw_timeline
from frontier.report.view import RunView, TicketView
from frontier.text import count, plain


def page(run: RunView) -> str:
    run = portable(run)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("frontier.report.html"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_printable,
    )
    return environment.get_template("page.html").render(
        run=run,
        words=words,
        count=count,
        figures=_figures,
        anchors={ticket.id: f"ticket-{n}" for n, ticket in enumerate((*run.earlier, *run.tickets), 1)},
        graph=draw_graph(run),
        timeline=draw_timeline(run.timeline),
    )


def _printable(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return plain(value)
    return value


def _figures(ticket: TicketView) -> str:
    if not ticket.started:
        return ""
    figures = []
    if ticket.setbacks:
        figures.append(count(len(ticket.setbacks) + 1, "attempt"))
    figures.append(words.duration(ticket.seconds))
    if cost := words.money(ticket.cost, unknown="cost unknown"):
        figures.append(cost)
    return " · ".join(figures)
