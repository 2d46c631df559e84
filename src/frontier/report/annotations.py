"""GitHub Actions' annotations: the only lines of frontier's that a runner should obey."""

from collections.abc import Iterator

from frontier.ledger.history import History
from frontier.report import words
from frontier.report.needs import name
from frontier.text import inert, last_lines, one_line

MOST = 10  # of each kind: GitHub shows no more for a step
_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_PROPERTY = _MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def annotations(history: History) -> list[str]:
    found = list(_each(history))
    errors, warnings = ([line for line in found if line.startswith(f"::{kind}")] for kind in ("error", "warning"))
    if (ended := history.ended) and ended.outcome != "done" and not errors:
        title = f"{words.heading(history)}: {ended.outcome}"
        kind, lines = ("warning", warnings) if ended.outcome == "waiting" else ("error", errors)
        lines.insert(0, _command(kind, ended.reason, title=title))
    return errors[:MOST] + warnings[:MOST]


def _each(history: History) -> Iterator[str]:
    for ticket in words.shown(history):
        if ticket.outcome == "failed":
            message = f"{ticket.reason}\n{last_lines(ticket.detail, 12)}"
            yield _command("error", message, title=f"Failed: {name(ticket)}", file=ticket.plan.file)
    for finding in words.fix_list(history):
        kind, line = (
            "error" if finding.severity == "blocker" else "warning",
            str(finding.line or "") * bool(finding.file),
        )
        yield _command(kind, f"{finding.text}\n{finding.belongs}", title="Review finding", file=finding.file, line=line)


def _command(kind: str, message: str, **properties: str) -> str:
    given = (f"{key}={inert(one_line(value, 500)).translate(_PROPERTY)}" for key, value in properties.items() if value)
    return f"::{kind} {','.join(given)}::{inert(message).strip()[:4000].translate(_MESSAGE)}"
