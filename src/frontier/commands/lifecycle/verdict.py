"""What the last review means for the end of a command."""

from frontier.ledger.history import History
from frontier.model.instructions import Outcome
from frontier.model.reports import Severity, Verdict
from frontier.text import pluralize


def why_it_fails(history: History) -> str:
    """Or "" if it does not."""
    last = history.review
    if last is None:
        return ""
    if last.void:
        return f"The review is void. {last.void[0]}"
    blockers = [finding for finding in last.open_findings if finding.severity is Severity.BLOCKER]
    if blockers and last.verdict is not Verdict.RETHINK:
        return pluralize(len(blockers), "blocking finding remains.", "blocking findings remain.")
    return ""


def why_it_waits(history: History) -> str:
    """Or "" if it needs nobody."""
    if history.review and history.review.verdict is Verdict.RETHINK:
        return "The review asks for a major rethink. Nothing was sent to be fixed."
    if history.review and not history.review.findings_to_fix:  # other work has mended what a fix worker waits with
        return ""
    for ticket in history.tickets.values():
        if ticket.in_scope and ticket.planned.fix_round and ticket.outcome is Outcome.WAITING:
            return ticket.reason
    return ""
