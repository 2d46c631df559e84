"""What the tests did: in one command, in a ticket that has landed, and to the run's known failures."""

import itertools

from frontier.ledger.history import History
from frontier.ledger.ticket_history import CandidateHistory, JobHistory
from frontier.model.facts import CommandExited
from frontier.report.view import FailuresView, KnownFailuresView, SuiteFindingView


def build_failures(job: JobHistory) -> FailuresView:
    """Return the tests that have made a command red. Nothing makes a cross-check red."""
    if job.is_cross_check or not isinstance(job.end, CommandExited) or not job.end.tests:
        return FailuresView()
    return FailuresView(job.end.tests.failures, job.end.tests.total_failures)


def build_findings(candidate: CandidateHistory) -> tuple[SuiteFindingView, ...]:
    """Return the findings about a candidate's tests, each with the judge's evidence if a judge ruled."""
    findings = candidate.tests.findings if candidate.tests else ()
    evidence = itertools.chain((ruling.evidence for ruling in candidate.rulings_on_tests), itertools.repeat(None))
    return tuple(SuiteFindingView(finding.kind, finding.tests, finding.total, next(evidence)) for finding in findings)


def build_known_failures(history: History) -> KnownFailuresView | None:
    """Return how many tests were excused at the start and how many still are, or None if none ever was."""
    known = history.known_failures
    if known is None or not known.tests:
        return None
    # If the latest invocation began on that commit, they were found after whatever earlier invocations landed.
    since = history.began if known.commit == history.started.tip else 0
    counts = [
        candidate.tests.excused
        for ticket in history.tickets.values()
        if (candidate := ticket.landed_candidate) and candidate.tests and ticket.spans[-1].began >= since
    ]
    # No landing adds to the known failures, so the last one has the fewest.
    remaining = min(counts, default=None)
    return KnownFailuresView(sum(times for _, times in known.tests), remaining)
