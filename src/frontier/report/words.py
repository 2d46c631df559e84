"""The words and figures that every renderer shares."""

import shlex
import time
from collections.abc import Mapping

from frontier.model.facts import SetAside
from frontier.model.reports import Finding, Verdict
from frontier.report.view import (
    CommandView,
    CostView,
    PauseView,
    Remark,
    RemarkView,
    ReviewView,
    RunView,
    ShareView,
    TicketView,
)
from frontier.text import listed, one_line, plain

# By a ticket's standing, in the order in which standings are listed.
TONES = {
    "accepted": "green",
    "done": "green",
    "undone": "green",
    "running": "cyan",
    "failed": "red",
    "blocked": "yellow",
    "waiting": "yellow",
    "stopped": "yellow",
    "pending": "dim",
    "dropped": "dim",
}
RUN_TONES = TONES | {"refused": "red", "dead": "red", "interrupted": "yellow"}
REMARK_TITLES = {
    Remark.DEPENDENCY: "New dependencies",
    Remark.DOUBT: "Doubts",
    Remark.DEVIATION: "Decided by the workers",
    Remark.DECISION: "Decided by the user",
    Remark.AFRESH: "Started afresh",
}


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(max(seconds, 0)), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def clock(at: float, form: str = "%H:%M:%S") -> str:
    return time.strftime(form, time.localtime(at))


def money(cost: CostView, unknown: str = "unknown") -> str:
    """The amount, or "" if no agent call has ended."""
    if not cost.calls:
        return ""
    if not cost.complete and not cost.usd:
        return unknown
    figure = f"${cost.usd:.3f}" if 0 < cost.usd < 0.01 else f"${cost.usd:.2f}"
    return figure if cost.complete else f"at least {figure}"


def spent(seconds: float, cost: CostView, unknown: str = "cost unknown") -> str:
    if amount := money(cost, unknown):
        return f"{duration(seconds)}, {amount}"
    return duration(seconds)


def tokens(share: ShareView) -> str:
    if share.input_tokens or share.output_tokens:
        return f"{share.input_tokens:,} in, {share.output_tokens:,} out"
    return ""


def tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{number} {standing}" for standing, number in counts.items())


def ticket_name(ticket: TicketView) -> str:
    return one_line(f"{ticket.id} {ticket.title}", 160)


def ticket_time(ticket: TicketView) -> str:
    return duration(ticket.seconds) if ticket.started else ""


def summary(ticket: TicketView) -> str:
    return " After a follow-up: ".join(ticket.summaries)


def remark(said: RemarkView) -> str:
    """The answer comes first, so that it is the question that a narrow place cuts."""
    return f"{said.text} (Asked: {said.question})" if said.question else said.text


def remarks_by_kind(run: RunView) -> dict[Remark, list[tuple[str, str]]]:
    """Each text once, after the tickets that it is said of."""
    ids: dict[Remark, dict[str, list[str]]] = {kind: {} for kind in Remark}
    for ticket in (*run.earlier, *run.tickets):
        name = ticket.short_id if ticket.landed else f"{ticket.short_id} ({ticket.word})"  # no part of the change yet
        for said in ticket.remarks:
            ids[said.kind].setdefault(remark(said), []).append(name)
    return {kind: [(listed(of, 5), text) for text, of in texts.items()] for kind, texts in ids.items() if texts}


def typed(step: CommandView) -> str:
    """On one line. Its spaces stay as they are, as they may be inside quotes."""
    line = f"cd {shlex.quote(step.directory)} && {step.command}" if step.directory else step.command
    return plain(line).replace("\n", " ")[:4000]


def paused(pause: PauseView) -> str:
    left = duration(pause.seconds_left)
    return one_line(f"{pause.agent} is paused: {left} to go, until {clock(pause.until)}. {pause.why}")


def place(finding: Finding) -> str:
    return one_line(f"{finding.file}:{finding.line}" if finding.file and finding.line else finding.file, 500)


def located(finding: Finding) -> str:
    return f"{place(finding)}: {finding.text}" if finding.file else finding.text


def verdict(review: ReviewView) -> str:
    """One that is not about the change as it now stands says so."""
    word = str(review.verdict or "void")
    return word if review.current else f"none yet (an earlier change was {word})"


def verdict_tone(review: ReviewView) -> str:
    return "green" if review.current and review.verdict is Verdict.SHIP else "yellow"


def review_facts(review: ReviewView) -> list[tuple[str, str]]:
    base = review.base
    if review.base_ref != review.base:
        base += f" ({one_line(review.base_ref)})"
    return [
        ("Round", str(review.round)),
        ("Hash", review.hash or "no change"),
        ("Base", base),
        ("Head", review.head),
    ]


def set_aside(moved: SetAside) -> str:
    named = ", ".join(moved.paths[:12])
    more = f" and {moved.total - 12} more" if moved.total > 12 else ""
    return f"Its worktree held files that are in no commit, and they were moved: {named}{more}."
