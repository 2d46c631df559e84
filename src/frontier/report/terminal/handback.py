"""The hand-back: what needs the user, then what was done."""

from collections.abc import Iterator
from itertools import chain

from frontier.report import words
from frontier.report.terminal.layout import BLANK, Line, paragraphs, row_style, table, wrap
from frontier.report.view import NeedView, RunView
from frontier.text import count, last_lines, one_line

EVIDENCE_LINES = 12
LONGEST_LINE = 400  # of evidence; the log has the rest
_TABLE_TITLES = {"run": "Tickets", "relay": "Relay"}


def handback(run: RunView, colour: bool = False) -> str:
    if run.kind == "review":
        parts = [_review(run), opening(run), _needs(run), _tickets(run), _fixed(run, "", "bold")]
    else:
        parts = [opening(run), _needs(run), _tickets(run), chain(_review(run), _fixed(run, "  ", ""))]
    return paragraphs([*parts, _costs(run), closing(run)], colour)


def opening(run: RunView) -> Iterator[Line]:
    title = f"{run.heading}: {run.outcome} ({words.spent(run.seconds, run.cost)})"
    yield from wrap(title, style=f"bold {words.RUN_TONES.get(run.outcome, '')}")
    first, _, rest = run.reason.partition("\n")
    yield from wrap(first)
    yield from _quoted(rest, "  ", 40)
    if run.kind == "run" and run.scope:
        yield from wrap(f"{count(len(run.scope), 'ticket')}: {words.tally(run.tally)}.")


def closing(run: RunView) -> Iterator[Line]:
    if run.next_step:
        yield f"{run.next_step.advice}:", "bold"
        yield f"  {run.next_step.command}", ""


def _needs(run: RunView) -> Iterator[Line]:
    for n, need in enumerate(run.needs):
        yield ("Needs you", "bold") if n == 0 else BLANK
        yield from _need(need)


def _need(need: NeedView) -> Iterator[Line]:
    yield from wrap(need.title, "  ✗ " if need.tone == "red" else "  ! ", need.tone)
    yield from wrap(need.text, "    ")
    yield from _quoted(need.evidence, "      ", EVIDENCE_LINES)
    for n, (item, remark) in enumerate(need.items, 1):
        start = f"    {n}. " if need.numbered else "    - "
        yield from wrap(item, start)
        yield from wrap(remark, " " * len(start), "dim")
    for label, value in need.facts:
        yield f"    {label:<9} {_unbroken(value)}", ""


def _unbroken(value: str) -> str:
    """A path keeps its spaces, to be copied."""
    return value.replace("\n", " ").replace("\r", " ")


def _quoted(text: str, indent: str, most: int) -> Iterator[Line]:
    if not text.strip():
        return
    for line in last_lines(text, most).split("\n"):
        if len(line) > LONGEST_LINE:
            line = line[:LONGEST_LINE] + "…"
        yield f"{indent}| {line}", "dim"


def _tickets(run: RunView) -> Iterator[Line]:
    if not run.tickets:
        return
    rows = [
        (t.short_id, t.standing, one_line(t.title), t.head[:7], t.merge[:7], words.ticket_time(t), words.money(t.cost))
        for t in run.tickets
    ]
    header, *lines = table(("", "outcome", "title", "head", "merge", "time", "cost"), rows, elastic=2, right=2)
    yield _TABLE_TITLES.get(run.kind, "Fixes"), "bold"
    yield header, "dim"
    indent = " " * header.index("outcome")
    for ticket, line in zip(run.tickets, lines, strict=True):
        yield line, row_style(ticket.standing)
        if ticket.legs is not None:
            yield indent + count(ticket.legs, "leg"), "dim"
        elif ticket.checkpoints:
            yield f"{indent}{count(ticket.checkpoints, 'checkpoint')} resumed", "dim"


def _review(run: RunView) -> Iterator[Line]:
    if not run.review:
        return
    yield f"Review: {words.verdict(run.review)}", f"bold {words.verdict_tone(run.review)}"
    for label, value in words.review_facts(run.review):
        yield f"  {label:<6} {value}", ""


def _fixed(run: RunView, indent: str, title_style: str) -> Iterator[Line]:
    if not run.review or not run.review.fixed:
        return
    yield f"{indent}Fixed", title_style
    for finding in run.review.fixed:
        yield from wrap(one_line(words.located(finding), 300), f"{indent}  ✓ ")


def _costs(run: RunView) -> Iterator[Line]:
    if not run.shares:
        return
    rows = [(s.name, words.tokens(s), str(s.calls), words.duration(s.seconds), words.money(s.cost)) for s in run.shares]
    rows.append(("the run", "", "", words.duration(run.seconds), words.money(run.cost)))
    header, *lines = table(("", "tokens", "calls", "time", "cost"), rows, right=3)
    yield "Time and cost", "bold"
    yield header, "dim"
    for line in lines:
        yield line, ""
