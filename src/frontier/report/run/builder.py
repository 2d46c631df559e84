"""Building the view of a run from its history."""

from pathlib import Path

from msgspec import structs

from frontier.ledger.history import History
from frontier.ledger.ticket_history import CandidateHistory, TicketHistory
from frontier.model.facts import RunKind
from frontier.model.instructions import FinishReason, Outcome
from frontier.model.reports import Severity, Verdict
from frontier.model.results import NewTests
from frontier.report import stored_runs
from frontier.report.run import activity, flakes, overview, remarks, results
from frontier.report.run.final_commands import suggest_final_commands
from frontier.report.run.jobs import build_job_view
from frontier.report.run.local_paths import local_path_aliases
from frontier.report.run.needs import find_needs, find_next_step
from frontier.report.run.overview import short_id
from frontier.report.run.shares import build_shares
from frontier.report.run.steering import SteeringAdvice, questions_behind_undo
from frontier.report.run.timeline import build_timeline
from frontier.report.run.usage import build_cost_view, busy_seconds
from frontier.report.view import (
    FileView,
    QuestionView,
    ReviewView,
    RunView,
    SetbackView,
    TicketView,
)


def build_run_view(history: History) -> RunView:
    """Return everything that a report shows about a run."""
    return add_advice(build_run_facts(history), history)


def add_advice(run: RunView, history: History) -> RunView:
    """Return the view with what follows from its facts: what needs the user, and what to type next."""
    return structs.replace(add_needs(run), final_commands=suggest_final_commands(history))


def add_needs(run: RunView) -> RunView:
    """Return the view with what needs the user, and the command that carries on. Neither asks git."""
    return structs.replace(run, needs=find_needs(run), next_step=find_next_step(run))


def build_run_facts(history: History) -> RunView:
    """Return the view of a run, as yet with no advice."""
    started, ended = history.started, history.ended
    run_flag = stored_runs.run_flag(history.directory)
    steering = SteeringAdvice(history)
    questions = steering.open_questions()
    landed_label = _landed_label(history)
    scope, fix_rounds = [], []
    for ticket in overview.shown_tickets(history):
        view = build_ticket(history, ticket, steering, landed_label)
        if ticket.planned.fix_round:
            fix_rounds.append(view)
        else:
            scope.append(view)
    return RunView(
        number=stored_runs.run_number(history.directory),
        run_flag=run_flag,
        report_flag=run_flag,
        kind=started.kind,
        name=started.name,
        branch=started.branch,
        heading=overview.run_heading(history),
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
        last_active=history.last_active,
        seconds=overview.elapsed_seconds(history),
        cost=build_cost_view(history.jobs.values()),
        tickets=(*scope, *fix_rounds),
        scope=tuple(scope),
        fix_rounds=tuple(fix_rounds),
        earlier=tuple(build_ticket(history, ticket, steering, landed_label) for ticket in _landed_earlier(history)),
        questions=(*questions, *questions_behind_undo(history)),
        tally=overview.count_states(ticket.state_label for ticket in scope),
        run_jobs=activity.build_run_job_rows(history),
        pauses=overview.active_pauses(history),
        review=build_review(history),
        notices=tuple(history.notices),
        flakes=flakes.build_flakes(history),
        known_failures=results.build_known_failures(history),
        shares=build_shares(history),
        timeline=build_timeline(history),
        path_aliases=local_path_aliases(history),
    )


def _outcome(history: History) -> str:
    return history.ended.outcome if history.ended else "running"


def _headline(history: History, questions: tuple[QuestionView, ...]) -> str:
    """Return the reason for the run's end, unless the run waited only for answers and all are now stored."""
    if not history.ended:
        return ""
    answered = questions and all(question.stored_request for question in questions)
    halted = any(
        ticket.finished and ticket.finished.why in (FinishReason.HALTED, FinishReason.OUTAGE)
        for ticket in history.scope
    )
    if answered and not halted and _outcome(history) == "waiting":
        return "No question waits for you now."
    return history.ended.reason


def _landed_earlier(history: History) -> list[TicketHistory]:
    """Return the tickets that an earlier invocation landed, and that the latest one left out."""
    left_out = (t for t in history.tickets.values() if not t.in_scope and not t.planned.fix_round)
    return [ticket for ticket in left_out if ticket.landed and ticket.outcome is not Outcome.WAITING]


def _landed_label(history: History) -> str:
    """Return what to call a landed ticket: "accepted", "done" or "undone".

    The reader does not care which invocation landed a ticket, so where some are done, all are.
    """
    if history.started.kind is RunKind.UNDO:
        return "undone"
    some_were_done = _landed_earlier(history) or any(ticket.outcome is Outcome.DONE for ticket in history.scope)
    return "done" if some_were_done else "accepted"


def build_review(history: History) -> ReviewView | None:
    """Return the view of the run's latest review, or None if it has had none."""
    review = history.review
    if review is None:
        return None
    passed_review = history.started.kind is RunKind.REVIEW and _outcome(history) == "done"
    to_fix = tuple(sorted(history.open_findings, key=lambda finding: finding.severity is not Severity.BLOCKER))
    is_blocking = review.verdict is Verdict.RETHINK or any(finding.severity is Severity.BLOCKER for finding in to_fix)
    return ReviewView(
        verdict=review.verdict,
        current=passed_review or not history.is_review_outdated,
        round=review.round,
        hash=review.hash,
        base_ref=review.base_ref,
        base=review.base,
        head=review.head,
        findings=review.findings,
        to_fix=to_fix,
        minor=() if is_blocking else to_fix,
        fixed=tuple(review.fixed_findings),
        void=review.void,
    )


def build_ticket(history: History, ticket: TicketHistory, steering: SteeringAdvice, landed_label: str) -> TicketView:
    """Return the view of one of a run's tickets. If it has been accepted, it is called `landed_label`."""
    plan = ticket.planned
    state = overview.ticket_state(history, ticket)
    why = ticket.finished.why if ticket.finished else None
    stored = steering.describe_stored_request(ticket)
    landing = None if ticket.outcome is Outcome.WAITING else ticket.landed  # the work may have left the branch
    candidate = ticket.landed_candidate if landing else None
    return TicketView(
        id=plan.ticket,
        short_id=short_id(ticket),
        title=plan.title,
        file=plan.file,
        blocked_by=plan.blocked_by,
        is_follow_up=bool(plan.fix_round) or plan.ticket in history.revisions,
        state=state,
        state_label=_state_label(state, why, landed_label),
        stage=ticket.stage or "",
        why=why,
        reason=ticket.reason,
        detail=ticket.detail,
        log=_most_relevant_log(history, ticket),
        activity=activity.build_ticket_row(history, ticket),
        question="" if stored else ticket.question,
        stored_request=stored,
        commands=steering.retry_commands(ticket),
        started=bool(ticket.spans),
        seconds=busy_seconds(history, ticket.spans),
        cost=build_cost_view(ticket.jobs),
        jobs=tuple(build_job_view(history, job) for job in ticket.jobs),
        setbacks=tuple(SetbackView(setback.reason, setback.detail) for setback in ticket.setbacks),
        checkpoints=ticket.checkpoints,
        legs=overview.count_legs(history, ticket),
        branch=ticket.branch,
        worktree=ticket.worktree.worktree if ticket.worktree else "",
        kept=ticket.why_kept,
        head=ticket.head,
        landed=landing is not None,
        merge=landing.merge if landing else "",
        dissent=landing.dissent if landing else "",
        files=tuple(FileView(file.path, file.added, file.deleted) for file in ticket.files),
        checks=tuple((file.path, file.how) for file in ticket.landed_checks),
        leftovers=ticket.landed_leftovers,
        set_aside=tuple(ticket.set_aside),
        criteria=ticket.criteria,
        new_tests=_new_tests(history, candidate),
        test_findings=results.build_findings(candidate) if candidate else (),
        summaries=remarks.find_summaries(ticket),
        remarks=remarks.find_remarks(history, ticket),
    )


def _new_tests(history: History, landed: CandidateHistory | None) -> NewTests | None:
    """Return the new tests of a landed candidate, if they are known. They say nothing about an undo."""
    if landed is None or landed.tests is None or history.started.kind is RunKind.UNDO:
        return None
    return landed.tests.new_tests


def _state_label(state: str, why: FinishReason | None, landed_label: str) -> str:
    """Return the word that people read for a ticket's state."""
    if state == "accepted":
        return landed_label
    return "stopped" if why is FinishReason.STOPPED else state


def _most_relevant_log(history: History, ticket: TicketHistory) -> Path | None:
    """Return the log of the command that the ticket's evidence quotes, or else of the ticket's last job."""
    setback = ticket.finished.setback if ticket.finished else None
    if setback and setback.job is not None:
        return history.log_path(setback.job)
    return history.log_path(ticket.jobs[-1].start.n) if ticket.jobs else None
