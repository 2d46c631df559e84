"""Correcting a run's result for work that has left the branch since the run counted it as done."""

from dataclasses import dataclass

from frontier.git.repo import Repo
from frontier.ledger.history import History
from frontier.ledger.ticket_history import TicketHistory
from frontier.model.facts import EXIT_CODES, Ended, RunKind, RunOutcome, Started
from frontier.model.instructions import FinishReason, FinishTicket, Outcome
from frontier.presence import holding
from frontier.presence.survey import Survey, survey_run
from frontier.text import join_items


@dataclass(frozen=True)
class BranchSurvey:
    """A survey of landings, with the name of the branch on which it was made."""

    branch: str
    landings: Survey


async def update_history(repo: Repo, history: History) -> None:
    """Update an ended run's history, in memory only, for work that has left the branch since.

    This is for a history that was read from outside. A live run looks for itself, at its end.
    """
    if history.ended and _list_counted(history) and (survey := await survey_branch(repo, history)):
        hold_missing_work(history, survey)


def hold_missing_work(history: History, survey: BranchSurvey) -> None:
    """Update an ended run's history as `update_history` does, by a survey that has been made already."""
    if history.ended and (holds := _find_holds(history, survey.landings, survey.branch)):
        for hold in holds:
            history.apply(history.last_active, hold)
        history.apply(history.last_active, amend_ending(history.ended, holds, history.started.kind))


async def find_tickets_to_hold(repo: Repo, history: History) -> list[FinishTicket]:
    """Return a record that holds each ticket that counts as done, but whose work is not on the run's branch."""
    survey = await survey_branch(repo, history) if _list_counted(history) else None
    return _find_holds(history, survey.landings, survey.branch) if survey else []


async def find_branch(repo: Repo, started: Started) -> tuple[str, str]:
    """Return a run's branch and its tip. For one that was renamed, or merged and deleted, the checkout's stand in."""
    if tip := await repo.branch_tip(started.branch):
        return started.branch, tip
    return await repo.read_head()


async def survey_branch(repo: Repo, history: History) -> BranchSurvey | None:
    """Survey the landings of a run's feature or relay on the run's branch. Return None if there is no commit."""
    branch, tip = await find_branch(repo, history.started)
    return BranchSurvey(branch, await survey_run(repo, history, tip)) if tip else None


def _list_counted(history: History) -> list[TicketHistory]:
    """Return the tickets whose work the run claims to be on its branch."""
    if history.started.kind is RunKind.UNDO:
        return []
    return [ticket for ticket in history.scope if _counts_as_done(ticket)]


def _find_holds(history: History, survey: Survey, branch: str) -> list[FinishTicket]:
    started, counted = history.started, _list_counted(history)
    explain = _explain_relay if started.kind is RunKind.RELAY else _explain_ticket
    reasons = {ticket.planned.ticket: explain(ticket, survey, branch) for ticket in counted}
    holds = []
    for id in filter(reasons.get, reasons):
        if id in history.revisions:  # it has no file in which the user could say that it is not wanted
            holds.append(FinishTicket(id, Outcome.DROPPED))
        else:
            holds.append(FinishTicket(id, Outcome.WAITING, FinishReason.HELD, text=reasons[id]))
    return holds


def amend_ending(ended: Ended, holds: list[FinishTicket], kind: RunKind) -> Ended:
    """Return a run's ending as neither done nor complete, because work is missing. A worse ending stands."""
    held = [hold.ticket for hold in holds if hold.outcome is Outcome.WAITING]
    if not held:
        return ended
    what = "the relay" if kind is RunKind.RELAY else f"ticket {join_items(held)}"
    reason = f"The work of {what} is not on the branch. {ended.reason}".strip()
    if ended.outcome is RunOutcome.DONE:
        return Ended(RunOutcome.WAITING, EXIT_CODES[RunOutcome.WAITING], reason)
    return Ended(ended.outcome, ended.code, reason)


def _counts_as_done(ticket: TicketHistory) -> bool:
    if ticket.outcome is None:  # the run may have been cut off between landing and saying so
        return ticket.landed is not None
    return ticket.outcome in (Outcome.ACCEPTED, Outcome.DONE)


def _explain_relay(relay: TicketHistory, survey: Survey, branch: str) -> str:
    """Return why a relay is held, or "". Only its last landing counts, as earlier ones were for other charters."""
    if relay.landed and relay.landed.merge in survey.absences:
        return holding.explain_held_relay(survey.absences[relay.landed.merge], branch)
    return ""


def _explain_ticket(ticket: TicketHistory, survey: Survey, branch: str) -> str:
    """Return why a ticket is held, or "" if all the work that this run claims is on the branch."""
    id = ticket.planned.ticket
    missing = survey.missing.get(id, [])
    if not missing or _is_dropped(ticket, survey):
        return ""
    deliveries = [*missing, *(delivery for delivery in survey.present if delivery.ticket == id)]
    merge = ticket.landed.merge if ticket.landed else ""
    task = next((d.task for d in deliveries if d.merge and d.merge.id == merge), "")
    if task:  # this run landed only that task
        missing = [delivery for delivery in missing if delivery.task == task]
    if not missing:
        return ""
    return holding.explain_held_ticket(
        missing, survey, branch, closed=any(not delivery.task for delivery in deliveries)
    )


def _is_dropped(ticket: TicketHistory, survey: Survey) -> bool:
    """Return whether the latest run to finish a ticket saw that the user does without it."""
    outcomes = (run.outcomes[ticket.planned.ticket] for run in survey.runs if ticket.planned.ticket in run.outcomes)
    return next(outcomes, None) is Outcome.DROPPED
