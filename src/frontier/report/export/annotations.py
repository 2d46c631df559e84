"""GitHub Actions' annotations: the only lines of frontier's that a runner should obey."""

from frontier.model.reports import Finding, Severity
from frontier.report import display, results_text
from frontier.report.view import RunView, SuiteFindingView, TicketView
from frontier.text import escape_ci_commands, last_lines, one_line

MAX_ANNOTATIONS = 10  # of each kind: GitHub shows no more for a step
_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\n": "%0A"})
_PROPERTY_ESCAPES = _MESSAGE_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})


def render_annotations(run: RunView) -> list[str]:
    """Return an annotation for each failed ticket and open finding, or else for a run that is not done.

    What landed tickets have done to the tests is no failure, so it is told in notices.
    """
    errors, warnings = [], []
    for ticket in run.tickets:
        if ticket.state == "failed":
            message = f"{ticket.reason}\n{last_lines(ticket.detail, 12)}"
            errors.append(
                _annotation("error", message, title=f"Failed: {display.ticket_name(ticket)}", file=ticket.file)
            )
    findings = run.review.to_fix if run.review else ()
    for finding in findings:
        if finding.severity is Severity.BLOCKER:
            errors.append(_finding_annotation("error", finding))
        else:
            warnings.append(_finding_annotation("warning", finding))
    if run.ended and run.outcome != "done" and not errors:
        title = f"{run.heading}: {run.outcome}"
        if run.outcome == "waiting":
            warnings.insert(0, _annotation("warning", run.reason, title=title))
        else:
            errors.append(_annotation("error", run.reason, title=title))
    notices = [_test_finding_annotation(ticket, finding) for ticket, finding in results_text.landed_findings(run)]
    return errors[:MAX_ANNOTATIONS] + warnings[:MAX_ANNOTATIONS] + notices[:MAX_ANNOTATIONS]


def _test_finding_annotation(ticket: TicketView, finding: SuiteFindingView) -> str:
    message = f"{results_text.describe_finding_with_tests(finding)}\n{results_text.describe_ruling(finding)}"
    title = f"{results_text.FINDINGS_TITLE}: {display.ticket_name(ticket)}"
    return _annotation("notice", message, title=title, file=ticket.file)


def _finding_annotation(kind: str, finding: Finding) -> str:
    line = str(finding.line) if finding.file and finding.line else ""
    return _annotation(kind, f"{finding.text}\n{finding.belongs}", title="Review finding", file=finding.file, line=line)


def _annotation(kind: str, message: str, **properties: str) -> str:
    given = (
        f"{key}={escape_ci_commands(one_line(value, 500)).translate(_PROPERTY_ESCAPES)}"
        for key, value in properties.items()
        if value
    )
    return f"::{kind} {','.join(given)}::{escape_ci_commands(message).strip()[:4000].translate(_MESSAGE_ESCAPES)}"
