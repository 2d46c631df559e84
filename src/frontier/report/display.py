"""The formatting of words and figures that every renderer shares."""

import shlex
import time
from collections.abc import Mapping

from frontier.model.facts import SetAside
from frontier.model.reports import Finding, Verdict
from frontier.report.view import (
    CommandView,
    CostView,
    PauseView,
    RemarkKind,
    RemarkView,
    ReviewView,
    RunView,
    ShareView,
    TicketView,
)
from frontier.text import join_items, one_line, printable

# The colour of each state of a ticket, in the order in which states are listed.
STATE_STYLES = {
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
OUTCOME_STYLES = STATE_STYLES | {"refused": "red", "dead": "red", "interrupted": "yellow"}
REMARK_TITLES = {
    RemarkKind.DEPENDENCY: "New dependencies",
    RemarkKind.DOUBT: "Doubts",
    RemarkKind.DEVIATION: "Decided by the workers",
    RemarkKind.DECISION: "Decided by the user",
    RemarkKind.AFRESH: "Started afresh",
}


def duration(seconds: float) -> str:
    """Return a length of time such as "45s", "5m07s" or "1h05m"."""
    minutes, rest = divmod(round(max(seconds, 0)), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def local_time(at: float, form: str = "%H:%M:%S") -> str:
    return time.strftime(form, time.localtime(at))


def money(cost: CostView, unknown: str = "unknown") -> str:
    """Return a cost such as "$1.20" or "at least $1.20", or "" if no agent call has ended."""
    if not cost.calls:
        return ""
    if not cost.complete and not cost.usd:
        return unknown
    figure = f"${cost.usd:.3f}" if 0 < cost.usd < 0.01 else f"${cost.usd:.2f}"
    return figure if cost.complete else f"at least {figure}"


def time_and_cost(seconds: float, cost: CostView, unknown: str = "cost unknown") -> str:
    if amount := money(cost, unknown):
        return f"{duration(seconds)}, {amount}"
    return duration(seconds)


def token_counts(share: ShareView) -> str:
    if share.input_tokens or share.output_tokens:
        return f"{share.input_tokens:,} in, {share.output_tokens:,} out"
    return ""


def state_counts(counts: Mapping[str, int]) -> str:
    """Return counts such as "2 accepted, 1 failed"."""
    return ", ".join(f"{number} {state}" for state, number in counts.items())


def graph_tickets(run: RunView) -> dict[str, TicketView]:
    """Return the tickets that a graph shows, by id: each of the feature's once, whichever run landed it."""
    return {ticket.id: ticket for ticket in (*run.earlier, *run.scope) if not ticket.is_follow_up}


def ticket_name(ticket: TicketView) -> str:
    return one_line(f"{ticket.id} {ticket.title}", 160)


def ticket_time(ticket: TicketView) -> str:
    """Return how long a ticket has been worked on, or "" if it has not started."""
    return duration(ticket.seconds) if ticket.started else ""


def ticket_summary(ticket: TicketView) -> str:
    return " After a follow-up: ".join(ticket.summaries)


def changed_since_text(ticket: TicketView) -> str:
    """Return the sentence that says why a ticket's evidence is left out, or "" if it is not."""
    if not ticket.changed_since:
        return ""
    return f"The code has changed since it landed: {join_items(ticket.changed_since, 3)}."


def remark_text(remark: RemarkView) -> str:
    """Return a remark with any question that it answers. The question comes last, so that a narrow place cuts that."""
    return f"{remark.text} (Asked: {remark.question})" if remark.question else remark.text


def remarks_by_kind(run: RunView) -> dict[RemarkKind, list[tuple[str, str]]]:
    """Return, for each kind of remark, pairs of ticket ids and text. A text that tickets share appears once."""
    ids: dict[RemarkKind, dict[str, list[str]]] = {kind: {} for kind in RemarkKind}
    for ticket in (*run.earlier, *run.tickets):
        name = ticket.short_id
        if not ticket.landed:  # its work is no part of the change yet
            name += f" ({ticket.state_label})"
        for each in ticket.remarks:
            names = ids[each.kind].setdefault(remark_text(each), [])
            if name not in names:
                names.append(name)
    return {
        kind: [(join_items(names, 5), text) for text, names in texts.items()] for kind, texts in ids.items() if texts
    }


def shell_line(step: CommandView) -> str:
    """Return a command as one line to type. Spaces stay as they are, since they may be inside quotes."""
    line = f"cd {shlex.quote(step.directory)} && {step.command}" if step.directory else step.command
    return printable(line).replace("\n", " ")[:4000]


def pause_text(pause: PauseView) -> str:
    left = duration(pause.seconds_left)
    return one_line(f"{pause.agent} is paused: {left} to go, until {local_time(pause.until)}. {pause.why}")


def finding_location(finding: Finding) -> str:
    return one_line(f"{finding.file}:{finding.line}" if finding.file and finding.line else finding.file, 500)


def finding_text(finding: Finding) -> str:
    """Return a finding's text, after its file and line if it has any."""
    return f"{finding_location(finding)}: {finding.text}" if finding.file else finding.text


def verdict_text(review: ReviewView) -> str:
    """Return the review's verdict, or say that the verdict was about an earlier change."""
    verdict = str(review.verdict or "void")
    return verdict if review.current else f"none yet (an earlier change was {verdict})"


def verdict_style(review: ReviewView) -> str:
    return "green" if review.current and review.verdict is Verdict.SHIP else "yellow"


def review_facts(review: ReviewView) -> list[tuple[str, str]]:
    """Return the review's round, hash, base and head, each after its label."""
    base = review.base
    if review.base_ref != review.base:
        base += f" ({one_line(review.base_ref)})"
    return [
        ("Round", str(review.round)),
        ("Hash", review.hash or "no change"),
        ("Base", base),
        ("Head", review.head),
    ]


def set_aside_text(moved: SetAside) -> str:
    """Return the sentence that lists the files moved out of a ticket's worktree."""
    named = ", ".join(moved.paths[:12])
    more = f" and {moved.total - 12} more" if moved.total > 12 else ""
    return f"Its worktree held files that are in no commit, and they were moved: {named}{more}."
