"""What the hand-back and `frontier status` both pass on: questions, and what was decided or doubted."""

import textwrap
from collections.abc import Iterator

from frontier.report import words
from frontier.report.terminal.layout import BLANK, WIDTH, Line, wrap
from frontier.report.view import RunView
from frontier.text import one_line, plain

_QUOTE = "    | "


def questions(run: RunView) -> Iterator[Line]:
    for n, question in enumerate(run.questions):
        if n:
            yield BLANK
        if question.stored:
            yield from wrap(f"Question from {question.name}", style="bold")
            yield from wrap(question.stored, "  ")
        else:
            yield from wrap(f"Question from {question.name}", style="bold yellow")
            yield from _whole(question.text)
            yield f"  {question.answer.advice}:", ""
            yield f"    {words.typed(question.answer)}", "bold"


def _whole(text: str) -> Iterator[Line]:
    """With its lines and their indents, as it may list choices or quote code."""
    wrapper = textwrap.TextWrapper(WIDTH - len(_QUOTE), break_long_words=False, break_on_hyphens=False)
    for line in plain(text).strip("\n").split("\n"):
        for piece in wrapper.wrap(line) or [""]:
            yield _QUOTE + piece, ""


def remarks(run: RunView, most: int, width: int, rest: str) -> Iterator[Line]:
    """By kind, `most` of each, cut to `width` characters. `rest` is the command that shows the others."""
    for n, (kind, entries) in enumerate(words.remarks_by_kind(run).items()):
        if n:
            yield BLANK
        yield words.REMARK_TITLES[kind], "bold"
        for ids, text in entries[:most]:
            yield from wrap(f"{ids}: {one_line(text, width)}", "  - ")
        if len(entries) > most:
            yield f"  and {len(entries) - most} more: {rest}", "dim"
