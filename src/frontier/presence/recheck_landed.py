"""Correcting a run's result for work that has left the branch since the run counted it as done."""

from frontier.git.repo import Repo
from frontier.ledger.history import History
from frontier.ledger.ticket_history import TicketHistory
from frontier.model.facts import EXIT_CODES, Ended, RunKind, RunOutcome
from frontier.model.instructions import FinishReason, FinishTicket, Outcome
from frontier.presence import holding, survey
from frontier.presence.survey import Survey
from frontier.text import listed


async def correct(repo: Repo, history: History) -> None:
    """For a history that was read from outside. Its ledger stays as it is. A live run looks for itself, at its end."""
    if history.ended and (settles := await withdrawals(repo, history)):
        for settle in settles:
            history.apply(history.last, settle)
        history.apply(history.last, amended(history.ended, settles, history.started.kind))


async def withdrawals(repo: Repo, history: History) -> list[FinishTicket]:
    """One for each ticket in scope that counts as done, and whose work is not on the run's branch."""
    started = history.started
    counted = [ticket for ticket in history.scope if _counts_as_done(ticket)]
    if not counted or started.kind is RunKind.UNDO:
        return []
    branch, tip = started.branch, await repo.tip(started.branch)
    if not tip:  # it was renamed, or merged and deleted
        branch, tip = await repo.checked_out()
    if not tip:
        return []
    found = await survey.of_run(repo, history, tip)
    why = _why_relay_waits if started.kind is RunKind.RELAY else _why_ticket_waits
    reasons = {ticket.plan.ticket: why(ticket, found, branch) for ticket in counted}
    return [
        FinishTicket(id, Outcome.WAITING, FinishReason.HELD, text=reason) for id, reason in reasons.items() if reason
    ]


def amended(ended: Ended, settles: list[FinishTicket], kind: RunKind) -> Ended:
    """The run is no longer done, nor complete. A worse ending stands."""
    what = "the relay" if kind is RunKind.RELAY else f"ticket {listed([settle.ticket for settle in settles])}"
    reason = f"The work of {what} is not on the branch. {ended.reason}".strip()
    if ended.outcome is RunOutcome.DONE:
        return Ended(RunOutcome.WAITING, EXIT_CODES[RunOutcome.WAITING], reason)
    return Ended(ended.outcome, ended.code, reason)


def _counts_as_done(ticket: TicketHistory) -> bool:
    if ticket.outcome is None:  # it may have been cut off between landing and saying so
        return ticket.landed is not None
    return ticket.outcome in (Outcome.ACCEPTED, Outcome.DONE)


def _why_relay_waits(relay: TicketHistory, found: Survey, branch: str) -> str:
    """Earlier landings were for other charters."""
    if relay.landed and relay.landed.merge in found.gone:
        return holding.why_relay_waits(found.gone[relay.landed.merge], branch)
    return ""


def _why_ticket_waits(ticket: TicketHistory, found: Survey, branch: str) -> str:
    id = ticket.plan.ticket
    missing = found.missing.get(id, [])
    if not missing or _is_dropped(ticket, found):
        return ""
    deliveries = [*missing, *(delivery for delivery in found.present if delivery.ticket == id)]
    merge = ticket.landed.merge if ticket.landed else ""
    task = next((d.task for d in deliveries if d.merge and d.merge.id == merge), "")
    if task:  # this run claims no more than that
        missing = [delivery for delivery in missing if delivery.task == task]
    if not missing:
        return ""
    return holding.why_ticket_waits(missing, found, branch, closed=any(not delivery.task for delivery in deliveries))


def _is_dropped(ticket: TicketHistory, found: Survey) -> bool:
    """Whether a later run has seen that the user does without it."""
    outcomes = (run.outcomes[ticket.plan.ticket] for run in found.runs if ticket.plan.ticket in run.outcomes)
    return next(outcomes, None) is Outcome.DROPPED
