"""Each role's share of a run's time and cost."""

from collections import defaultdict

from frontier.ledger.history import History
from frontier.ledger.ticket_history import JobHistory
from frontier.model.facts import AgentCalled
from frontier.model.instructions import Outcome
from frontier.model.reports import Role
from frontier.report.run.usage import build_cost_view, busy_seconds
from frontier.report.view import ShareView
from frontier.text import one_line

_THROWN_AWAY = "thrown away"
_BLOCKED = "blocked, and kept"
_OTHER_SHARES = ("commands", "cross-checks", _THROWN_AWAY, _BLOCKED)


def build_shares(history: History) -> tuple[ShareView, ...]:
    """Return the time and cost by role, and by agent where several played a role. Wasted eager work is set apart."""
    groups: dict[str, list[JobHistory]] = {name: [] for name in (*map(str, Role), *_OTHER_SHARES)}
    for job in history.jobs.values():
        groups[_share_name(history, job)].append(job)
    shares = []
    for name, jobs in groups.items():
        by_agent: dict[str, list[JobHistory]] = defaultdict(list)
        for job in jobs:
            by_agent[job.start.agent if isinstance(job.start, AgentCalled) and name in list(Role) else ""].append(job)
        for agent, own in by_agent.items():
            shares.append(_build_share(history, one_line(f"{name} ({agent})", 60) if len(by_agent) > 1 else name, own))
    return tuple(shares)


def _share_name(history: History, job: JobHistory) -> str:
    """Return the name of the share that a job counts towards."""
    call = job.start
    if not isinstance(call, AgentCalled):
        return "cross-checks" if job.is_cross_check else "commands"
    if call.early and not job.reused and history.ended:
        return _THROWN_AWAY
    ticket = history.tickets.get(call.ticket)
    if ticket and ticket.began_early and ticket.outcome is Outcome.BLOCKED:
        return _BLOCKED
    return call.role


def _build_share(history: History, name: str, jobs: list[JobHistory]) -> ShareView:
    usages = [job.reply.usage for job in jobs if job.reply]
    return ShareView(
        name=name,
        calls=len(jobs),
        seconds=busy_seconds(history, jobs),
        input_tokens=sum(usage.input_tokens for usage in usages),
        output_tokens=sum(usage.output_tokens for usage in usages),
        cost=build_cost_view(jobs),
    )
