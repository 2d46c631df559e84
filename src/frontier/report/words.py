"""The words and figures that every view shares."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from frontier.ledger.history import History, JobHistory, Span, TicketHistory, cost
from frontier.ledger.records import Called, Exited, Ran
from frontier.model.reports import Finding, Role
from frontier.text import one_line

# A ticket's standing is its outcome or, while it has none, one of "running", "stopped" and "pending".
TONES = {
    "accepted": "green",
    "done": "green",
    "running": "cyan",
    "failed": "red",
    "blocked": "yellow",
    "waiting": "yellow",
    "stopped": "yellow",
    "pending": "dim",
    "dropped": "dim",
}
RUN_TONES = TONES | {"refused": "red", "dead": "red", "interrupted": "yellow"}


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(max(seconds, 0)), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def clock(at: float, form: str = "%H:%M:%S") -> str:
    return time.strftime(form, time.localtime(at))


def money(jobs: Iterable[JobHistory]) -> str:
    """What these jobs cost, or "" if no agent call among them has ended."""
    calls = [job for job in jobs if isinstance(job.start, Called) and job.ended is not None]
    amount, whole = cost(calls)
    if not calls or not (whole or amount):
        return "unknown" if calls else ""
    figure = f"${amount:.3f}" if 0 < amount < 0.01 else f"${amount:.2f}"
    return figure if whole else f"at least {figure}"


def now(history: History) -> float:
    return history.last if history.ended else time.time()


def elapsed(history: History) -> float:
    """Over all the run's invocations."""
    return history.earlier + now(history) - history.began


def busy(history: History, stretches: Iterable[Span | JobHistory]) -> float:
    end = now(history)
    return sum((stretch.ended or end) - stretch.began for stretch in stretches)


def outcome(history: History) -> str:
    return history.ended.outcome if history.ended else "running"


def heading(history: History) -> str:
    started = history.started
    if started.kind == "review":
        return one_line(f"review of {started.branch or 'HEAD'}")
    return one_line(f"{'relay ' * (started.kind == 'relay')}{started.name} on {started.branch}")


def spent(history: History) -> str:
    """The run's time and cost."""
    amount = money(history.jobs.values()).replace("unknown", "cost unknown")
    return ", ".join(filter(None, [duration(elapsed(history)), amount]))


def shown(history: History) -> list[TicketHistory]:
    """The latest invocation's tickets, and the rounds of review fixes that it tried or that have landed."""
    return [t for t in history.tickets.values() if t.in_scope or (t.plan.role is Role.FIXER and t.landed)]


def standing(history: History, ticket: TicketHistory) -> str:
    if ticket.outcome:
        return ticket.outcome.value
    if not history.ended:
        return "running" if ticket.stage else "pending"
    if not (ticket.spans and ticket.spans[-1].began >= history.began):
        return "pending"
    return "accepted" if ticket.landed else "stopped"  # cut off between landing and saying so


def open_blockers(history: History, ticket: TicketHistory) -> list[str]:
    blockers = (history.tickets.get(id) for id in ticket.plan.blocked_by)
    return [b.plan.ticket for b in blockers if b and b.in_scope and b.outcome not in ("accepted", "done")]


def tally(history: History) -> dict[str, int]:
    counts = Counter(standing(history, ticket) for ticket in history.scope)
    return {name: counts[name] for name in TONES if counts[name]}


def tally_text(history: History) -> str:
    return ", ".join(f"{number} {name}" for name, number in tally(history).items())


def short_id(ticket: TicketHistory) -> str:
    """For a narrow column."""
    id = one_line(ticket.plan.ticket)
    return id.removeprefix("review-") if ticket.plan.role is Role.FIXER else id


def job_name(start: Called | Ran) -> str:
    if isinstance(start, Ran):
        return "command" if start.ticket else "baseline"
    return one_line(f"{start.role} ({start.label})" if start.label else start.role, 60)


def job_ending(job: JobHistory) -> str:
    if isinstance(job.end, Exited):
        return "timed out" if job.end.timed_out else f"exited {job.end.code}"
    if not job.end:
        return "cut off" if job.ended else "running"
    report = job.end.report
    return str(report.status or report.verdict or job.end.ending) if report else job.end.why or job.end.ending


def place(finding: Finding) -> str:
    return one_line(f"{finding.file}:{finding.line}" if finding.file and finding.line else finding.file, 500)


def located(finding: Finding) -> str:
    return f"{place(finding)}: {finding.text}" if finding.file else finding.text


def fix_list(history: History) -> list[Finding]:
    """The open findings: blockers first, and otherwise in the lead's order."""
    return sorted(history.open_findings, key=lambda finding: finding.severity != "blocker")


def fixed(history: History) -> list[Finding]:
    return [finding for finding in history.review.findings if finding.fixed] if history.review else []


def verdict(history: History) -> str:
    """The last review's, or "". One that is not about the change as it now stands says so."""
    if not history.review:
        return ""
    word = history.review.verdict or "void"
    return str(word) if verdict_holds(history) else f"none yet (an earlier change was {word})"


def verdict_holds(history: History) -> bool:
    return not history.review_overtaken or (history.started.kind, outcome(history)) == ("review", "done")


def review_facts(history: History) -> list[tuple[str, str]]:
    if not (review := history.review):
        return []
    base = review.base + (f" ({one_line(review.base_ref)})" if review.base_ref != review.base else "")
    return [
        ("Round", str(review.round)),
        ("Hash", review.hash or "no change"),
        ("Base", base),
        ("Head", review.head),
    ]


@dataclass(frozen=True)
class Share:
    """One role's part of the time and cost."""

    name: str
    calls: int
    time: str
    tokens: str
    cost: str


def shares(history: History) -> list[Share]:
    groups: dict[str, list[JobHistory]] = {name: [] for name in (*map(str, Role), "commands")}
    for job in history.jobs.values():
        groups[job.start.role if isinstance(job.start, Called) else "commands"].append(job)
    return [
        Share(name, len(jobs), duration(busy(history, jobs)), _tokens(jobs), money(jobs))
        for name, jobs in groups.items()
        if jobs
    ]


def _tokens(jobs: Sequence[JobHistory]) -> str:
    used = [job.reply.usage for job in jobs if job.reply]
    read, written = sum(u.input_tokens for u in used), sum(u.output_tokens for u in used)
    return f"{read:,} in, {written:,} out" if read or written else ""
