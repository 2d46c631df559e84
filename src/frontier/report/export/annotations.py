"""GitHub Actions' annotations: the only lines of frontier's that a runner should obey."""

from frontier.model.reports import Finding, Severity
from frontier.report import words
from frontier.report.view import RunView
from frontier.text import inert, last_lines, one_line

MOST = 10  # of each kind: GitHub shows no more for a step
_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_PROPERTY = _MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def annotations(run: RunView) -> list[str]:
    errors, warnings = [], []
    for ticket in run.tickets:
        if ticket.standing == "failed":
            message = f"{ticket.reason}\n{last_lines(ticket.detail, 12)}"
            errors.append(_command("error", message, title=f"Failed: {words.ticket_name(ticket)}", file=ticket.file))
    findings = run.review.to_fix if run.review else ()
    for finding in findings:
        if finding.severity is Severity.BLOCKER:
            errors.append(_finding("error", finding))
        else:
            warnings.append(_finding("warning", finding))
    if run.ended and run.outcome != "done" and not errors:
        title = f"{run.heading}: {run.outcome}"
        if run.outcome == "waiting":
            warnings.insert(0, _command("warning", run.reason, title=title))
        else:
            errors.append(_command("error", run.reason, title=title))
    return errors[:MOST] + warnings[:MOST]


def _finding(kind: str, finding: Finding) -> str:
    line = str(finding.line) if finding.file and finding.line else ""
    return _command(kind, f"{finding.text}\n{finding.belongs}", title="Review finding", file=finding.file, line=line)


def _command(kind: str, message: str, **properties: str) -> str:
    given = (f"{key}={inert(one_line(value, 500)).translate(_PROPERTY)}" for key, value in properties.items() if value)
    return f"::{kind} {','.join(given)}::{inert(message).strip()[:4000].translate(_MESSAGE)}"
