"""The parts that the hand-back and `frontier status` share: questions, decisions and doubts."""

import textwrap
from collections.abc import Iterator

from frontier.report import display
from frontier.report.terminal.layout import BLANK, WIDTH, Line, wrap
from frontier.report.view import RunView
from frontier.text import one_line, printable

_QUOTE = "    | "


def question_lines(run: RunView) -> Iterator[Line]:
    for n, question in enumerate(run.questions):
        if n:
            yield BLANK
        if question.stored_request:
            yield from wrap(f"Question from {question.name}", style="bold")
            yield from wrap(question.stored_request, "  ")
        else:
            yield from wrap(f"Question from {question.name}", style="bold yellow")
            yield from _quote_in_full(question.text)
            yield f"  {question.answer.advice}:", ""
            yield f"    {display.shell_line(question.answer)}", "bold"


def _quote_in_full(text: str) -> Iterator[Line]:
    """Yield a question with its own lines and indents, since it may list choices or quote code."""
    wrapper = textwrap.TextWrapper(WIDTH - len(_QUOTE), break_long_words=False, break_on_hyphens=False)
    for line in printable(text).strip("\n").split("\n"):
        for piece in wrapper.wrap(line) or [""]:
            yield _QUOTE + piece, ""


def remark_lines(run: RunView, limit: int, width: int, more_command: str) -> Iterator[Line]:
    """Yield at most `limit` remarks of each kind, cut to `width` characters. `more_command` shows the others."""
    for n, (kind, entries) in enumerate(display.remarks_by_kind(run).items()):
        if n:
            yield BLANK
        yield display.REMARK_TITLES[kind], "bold"
        for ids, text in entries[:limit]:
            yield from wrap(f"{ids}: {one_line(text, width)}", "  - ")
        if len(entries) > limit:
            yield f"  and {len(entries) - limit} more: {more_command}", "dim"
