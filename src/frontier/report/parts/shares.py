"""Each role's share of a run's time and cost."""

from collections import defaultdict

from frontier.ledger.history import History
from frontier.ledger.ticket_history import JobHistory
from frontier.model.facts import AgentCalled
from frontier.model.instructions import Outcome
from frontier.model.reports import Role
from frontier.report.parts.figures import busy, cost_view
from frontier.report.view import ShareView
from frontier.text import one_line

_THROWN_AWAY = "thrown away"
_BLOCKED = "blocked, and kept"


def shares(history: History) -> tuple[ShareView, ...]:
    """A role that several agents have played has a share for each. What an eager run has wasted is set apart."""
    groups: dict[str, list[JobHistory]] = {name: [] for name in (*map(str, Role), "commands", _THROWN_AWAY, _BLOCKED)}
    for job in history.jobs.values():
        groups[_group(history, job)].append(job)
    found = []
    for name, jobs in groups.items():
        by_agent: dict[str, list[JobHistory]] = defaultdict(list)
        for job in jobs:
            by_agent[job.start.agent if isinstance(job.start, AgentCalled) and name in list(Role) else ""].append(job)
        for agent, own in by_agent.items():
            found.append(_share(history, one_line(f"{name} ({agent})", 60) if len(by_agent) > 1 else name, own))
    return tuple(found)


def _group(history: History, job: JobHistory) -> str:
    call = job.start
    if not isinstance(call, AgentCalled):
        return "commands"
    if call.early and not job.reused and history.ended:
        return _THROWN_AWAY
    ticket = history.tickets.get(call.ticket)
    if ticket and ticket.began_early and ticket.outcome is Outcome.BLOCKED:
        return _BLOCKED
    return call.role


def _share(history: History, name: str, jobs: list[JobHistory]) -> ShareView:
    usages = [job.reply.usage for job in jobs if job.reply]
    return ShareView(
        name=name,
        calls=len(jobs),
        seconds=busy(history, jobs),
        input_tokens=sum(usage.input_tokens for usage in usages),
        output_tokens=sum(usage.output_tokens for usage in usages),
        cost=cost_view(jobs),
    )
