"""The pull request's body: the issues that it closes, and the run's summary."""

import re

from frontier.ci import remote
from frontier.git.repo import Repo
from frontier.model.facts import Started
from frontier.presence import survey
from frontier.text import count

LONGEST = 65_000  # bytes; GitHub refuses more than 65,536 characters
FOR_ISSUES = 30_000
_CLOSES = re.compile(r"^Closes ((?:[\w.-]+/[\w.-]+)?#\d+)$", re.MULTILINE)
_CUT = "*The rest is left out for length. `report.html`, among the job's artifacts, has all of it.*\n"


async def closed_issues(repo: Repo, run: Started, base: str) -> list[str]:
    """From the feature's merges that `base` lacks, in whichever job they landed, unless they have been undone."""
    tip = await repo.tip(run.branch)
    found = await survey.take(repo, run.kind, run.name, [], tip)
    on_base = [f"^{commit}"] if (commit := remote.pushed(base)) else []
    new = set((await repo.text("rev-list", "--merges", tip, *on_base, "--")).split())
    merges = [delivery.merge for delivery in reversed(found.present) if delivery.merge and delivery.merge.id in new]
    return list(dict.fromkeys(issue for merge in merges for issue in _CLOSES.findall(merge.message)))


def compose(issues: list[str], summary: str) -> str:
    """A squash drops the merges' own `Closes` lines. Here they come first, where nothing can hide or cut them."""
    closing = ""
    for n, issue in enumerate(issues):
        if len(closing.encode()) > FOR_ISSUES:
            closing += f"\n*{count(len(issues) - n, 'more issue')} did not fit here. A squash leaves those open.*\n"
            break
        closing += f"Closes {issue}\n"
    closing += "\n" if closing else ""
    return closing + _shortened(summary, LONGEST - len(closing.encode()))


def _shortened(markdown: str, room: int) -> str:
    """Cut between two lines, and never inside a code block or a folded part."""
    if len(markdown.encode()) <= room:
        return markdown
    lines = markdown.encode()[: room - len(_CUT) - 2].decode(errors="ignore").split("\n")[:-1]
    whole, folds, in_code = 0, 0, False
    for n, line in enumerate(lines, 1):
        if line.startswith("```"):
            in_code = not in_code
        elif not in_code:
            folds += line.startswith("<details>") - line.startswith("</details>")
        if not in_code and not folds:
            whole = n
    return "\n".join([*lines[:whole], "", _CUT])
