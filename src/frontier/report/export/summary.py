"""A run as Markdown, for a job's summary and a pull request's body: what a colleague needs first, and proof last."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from frontier.report import words
from frontier.report.export.markdown import code_block, escaped, folded, table_row
from frontier.report.export.mermaid import mermaid
from frontier.report.export.portable import portable
from frontier.report.view import CommandView, NeedView, Remark, RunView, TicketView
from frontier.text import count, inert, plain

ROOM = 64_000  # bytes. With the gaps between the parts, that is under the 65,536 that a pull request's body may hold
MOST_NODES, MOST_EDGES = 100, 400  # past these a graph is unreadable, or Mermaid refuses it
FOR_SUMMARIES = 15_000  # characters, which the tickets share

_MARKS = {"green": "✅", "red": "❌", "yellow": "⚠️", "cyan": "⏳", "dim": "➖"}
_LOCAL_FACTS = ("Worktree", "Log", "Read", "Tidy", "Folder")  # of no use on another machine
_CUT = "\n*The rest is left out for length. `frontier report --html FILE` has all of it.*\n"
_FRAME = 200  # bytes, for a section's title and that note


@dataclass
class _Room:
    """What is left of the body. Sections take from it in the order of their worth, not of their place."""

    left: int

    def take(self, pieces: Iterable[str], most: int) -> str:
        room = min(most, self.left - _FRAME)
        kept = []
        for piece in pieces:
            room -= len(piece.encode())
            if room < 0:
                kept.append(_CUT)
                break
            kept.append(piece)
        text = "".join(kept)
        self.left -= len(text.encode()) + _FRAME if text else 0
        return text


def summary(run: RunView) -> str:
    run = portable(run)
    opening, closing = _opening(run), _next_step(run)
    room = _Room(ROOM - len((opening + closing).encode()))
    # Until it is done, what stands in its way comes before what it has changed.
    pressing, for_later = ((), run.needs) if run.outcome == "done" else (run.needs, ())

    questions = room.take(_questions(run), 24_000)
    needs = room.take(_needs(pressing), 20_000)
    changes = room.take(_changes(run), 22_000)
    to_look_at = room.take(itertools.chain(_needs(for_later), _doubts(run)), 12_000)
    decisions = room.take(_remarks(run, Remark.DECISION, Remark.DEVIATION, Remark.AFRESH), 8_000)
    figures = room.take(itertools.chain(_review(run), _costs(run), _tickets(run)), 14_000)
    fixed = room.take(_fixed(run), 4_000)
    graph = _graph(run, min(room.left - _FRAME, 10_000))
    room.left -= len(graph.encode())
    evidence = room.take(_evidence(run), ROOM)

    parts = [
        opening,
        _titled("Questions", questions),
        _titled("Needs you", needs),
        closing,
        _titled("What changed", changes),
        _titled("Decisions", decisions),
        _titled("What to look at", to_look_at),
        folded("Evidence for each criterion", evidence),
        folded("Findings that the review had fixed", fixed),
        folded("Graph of the tickets", graph),
        folded("Hashes, time and cost", figures),
    ]
    return inert("\n\n".join(part.strip("\n") for part in parts if part)) + "\n"


def _titled(title: str, text: str) -> str:
    return f"### {title}\n\n{text}" if text else ""


def _opening(run: RunView) -> str:
    mark = _MARKS[words.RUN_TONES.get(run.outcome, "dim")]
    reason, _, more = run.headline.partition("\n")
    standing = []
    if run.scope and run.kind != "undo":
        standing.append(f"{count(len(run.scope), 'ticket')}: {words.tally(run.tally)}.")
    if run.review:
        standing.append(f"Review: {escaped(words.verdict(run.review))}.")
    parts = [f"## {mark} {escaped(run.heading)}: {run.outcome}", escaped(reason), code_block(more), " ".join(standing)]
    return "\n\n".join(part.strip("\n") for part in parts if part)


def _next_step(run: RunView) -> str:
    return _command(run.next_step) if run.next_step else ""


def _command(step: CommandView) -> str:
    return f"{step.advice}:\n\n{code_block(step.command)}"


# What needs somebody


def _questions(run: RunView) -> Iterator[str]:
    for question in run.questions:
        if question.stored:
            yield f"{_MARKS['cyan']} **{escaped(question.name)}**: {question.stored}\n\n"
            continue
        yield f"❓ **{escaped(question.name)}**\n\n"
        for line in plain(question.text).strip().split("\n"):
            yield f"> {escaped(line, ROOM)}<br>\n" if line.strip() else ">\n"
        yield f"\n{_command(question.answer)}"


def _needs(needs: Iterable[NeedView]) -> Iterator[str]:
    for need in needs:
        yield f"{_MARKS[need.tone]} **{escaped(need.title)}**\n\n"
        if need.text:
            yield f"{escaped(need.text)}\n\n"
        yield folded("Evidence", code_block(need.evidence))
        for n, (item, remark) in enumerate(need.items, 1):
            yield _item(item, remark, f"{n}." if need.numbered else "-")
        ending = "\n" if need.items else ""
        facts = [f"{label}: {escaped(value)}" for label, value in need.facts if label not in _LOCAL_FACTS]
        if facts:
            ending += " · ".join(facts) + "\n\n"
        if need.commands:
            ending += "To try it again, one of:\n\n" + code_block("\n".join(step.command for step in need.commands))
        yield ending


def _item(text: str, remark: str, bullet: str = "-") -> str:
    second_line = f"<br>{escaped(remark)}" if remark else ""
    return f"{bullet} {escaped(text)}{second_line}\n"


# What was done


def _landed(run: RunView) -> list[TicketView]:
    return [ticket for ticket in (*run.earlier, *run.tickets) if ticket.landed]


def _changes(run: RunView) -> Iterator[str]:
    tickets = _landed(run)
    width = min(max(FOR_SUMMARIES // max(len(tickets), 1), 80), 2000)
    for ticket in tickets:
        said = "Undone." if run.kind == "undo" else escaped(words.summary(ticket), width)
        yield f"- **{escaped(words.ticket_name(ticket), 120)}**{': ' if said else ''}{said}\n"


def _doubts(run: RunView) -> Iterator[str]:
    yield from _remarks(run, Remark.DEPENDENCY, Remark.DOUBT)
    if run.review and run.review.minor:
        yield "**Minor findings of the review**\n\n"
        for finding in run.review.minor:
            yield _item(words.located(finding), finding.belongs)


def _remarks(run: RunView, *kinds: Remark) -> Iterator[str]:
    for kind, entries in words.remarks_by_kind(run).items():
        if kind in kinds:
            yield f"**{words.REMARK_TITLES[kind]}**\n\n"
            for ids, text in entries:
                yield f"- {escaped(ids)}: {escaped(text)}\n"
            yield "\n"


# What is folded away


def _evidence(run: RunView) -> Iterator[str]:
    for ticket in _landed(run):
        if ticket.criteria:
            source = f" ({escaped(ticket.file)})" if ticket.file else ""
            yield f"**{escaped(words.ticket_name(ticket))}**{source}\n\n"
            for ruling in ticket.criteria:
                yield _item(f"{ruling.verdict}: {ruling.text}", ruling.evidence)
            yield "\n"


def _fixed(run: RunView) -> Iterator[str]:
    if run.review:
        for finding in run.review.fixed:
            yield f"- {escaped(words.located(finding), 300)}\n"


def _graph(run: RunView, room: int) -> str:
    edges = [(blocker, ticket.id) for ticket in run.scope for blocker in ticket.blocked_by]
    if run.kind != "run" or not 0 < len(run.scope) <= MOST_NODES or len(edges) > MOST_EDGES:
        return ""
    titles = {ticket.id: ticket.title for ticket in run.scope}
    standings = {ticket.id: ticket.word for ticket in run.scope}
    chart = mermaid(titles, edges, standings)
    return f"```mermaid\n{chart}\n```" if len(chart.encode()) < room else ""


def _review(run: RunView) -> Iterator[str]:
    if run.review:
        yield " · ".join(f"{label}: {escaped(value)}" for label, value in words.review_facts(run.review)) + "\n\n"


def _costs(run: RunView) -> Iterator[str]:
    yield f"Time and cost: {escaped(words.spent(run.seconds, run.cost))}.\n\n"
    if run.shares:
        yield "| | Calls | Time | Cost |\n|---|--:|--:|--:|\n"
    for share in run.shares:
        yield table_row(share.name, str(share.calls), words.duration(share.seconds), escaped(words.money(share.cost)))


def _tickets(run: RunView) -> Iterator[str]:
    if run.tickets:
        yield "\n| Ticket | Outcome | Merge | Attempts | Time | Cost |\n|---|---|---|--:|--:|--:|\n"
    for ticket in (*run.earlier, *run.tickets):
        yield table_row(
            escaped(f"{ticket.id} {ticket.title}", 120),
            f"{_MARKS[words.TONES[ticket.word]]} {ticket.word}",
            ticket.merge[:7],
            str(ticket.activity.attempt) if ticket.started else "",
            words.ticket_time(ticket),
            escaped(words.money(ticket.cost)),
        )
