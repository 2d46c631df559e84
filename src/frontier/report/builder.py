"""Builds the view of a run from its history."""

from pathlib import Path

from msgspec import structs

from frontier.ledger.history import History
from frontier.ledger.ticket_history import TicketHistory
from frontier.model.facts import RunKind
from frontier.model.instructions import FinishReason, Outcome
from frontier.model.reports import Severity, Verdict
from frontier.report import activity, flakes, stored_runs
from frontier.report.needs import needs, next_step
from frontier.report.parts import accounts, overview
from frontier.report.parts.afterwards import afterwards
from frontier.report.parts.control import Controls, questions_beside_undo
from frontier.report.parts.figures import busy, cost_view
from frontier.report.parts.jobs import job_view
from frontier.report.parts.names import short_id
from frontier.report.parts.places import local_places
from frontier.report.parts.shares import shares
from frontier.report.parts.timeline import timeline
from frontier.report.view import (
    FileView,
    QuestionView,
    ReviewView,
    RunView,
    SetbackView,
    TicketView,
)

# The run


def run_view(history: History) -> RunView:
    started, ended = history.started, history.ended
    run_flag = stored_runs.run_flag(history.directory)
    controls = Controls(history, run_flag)
    questions = controls.questions()
    landed_word = _landed_word(history)
    scope, fix_rounds = [], []
    for ticket in overview.shown(history):
        view = _ticket_view(history, ticket, controls, landed_word)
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
        heading=overview.heading(history),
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
        seconds=overview.elapsed(history),
        cost=cost_view(history.jobs.values()),
        tickets=(*scope, *fix_rounds),
        scope=tuple(scope),
        fix_rounds=tuple(fix_rounds),
        earlier=tuple(_ticket_view(history, ticket, controls, landed_word) for ticket in _earlier(history)),
        questions=(*questions, *questions_beside_undo(history)),
        tally=overview.tally(ticket.word for ticket in scope),
        own_jobs=activity.own_jobs(history),
        pauses=overview.pauses(history),
        review=_review(history),
        notices=(*history.notices, *flakes.notices(history)),
        shares=shares(history),
        timeline=timeline(history),
        afterwards=afterwards(history, run_flag),
        local_places=local_places(history),
    )
    return structs.replace(run, needs=needs(run), next_step=next_step(run))


def _outcome(history: History) -> str:
    return history.ended.outcome if history.ended else "running"


def _headline(history: History, questions: tuple[QuestionView, ...]) -> str:
    """A run that waited only for answers no longer does, once they are all stored."""
    if not history.ended:
        return ""
    answered = questions and all(question.stored for question in questions)
    halted = any(
        ticket.settled and ticket.settled.why in (FinishReason.HALTED, FinishReason.OUTAGE) for ticket in history.scope
    )
    if answered and not halted and _outcome(history) == "waiting":
        return "No question waits for you now."
    return history.ended.reason


def _earlier(history: History) -> list[TicketHistory]:
    left_out = (t for t in history.tickets.values() if not t.in_scope and not t.plan.fix_round)
    return [ticket for ticket in left_out if ticket.landed and ticket.outcome is not Outcome.WAITING]


def _landed_word(history: History) -> str:
    """Which invocation landed a ticket is nothing to the reader, so where some are done, all are."""
    if history.started.kind is RunKind.UNDO:
        return "undone"
    some_were_done = _earlier(history) or any(ticket.outcome is Outcome.DONE for ticket in history.scope)
    return "done" if some_were_done else "accepted"


def _review(history: History) -> ReviewView | None:
    review = history.review
    if review is None:
        return None
    passed_review = history.started.kind is RunKind.REVIEW and _outcome(history) == "done"
    to_fix = tuple(sorted(history.open_findings, key=lambda finding: finding.severity is not Severity.BLOCKER))
    stands_in_the_way = review.verdict is Verdict.RETHINK or any(
        finding.severity is Severity.BLOCKER for finding in to_fix
    )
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
    standing = overview.standing_of(history, ticket)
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
        activity=activity.of_ticket(history, ticket),
        question="" if stored else ticket.question,
        stored=stored,
        commands=controls.commands(ticket),
        started=bool(ticket.spans),
        seconds=busy(history, ticket.spans),
        cost=cost_view(ticket.jobs),
        jobs=tuple(job_view(history, job) for job in ticket.jobs),
        setbacks=tuple(SetbackView(setback.reason, setback.detail) for setback in ticket.setbacks),
        checkpoints=ticket.checkpoints,
        legs=overview.legs(history, ticket),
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


def _word(standing: str, why: FinishReason | None, landed_word: str) -> str:
    if standing == "accepted":
        return landed_word
    return "stopped" if why is FinishReason.STOPPED else standing


def _telling_log(history: History, ticket: TicketHistory) -> Path | None:
    """Of the command that its evidence quotes, if any; otherwise of the last thing that ran."""
    setback = ticket.settled.setback if ticket.settled else None
    if setback and setback.job is not None:
        return history.log(setback.job)
    return history.log(ticket.jobs[-1].start.n) if ticket.jobs else None
