"""What a ticket's agents and its user have said about it."""

from frontier.ledger.history import History
from frontier.ledger.ticket_history import TicketHistory
from frontier.model.assignments import Decision
from frontier.model.reports import Role, Status
from frontier.report.view import Remark, RemarkView


def summaries(ticket: TicketHistory) -> tuple[str, ...]:
    """The first tells of the work, and a later one often only of a mend. If it is unfinished, the last word on it."""
    reports = [report for report in ticket.reports(ticket.plan.role) if report.summary.strip()]
    finished = [report.summary for report in reports if report.status is Status.DONE]
    if ticket.landed and finished:
        return tuple(dict.fromkeys([finished[0], finished[-1]]))
    return tuple(report.summary for report in reports[-1:] if report.status is not Status.QUESTION)


def remarks(history: History, ticket: TicketHistory) -> tuple[RemarkView, ...]:
    found = [_decided(decision) for decision in ticket.decisions]
    for report in ticket.reports(ticket.plan.role, Role.RESOLVER):
        found += [RemarkView(Remark.DEVIATION, text) for text in report.deviations]
        found += [RemarkView(Remark.DOUBT, text) for text in report.uncertain]
        found += [RemarkView(Remark.DEPENDENCY, text) for text in report.dependencies]
    found += [RemarkView(Remark.AFRESH, f"Its earlier work is on {branch}.") for branch in _given_up(history, ticket)]
    return tuple(dict.fromkeys(remark for remark in found if remark.text.strip()))


def _decided(decision: Decision) -> RemarkView:
    return RemarkView(Remark.DECISION, decision.text, decision.question)


def _given_up(history: History, ticket: TicketHistory) -> list[str]:
    """The notice of `retry --fresh` lasts for one invocation, and the branch for longer."""
    spares = (other for other in history.tickets.values() if other.abandoned and other.place)
    return [spare.branch for spare in spares if spare.plan.ticket.rpartition("-abandoned-")[0] == ticket.plan.ticket]
