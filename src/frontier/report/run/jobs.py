"""Describing one agent call or command, for the page, the logs and the lines of progress."""

from frontier.ledger.history import History
from frontier.ledger.ticket_history import JobHistory
from frontier.model.facts import AgentCalled, CommandExited, CommandStarted
from frontier.report.run.usage import build_cost_view, busy_seconds
from frontier.report.view import JobView
from frontier.text import one_line


def build_job_view(history: History, job: JobHistory) -> JobView:
    start = job.start
    return JobView(
        ticket=start.ticket,
        name=job_name(start),
        agent=start.agent if isinstance(start, AgentCalled) else "",
        command=start.command if isinstance(start, CommandStarted) else None,
        began=job.began,
        seconds=busy_seconds(history, [job]),
        ending=job_ending(job),
        cost=build_cost_view([job]),
        log=history.log_path(start.n),
    )


def job_name(start: AgentCalled | CommandStarted) -> str:
    """Return what to call a job, such as "baseline" or "reviewer (bugs)"."""
    if isinstance(start, CommandStarted):
        if start.ticket:
            return "command"
        if start.early:
            return "lane setup"
        return "baseline" if start.order is None else "final check"
    return one_line(f"{start.role} ({start.label})" if start.label else start.role, 60)


def job_ending(job: JobHistory) -> str:
    """Return how a job ended in a few words, such as "exited 1", or "running"."""
    end = job.end
    if end is None:
        return "cut off" if job.ended else "running"
    if isinstance(end, CommandExited):
        return "timed out" if end.timed_out else f"exited {end.code}"
    if end.report:
        return str(end.report.status or end.report.verdict or end.ending)
    return end.why or end.ending
