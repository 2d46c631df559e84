"""Working out what needs the user, from the rest of a run's view. Every report opens with these needs."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator

from frontier.model.instructions import FinishReason
from frontier.model.reports import CriterionResult, Severity
from frontier.report import display, results_text
from frontier.report.run.steering import is_current_directory
from frontier.report.view import CommandView, NeedView, ReviewView, RunView, TicketView
from frontier.text import join_items, one_line, pluralize


def find_needs(run: RunView) -> tuple[NeedView, ...]:
    """Return what needs the user, most pressing first. For a review, its findings lead.

    Questions are not included: reports show them before all needs.
    """
    failures = [_stuck_ticket_need(run, ticket) for ticket in run.tickets if ticket.state == "failed"]
    review = list(_review_needs(run.review)) if run.review else []
    pressing = review + failures if run.kind == "review" else failures + review
    notices = [NeedView("yellow", "Notice", text) for text in dict.fromkeys(run.notices)]
    return (
        *pressing,
        *_unfinished_needs(run),
        *_landed_ticket_needs(run),
        *_uncommitted_file_needs(run),
        *notices,
        *_flake_needs(run),
        *_no_judge_needs(run),
    )


def find_next_step(run: RunView) -> CommandView | None:
    """Return the command that carries on an unfinished run, or None if the run is live or finished."""
    if not run.ended or run.complete or run.outcome == "done" or not run.command:
        return None
    return _command_in(_resume_advice(run), run.command, run.cwd)


def resume_command(command: str, cwd: str) -> str:
    """Return the shell line that repeats, from the current directory, a command that was typed in `cwd`."""
    return display.shell_line(_command_in("", command, cwd))


def _command_in(advice: str, command: str, cwd: str) -> CommandView:
    """Return a command that is to run in `cwd`, which it enters first unless the user is there already."""
    return CommandView(advice, command, "" if is_current_directory(cwd) else cwd)


def _resume_advice(run: RunView) -> str:
    """Return the words that introduce the command for carrying on."""
    if run.outcome == "failed":
        if run.kind == "review" and run.review and run.review.to_fix and "--fix" not in run.command:
            return "Once the findings are fixed and committed (or with --fix)"
        return "To try again, from where it stands"
    if run.outcome == "waiting":
        if any(ticket.question for ticket in run.tickets):
            return "Once you have answered"
        if any(
            ticket.stored_request and ticket.why in (FinishReason.QUESTION, FinishReason.STOPPED)
            for ticket in run.tickets
        ):
            return "To carry on"
        return "Once that is settled"
    if run.outcome == "refused":
        return "Once that is mended"
    return "To carry on, with finished work kept"


def _stuck_ticket_need(run: RunView, ticket: TicketView) -> NeedView:
    """Return the need for a failed or waiting ticket, with its evidence and the commands that fit."""
    facts = _worktree_facts(ticket)
    if ticket.log:
        argument = shlex.quote(ticket.id)
        if ticket.id.startswith("-"):
            argument = f"-- {argument}"
        facts.append(("Log", str(ticket.log)))
        facts.append(("Read", f"frontier logs{run.run_flag} {argument}"))
    evidence = "" if ticket.detail.strip() in ticket.reason else ticket.detail
    title = f"{ticket.state_label.capitalize()}: {display.ticket_name(ticket)}"
    text = f"{ticket.stored_request} {ticket.reason}".strip()
    return NeedView(
        display.STATE_STYLES[ticket.state_label], title, text, evidence, facts=tuple(facts), commands=ticket.commands
    )


def _worktree_facts(ticket: TicketView) -> list[tuple[str, str]]:
    return [("Branch", ticket.branch), ("Worktree", ticket.worktree)] if ticket.worktree else []


def _review_needs(review: ReviewView) -> Iterator[NeedView]:
    if (findings := review.to_fix) and not review.minor:
        items = tuple(
            (f"[{finding.severity}] {display.finding_text(finding)}", finding.belongs) for finding in findings
        )
        style = "red" if findings[0].severity is Severity.BLOCKER else "yellow"
        yield NeedView(style, f"To fix: {pluralize(len(findings), 'finding')}", items=items, numbered=True)
    if review.void:
        text = "A void review is never a pass. The same command asks again."
        yield NeedView("red", "Void in the review", text, items=tuple((why, "") for why in review.void))


def _unfinished_needs(run: RunView) -> Iterator[NeedView]:
    """Yield needs for waiting, blocked and stopped tickets. Tickets with nothing but a shared reason are grouped."""
    groups: dict[tuple[str, str], list[TicketView]] = defaultdict(list)
    answered = _unblocked_by_answers(run)
    for ticket in run.tickets:
        if ticket.state not in ("waiting", "blocked", "stopped") or ticket.why is FinishReason.QUESTION:
            continue
        if ticket.id in answered:
            continue
        if ticket.worktree or ticket.detail or ticket.commands or ticket.stored_request:
            yield _stuck_ticket_need(run, ticket)
        elif ticket.why is FinishReason.BLOCKERS_OPEN:
            groups[ticket.state, ""].append(ticket)
        else:
            groups[ticket.state, ticket.reason].append(ticket)
    # A chain has as many reasons as links, and only the first link needs anyone. The others come last.
    for state, reason in sorted(groups, key=lambda key: not key[1]):
        yield _group_need(state, reason, groups[state, reason])


def _unblocked_by_answers(run: RunView) -> set[str]:
    """Return the tickets that wait only for the next run, because the questions that held them up are answered."""
    free = {question.ticket for question in run.questions if question.stored_request}
    if not free:
        return free
    free |= {ticket.id for ticket in run.tickets if ticket.state in ("accepted", "done")}
    waiting = [ticket for ticket in run.tickets if ticket.why is FinishReason.BLOCKERS_OPEN]
    while more := {ticket.id for ticket in waiting if ticket.id not in free and free.issuperset(ticket.blocked_by)}:
        free |= more
    return free


def _group_need(state: str, shared_reason: str, tickets: list[TicketView]) -> NeedView:
    if len(tickets) == 1:
        return NeedView("yellow", f"{state.capitalize()}: {display.ticket_name(tickets[0])}", tickets[0].reason)
    ids = one_line(join_items([ticket.id for ticket in tickets], 12), 400)
    if state == "waiting" and not shared_reason:
        text = "Each waits for another ticket that is not done."
    else:
        text = re.sub("^It ", "Each ", shared_reason)
    return NeedView("yellow", f"{state.capitalize()}: {ids}", text)


def _landed_ticket_needs(run: RunView) -> Iterator[NeedView]:
    """Yield needs for landed tickets: criteria for a person, dissent, changes to the check, and kept worktrees."""
    tickets = (*run.earlier, *run.tickets)
    for ticket in tickets:
        items = tuple(
            (ruling.text, ruling.evidence) for ruling in ticket.criteria if ruling.verdict is CriterionResult.HUMAN
        )
        if ticket.landed and items:
            text = "It landed with criteria that only a person can check."
            file = (("Ticket", ticket.file),) if ticket.file else ()
            yield NeedView("yellow", f"To check: {display.ticket_name(ticket)}", text, items=items, facts=file)
    for ticket in tickets:
        if ticket.dissent:
            text = "It landed over its reviewer's objection."
            yield NeedView("yellow", f"Dissent: {display.ticket_name(ticket)}", text, ticket.dissent)
    for ticket in tickets:
        if ticket.checks:
            text = "These files decide what the check runs or accepts. See that nothing was weakened."
            items = tuple((f"{path} ({how})", "") for path, how in ticket.checks[:20])
            yield NeedView("yellow", f"Changed the check: {display.ticket_name(ticket)}", text, items=items)
    for ticket in tickets:
        if ticket.kept:
            text = f"It landed, but {ticket.kept}."
            facts = (*_worktree_facts(ticket), ("Tidy", "frontier clean"))
            yield NeedView("yellow", f"Kept: {display.ticket_name(ticket)}", text, facts=facts)


def _uncommitted_file_needs(run: RunView) -> Iterator[NeedView]:
    """Yield needs for files that agents left uncommitted. Leftovers share one need, as some agents never commit."""
    tickets = (*run.earlier, *run.tickets)
    items = tuple((f"{ticket.id}: {join_items(ticket.leftovers, 12)}", "") for ticket in tickets if ticket.leftovers)
    if items:
        text = "Agents left these uncommitted, so frontier committed them. See that none is scratch."
        yield NeedView("yellow", "Committed for them", text, items=items)
    for ticket in tickets:
        for moved in ticket.set_aside:
            facts = (("Folder", moved.folder),)
            yield NeedView(
                "yellow", f"Set aside: {display.ticket_name(ticket)}", display.set_aside_text(moved), facts=facts
            )


def _flake_needs(run: RunView) -> Iterator[NeedView]:
    for flake in run.flakes:
        items = results_text.list_failures(flake.failures, results_text.FEW_TESTS)
        yield NeedView("yellow", "Notice", flake.text, items=tuple(items))


def _no_judge_needs(run: RunView) -> Iterator[NeedView]:
    if not run.judged and run.kind != "undo" and any(ticket.landed for ticket in run.scope):
        text = "With judge = false, only the commands were run. Nobody checked the acceptance criteria."
        yield NeedView("yellow", "No judge ran", text)
