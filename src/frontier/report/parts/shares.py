"""Each role's share of a run's time and cost."""

from frontier.ledger.history import History, JobHistory
from frontier.model.facts import Called
from frontier.model.reports import Role
from frontier.report.parts.figures import busy, cost_view
from frontier.report.view import ShareView


def shares(history: History) -> tuple[ShareView, ...]:
    groups: dict[str, list[JobHistory]] = {name: [] for name in (*map(str, Role), "commands")}
    for job in history.jobs.values():
        name = job.start.role if isinstance(job.start, Called) else "commands"
        groups[name].append(job)
    return tuple(_share(history, name, jobs) for name, jobs in groups.items() if jobs)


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
