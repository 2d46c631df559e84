"""What a change is called, and the paragraph that introduces it: from the feature's spec, where there is one."""

import re

from frontier.report.view import RunView
from frontier.text import escape_for_forge, one_line
from frontier.tickets import markdown

MAX_TITLE_LENGTH = 120  # characters
# Words that say what kind of document it is, and not what it is about.
_DOCUMENT_LABEL = re.compile(r"^(?:(?:feature )?spec(?:ification)?|prd|feature|goal)\s*(?:[:：—–]\s*|$)", re.IGNORECASE)
_FIELD = re.compile(r"\*\*[^*]{1,40}(?::\*\*|\*\*:)|(?i:status|author|owner|date|created):")
_LINK = re.compile(r"!?\[([^\[\]]*)\]\([^()]*\)")
_CODE_OR_EMPHASIS = re.compile(r"(`[^`]*`)|(?<![\w*])(\*\*?)(?=[^\s*])([^*]+)(?<=\S)\2(?![\w*])")


def pull_request_title(run: RunView) -> str:
    """Return the title of a pull request for the run's work. It is plain text, and triggers nothing on a forge."""
    return escape_for_forge(one_line(_choose_title(run), MAX_TITLE_LENGTH))


def _choose_title(run: RunView) -> str:
    if run.kind == "undo":
        return f"Undo work in {run.name}"
    if run.kind in ("review", "draft"):
        return run.heading[0].upper() + run.heading[1:]
    heading = markdown.parse(run.spec).title if run.spec else None
    if heading and (title := _DOCUMENT_LABEL.sub("", _without_markup(heading.text))):
        return title
    titles = [ticket.title for ticket in run.scope if ticket.title]
    if len(titles) == 1 and sum(run.tally.values()) == 1:
        return titles[0]
    return run.name or run.branch


def find_introduction(run: RunView) -> str:
    """Return the first paragraph of prose under the spec's title, or "" if there is none."""
    if not run.spec:
        return ""
    document = markdown.parse(run.spec)
    start = document.title.line if document.title else 0
    for block in document.blocks:
        is_prose = block.kind == "text" and not block.depth and not _FIELD.match(block.text)
        if is_prose and block.line >= start and (text := _without_markup(block.text)):
            return text
    return ""


def _without_markup(text: str) -> str:
    """Return the words of links and of emphasis, whose marks would otherwise be shown. Code spans stay."""
    pieces = re.split(r"(`[^`]*`)", one_line(text, 4000))
    unlinked = "".join(piece if n % 2 else _LINK.sub(r"\1", piece) for n, piece in enumerate(pieces))
    return _CODE_OR_EMPHASIS.sub(lambda match: match[1] or match[3], unlinked).strip()
