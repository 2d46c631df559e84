"""The hand-back: what needs the user, then what was done, then what to type."""

from collections.abc import Iterable, Iterator
from itertools import chain

from frontier.report import words
from frontier.report.terminal.layout import BLANK, WIDTH, Line, paragraphs, row_style, table, wrap
from frontier.report.terminal.remarks import questions, remarks
from frontier.report.view import CommandView, NeedView, RunView, TicketView
from frontier.report.widths import shorten
from frontier.text import count, last_lines, one_line

EVIDENCE_LINES = 12
LONGEST_LINE = 400  # of evidence; the log has the rest
FEW_TICKETS = 20  # with more, a summary gets one line
LONGEST_REMARK = 600  # characters, also of a summary; the page has the rest
MOST_REMARKS = 20  # of each kind
_TABLE_TITLES = {"run": "Tickets", "relay": "Relay", "undo": "Tickets"}


def handback(run: RunView, colour: bool = False) -> str:
    declared = remarks(run, MOST_REMARKS, LONGEST_REMARK, f"frontier report{run.run_flag} --html FILE")
    parts: list[Iterable[Line]]
    if run.kind == "review":
        parts = [_review(run), opening(run), questions(run), _needs(run), _minor(run, "", "bold")]
        parts += [declared, _tickets(run), _fixed(run, "", "bold")]
    else:
        parts = [opening(run), questions(run), _needs(run), declared, _tickets(run)]
        parts.append(chain(_review(run), _minor(run, "  ", ""), _fixed(run, "  ", "")))
    return paragraphs([*parts, _costs(run), closing(run)], colour)


def opening(run: RunView) -> Iterator[Line]:
    title = f"{run.heading}: {run.outcome} ({words.spent(run.seconds, run.cost)})"
    yield from wrap(title, style=f"bold {words.RUN_TONES.get(run.outcome, '')}")
    first, _, rest = run.headline.partition("\n")
    yield from wrap(first)
    yield from _quoted(rest, "  ", 40)
    if run.kind == "run" and run.scope:
        yield from wrap(f"{count(len(run.scope), 'ticket')}: {words.tally(run.tally)}.")


def closing(run: RunView) -> Iterator[Line]:
    for step in (run.next_step,) if run.next_step else run.afterwards:
        yield f"{step.advice}:", "bold"
        yield f"  {words.typed(step)}", ""


def commands(steps: Iterable[CommandView]) -> Iterator[Line]:
    for step in steps:
        yield f"    {step.advice:<9} {words.typed(step)}", ""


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
    yield from commands(need.commands)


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
    tickets = (*run.earlier, *run.tickets)
    if not tickets:
        return
    rows = [
        (t.short_id, t.word, one_line(t.title), t.head[:7], t.merge[:7], words.ticket_time(t), words.money(t.cost))
        for t in tickets
    ]
    header, *lines = table(("", "outcome", "title", "head", "merge", "time", "cost"), rows, elastic=2, right=2)
    yield _TABLE_TITLES.get(run.kind, "Fixes"), "bold"
    yield header, "dim"
    indent = " " * header.index("outcome")
    for ticket, line in zip(tickets, lines, strict=True):
        yield line, row_style(ticket.standing)
        if ticket.legs is not None:
            yield indent + count(ticket.legs, "leg"), "dim"
        elif ticket.checkpoints:
            yield f"{indent}{count(ticket.checkpoints, 'checkpoint')} resumed", "dim"
        yield from _summary(ticket, indent, whole=len(tickets) <= FEW_TICKETS)


def _summary(ticket: TicketView, indent: str, whole: bool) -> Iterator[Line]:
    """Only of work that has landed. Until then it is a claim that nothing bears out."""
    if not ticket.landed or not ticket.summaries:
        return
    text = one_line(words.summary(ticket), LONGEST_REMARK)
    if whole:
        yield from wrap(text, indent, "dim")
    else:
        yield indent + shorten(text, WIDTH - len(indent)), "dim"


def _review(run: RunView) -> Iterator[Line]:
    if not run.review:
        return
    yield f"Review: {words.verdict(run.review)}", f"bold {words.verdict_tone(run.review)}"
    for label, value in words.review_facts(run.review):
        yield f"  {label:<6} {value}", ""


def _minor(run: RunView, indent: str, title_style: str) -> Iterator[Line]:
    if not run.review or not run.review.minor:
        return
    yield f"{indent}Minor findings, not fixed", title_style
    for finding in run.review.minor:
        yield from wrap(words.located(finding), f"{indent}  - ")
        yield from wrap(finding.belongs, f"{indent}    ", "dim")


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
