"""What is going on now: the rows of the live view and of `frontier status`."""

import os
from collections import defaultdict
from pathlib import Path

from frontier.ledger.history import Between, History, JobHistory, TicketHistory
from frontier.model.events import Step
from frontier.model.facts import Called, Kind, Ran
from frontier.model.instructions import Outcome
from frontier.model.reports import Role
from frontier.report import builder, words
from frontier.report.view import ActivityView, LiveView
from frontier.text import last_lines, listed, one_line

_URGENCY = ("running", "failed", "queued", "pending", "waiting", "blocked")
_TAIL = 4096  # bytes of a log in which to look for its last line
LONG_SILENCE = 120  # seconds


def live_view(history: History, room: int) -> LiveView:
    """`room` is the number of lines for pauses and rows. Only the tickets that get a row are looked at closely."""
    pauses = builder._pauses(history)
    room = max(room - len(pauses), 2)
    own = own_jobs(history)[: room - 1]
    room -= len(own)
    tickets = builder._shown(history)
    left_out: list[TicketHistory] = []
    if len(tickets) > room:
        chosen = _most_urgent(history, tickets)[: room - 1]  # the last line counts the rest
        chosen_ids = {ticket.plan.ticket for ticket in chosen}
        left_out = [ticket for ticket in tickets if ticket.plan.ticket not in chosen_ids]
        tickets = chosen
    return LiveView(
        heading=builder.heading(history),
        seconds=builder._elapsed(history),
        cost=builder.cost_view(history.jobs.values()),
        tally=builder._tally(builder._standing(history, ticket) for ticket in history.scope),
        pauses=pauses,
        rows=(*(of_ticket(history, ticket) for ticket in tickets), *own),
        left_out=builder._tally(builder._standing(history, ticket) for ticket in left_out),
    )


def _most_urgent(history: History, tickets: list[TicketHistory]) -> list[TicketHistory]:
    """The busiest first, and none of those that are finished."""
    groups: dict[str, list[TicketHistory]] = defaultdict(list)
    for ticket in tickets:
        group = "queued" if ticket.stage is Between.QUEUED else builder._standing(history, ticket)
        groups[group].append(ticket)
    return [ticket for group in _URGENCY for ticket in groups[group]]


def of_ticket(history: History, ticket: TicketHistory) -> ActivityView:
    standing = builder._standing(history, ticket)
    stage = standing
    if standing == "running" and ticket.stage:
        stage = builder.STAGES.get(ticket.stage, ticket.stage)
        action = _running_action(history, ticket)
    elif standing == "pending":
        action = _pending_action(history, ticket)
    elif ticket.reason:
        action = ticket.reason
    elif ticket.landed and ticket.landed.merge:
        action = f"merge {ticket.landed.merge[:7]}"
    else:
        action = ""
    return ActivityView(
        id=builder.short_id(ticket),
        title=one_line(ticket.plan.title),
        standing=standing,
        stage=stage,
        time=words.duration(builder.busy(history, ticket.spans)) if ticket.spans else "",
        attempt=len(ticket.setbacks) + 1 if ticket.spans else 0,
        action=one_line(action),
        cost=words.money(builder.cost_view(ticket.jobs)),
    )


def _pending_action(history: History, ticket: TicketHistory) -> str:
    if blockers := _open_blockers(history, ticket):
        return f"waits for {listed(blockers, 4)}"
    return "" if history.ended else "waits for its turn"


def _running_action(history: History, ticket: TicketHistory) -> str:
    if ticket.jobs and ticket.jobs[-1].ended is None:
        return _job_action(history, ticket.jobs[-1])
    if ticket.stage in (Step.WORK, Step.JUDGE, Step.REVIEW) and (pauses := builder._pauses(history)):
        return f"waits for {pauses[0].agent}"
    if ticket.stage is Between.SENT_BACK:  # for a slot, or for those ahead of it to show whether the setback counts
        return f"{ticket.spans[-1].setback}; waits for its turn"
    if ticket.stage is Between.QUEUED:
        return "waits for a lane"
    return ""


def own_jobs(history: History) -> tuple[ActivityView, ...]:
    agent_stage = "planning" if history.started.kind is Kind.DRAFT else "in review"
    return tuple(
        ActivityView(
            id="",
            title=builder.job_name(job.start),
            standing="running",
            stage=agent_stage if isinstance(job.start, Called) else "testing",
            time=words.duration(builder.busy(history, [job])),
            attempt=1,
            action=_job_action(history, job),
            cost="",
        )
        for job in history.whole.jobs
        if job.ended is None
    )


def _job_action(history: History, job: JobHistory) -> str:
    said = _last_line(history.log(job.start.n))
    silence = _silence(history, job)
    if isinstance(job.start, Ran):
        return one_line(silence + (said or f"$ {job.start.command}"))
    who = "resolver: " if job.start.role is Role.RESOLVER else ""
    return one_line(silence + who + (said or "starting"))


def _silence(history: History, job: JobHistory) -> str:
    output = history.log(job.start.n, "log" if isinstance(job.start, Ran) else "raw")
    try:
        seconds = builder._now(history) - output.stat().st_mtime
    except OSError:  # it is made just after its record
        return ""
    return f"silent for {words.duration(seconds)}: " if seconds >= LONG_SILENCE else ""


def _last_line(path: Path) -> str:
    try:
        with path.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - _TAIL, 0))
            return last_lines(file.read(_TAIL).decode(errors="replace"), 1)
    except OSError:  # it is made just after its record
        return ""


def _open_blockers(history: History, ticket: TicketHistory) -> list[str]:
    blockers = (history.tickets.get(id) for id in ticket.plan.blocked_by)
    return [b.plan.ticket for b in blockers if b and b.in_scope and b.outcome not in (Outcome.ACCEPTED, Outcome.DONE)]
