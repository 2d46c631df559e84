"""The title of a pull request: that of the feature's spec, where there is one."""

from frontier.report.export.portable import make_path_hider
from frontier.report.view import RunView
from frontier.text import escape_for_forge, one_line

MAX_TITLE_LENGTH = 120  # characters


def pull_request_title(run: RunView) -> str:
    """Return the title of a pull request for the run's work. It is plain text, and triggers nothing on a forge."""
    title = make_path_hider(run.path_aliases)(_choose_title(run))
    return escape_for_forge(one_line(title, MAX_TITLE_LENGTH))


def _choose_title(run: RunView) -> str:
    if run.kind == "undo":
        return f"Undo work in {run.name}"
    if run.kind in ("review", "draft"):
        return run.heading[0].upper() + run.heading[1:]
    if run.spec.title:
        return run.spec.title
    titles = [ticket.title for ticket in run.scope if ticket.title]
    if len(titles) == 1 and sum(run.tally.values()) == 1:
        return titles[0]
    return run.name or run.branch
