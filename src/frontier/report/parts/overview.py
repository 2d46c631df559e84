"""Where a run and its tickets stand, for both the whole view and the live one."""

from collections import Counter
from collections.abc import Iterable

from frontier.ledger.history import History
from frontier.ledger.ticket_history import TicketHistory
from frontier.model.events import Step
from frontier.model.facts import RunKind
from frontier.report import words
from frontier.report.parts.figures import latest
from frontier.report.view import PauseView
from frontier.text import one_line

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


def heading(history: History) -> str:
    started = history.started
    if started.kind is RunKind.REVIEW:
        return one_line(f"review of {started.branch or 'HEAD'}")
    if started.kind is RunKind.UNDO:
        return one_line(f"undo in {started.name} on {started.branch}")
    if started.kind is RunKind.DRAFT:
        return one_line(f"draft of {started.name}")
    if started.kind is RunKind.RELAY:
        return one_line(f"relay {started.name} on {started.branch}")
    return one_line(f"{started.name} on {started.branch}")


def shown(history: History) -> list[TicketHistory]:
    """The latest invocation's tickets, and the rounds of review fixes that it tried or that have landed."""
    return [t for t in history.tickets.values() if t.in_scope or (t.plan.fix_round and t.landed)]


def standing_of(history: History, ticket: TicketHistory) -> str:
    if ticket.outcome:
        return ticket.outcome.value
    if not history.ended:
        return "running" if ticket.stage else "pending"
    if not ticket.spans or ticket.spans[-1].began < history.began:
        return "pending"
    return "accepted" if ticket.landed else "stopped"  # cut off between landing and saying so


def tally(standings: Iterable[str]) -> dict[str, int]:
    counts = Counter(standings)
    return {standing: counts[standing] for standing in words.TONES if counts[standing]}


def pauses(history: History) -> tuple[PauseView, ...]:
    if history.ended:
        return ()
    now = latest(history)
    return tuple(PauseView(p.agent, p.until, p.until - now, p.why) for p in history.pauses.values() if p.until > now)


def elapsed(history: History) -> float:
    return history.seconds_before + latest(history) - history.began


def legs(history: History, ticket: TicketHistory) -> int | None:
    """How many legs have reported, or None if it is not a relay."""
    return len(ticket.reports(ticket.plan.role)) if history.started.kind is RunKind.RELAY else None
