"""One agent call or command, for the page, the logs and the lines of progress."""

from frontier.ledger.history import History
from frontier.ledger.ticket_history import JobHistory
from frontier.model.facts import AgentCalled, CommandExited, CommandStarted
from frontier.report.parts.figures import busy, cost_view
from frontier.report.parts.names import job_name
from frontier.report.view import JobView


def job_view(history: History, job: JobHistory) -> JobView:
    start = job.start
    return JobView(
        ticket=start.ticket,
        name=job_name(start),
        agent=start.agent if isinstance(start, AgentCalled) else "",
        command=start.command if isinstance(start, CommandStarted) else None,
        began=job.began,
        seconds=busy(history, [job]),
        ending=job_ending(job),
        cost=cost_view([job]),
        log=history.log(start.n),
    )


def job_ending(job: JobHistory) -> str:
    end = job.end
    if end is None:
        return "cut off" if job.ended else "running"
    if isinstance(end, CommandExited):
        return "timed out" if end.timed_out else f"exited {end.code}"
    if end.report:
        return str(end.report.status or end.report.verdict or end.ending)
    return end.why or end.ending
