"""Where a run and its tickets stand, for both the whole view and the live one."""

from collections import Counter
from collections.abc import Iterable

from frontier.ledger.history import History
from frontier.ledger.ticket_history import TicketHistory
from frontier.model.events import Step
from frontier.model.facts import RunKind, Started
from frontier.report import display
from frontier.report.run.usage import current_time
from frontier.report.view import PauseView
from frontier.text import one_line

STAGE_LABELS: dict[str, str] = {
    Step.WORK: "working",
    Step.MERGE: "merging",
    Step.TEST: "testing",
    Step.CONTROL: "control",
    Step.AS_BUILT: "as built",
    Step.INSPECT: "inspecting",
    Step.JUDGE: "judging",
    Step.REVIEW: "in review",
    Step.APPROVE: "asking you",
    Step.LAND: "landing",
    Step.HOLD: "holding",
}


def run_heading(history: History) -> str:
    """Return the run's title, such as "cart on main"."""
    return describe_run(history.started)


def describe_run(started: Started) -> str:
    """Return the title of the run that began so."""
    if started.kind is RunKind.REVIEW:
        return one_line(f"review of {started.branch or 'HEAD'}")
    if started.kind is RunKind.UNDO:
        return one_line(f"undo in {started.name} on {started.branch}")
    if started.kind is RunKind.DRAFT:
        return one_line(f"draft of {started.name}")
    if started.kind is RunKind.RELAY:
        return one_line(f"relay {started.name} on {started.branch}")
    return one_line(f"{started.name} on {started.branch}")


def shown_tickets(history: History) -> list[TicketHistory]:
    """Return the latest invocation's tickets, and the rounds of review fixes that it tried or that have landed."""
    return [t for t in history.tickets.values() if t.in_scope or (t.planned.fix_round and t.landed)]


def short_id(ticket: TicketHistory) -> str:
    """Return a ticket's id for a narrow column."""
    id = one_line(ticket.planned.ticket)
    return id.removeprefix("review-") if ticket.planned.fix_round else id


def ticket_state(history: History, ticket: TicketHistory) -> str:
    """Return the ticket's outcome or, while it has none, "running", "pending" or "stopped"."""
    if ticket.outcome:
        return ticket.outcome.value
    if not history.ended:
        return "running" if ticket.stage else "pending"
    if not ticket.spans or ticket.spans[-1].began < history.began:
        return "pending"
    return "accepted" if ticket.landed else "stopped"  # cut off between landing and saying so


def count_states(states: Iterable[str]) -> dict[str, int]:
    """Return how many tickets are in each state, in the order in which states are shown."""
    counts = Counter(states)
    return {state: counts[state] for state in display.STATE_STYLES if counts[state]}


def active_pauses(history: History) -> tuple[PauseView, ...]:
    """Return the agents' pauses that are still in force."""
    if history.ended:
        return ()
    now = current_time(history)
    return tuple(PauseView(p.agent, p.until, p.until - now, p.why) for p in history.pauses.values() if p.until > now)


def elapsed_seconds(history: History) -> float:
    """Return the run's time over all its invocations."""
    return history.seconds_before + current_time(history) - history.began


def count_legs(history: History, ticket: TicketHistory) -> int | None:
    """Return how many legs of a relay have reported, or None if the run is not a relay."""
    return len(ticket.reports(ticket.planned.role)) if history.started.kind is RunKind.RELAY else None
