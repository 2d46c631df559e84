"""The pull request's body: the issues that it closes, and the run's summary."""

import re
from collections.abc import Iterable

from frontier.forge.description import truncate
from frontier.git.repo import Repo
from frontier.model.facts import Started
from frontier.presence import survey
from frontier.text import pluralize

MAX_BYTES = 65_000  # with the markers around it, this still fits in a description
MAX_ISSUE_BYTES = 30_000
_CLOSES = re.compile(r"^Closes ((?:[\w.-]+/[\w.-]+)?#\d+)$", re.MULTILINE)
_TRUNCATION_NOTE = "*The rest is left out for length. The HTML report has all of it.*\n"


async def find_closed_issues(repo: Repo, run: Started, tip: str, bases: Iterable[str]) -> list[str]:
    """Return the issues closed by the feature's merges that `tip` has, and the commits `bases` lack.

    A merge counts whichever job landed it, unless the merge has been undone.
    """
    surveyed = await survey.survey_landings(repo, run.kind, run.name, [], tip)
    on_base = (f"^{commit}" for commit in bases)
    new = set((await repo.run_text("rev-list", "--merges", tip, *on_base, "--")).split())
    merges = [delivery.merge for delivery in reversed(surveyed.present) if delivery.merge and delivery.merge.id in new]
    return list(dict.fromkeys(issue for merge in merges for issue in _CLOSES.findall(merge.message)))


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
