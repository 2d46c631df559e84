"""What is going on now: the rows of the live view and of `frontier status`."""

import os
from collections import defaultdict
from pathlib import Path

from msgspec import structs

from frontier.ledger.history import History
from frontier.ledger.ticket_history import Between, JobHistory, TicketHistory
from frontier.model.events import AbortReason, Cause, Step
from frontier.model.facts import AgentCalled, CommandPurpose, CommandStarted, RunKind
from frontier.model.ids import TicketId
from frontier.model.instructions import FinishReason, Outcome
from frontier.model.reports import Role
from frontier.report import stored_runs, words
from frontier.report.parts import overview
from frontier.report.parts.control import Controls
from frontier.report.parts.figures import busy, cost_view, latest
from frontier.report.parts.names import job_name, short_id
from frontier.report.view import ActivityView, AskingView, LiveView
from frontier.text import last_lines, listed, one_line

_URGENCY = ("asking", "running", "failed", "queued", "pending", "waiting", "blocked", "finished")
_TAIL = 4096  # bytes of a log in which to look for its last line
LONG_SILENCE = 120  # seconds
QUESTION_LINES = 3  # two for its text, and one for its command
_OUTAGE = "the accepted commit is red too; it waits to try again"
_EXPERIMENTS: dict[Step | Between | None, str] = {
    Step.CONTROL: "on the accepted commit: ",
    Step.AS_BUILT: "on its own branch: ",
}


def live_view(history: History, room: int, chosen: TicketId | None = None) -> LiveView:
    """`room` is the number of lines for questions, pauses and rows. The `chosen` ticket always has a row.

    Only the tickets that get one are looked at closely.
    """
    tickets = overview.shown(history)
    asking = [ticket for ticket in tickets if ticket.question]
    asking.sort(key=lambda ticket: ticket.plan.ticket != chosen)
    questions = tuple(_asking(history, ticket) for ticket in asking[: max(room // 2 // QUESTION_LINES, 1)])
    more_questions = len(asking) - len(questions)
    pauses = overview.pauses(history)
    room = max(room - len(pauses) - QUESTION_LINES * len(questions) - bool(more_questions), 2)
    own = own_jobs(history)[: room - 1]
    room -= len(own)
    with_rows = tickets
    if len(tickets) > room:
        tickets = _by_urgency(history, tickets)
        with_rows = _first_few(history, tickets, room - 1, chosen)  # the last line counts the rest
    rows = {ticket.plan.ticket: of_ticket(history, ticket) for ticket in with_rows}
    if chosen and chosen in rows:
        rows[chosen] = structs.replace(rows[chosen], chosen=True)
    return LiveView(
        heading=overview.heading(history),
        seconds=overview.elapsed(history),
        cost=cost_view(history.jobs.values()),
        tally=overview.tally(overview.standing_of(history, ticket) for ticket in history.scope),
        pauses=pauses,
        rows=(*rows.values(), *own),
        left_out=overview.tally(overview.standing_of(history, t) for t in tickets if t.plan.ticket not in rows),
        order=tuple(ticket.plan.ticket for ticket in tickets),
        questions=questions,
        more_questions=more_questions,
    )


def _by_urgency(history: History, tickets: list[TicketHistory]) -> list[TicketHistory]:
    groups: dict[str, list[TicketHistory]] = defaultdict(list)
    for ticket in tickets:
        groups[_urgency(history, ticket)].append(ticket)
    return [ticket for group in _URGENCY for ticket in groups[group]]


def _urgency(history: History, ticket: TicketHistory) -> str:
    if ticket.question:
        return "asking"
    group = "queued" if ticket.stage is Between.QUEUED else overview.standing_of(history, ticket)
    return group if group in _URGENCY else "finished"


def _first_few(
    history: History, tickets: list[TicketHistory], most: int, chosen: TicketId | None
) -> list[TicketHistory]:
    """None that is finished, unless the user has moved down to it."""
    first = [ticket for ticket in tickets[:most] if _urgency(history, ticket) != "finished"]
    ids = [ticket.plan.ticket for ticket in tickets]
    if chosen not in ids[len(first) :]:
        return first
    end = ids.index(chosen) + 1
    return tickets[max(end - most, 0) : end]


def _asking(history: History, ticket: TicketHistory) -> AskingView:
    id = ticket.plan.ticket
    return AskingView(one_line(id), one_line(ticket.question, 600), answering(history, id))


def answering(history: History, id: TicketId) -> str:
    return command(history, "tell", id, "YOUR ANSWER")


def command(history: History, verb: str, id: TicketId, text: str = "") -> str:
    """What to type in a shell to do that to a ticket of this run."""
    controls = Controls(history, stored_runs.run_flag(history.directory))
    return words.typed(controls.command("", verb, history.tickets[id], text))


def of_ticket(history: History, ticket: TicketHistory) -> ActivityView:
    standing = overview.standing_of(history, ticket)
    stage, action = _doing(history, ticket, standing)
    return ActivityView(
        id=short_id(ticket),
        title=one_line(ticket.plan.title),
        standing=standing,
        stage=stage,
        time=words.duration(busy(history, ticket.spans)) if ticket.spans else "",
        attempt=len(ticket.setbacks) + 1 if ticket.spans else 0,
        action=one_line(action),
        cost=words.money(cost_view(ticket.jobs)),
    )


def _doing(history: History, ticket: TicketHistory, standing: str) -> tuple[str, str]:
    """Its stage, and its action."""
    why = ticket.settled.why if ticket.settled else None
    if standing == "running":
        return _under_way(history, ticket)
    if standing == "pending":
        return standing, _pending_action(history, ticket)
    if why is FinishReason.QUESTION and ticket.question:
        return "question", ticket.reason
    if why is FinishReason.STOPPED and ticket.stopped:
        return "stopped", ticket.reason
    if ticket.reason:
        return standing, ticket.reason
    return standing, f"merge {ticket.landed.merge[:7]}" if ticket.landed and ticket.landed.merge else ""


def _pending_action(history: History, ticket: TicketHistory) -> str:
    if blockers := _open_blockers(history, ticket):
        return f"waits for {listed(blockers, 4)}"
    return "" if history.ended else "waits for its turn"


def _under_way(history: History, ticket: TicketHistory) -> tuple[str, str]:
    if ticket.stopped:
        return "stopping", "you stopped it"
    if ticket.jobs and ticket.jobs[-1].ended is None:
        job = ticket.jobs[-1]
        return _job_stage(ticket, job), _EXPERIMENTS.get(ticket.stage, "") + _job_action(history, job)
    if ticket.stage is Between.SENT_BACK:
        return _sent_back(ticket.spans[-1].setback)
    if ticket.stage is Between.QUEUED:
        return "queued", "waits for a lane"
    if ticket.spans[-1].ended:
        return "queued", "waits for its turn"
    if len(ticket.spans) > 1 and ticket.spans[-2].setback is Cause.OUTAGE:
        return "held up", _OUTAGE
    if ticket.stage in (Step.WORK, Step.JUDGE, Step.REVIEW) and (pauses := overview.pauses(history)):
        return "paused", f"waits for {pauses[0].agent}"
    return _between_jobs(ticket)


def _job_stage(ticket: TicketHistory, job: JobHistory) -> str:
    start, step = job.start, ticket.spans[-1].stage
    if isinstance(start, AgentCalled):
        return "resolving" if start.role is Role.RESOLVER else overview.STAGES[step]
    if step in _EXPERIMENTS:
        return overview.STAGES[step]
    return _command_stage(start)


def _command_stage(ran: CommandStarted) -> str:
    return "setting up" if ran.purpose is CommandPurpose.SETUP else "testing"


def _sent_back(cause: Cause | AbortReason | None) -> tuple[str, str]:
    """It waits for a slot, or for those ahead of it to show whether the setback counts."""
    if cause is Cause.OUTAGE:
        return "held up", _OUTAGE
    if cause in (Cause.CONFLICT, Cause.RACED):
        return "conflict", "waits for its turn to catch up"
    return "sent back", f"{cause}; waits for its turn"


def _between_jobs(ticket: TicketHistory) -> tuple[str, str]:
    """frontier itself is at work, or git."""
    span = ticket.spans[-1]
    if span.stage is not Step.WORK:
        return overview.STAGES[span.stage], ""
    if ticket.catching_up:
        return "catch-up", "takes in the accepted work"
    if any(job.reply and job.began >= span.began for job in ticket.jobs):
        return "vetting", "looks over what was built"
    return "preparing", "gets its worktree ready"


def own_jobs(history: History) -> tuple[ActivityView, ...]:
    agent_stage = "planning" if history.started.kind is RunKind.DRAFT else "in review"
    return tuple(
        ActivityView(
            id="",
            title=job_name(job.start),
            standing="running",
            stage=agent_stage if isinstance(job.start, AgentCalled) else _command_stage(job.start),
            time=words.duration(busy(history, [job])),
            attempt=1,
            action=_job_action(history, job),
            cost="",
        )
        for job in history.whole.jobs
        if job.ended is None
    )


def _job_action(history: History, job: JobHistory) -> str:
    said = _last_line(history.log(job.start.n))
    lead = (f"on {job.machine}: " if job.machine else "") + _silence(history, job)
    if isinstance(job.start, CommandStarted):
        return one_line(lead + (said or f"$ {job.start.command}"))
    return one_line(lead + (said or "starting"))


def _silence(history: History, job: JobHistory) -> str:
    output = history.log(job.start.n, "log" if isinstance(job.start, CommandStarted) else "raw")
    try:
        seconds = latest(history) - output.stat().st_mtime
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
