"""What is going on now: the rows of the live view and of `frontier status`."""

import os
from collections import defaultdict
from pathlib import Path

from msgspec import structs

from frontier.ledger.history import History
from frontier.ledger.ticket_history import BetweenSteps, JobHistory, TicketHistory
from frontier.model.events import AbortReason, Cause, Step
from frontier.model.facts import AgentCalled, CommandPurpose, CommandStarted, RunKind
from frontier.model.ids import TicketId
from frontier.model.instructions import FinishReason, Outcome
from frontier.model.reports import Role
from frontier.report import display
from frontier.report.run import overview
from frontier.report.run.jobs import job_name
from frontier.report.run.overview import short_id
from frontier.report.run.steering import SteeringAdvice
from frontier.report.run.usage import build_cost_view, busy_seconds, current_time
from frontier.report.view import ActivityView, LiveQuestionView, LiveView
from frontier.text import join_items, last_lines, one_line

_URGENCY_ORDER = ("asking", "running", "failed", "queued", "pending", "waiting", "blocked", "finished")
_TAIL_BYTES = 4096  # bytes of a log in which to look for its last line
LONG_SILENCE = 120  # seconds
QUESTION_LINES = 3  # two for the text, and one for the command
_OUTAGE_ACTION = "the accepted commit is red too; it waits to try again"
_CONTROL_PREFIXES: dict[Step | BetweenSteps | None, str] = {
    Step.CONTROL: "on the accepted commit: ",
    Step.AS_BUILT: "on its own branch: ",
}


def build_live_view(history: History, height: int, chosen: TicketId | None = None) -> LiveView:
    """Return the live view, with `height` lines for questions, pauses and rows.

    The `chosen` ticket always has a row. For speed, only tickets with a row are looked at closely.
    """
    tickets = overview.shown_tickets(history)
    asking = [ticket for ticket in tickets if ticket.question]
    asking.sort(key=lambda ticket: ticket.planned.ticket != chosen)
    questions = tuple(_build_question(history, ticket) for ticket in asking[: max(height // 2 // QUESTION_LINES, 1)])
    more_questions = len(asking) - len(questions)
    pauses = overview.active_pauses(history)
    height = max(height - len(pauses) - QUESTION_LINES * len(questions) - bool(more_questions), 2)
    other_rows = build_run_job_rows(history)[: height - 1]
    height -= len(other_rows)
    with_rows = tickets
    if len(tickets) > height:
        tickets = _sort_by_urgency(history, tickets)
        with_rows = _pick_visible(history, tickets, height - 1, chosen)  # the last line counts the rest
    rows = {ticket.planned.ticket: build_ticket_row(history, ticket) for ticket in with_rows}
    if chosen and chosen in rows:
        rows[chosen] = structs.replace(rows[chosen], chosen=True)
    return LiveView(
        heading=overview.run_heading(history),
        seconds=overview.elapsed_seconds(history),
        cost=build_cost_view(history.jobs.values()),
        tally=overview.count_states(overview.ticket_state(history, ticket) for ticket in history.scope),
        pauses=pauses,
        rows=(*rows.values(), *other_rows),
        left_out=overview.count_states(
            overview.ticket_state(history, t) for t in tickets if t.planned.ticket not in rows
        ),
        order=tuple(ticket.planned.ticket for ticket in tickets),
        questions=questions,
        more_questions=more_questions,
    )


def _sort_by_urgency(history: History, tickets: list[TicketHistory]) -> list[TicketHistory]:
    groups: dict[str, list[TicketHistory]] = defaultdict(list)
    for ticket in tickets:
        groups[_urgency_group(history, ticket)].append(ticket)
    return [ticket for group in _URGENCY_ORDER for ticket in groups[group]]


def _urgency_group(history: History, ticket: TicketHistory) -> str:
    """Return the entry of `_URGENCY_ORDER` under which the ticket is sorted."""
    if ticket.question:
        return "asking"
    group = "queued" if ticket.stage is BetweenSteps.QUEUED else overview.ticket_state(history, ticket)
    return group if group in _URGENCY_ORDER else "finished"


def _pick_visible(
    history: History, tickets: list[TicketHistory], limit: int, chosen: TicketId | None
) -> list[TicketHistory]:
    """Return at most `limit` tickets to show. Finished ones are left out, unless the user has moved down to them."""
    first = [ticket for ticket in tickets[:limit] if _urgency_group(history, ticket) != "finished"]
    ids = [ticket.planned.ticket for ticket in tickets]
    if chosen not in ids[len(first) :]:
        return first
    end = ids.index(chosen) + 1
    return tickets[max(end - limit, 0) : end]


def _build_question(history: History, ticket: TicketHistory) -> LiveQuestionView:
    id = ticket.planned.ticket
    return LiveQuestionView(one_line(id), one_line(ticket.question, 600), answer_command(history, id))


def answer_command(history: History, id: TicketId) -> str:
    """Return the shell command that answers a ticket's question."""
    return ticket_command(history, "tell", id, "YOUR ANSWER")


def ticket_command(history: History, verb: str, id: TicketId, text: str = "") -> str:
    """Return the shell command `frontier VERB` for a ticket of this run."""
    steering = SteeringAdvice(history)
    return display.shell_line(steering.build_command("", verb, history.tickets[id], text))


def build_ticket_row(history: History, ticket: TicketHistory) -> ActivityView:
    state = overview.ticket_state(history, ticket)
    stage, action = _stage_and_action(history, ticket, state)
    return ActivityView(
        id=short_id(ticket),
        title=one_line(ticket.planned.title),
        state=state,
        stage=stage,
        time=display.duration(busy_seconds(history, ticket.spans)) if ticket.spans else "",
        attempt=len(ticket.setbacks) + 1 if ticket.spans else 0,
        action=one_line(action),
        cost=display.money(build_cost_view(ticket.jobs)),
    )


def _stage_and_action(history: History, ticket: TicketHistory, state: str) -> tuple[str, str]:
    """Return the two texts of a ticket's row: its stage, and what it is doing or waiting for."""
    why = ticket.finished.why if ticket.finished else None
    if state == "running":
        return _running_stage_and_action(history, ticket)
    if state == "pending":
        return state, _pending_action(history, ticket)
    if why is FinishReason.QUESTION and ticket.question:
        return "question", ticket.reason
    if why is FinishReason.STOPPED and ticket.stopped:
        return "stopped", ticket.reason
    if ticket.reason:
        return state, ticket.reason
    return state, f"merge {ticket.landed.merge[:7]}" if ticket.landed and ticket.landed.merge else ""


def _pending_action(history: History, ticket: TicketHistory) -> str:
    """Return what a ticket that has not started is waiting for."""
    if blockers := _open_blockers(history, ticket):
        return f"waits for {join_items(blockers, 4)}"
    if history.ended:
        return ""
    return "waits for the baseline" if _is_baseline_running(history) else "waits for its turn"


def _is_baseline_running(history: History) -> bool:
    running = (job.start for job in history.whole_run.jobs if job.ended is None)
    return any(isinstance(start, CommandStarted) and start.order is None and not start.early for start in running)


def _running_stage_and_action(history: History, ticket: TicketHistory) -> tuple[str, str]:
    if ticket.stopped:
        return "stopping", "you stopped it"
    if job := _find_job_to_show(ticket):
        prefix = "cross-check: " if job.is_cross_check else _CONTROL_PREFIXES.get(ticket.stage, "")
        return _job_stage(ticket, job), prefix + _job_action(history, job)
    if ticket.stage is BetweenSteps.SENT_BACK:
        return _sent_back_stage_and_action(ticket.spans[-1].setback)
    if ticket.stage is BetweenSteps.QUEUED:
        return "queued", "waits for the baseline" if _is_baseline_running(history) else "waits for a lane"
    if ticket.spans[-1].ended:
        return "queued", "waits for its turn"
    if len(ticket.spans) > 1 and ticket.spans[-2].setback is Cause.OUTAGE:
        return "held up", _OUTAGE_ACTION
    if ticket.stage in (Step.WORK, Step.JUDGE, Step.REVIEW) and (pauses := overview.active_pauses(history)):
        return "paused", f"waits for {pauses[0].agent}"
    return _between_jobs_stage_and_action(ticket)


def _find_job_to_show(ticket: TicketHistory) -> JobHistory | None:
    """Return a ticket's latest running job. One that was begun early, beside the check, gives way to the check."""
    running = [job for job in ticket.jobs if job.ended is None]
    preferred = [job for job in running if not job.start.early] or running
    return preferred[-1] if preferred else None


def _job_stage(ticket: TicketHistory, job: JobHistory) -> str:
    start, step = job.start, ticket.spans[-1].stage
    if isinstance(start, AgentCalled):
        return "resolving" if start.role is Role.RESOLVER else overview.STAGE_LABELS[step]
    if job.is_cross_check:
        return overview.STAGE_LABELS[Step.INSPECT]
    if step in _CONTROL_PREFIXES:
        return overview.STAGE_LABELS[step]
    return _command_stage(start)


def _command_stage(command: CommandStarted) -> str:
    return "setting up" if command.purpose is CommandPurpose.SETUP else "testing"


def _sent_back_stage_and_action(cause: Cause | AbortReason | None) -> tuple[str, str]:
    """Describe a ticket that waits for a slot, or for the candidates ahead to show whether its setback counts."""
    if cause is Cause.OUTAGE:
        return "held up", _OUTAGE_ACTION
    if cause in (Cause.CONFLICT, Cause.RACED):
        return "conflict", "waits for its turn to catch up"
    return "sent back", f"{cause}; waits for its turn"


def _between_jobs_stage_and_action(ticket: TicketHistory) -> tuple[str, str]:
    """Describe a running ticket that has no job under way, because frontier itself or git is at work."""
    span = ticket.spans[-1]
    if span.stage is Step.INSPECT:
        return overview.STAGE_LABELS[span.stage], "compares the tests' results"
    if span.stage is not Step.WORK:
        return overview.STAGE_LABELS[span.stage], ""
    if ticket.catching_up:
        return "catch-up", "takes in the accepted work"
    if any(job.reply and job.began >= span.began for job in ticket.jobs):
        return "vetting", "looks over what was built"
    return "preparing", "gets its worktree ready"


def build_run_job_rows(history: History) -> tuple[ActivityView, ...]:
    """Return a row for each running job that belongs to no ticket, such as the baseline or a reviewer."""
    agent_stage = "planning" if history.started.kind is RunKind.DRAFT else "in review"
    return tuple(
        ActivityView(
            id="",
            title=job_name(job.start),
            state="running",
            stage=agent_stage if isinstance(job.start, AgentCalled) else _command_stage(job.start),
            time=display.duration(busy_seconds(history, [job])),
            attempt=1,
            action=_job_action(history, job),
            cost="",
        )
        for job in history.whole_run.jobs
        if job.ended is None
    )


def _job_action(history: History, job: JobHistory) -> str:
    """Return a running job's latest line of output, after its machine and any long silence."""
    last_line = _read_last_line(history.log_path(job.start.n))
    prefix = (f"on {job.machine}: " if job.machine else "") + _silence_prefix(history, job)
    if isinstance(job.start, CommandStarted):
        return one_line(prefix + (last_line or f"$ {job.start.command}"))
    return one_line(prefix + (last_line or "starting"))


def _silence_prefix(history: History, job: JobHistory) -> str:
    """Return "silent for …: " if the job has printed nothing for a long time, or else ""."""
    output = history.log_path(job.start.n, "log" if isinstance(job.start, CommandStarted) else "raw")
    try:
        seconds = current_time(history) - output.stat().st_mtime
    except OSError:  # the log is made just after its record
        return ""
    return f"silent for {display.duration(seconds)}: " if seconds >= LONG_SILENCE else ""


def _read_last_line(path: Path) -> str:
    try:
        with path.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - _TAIL_BYTES, 0))
            return last_lines(file.read(_TAIL_BYTES).decode(errors="replace"), 1)
    except OSError:  # the log is made just after its record
        return ""


def _open_blockers(history: History, ticket: TicketHistory) -> list[str]:
    """Return the ticket's blockers that are in this run and not yet done."""
    blockers = (history.tickets.get(id) for id in ticket.planned.blocked_by)
    return [
        b.planned.ticket for b in blockers if b and b.in_scope and b.outcome not in (Outcome.ACCEPTED, Outcome.DONE)
    ]
