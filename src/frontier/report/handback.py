"""The hand-back: what needs the user, then what was done."""

from collections.abc import Iterator

from frontier.ledger.history import History
from frontier.model.reports import Role
from frontier.report import words
from frontier.report.needs import Need, needs, next_step
from frontier.report.terminal import BLANK, Line, paragraphs, table, wrap
from frontier.text import count, last_lines, one_line

EVIDENCE_LINES = 12
LONGEST_LINE = 400  # of evidence; the log has the rest


def handback(history: History, colour: bool = False) -> str:
    alone = history.started.kind == "review"
    parts = [
        _review(history) if alone else (),
        opening(history),
        _needs(history),
        _tickets(history),
        _fixed(history) if alone else _review(history),
        _costs(history),
        closing(history),
    ]
    return paragraphs(parts, colour)


def opening(history: History) -> Iterator[Line]:
    outcome = words.outcome(history)
    title = f"{words.heading(history)}: {outcome} ({words.spent(history)})"
    yield from wrap(title, style=f"bold {words.RUN_TONES.get(outcome, '')}")
    first, _, rest = (history.ended.reason if history.ended else "").partition("\n")
    yield from wrap(first)
    yield from _quoted(rest, "  ", 40)
    if history.started.kind == "run" and history.scope:
        yield from wrap(f"{count(len(history.scope), 'ticket')}: {words.tally_text(history)}.")


def _needs(history: History) -> Iterator[Line]:
    for n, need in enumerate(needs(history)):
        yield BLANK if n else ("Needs you", "bold")
        yield from _need(need)


def closing(history: History) -> Iterator[Line]:
    advice, command = next_step(history)
    if command:
        yield f"{advice}:", "bold"
        yield f"  {command}", ""


def _need(need: Need) -> Iterator[Line]:
    yield from wrap(need.title, "  ✗ " if need.tone == "red" else "  ! ", need.tone)
    yield from wrap(need.text, "    ")
    yield from _quoted(need.evidence, "      ", EVIDENCE_LINES)
    for n, (item, remark) in enumerate(need.items, 1):
        start = f"    {n}. " if need.numbered else "    - "
        yield from wrap(item, start)
        yield from wrap(remark, " " * len(start), "dim")
    yield from ((f"    {label:<9} {_whole(value)}", "") for label, value in need.facts)


def _whole(value: str) -> str:
    """A path keeps its spaces, to be copied."""
    return value.replace("\n", " ").replace("\r", " ")


def _quoted(text: str, indent: str, most: int) -> Iterator[Line]:
    if text.strip():
        for line in last_lines(text, most).split("\n"):
            yield f"{indent}| {line[:LONGEST_LINE]}{'…' * (len(line) > LONGEST_LINE)}", "dim"


def _tickets(history: History) -> Iterator[Line]:
    if not (tickets := words.shown(history)):
        return
    rows = [
        (
            words.short_id(t),
            words.standing(history, t),
            one_line(t.plan.title),
            t.head[:7],
            t.landed.merge[:7] if t.landed else "",
            words.duration(words.busy(history, t.spans)) if t.spans else "",
            words.money(t.jobs),
        )
        for t in tickets
    ]
    header, *lines = table(("", "outcome", "title", "head", "merge", "time", "cost"), rows, elastic=2, right=2)
    yield {"run": "Tickets", "relay": "Relay"}.get(history.started.kind, "Fixes"), "bold"
    yield header, "dim"
    for ticket, row, line in zip(tickets, rows, lines, strict=True):
        yield line, words.TONES[row[1]].replace("green", "")
        indent = " " * (header.index("outcome"))
        if ticket.plan.role is Role.RELAY:
            yield indent + count(len(ticket.reports(Role.RELAY)), "leg"), "dim"
        elif ticket.checkpoints:
            yield f"{indent}{count(ticket.checkpoints, 'checkpoint')} resumed", "dim"


def _review(history: History) -> Iterator[Line]:
    if verdict := words.verdict(history):
        yield f"Review: {verdict}", "bold " + {"SHIP": "green"}.get(verdict, "yellow")
        yield from ((f"  {label:<6} {value}", "") for label, value in words.review_facts(history))
        if history.started.kind != "review":
            yield from _fixed(history, "  ")


def _fixed(history: History, indent: str = "") -> Iterator[Line]:
    if fixed := words.fixed(history):
        yield f"{indent}Fixed", "" if indent else "bold"
        for finding in fixed:
            yield from wrap(one_line(words.located(finding), 300), f"{indent}  ✓ ")


def _costs(history: History) -> Iterator[Line]:
    if rows := [(s.name, s.tokens, str(s.calls), s.time, s.cost) for s in words.shares(history)]:
        rows.append(("the run", "", "", words.duration(words.elapsed(history)), words.money(history.jobs.values())))
        header, *lines = table(("", "tokens", "calls", "time", "cost"), rows, right=3)
        yield "Time and cost", "bold"
        yield header, "dim"
        yield from ((line, "") for line in lines)
