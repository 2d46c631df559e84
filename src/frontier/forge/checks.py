"""A failed check as an item of feedback, with the telling part of its log."""

import re

from frontier.forge.conversations import MAX_TEXT
from frontier.forge.text import without_invisible_characters
from frontier.model.feedback import FeedbackItem, FeedbackKind
from frontier.text import one_line

MAX_LINES = 60
_MAX_LINE_WIDTH = 400
_MAX_LOG = MAX_TEXT - 500  # characters; the rest is for the check's name
_TIMESTAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z(?: [0-9a-f]{2}[OE][ +]| |$)", re.MULTILINE)
_GITHUB_ERROR = "##[error]"
_GITHUB_GROUP = re.compile(r"^##\[(?:end)?group\]", re.MULTILINE)
_GITLAB_SECTION = re.compile(r"section_(?:start|end):\d+:[\w.-]+(?:\[[^]\n]*\])?\r?")
_GITLAB_CLEAN_UP = re.compile(r"section_start:\d+:(?:after_script|\w+_on_failure|cleanup_file_variables)\b")


def make_check_item(name: str, commit: str, url: str, reason: str, output: str) -> FeedbackItem:
    """Return the item for a failed check. `output` is plain text whose end tells of the failure."""
    name = one_line(without_invisible_characters(name))
    text = f"The check {name} did not pass ({one_line(reason, 60).lower().replace('_', ' ')})."
    all_lines = [line.rstrip() for line in output.split("\n") if line.strip()]
    lines = [_tidy_line(line) for line in all_lines[-MAX_LINES:]]
    while len("\n".join(lines)) > _MAX_LOG:
        del lines[0]
    shown = "\n".join(line for line in lines if line)
    if not shown:
        text += " No log of it could be read."
    elif len(lines) < len(all_lines):
        text += f" Its output ends as follows; the earlier lines are left out.\n\n{shown}"
    else:
        text += f" Its output follows.\n\n{shown}"
    return FeedbackItem(f"check:{commit}:{name}", FeedbackKind.CHECK, text, author=name, url=one_line(url, 500))


def trim_github_log(log: str) -> str:
    """Return an Actions job's log up to its last error, without the runner's timestamps and groups."""
    log = _GITHUB_GROUP.sub("", _TIMESTAMP.sub("", log))
    before, error, after = log.rpartition(_GITHUB_ERROR)
    if not error:
        return log
    return before + error + after.partition("\n")[0]


def trim_gitlab_log(log: str) -> str:
    """Return a GitLab job's log without timestamps and sections. Of its clean-up, only the last line stays."""
    log = _TIMESTAMP.sub("", log)
    if clean_up := _GITLAB_CLEAN_UP.search(log):
        verdict = without_invisible_characters(_GITLAB_SECTION.sub("", log[clean_up.start() :])).rstrip()
        log = log[: clean_up.start()] + "\n" + verdict.rpartition("\n")[2]
    return _GITLAB_SECTION.sub("", log)


def _tidy_line(line: str) -> str:
    """Return what a terminal would be left showing of a line, without colours and cut to a width."""
    shown = without_invisible_characters(line.rpartition("\r")[2]).rstrip()
    return shown if len(shown) <= _MAX_LINE_WIDTH else shown[: _MAX_LINE_WIDTH - 1] + "…"
