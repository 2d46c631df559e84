"""What a ticket's agents and the user have said about the ticket."""

from frontier.ledger.history import History
from frontier.ledger.ticket_history import TicketHistory
from frontier.model.assignments import Decision
from frontier.model.reports import Role, WorkerStatus
from frontier.report.view import RemarkKind, RemarkView


def find_summaries(ticket: TicketHistory) -> tuple[str, ...]:
    """Return a landed ticket's first and last summaries, or an unfinished ticket's latest one.

    The first summary describes the work. A later one often describes only a fix.
    """
    reports = [report for report in ticket.reports(ticket.planned.role) if report.summary.strip()]
    finished = [report.summary for report in reports if report.status is WorkerStatus.DONE]
    if ticket.landed and finished:
        return tuple(dict.fromkeys([finished[0], finished[-1]]))
    return tuple(report.summary for report in reports[-1:] if report.status is not WorkerStatus.QUESTION)


def find_remarks(history: History, ticket: TicketHistory) -> tuple[RemarkView, ...]:
    """Return the user's decisions, the agents' deviations, doubts and new dependencies, and any fresh starts."""
    remarks = [decision_remark(decision) for decision in ticket.decisions]
    for report in ticket.reports(ticket.planned.role, Role.RESOLVER):
        remarks += [RemarkView(RemarkKind.DEVIATION, text) for text in report.deviations]
        remarks += [RemarkView(RemarkKind.DOUBT, text) for text in report.uncertain]
        remarks += [RemarkView(RemarkKind.DEPENDENCY, text) for text in report.dependencies]
    remarks += [
        RemarkView(RemarkKind.AFRESH, f"Its earlier work is on {branch}.")
        for branch in _abandoned_branches(history, ticket)
    ]
    return tuple(dict.fromkeys(remark for remark in remarks if remark.text.strip()))


def decision_remark(decision: Decision) -> RemarkView:
    return RemarkView(RemarkKind.DECISION, decision.text, decision.question)


def _abandoned_branches(history: History, ticket: TicketHistory) -> list[str]:
    """Return the branches that `retry --fresh` set aside. Its notice lasts one invocation, but the branch stays."""
    abandoned = (other for other in history.tickets.values() if other.abandoned and other.worktree)
    return [
        other.branch
        for other in abandoned
        if other.planned.ticket.rpartition("-abandoned-")[0] == ticket.planned.ticket
    ]
