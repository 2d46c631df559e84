"""A run as one HTML page, with no script and nothing to fetch."""

import jinja2
from markupsafe import Markup

from frontier.ledger.history import History, TicketHistory
from frontier.model.reports import Role
from frontier.report import drawings, words
from frontier.report.needs import needs, next_step
from frontier.text import count, plain


def page(history: History) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("frontier.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: plain(value) if isinstance(value, str) and not isinstance(value, Markup) else value,
    )
    tickets = words.shown(history)
    return environment.get_template("page.html").render(
        history=history,
        words=words,
        count=count,
        needs=needs(history),
        next_step=next_step(history),
        tickets=tickets,
        anchors={ticket.plan.ticket: f"ticket-{n}" for n, ticket in enumerate(tickets, 1)},
        graph=drawings.graph(history),
        timeline=drawings.timeline(history),
        said=_said,
    )


def _said(ticket: TicketHistory) -> list[tuple[str, str]]:
    """Its last agent's summary, and what any of them declared."""
    reports = ticket.reports(Role.WORKER, Role.FIXER, Role.RELAY)
    said = [("Summary", report.summary) for report in reports[-1:] if report.summary]
    for report in reports:
        said += [("Deviation", text) for text in report.deviations]
        said += [("Uncertain", text) for text in report.uncertain]
        said += [("New dependency", text) for text in report.dependencies]
    return list(dict.fromkeys(said))
