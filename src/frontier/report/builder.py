"""Builds the view of a run from its history."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from msgspec import structs

from frontier.ledger.history import Between, History, JobHistory, TicketHistory
from frontier.model.events import Step
from frontier.model.facts import Called, Exited, Kind, Ran
from frontier.model.instructions import Outcome, Why
from frontier.model.reports import Role, Verdict
from frontier.report import flakes, stored_runs, words
from frontier.report.needs import needs, next_step
from frontier.report.parts import accounts
from frontier.report.parts.afterwards import afterwards
from frontier.report.parts.control import Controls, questions_beside_undo
from frontier.report.parts.figures import busy as busy
from frontier.report.parts.figures import cost_view as cost_view
from frontier.report.parts.figures import latest as _now
from frontier.report.parts.names import job_name as job_name
from frontier.report.parts.names import short_id as short_id
from frontier.report.parts.places import local_places
from frontier.report.parts.shares import shares
from frontier.report.parts.timeline import timeline
from frontier.report.view import (
    ActivityView,
    FileView,
    JobView,
    LiveView,
    PauseView,
    QuestionView,
    ReviewView,
    RunView,
    SetbackView,
    TicketView,
)
from frontier.text import last_lines, listed, one_line

STAGES: dict[str, str] = {
    Step.WORK: "working",
    Step.MERGE: "merging",
    Step.TEST: "testing",
    Step.CONTROL: "control",
    Step.AS_BUILT: "as built",
    Step.JUDGE: "judging",
    Step.REVIEW: "in review",
    Step.APPROVE: "asking you",
    Step.LAND: "landing",
    Step.HOLD: "holding",
}
_URGENCY = ("running", "failed", "queued", "pending", "waiting", "blocked")
_TAIL = 4096  # bytes of a log in which to look for its last line
LONG_SILENCE = 120  # seconds


# The run


def run_view(history: History) -> RunView:
    started, ended = history.started, history.ended
    run_flag = stored_runs.run_flag(history.directory)
    controls = Controls(history, run_flag)
    questions = controls.questions()
    landed_word = _landed_word(history)
    tickets, scope, fix_rounds = [], [], []
    for ticket in _shown(history):
        view = _ticket_view(history, ticket, controls, landed_word)
        tickets.append(view)
        if ticket.plan.fix_round:
            fix_rounds.append(view)
        else:
            scope.append(view)
    run = RunView(
        number=stored_runs.number(history.directory),
        run_flag=run_flag,
        kind=started.kind,
        name=started.name,
        branch=started.branch,
        heading=heading(history),
        command=started.command,
        cwd=started.cwd,
        pid=started.pid,
        protection=started.protection,
        judged=started.judge,
        ended=ended is not None,
        complete=ended is not None and ended.complete,
        outcome=_outcome(history),
        reason=ended.reason if ended else "",
        headline=_headline(history, questions),
        began=history.began,
        last_active=history.last,
        seconds=_elapsed(history),
        cost=cost_view(history.jobs.values()),
        tickets=tuple(tickets),
        scope=tuple(scope),
        fix_rounds=tuple(fix_rounds),
        earlier=tuple(_ticket_view(history, ticket, controls, landed_word) for ticket in _earlier(history)),
        questions=(*questions, *questions_beside_undo(history)),
        tally=_tally(ticket.word for ticket in scope),
        own_jobs=_own_jobs(history),
        pauses=_pauses(history),
        review=_review(history),
        notices=(*history.notices, *flakes.notices(history)),
        shares=shares(history),
        timeline=timeline(history, STAGES),
        afterwards=afterwards(history, run_flag),
        local_places=local_places(history),
    )
    return structs.replace(run, needs=needs(run), next_step=next_step(run))


def live_view(history: History, room: int) -> LiveView:
    """`room` is the number of lines for pauses and rows. Only the tickets that get a row are looked at closely."""
    pauses = _pauses(history)
    room = max(room - len(pauses), 2)
    own_jobs = _own_jobs(history)[: room - 1]
    room -= len(own_jobs)
    tickets = _shown(history)
    left_out: list[TicketHistory] = []
    if len(tickets) > room:
        chosen = _most_urgent(history, tickets)[: room - 1]  # the last line counts the rest
        chosen_ids = {ticket.plan.ticket for ticket in chosen}
        left_out = [ticket for ticket in tickets if ticket.plan.ticket not in chosen_ids]
        tickets = chosen
    return LiveView(
        heading=heading(history),
        seconds=_elapsed(history),
        cost=cost_view(history.jobs.values()),
        tally=_tally(_standing(history, ticket) for ticket in history.scope),
        pauses=pauses,
        rows=(*(_activity(history, ticket) for ticket in tickets), *own_jobs),
        left_out=_tally(_standing(history, ticket) for ticket in left_out),
    )


def heading(history: History) -> str:
    started = history.started
    if started.kind is Kind.REVIEW:
        return one_line(f"review of {started.branch or 'HEAD'}")
    if started.kind is Kind.UNDO:
        return one_line(f"undo in {started.name} on {started.branch}")
    if started.kind is Kind.DRAFT:
        return one_line(f"draft of {started.name}")
    if started.kind is Kind.RELAY:
        return one_line(f"relay {started.name} on {started.branch}")
    return one_line(f"{started.name} on {started.branch}")


def _outcome(history: History) -> str:
    return history.ended.outcome if history.ended else "running"


def _headline(history: History, questions: tuple[QuestionView, ...]) -> str:
    """A run that waited only for answers no longer does, once they are all stored."""
    if not history.ended:
        return ""
    answered = questions and all(question.stored for question in questions)
    halted = any(ticket.settled and ticket.settled.why in (Why.HALTED, Why.OUTAGE) for ticket in history.scope)
    if answered and not halted and _outcome(history) == "waiting":
        return "No question waits for you now."
    return history.ended.reason


def _earlier(history: History) -> list[TicketHistory]:
    left_out = (t for t in history.tickets.values() if not t.in_scope and not t.plan.fix_round)
    return [ticket for ticket in left_out if ticket.landed and ticket.outcome is not Outcome.WAITING]


def _landed_word(history: History) -> str:
    """Which invocation landed a ticket is nothing to the reader, so where some are done, all are."""
    if history.started.kind is Kind.UNDO:
        return "undone"
    some_were_done = _earlier(history) or any(ticket.outcome is Outcome.DONE for ticket in history.scope)
    return "done" if some_were_done else "accepted"


def _shown(history: History) -> list[TicketHistory]:
    """The latest invocation's tickets, and the rounds of review fixes that it tried or that have landed."""
    return [t for t in history.tickets.values() if t.in_scope or (t.plan.fix_round and t.landed)]


def _most_urgent(history: History, tickets: list[TicketHistory]) -> list[TicketHistory]:
    """The busiest first, and none of those that are finished."""
    groups: dict[str, list[TicketHistory]] = defaultdict(list)
    for ticket in tickets:
        group = "queued" if ticket.stage is Between.QUEUED else _standing(history, ticket)
        groups[group].append(ticket)
    return [ticket for group in _URGENCY for ticket in groups[group]]


def _tally(standings: Iterable[str]) -> dict[str, int]:
    counts = Counter(standings)
    return {standing: counts[standing] for standing in words.TONES if counts[standing]}


def _pauses(history: History) -> tuple[PauseView, ...]:
    if history.ended:
        return ()
    now = _now(history)
    return tuple(PauseView(p.agent, p.until, p.until - now, p.why) for p in history.pauses.values() if p.until > now)


def _review(history: History) -> ReviewView | None:
    review = history.review
    if review is None:
        return None
    passed_review = history.started.kind is Kind.REVIEW and _outcome(history) == "done"
    to_fix = tuple(sorted(history.open_findings, key=lambda finding: finding.severity != "blocker"))
    stands_in_the_way = review.verdict is Verdict.RETHINK or any(finding.severity == "blocker" for finding in to_fix)
    return ReviewView(
        verdict=review.verdict,
        current=passed_review or not history.review_overtaken,
        round=review.round,
        hash=review.hash,
        base_ref=review.base_ref,
        base=review.base,
        head=review.head,
        findings=review.findings,
        to_fix=to_fix,
        minor=() if stands_in_the_way else to_fix,
        fixed=tuple(review.fixed_findings),
        void=review.void,
    )


# Tickets


def _ticket_view(history: History, ticket: TicketHistory, controls: Controls, landed_word: str) -> TicketView:
    plan = ticket.plan
    standing = _standing(history, ticket)
    why = ticket.settled.why if ticket.settled else None
    stored = controls.stored(ticket)
    landing = None if ticket.outcome is Outcome.WAITING else ticket.landed  # its work may have left the branch
    return TicketView(
        id=plan.ticket,
        short_id=short_id(ticket),
        title=plan.title,
        file=plan.file,
        blocked_by=plan.blocked_by,
        standing=standing,
        word=_word(standing, why, landed_word),
        stage=ticket.stage or "",
        why=why,
        reason=ticket.reason,
        detail=ticket.detail,
        log=_telling_log(history, ticket),
        activity=_activity(history, ticket),
        question="" if stored else ticket.question,
        stored=stored,
        commands=controls.commands(ticket),
        started=bool(ticket.spans),
        seconds=busy(history, ticket.spans),
        cost=cost_view(ticket.jobs),
        jobs=tuple(job_view(history, job) for job in ticket.jobs),
        setbacks=tuple(SetbackView(setback.reason, setback.detail) for setback in ticket.setbacks),
        checkpoints=ticket.checkpoints,
        legs=legs(history, ticket),
        branch=ticket.branch,
        worktree=ticket.place.worktree if ticket.place else "",
        kept=ticket.kept,
        head=ticket.head,
        landed=landing is not None,
        merge=landing.merge if landing else "",
        dissent=landing.dissent if landing else "",
        files=tuple(FileView(file.path, file.added, file.deleted) for file in ticket.files),
        checks=tuple((file.path, file.how) for file in ticket.landed_checks),
        leftovers=ticket.landed_leftovers,
        set_aside=tuple(ticket.set_aside),
        criteria=ticket.criteria,
        summaries=accounts.summaries(ticket),
        remarks=accounts.remarks(history, ticket),
    )


def _word(standing: str, why: Why | None, landed_word: str) -> str:
    if standing == "accepted":
        return landed_word
    return "stopped" if why is Why.STOPPED else standing


def legs(history: History, ticket: TicketHistory) -> int | None:
    """How many legs have reported, or None if it is not a relay."""
    return len(ticket.reports(ticket.plan.role)) if history.started.kind is Kind.RELAY else None


def _standing(history: History, ticket: TicketHistory) -> str:
    if ticket.outcome:
        return ticket.outcome.value
    if not history.ended:
        return "running" if ticket.stage else "pending"
    if not ticket.spans or ticket.spans[-1].began < history.began:
        return "pending"
    return "accepted" if ticket.landed else "stopped"  # cut off between landing and saying so


def _open_blockers(history: History, ticket: TicketHistory) -> list[str]:
    blockers = (history.tickets.get(id) for id in ticket.plan.blocked_by)
    return [b.plan.ticket for b in blockers if b and b.in_scope and b.outcome not in (Outcome.ACCEPTED, Outcome.DONE)]


def _telling_log(history: History, ticket: TicketHistory) -> Path | None:
    """Of the command that its evidence quotes, if any; otherwise of the last thing that ran."""
    setback = ticket.settled.setback if ticket.settled else None
    if setback and setback.job is not None:
        return history.log(setback.job)
    return history.log(ticket.jobs[-1].start.n) if ticket.jobs else None


# What is going on now


def _activity(history: History, ticket: TicketHistory) -> ActivityView:
    standing = _standing(history, ticket)
    stage = standing
    if standing == "running" and ticket.stage:
        stage = STAGES.get(ticket.stage, ticket.stage)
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
        id=short_id(ticket),
        title=one_line(ticket.plan.title),
        standing=standing,
        stage=stage,
        time=words.duration(busy(history, ticket.spans)) if ticket.spans else "",
        attempt=len(ticket.setbacks) + 1 if ticket.spans else 0,
        action=one_line(action),
        cost=words.money(cost_view(ticket.jobs)),
    )


def _pending_action(history: History, ticket: TicketHistory) -> str:
    if blockers := _open_blockers(history, ticket):
        return f"waits for {listed(blockers, 4)}"
    return "" if history.ended else "waits for its turn"


def _running_action(history: History, ticket: TicketHistory) -> str:
    if ticket.jobs and ticket.jobs[-1].ended is None:
        return _job_action(history, ticket.jobs[-1])
    if ticket.stage in (Step.WORK, Step.JUDGE, Step.REVIEW) and (pauses := _pauses(history)):
        return f"waits for {pauses[0].agent}"
    if ticket.stage is Between.SENT_BACK:  # for a slot, or for those ahead of it to show whether the setback counts
        return f"{ticket.spans[-1].setback}; waits for its turn"
    if ticket.stage is Between.QUEUED:
        return "waits for a lane"
    return ""


def _own_jobs(history: History) -> tuple[ActivityView, ...]:
    agent_stage = "planning" if history.started.kind is Kind.DRAFT else "in review"
    return tuple(
        ActivityView(
            id="",
            title=job_name(job.start),
            standing="running",
            stage=agent_stage if isinstance(job.start, Called) else "testing",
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
    silence = _silence(history, job)
    if isinstance(job.start, Ran):
        return one_line(silence + (said or f"$ {job.start.command}"))
    who = "resolver: " if job.start.role is Role.RESOLVER else ""
    return one_line(silence + who + (said or "starting"))


def _silence(history: History, job: JobHistory) -> str:
    output = history.log(job.start.n, "log" if isinstance(job.start, Ran) else "raw")
    try:
        seconds = _now(history) - output.stat().st_mtime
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


# Jobs


def job_view(history: History, job: JobHistory) -> JobView:
    start = job.start
    return JobView(
        ticket=start.ticket,
        name=job_name(start),
        agent=start.agent if isinstance(start, Called) else "",
        command=start.command if isinstance(start, Ran) else None,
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
    if isinstance(end, Exited):
        return "timed out" if end.timed_out else f"exited {end.code}"
    if end.report:
        return str(end.report.status or end.report.verdict or end.ending)
    return end.why or end.ending


# Time and cost


def _elapsed(history: History) -> float:
    return history.seconds_before + _now(history) - history.began
