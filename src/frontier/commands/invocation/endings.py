"""How an invocation ends: its last record, and what the last review means for that."""

from frontier.ledger.history import History
from frontier.model.facts import EXIT_CODES, Ended, RunOutcome
from frontier.model.instructions import Outcome
from frontier.model.reports import Severity, Verdict
from frontier.text import pluralize


def make_ended(outcome: RunOutcome, reason: str = "", complete: bool = False) -> Ended:
    """Return the record that ends an invocation. A `complete` run is never carried on."""
    return Ended(outcome, EXIT_CODES[outcome], reason, complete)


def why_review_fails(history: History) -> str:
    """Return why the last review makes the command fail, or ""."""
    last = history.review
    if last is None:
        return ""
    if last.void:
        return f"The review is void. {last.void[0]}"
    blockers = [finding for finding in last.open_findings if finding.severity is Severity.BLOCKER]
    if blockers and last.verdict is not Verdict.RETHINK:
        return pluralize(len(blockers), "blocking finding remains.", "blocking findings remain.")
    return ""


def why_review_waits(history: History) -> str:
    """Return why the last review makes the command wait for the user, or ""."""
    if history.review and history.review.verdict is Verdict.RETHINK:
        return "The review asks for a major rethink. Nothing was sent to be fixed."
    if history.review and not history.review.findings_to_fix:  # other work has mended what a fix worker waits with
        return ""
    for ticket in history.tickets.values():
        if ticket.in_scope and ticket.planned.fix_round and ticket.outcome is Outcome.WAITING:
            return ticket.reason
    return ""
