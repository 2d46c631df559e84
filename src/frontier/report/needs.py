"""What needs the user, worked out from the rest of a run's view. The hand-back, the page and the summary open so."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator

from frontier.model.instructions import FinishReason
from frontier.model.reports import CriterionResult, Severity
from frontier.report import words
from frontier.report.parts.control import is_current_directory
from frontier.report.view import CommandView, NeedView, ReviewView, RunView, TicketView
from frontier.text import count, listed, one_line


def needs(run: RunView) -> tuple[NeedView, ...]:
    """The most pressing first. For a review, its findings lead. Questions come before them all, and are not here."""
    failures = [_stuck(run, ticket) for ticket in run.tickets if ticket.standing == "failed"]
    review = list(_review(run.review)) if run.review else []
    pressing = review + failures if run.kind == "review" else failures + review
    notices = [NeedView("yellow", "Notice", text) for text in dict.fromkeys(run.notices)]
    return (*pressing, *_unfinished(run), *_after_landing(run), *_uncommitted(run), *notices, *_unjudged(run))


def next_step(run: RunView) -> CommandView | None:
    if not run.ended or run.complete or run.outcome == "done" or not run.command:
        return None
    return _again(_advice(run), run.command, run.cwd)


def resuming(command: str, cwd: str) -> str:
    """What to type here, for a command that was typed in `cwd`."""
    return words.typed(_again("", command, cwd))


def _again(advice: str, command: str, cwd: str) -> CommandView:
    return CommandView(advice, command, "" if is_current_directory(cwd) else cwd)


def _advice(run: RunView) -> str:
    if run.outcome == "failed":
        if run.kind == "review" and run.review and run.review.to_fix and "--fix" not in run.command:
            return "Once the findings are fixed and committed (or with --fix)"
        return "To try again, from where it stands"
    if run.outcome == "waiting":
        if any(ticket.question for ticket in run.tickets):
            return "Once you have answered"
        if any(ticket.stored and ticket.why in (FinishReason.QUESTION, FinishReason.STOPPED) for ticket in run.tickets):
            return "To carry on"
        return "Once that is settled"
    if run.outcome == "refused":
        return "Once that is mended"
    return "To carry on, with finished work kept"


def _stuck(run: RunView, ticket: TicketView) -> NeedView:
    facts = _retained(ticket)
    if ticket.log:
        argument = shlex.quote(ticket.id)
        if ticket.id.startswith("-"):
            argument = f"-- {argument}"
        facts.append(("Log", str(ticket.log)))
        facts.append(("Read", f"frontier logs{run.run_flag} {argument}"))
    evidence = "" if ticket.detail.strip() in ticket.reason else ticket.detail
    title = f"{ticket.word.capitalize()}: {words.ticket_name(ticket)}"
    text = f"{ticket.stored} {ticket.reason}".strip()
    return NeedView(words.TONES[ticket.word], title, text, evidence, facts=tuple(facts), commands=ticket.commands)


def _retained(ticket: TicketView) -> list[tuple[str, str]]:
    return [("Branch", ticket.branch), ("Worktree", ticket.worktree)] if ticket.worktree else []


def _review(review: ReviewView) -> Iterator[NeedView]:
    if (findings := review.to_fix) and not review.minor:
        items = tuple((f"[{finding.severity}] {words.located(finding)}", finding.belongs) for finding in findings)
        tone = "red" if findings[0].severity is Severity.BLOCKER else "yellow"
        yield NeedView(tone, f"To fix: {count(len(findings), 'finding')}", items=items, numbered=True)
    if review.void:
        text = "A void review is never a pass. The same command asks again."
        yield NeedView("red", "Void in the review", text, items=tuple((why, "") for why in review.void))


def _unfinished(run: RunView) -> Iterator[NeedView]:
    groups: dict[tuple[str, str], list[TicketView]] = defaultdict(list)
    answered = _behind_answers(run)
    for ticket in run.tickets:
        if ticket.standing not in ("waiting", "blocked", "stopped") or ticket.why is FinishReason.QUESTION:
            continue
        if ticket.id in answered:
            continue
        if ticket.worktree or ticket.detail or ticket.commands or ticket.stored:
            yield _stuck(run, ticket)
        elif ticket.why is FinishReason.BLOCKERS_OPEN:
            groups[ticket.standing, ""].append(ticket)
        else:
            groups[ticket.standing, ticket.reason].append(ticket)
    # A chain has as many reasons as links, and only the first link needs anyone. The others come last.
    for standing, reason in sorted(groups, key=lambda key: not key[1]):
        yield _group(standing, reason, groups[standing, reason])


def _behind_answers(run: RunView) -> set[str]:
    """The tickets that wait for nothing but the next run, as the questions that held them up have their answers."""
    free = {question.ticket for question in run.questions if question.stored}
    if not free:
        return free
    free |= {ticket.id for ticket in run.tickets if ticket.standing in ("accepted", "done")}
    waiting = [ticket for ticket in run.tickets if ticket.why is FinishReason.BLOCKERS_OPEN]
    while more := {ticket.id for ticket in waiting if ticket.id not in free and free.issuperset(ticket.blocked_by)}:
        free |= more
    return free


def _group(standing: str, shared_reason: str, tickets: list[TicketView]) -> NeedView:
    if len(tickets) == 1:
        return NeedView("yellow", f"{standing.capitalize()}: {words.ticket_name(tickets[0])}", tickets[0].reason)
    ids = one_line(listed([ticket.id for ticket in tickets], 12), 400)
    if standing == "waiting" and not shared_reason:
        text = "Each waits for another ticket that is not done."
    else:
        text = re.sub("^It ", "Each ", shared_reason)
    return NeedView("yellow", f"{standing.capitalize()}: {ids}", text)


def _after_landing(run: RunView) -> Iterator[NeedView]:
    for ticket in run.tickets:
        items = tuple(
            (ruling.text, ruling.evidence) for ruling in ticket.criteria if ruling.verdict is CriterionResult.HUMAN
        )
        if ticket.landed and items:
            text = "It landed with criteria that only a person can check."
            file = (("Ticket", ticket.file),) if ticket.file else ()
            yield NeedView("yellow", f"To check: {words.ticket_name(ticket)}", text, items=items, facts=file)
    for ticket in run.tickets:
        if ticket.dissent:
            text = "It landed over its reviewer's objection."
            yield NeedView("yellow", f"Dissent: {words.ticket_name(ticket)}", text, ticket.dissent)
    for ticket in run.tickets:
        if ticket.checks:
            text = "These files decide what the check runs or accepts. See that nothing was weakened."
            items = tuple((f"{path} ({how})", "") for path, how in ticket.checks[:20])
            yield NeedView("yellow", f"Changed the check: {words.ticket_name(ticket)}", text, items=items)
    for ticket in run.tickets:
        if ticket.kept:
            text = f"It landed, but {ticket.kept}."
            facts = (*_retained(ticket), ("Tidy", "frontier clean"))
            yield NeedView("yellow", f"Kept: {words.ticket_name(ticket)}", text, facts=facts)


def _uncommitted(run: RunView) -> Iterator[NeedView]:
    """One need for all the leftovers, as some agents never commit."""
    items = tuple((f"{ticket.id}: {listed(ticket.leftovers, 12)}", "") for ticket in run.tickets if ticket.leftovers)
    if items:
        text = "Agents left these uncommitted, so frontier committed them. See that none is scratch."
        yield NeedView("yellow", "Committed for them", text, items=items)
    for ticket in run.tickets:
        for moved in ticket.set_aside:
            facts = (("Folder", moved.folder),)
            yield NeedView("yellow", f"Set aside: {words.ticket_name(ticket)}", words.set_aside(moved), facts=facts)


def _unjudged(run: RunView) -> Iterator[NeedView]:
    if not run.judged and run.kind != "undo" and any(ticket.landed for ticket in run.scope):
        text = "With judge = false, only the commands were run. Nobody checked the acceptance criteria."
        yield NeedView("yellow", "No judge ran", text)
