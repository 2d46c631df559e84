"""What each ticket is doing now: the rows of the live view and of `frontier status`."""

import os
from dataclasses import dataclass
from pathlib import Path

from frontier.ledger.history import History, JobHistory, TicketHistory
from frontier.ledger.records import Called, Paused
from frontier.model.reports import Role
from frontier.report import words
from frontier.report.events import STAGES
from frontier.text import last_lines, listed, one_line

_TAIL = 4096  # bytes


@dataclass(frozen=True)
class Row:
    id: str
    title: str
    standing: str
    stage: str
    time: str
    attempt: int
    action: str
    cost: str = ""


def row(history: History, ticket: TicketHistory) -> Row:
    standing = words.standing(history, ticket)
    return Row(
        id=words.short_id(ticket),
        title=one_line(ticket.plan.title),
        standing=standing,
        stage=STAGES.get(ticket.stage, ticket.stage) if standing == "running" else standing,
        time=words.duration(words.busy(history, ticket.spans)) if ticket.spans else "",
        attempt=len(ticket.setbacks) + bool(ticket.spans),
        action=one_line(_action(history, ticket, standing)),
        cost=words.money(ticket.jobs),
    )


def run_rows(history: History) -> list[Row]:
    """The jobs under way that are no ticket's: the baseline, and the review's lenses and lead."""
    rows = []
    for job in (job for job in history.whole.jobs if job.ended is None):
        stage = "in review" if isinstance(job.start, Called) else "testing"
        time = words.duration(words.busy(history, [job]))
        rows.append(Row("", words.job_name(job.start), "running", stage, time, 1, _doing(history, job)))
    return rows


def pauses(history: History) -> list[Paused]:
    return [] if history.ended else [p for p in history.pauses.values() if p.until > words.now(history)]


def pause_text(history: History, pause: Paused) -> str:
    left = words.duration(pause.until - words.now(history))
    return one_line(f"{pause.agent} is paused: {left} to go, until {words.clock(pause.until)}. {pause.why}")


def waits_for(history: History, ticket: TicketHistory) -> str:
    """Why a ticket has not started."""
    if open_ones := words.open_blockers(history, ticket):
        return f"waits for {listed(open_ones, 4)}"
    return "" if history.ended else "waits for its turn"


def _action(history: History, ticket: TicketHistory, standing: str) -> str:
    if standing == "pending":
        return waits_for(history, ticket)
    if standing != "running":
        return ticket.reason or (f"merge {ticket.landed.merge[:7]}" if ticket.landed and ticket.landed.merge else "")
    if ticket.jobs and ticket.jobs[-1].ended is None:
        return _doing(history, ticket.jobs[-1])
    if ticket.stage in ("work", "judge", "review") and (paused := pauses(history)):
        return f"waits for {paused[0].agent}"
    if ticket.stage == "sent back":  # for a slot, or for those ahead of it to show whether the setback counts
        return f"{ticket.spans[-1].setback}; waits for its turn"
    return "waits for a lane" if ticket.stage == "queued" else ""


def _doing(history: History, job: JobHistory) -> str:
    said = _last_line(history.log(job.start.n))
    if not isinstance(job.start, Called):
        return one_line(said or f"$ {job.start.command}")
    who = "resolver: " if job.start.role is Role.RESOLVER else ""
    return one_line(who + (said or "starting"))


def _last_line(path: Path) -> str:
    try:
        with path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _TAIL, 0))
            return last_lines(file.read(_TAIL).decode(errors="replace"), 1)
    except OSError:  # it is made just after its record
        return ""
