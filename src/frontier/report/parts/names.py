"""What tickets and jobs are called."""

from frontier.ledger.ticket_history import TicketHistory
from frontier.model.facts import AgentCalled, CommandStarted
from frontier.text import one_line


def short_id(ticket: TicketHistory) -> str:
    id = one_line(ticket.plan.ticket)
    return id.removeprefix("review-") if ticket.plan.fix_round else id


def job_name(start: AgentCalled | CommandStarted) -> str:
    if isinstance(start, CommandStarted):
        if start.ticket:
            return "command"
        if start.early:
            return "lane setup"
        return "baseline" if start.order is None else "final check"
    return one_line(f"{start.role} ({start.label})" if start.label else start.role, 60)
