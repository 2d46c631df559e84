"""A run as Markdown, for a job's summary and a pull request's body. Other people's words do nothing there."""

import re
from collections.abc import Iterable, Iterator

from frontier.ledger.history import History
from frontier.report import words
from frontier.report.mermaid import mermaid
from frontier.report.needs import LOCAL, Need, needs, next_step
from frontier.text import count, inert, last_lines, one_line

# In bytes, for each part. With the short parts they stay under the 65,536 that a pull request's body may hold.
ROOM = {"needs": 24_000, "graph": 10_000, "tickets": 16_000, "fixed": 4_000}
MOST_NODES, MOST_EDGES = 100, 400  # past these a graph is unreadable, or Mermaid refuses it

_MARKS = {"green": "✅", "red": "❌", "yellow": "⚠️", "cyan": "⏳", "dim": "➖"}
_PUNCTUATION = re.compile(r"[\\`*_\[\]<>|~&$#]|^[-+=/:]")
# Forges find mentions, references and links after Markdown's escapes are gone, so an invisible joiner splits them.
_LIVE = re.compile(r"(?<![a-z0-9])@(?=\w)|[#!](?=\d)|\bGH-(?=\d)|:(?=//)|\bwww(?=\.)", re.IGNORECASE)


def summary(history: History) -> str:
    outcome = words.outcome(history)
    mark = _MARKS[words.RUN_TONES.get(outcome, "dim")]
    counts = f"{count(len(history.scope), 'ticket')}: {words.tally_text(history)}. " if history.scope else ""
    reason, _, more = (history.ended.reason if history.ended else "").partition("\n")
    alone = history.started.kind == "review"
    parts = [
        f"## {mark} {_text(words.heading(history))}: {outcome}",
        _text(reason),
        _block(more),
        f"{counts}Time and cost: {_text(words.spent(history))}.",
        _review(history) if alone else "",
        _section("Needs you", (piece for need in needs(history) for piece in _need(need)), ROOM["needs"]),
        _graph(history),
        _section("Tickets", _tickets(history), ROOM["tickets"]),
        "" if alone else _review(history),
        _section(
            "Findings fixed", (f"- {_text(words.located(f), 300)}\n" for f in words.fixed(history)), ROOM["fixed"]
        ),
        _section("Time and cost", _costs(history), 2000),
    ]
    advice, command = next_step(history)
    parts += [f"{advice}:", _block(command)] if command else []
    return inert("\n\n".join(part.strip("\n") for part in parts if part)) + "\n"


def _defused(text: str) -> str:
    return _LIVE.sub("\\g<0>\u2060", inert(text))


def _text(text: str, width: int = 600) -> str:
    escaped = _PUNCTUATION.sub(r"\\\g<0>", _defused(one_line(text, width)))
    return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", escaped)


def _block(text: str) -> str:
    """No more than 3,000 bytes, fenced."""
    text = _defused(last_lines(text, 20)).encode()[-3000:].decode(errors="ignore")
    text = re.sub(r"`(?=``)", "`\u2060", inert(text))
    return f"```text\n{text}\n```\n\n" if text.strip() else ""


def _section(title: str, pieces: Iterable[str], room: int) -> str:
    kept = []
    for piece in pieces:
        if (room := room - len(piece.encode())) < 0:
            kept.append("\n*The rest is left out for length. `frontier report` has all of it.*")
            break
        kept.append(piece)
    return f"### {title}\n\n{''.join(kept)}" if kept else ""


def _need(need: Need) -> Iterator[str]:
    yield f"{_MARKS[need.tone]} **{_text(need.title)}**\n\n"
    if need.text:
        yield f"{_text(need.text)}\n\n"
    yield _block(need.evidence)
    for n, (item, remark) in enumerate(need.items, 1):
        yield f"{f'{n}.' if need.numbered else '-'} {_text(item)}" + (f"<br>{_text(remark)}\n" if remark else "\n")
    facts = [f"{label}: {_text(value)}" for label, value in need.facts if label not in LOCAL]
    yield "\n" * bool(need.items) + (" · ".join(facts) + "\n\n" if facts else "")


def _graph(history: History) -> str:
    tickets = history.scope
    edges = [(blocker, t.plan.ticket) for t in tickets for blocker in t.plan.blocked_by]
    if history.started.kind != "run" or not 0 < len(tickets) <= MOST_NODES or len(edges) > MOST_EDGES:
        return ""
    titles = {t.plan.ticket: t.plan.title for t in tickets}
    chart = mermaid(titles, edges, {t.plan.ticket: words.standing(history, t) for t in tickets})
    return f"```mermaid\n{chart}\n```" if len(chart.encode()) < ROOM["graph"] else ""


def _tickets(history: History) -> Iterator[str]:
    for n, ticket in enumerate(words.shown(history)):
        if not n:
            yield "| Ticket | Outcome | Merge | Attempts | Time | Cost |\n|---|---|---|--:|--:|--:|\n"
        standing = words.standing(history, ticket)
        yield _row(
            _text(f"{ticket.plan.ticket} {ticket.plan.title}", 120),
            f"{_MARKS[words.TONES[standing]]} {standing}",
            ticket.landed.merge[:7] if ticket.landed else "",
            str(len(ticket.setbacks) + 1) if ticket.spans else "",
            words.duration(words.busy(history, ticket.spans)) if ticket.spans else "",
            _text(words.money(ticket.jobs)),
        )


def _review(history: History) -> str:
    facts = " · ".join(f"{label}: {_text(value)}" for label, value in words.review_facts(history))
    return f"### Review: {_text(words.verdict(history))}\n\n{facts}" if history.review else ""


def _costs(history: History) -> Iterator[str]:
    for n, share in enumerate(words.shares(history)):
        if not n:
            yield "| | Calls | Time | Cost |\n|---|--:|--:|--:|\n"
        yield _row(share.name, str(share.calls), share.time, _text(share.cost))


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |\n"
