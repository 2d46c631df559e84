"""How much a ticket may cost before it is given up. These functions only read its attempt."""

from frontier.model.events import CHECKPOINTS, Cause, Setback, Step
from frontier.model.instructions import FinishReason, FinishTicket, Outcome, SendBack
from frontier.schedule.ticket import MOST_CHECKPOINTS, ScheduledTicket

OBJECTION_ROUNDS = 2
FOLLOWED_UP = (Cause.VOID, Cause.REFUSED, Cause.RED, Cause.UNMET)  # each of these uses a follow-up


def send_back_or_finish(ticket: ScheduledTicket, setback: Setback, follow_ups: int) -> SendBack | FinishTicket:
    """Decide what follows from a setback that counts against a ticket."""
    spec, attempt, cause = ticket.spec, ticket.attempt, setback.cause
    if cause in (Cause.WAIT, Cause.HALT):
        return FinishTicket(ticket.id, Outcome.WAITING, FinishReason.SETBACK, setback)
    if cause is Cause.QUESTION:
        return FinishTicket(ticket.id, Outcome.WAITING, FinishReason.QUESTION, setback)
    if not spec.has_worker and cause is not Cause.CONFLICT:
        return give_up(ticket, setback)
    if _is_deadlock(ticket, setback):
        return FinishTicket(ticket.id, Outcome.WAITING, FinishReason.DEADLOCK, setback, used_up=spec.asks_for_help)
    if cause is Cause.STALLED and attempt.setback_to_answer and attempt.setback_to_answer.cause is Cause.STALLED:
        return give_up(ticket, setback, FinishReason.STALLED)
    if cause in CHECKPOINTS and _times_charged(ticket, CHECKPOINTS) >= spec.checkpoints:
        return give_up(ticket, setback, FinishReason.UNFINISHED)
    if cause in FOLLOWED_UP and not attempt.is_excused(cause) and _times_charged(ticket, FOLLOWED_UP) >= follow_ups:
        return give_up(ticket, setback)
    if cause is Cause.FATAL:
        return give_up(ticket, setback)
    return SendBack(setback)


def give_up(ticket: ScheduledTicket, setback: Setback, why: FinishReason = FinishReason.SETBACK) -> FinishTicket:
    """Return the instruction that ends a ticket's attempt. The ticket fails, unless it is one that asks for help."""
    is_stuck = setback.cause in (Cause.TRIAGE, *CHECKPOINTS)
    has_no_verdict = setback.cause is Cause.FATAL and setback.step in (Step.JUDGE, Step.REVIEW)
    return FinishTicket(
        ticket.id,
        Outcome.WAITING if is_stuck and ticket.spec.asks_for_help else Outcome.FAILED,
        why,
        setback,
        agents=ticket.spec.checkpoints + 1 if why is FinishReason.UNFINISHED else 0,
        used_up=True,
        work_stands=has_no_verdict or ticket.attempt.catching_up is not None,
    )


def worker_prevails(ticket: ScheduledTicket, setback: Setback, touches_sensitive: bool) -> bool:
    """Return whether a candidate goes on over its reviewer's third objection.

    Sensitive code does so only if the user is asked before it lands.
    """
    is_sensitive = ticket.spec.sensitive or touches_sensitive
    return _is_deadlock(ticket, setback) and (not is_sensitive or Step.APPROVE in ticket.spec.steps)


def may_call_resolver(ticket: ScheduledTicket, follow_ups: int) -> bool:
    """Return whether the ticket's present conflict may have one more resolver."""
    causes = [setback.cause for setback in ticket.attempt.resolver_setbacks]
    return causes.count(Cause.ONE_SIDED) <= follow_ups and causes.count(Cause.UNRESOLVED) <= MOST_CHECKPOINTS


def _is_deadlock(ticket: ScheduledTicket, setback: Setback) -> bool:
    """Return whether the setback is the reviewer's third objection."""
    return setback.cause is Cause.OBJECTION and ticket.attempt.charged[Cause.OBJECTION] >= OBJECTION_ROUNDS


def _times_charged(ticket: ScheduledTicket, causes: tuple[Cause, ...]) -> int:
    """Return how often this attempt has been sent back for one of these causes."""
    return sum(ticket.attempt.charged[cause] for cause in causes)
