"""The pull request's body: the issues that it closes, and the run's summary."""

from frontier.forge.description import truncate
from frontier.text import pluralize

MAX_BYTES = 65_000  # with the markers around it, this still fits in a description
MAX_ISSUE_BYTES = 30_000
_TRUNCATION_NOTE = "*The rest is left out for length. The HTML report has all of it.*\n"


def compose(issues: list[str], summary: str) -> str:
    """Return the pull request's body: a `Closes` line for each issue, then as much of the summary as fits.

    A squash drops the merges' own `Closes` lines. Here they come first, where nothing can hide or cut them.
    """
    closing = ""
    for n, issue in enumerate(issues):
        if len(closing.encode()) > MAX_ISSUE_BYTES:
            closing += f"\n*{pluralize(len(issues) - n, 'more issue')} did not fit here. A squash leaves those open.*\n"
            break
        closing += f"Closes {issue}\n"
    closing += "\n" if closing else ""
    return closing + truncate(summary, MAX_BYTES - len(closing.encode()), _TRUNCATION_NOTE)
