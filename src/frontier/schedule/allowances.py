"""How much a ticket may cost before it is given up. Each function reads a try, and changes nothing."""

from frontier.model.events import CHECKPOINTS, Cause, Setback, Step
from frontier.model.instructions import FinishReason, FinishTicket, Outcome, SendBack
from frontier.schedule.nodes import MOST_CHECKPOINTS, TicketSpec
from frontier.schedule.state import Attempt

OBJECTION_ROUNDS = 2
FOLLOWED_UP = (Cause.VOID, Cause.REFUSED, Cause.RED, Cause.UNMET)


def decide(node: TicketSpec, current: Attempt, setback: Setback, follow_ups: int) -> SendBack | FinishTicket:
    """What follows from a setback that counts."""
    cause = setback.cause
    if cause in (Cause.WAIT, Cause.HALT):
        return FinishTicket(node.id, Outcome.WAITING, FinishReason.SETBACK, setback)
    if cause is Cause.QUESTION:
        return FinishTicket(node.id, Outcome.WAITING, FinishReason.QUESTION, setback)
    if not node.has_worker and cause is not Cause.CONFLICT:
        return give_up(node, current, setback)
    if is_deadlock(current, setback):
        return FinishTicket(node.id, Outcome.WAITING, FinishReason.DEADLOCK, setback, used_up=node.asks_for_help)
    if cause is Cause.STALLED and current.after and current.after.cause is Cause.STALLED:
        return give_up(node, current, setback, FinishReason.STALLED)
    if cause in CHECKPOINTS and _used(current, CHECKPOINTS) >= node.checkpoints:
        return give_up(node, current, setback, FinishReason.UNFINISHED)
    if cause in FOLLOWED_UP and not current.is_excused(cause) and _used(current, FOLLOWED_UP) >= follow_ups:
        return give_up(node, current, setback)
    if cause is Cause.FATAL:
        return give_up(node, current, setback)
    return SendBack(setback)


def give_up(
    node: TicketSpec, current: Attempt, setback: Setback, why: FinishReason = FinishReason.SETBACK
) -> FinishTicket:
    is_stuck = setback.cause in (Cause.TRIAGE, *CHECKPOINTS)
    no_verdict = setback.cause is Cause.FATAL and setback.step in (Step.JUDGE, Step.REVIEW)
    return FinishTicket(
        node.id,
        Outcome.WAITING if is_stuck and node.asks_for_help else Outcome.FAILED,
        why,
        setback,
        agents=node.checkpoints + 1 if why is FinishReason.UNFINISHED else 0,
        used_up=True,
        work_stands=no_verdict or current.catching_up,
    )


def is_deadlock(current: Attempt, setback: Setback) -> bool:
    return setback.cause is Cause.OBJECTION and current.counted[Cause.OBJECTION] >= OBJECTION_ROUNDS


def worker_prevails(node: TicketSpec, current: Attempt, setback: Setback, touches_sensitive: bool) -> bool:
    """Sensitive code lands over an objection only if the user is asked first."""
    sensitive = node.sensitive or touches_sensitive
    return is_deadlock(current, setback) and (not sensitive or Step.APPROVE in node.steps)


def may_resolve(current: Attempt, follow_ups: int) -> bool:
    causes = [setback.cause for setback in current.resolver_setbacks]
    return causes.count(Cause.ONE_SIDED) <= follow_ups and causes.count(Cause.UNRESOLVED) <= MOST_CHECKPOINTS


def _used(current: Attempt, causes: tuple[Cause, ...]) -> int:
    return sum(current.counted[cause] for cause in causes)
