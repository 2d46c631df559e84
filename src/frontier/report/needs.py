"""What needs the user, most pressing first. The hand-back, the page and the summary all open with this."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from frontier.ledger.history import History, JobHistory, TicketHistory
from frontier.ledger.records import Exited
from frontier.model.reports import Role
from frontier.report import words
from frontier.report.saved import run_flag
from frontier.schedule.messages import Outcome
from frontier.text import count, listed, one_line

LOCAL = ("Worktree", "Log", "Read", "Tidy")  # facts that are of no use on another machine


@dataclass(frozen=True)
class Need:
    tone: str  # "red" or "yellow"
    title: str
    text: str = ""
    evidence: str = ""
    items: tuple[tuple[str, str], ...] = ()  # each with a remark
    facts: tuple[tuple[str, str], ...] = ()
    numbered: bool = False


def needs(history: History) -> list[Need]:
    """For a review, its findings lead."""
    tickets, flag = words.shown(history), run_flag(history)
    failures = [_stuck(history, t, flag) for t in tickets if t.outcome is Outcome.FAILED]
    review = list(_review(history))
    return [
        *([*review, *failures] if history.started.kind == "review" else [*failures, *review]),
        *_unfinished(history, tickets, flag),
        *_after_landing(tickets),
        *(Need("yellow", "Notice", text) for text in dict.fromkeys(history.notices)),
        *_unjudged(history),
    ]


def next_step(history: History) -> tuple[str, str]:
    """What to do and the command for it, or two empty strings."""
    ended = history.ended
    if not ended or ended.complete or ended.outcome == "done":
        return "", ""
    advice = {
        "failed": "To try again, from where it stands",
        "waiting": "Once that is settled",
        "refused": "Once that is mended",
    }
    if history.started.kind == "review" and history.open_findings and "--fix" not in history.started.command:
        advice["failed"] = "Once the findings are fixed and committed (or with --fix)"
    command, cwd = history.started.command, history.started.cwd
    command = f"cd {shlex.quote(cwd)} && {command}" if cwd not in ("", os.getcwd()) else command
    return advice.get(ended.outcome, "To carry on, with finished work kept"), one_line(command, 4000)


def name(ticket: TicketHistory) -> str:
    return one_line(f"{ticket.plan.ticket} {ticket.plan.title}", 160)


def _stuck(history: History, ticket: TicketHistory, flag: str) -> Need:
    facts = _retained(ticket)
    if job := _telling_job(ticket):
        facts.append(("Log", str(history.log(job.start.n))))
        dashes = "-- " * ticket.plan.ticket.startswith("-")
        facts.append(("Read", f"frontier logs{flag} {dashes}{shlex.quote(ticket.plan.ticket)}"))
    standing = words.standing(history, ticket)
    evidence = "" if ticket.detail.strip() in ticket.reason else ticket.detail
    title = f"{standing.capitalize()}: {name(ticket)}"
    return Need(words.TONES[standing], title, ticket.reason, evidence, facts=tuple(facts))


def _telling_job(ticket: TicketHistory) -> JobHistory | None:
    """The command that the evidence quotes, if any; otherwise the last thing that ran."""
    red = (job for job in reversed(ticket.jobs) if isinstance(job.end, Exited) and (job.end.code or job.end.timed_out))
    return (next(red, None) if ticket.detail.startswith("$ ") else None) or (ticket.jobs[-1] if ticket.jobs else None)


def _retained(ticket: TicketHistory) -> list[tuple[str, str]]:
    return [("Branch", ticket.place.branch), ("Worktree", ticket.place.worktree)] if ticket.place else []


def _review(history: History) -> Iterator[Need]:
    if findings := words.fix_list(history):
        items = [(f"[{f.severity}] {words.located(f)}", f.belongs) for f in findings]
        tone = "red" if findings[0].severity == "blocker" else "yellow"
        yield Need(tone, f"To fix: {count(len(findings), 'finding')}", items=tuple(items), numbered=True)
    if history.review and history.review.void:
        text = "A void review is never a pass. The same command asks again."
        yield Need("red", "Void in the review", text, items=tuple((why, "") for why in history.review.void))


def _unfinished(history: History, tickets: list[TicketHistory], flag: str) -> Iterator[Need]:
    groups: dict[tuple[str, str], list[TicketHistory]] = defaultdict(list)
    for ticket in tickets:
        standing = words.standing(history, ticket)
        if standing in ("waiting", "blocked", "stopped"):
            if ticket.place or ticket.detail:
                yield _stuck(history, ticket, flag)
            else:
                follows = ticket.reason == f"It waits for {', '.join(sorted(words.open_blockers(history, ticket)))}."
                groups[standing, "" if follows else ticket.reason].append(ticket)
    # A chain has as many reasons as links, and only the first link needs anyone.
    for (standing, reason), group in sorted(groups.items(), key=lambda item: not item[0][1]):
        who = name(group[0]) if len(group) == 1 else one_line(listed([t.plan.ticket for t in group], 12), 400)
        if len(group) > 1 and standing == "waiting" and not reason:
            yield Need("yellow", f"Waiting: {who}", "Each waits for another ticket that is not done.")
        else:
            yield Need(
                "yellow",
                f"{standing.capitalize()}: {who}",
                re.sub("^It ", "Each ", reason) if group[1:] else group[0].reason,
            )


def _after_landing(tickets: list[TicketHistory]) -> Iterator[Need]:
    for ticket in (t for t in tickets if t.landed and t.for_a_person):
        items = tuple((ruling.text, ruling.evidence) for ruling in ticket.for_a_person)
        text = "It landed with criteria that only a person can check."
        facts = (("Ticket", ticket.plan.file),) if ticket.plan.file else ()
        yield Need("yellow", f"To check: {name(ticket)}", text, items=items, facts=facts)
    for ticket, dissent in ((t, t.landed.dissent) for t in tickets if t.landed and t.landed.dissent):
        yield Need("yellow", f"Dissent: {name(ticket)}", "It landed over its reviewer's objection.", dissent)
    for ticket in (t for t in tickets if t.kept):
        facts_kept = (*_retained(ticket), ("Tidy", "frontier clean"))
        yield Need("yellow", f"Kept: {name(ticket)}", f"It landed, but {ticket.kept}.", facts=facts_kept)


def _unjudged(history: History) -> Iterator[Need]:
    if not history.started.judge and any(t.landed and t.plan.role is not Role.FIXER for t in history.scope):
        text = "With judge = false, only the commands were run. Nobody checked the acceptance criteria."
        yield Need("yellow", "No judge ran", text)
