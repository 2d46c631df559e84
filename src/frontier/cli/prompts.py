"""Questions to the user on the terminal, asked while the run goes on."""

import asyncio
import os
import sys
import termios
from typing import TYPE_CHECKING

import click

from frontier.ledger.history import History
from frontier.model.facts import ApprovalAnswered, ApprovalChoice
from frontier.model.reports import Role
from frontier.steps.lane.approve import Approval
from frontier.text import one_line, printable

if TYPE_CHECKING:
    from frontier.cli.live.progress import Progress

_CHOICES = "[l]and, show the [d]iff, [s]end back with a note, or leave [w]aiting? "


class Prompter:
    """Asks the user questions, pausing the progress display for each."""

    def __init__(self, progress: "Progress") -> None:
        self._progress = progress

    async def confirm(self, context: str, question: str) -> bool:
        """Print `context`, ask a yes-or-no question, and return whether the answer is yes."""
        with self._progress.paused():
            _print(context)
            return (await _read_line(f"{question} [y/N] ") or "").lower() in ("y", "yes")

    async def ask_to_land(self, history: History, approval: Approval) -> ApprovalAnswered:
        """Show a candidate's evidence, and ask whether to land it."""
        await self._progress.until_not_typing()
        with self._progress.paused():
            termios.tcflush(sys.stdin, termios.TCIFLUSH)  # a key pressed an hour ago is no approval
            _print(_describe_candidate(history, approval))
            return await _read_landing_choice(approval)


async def _read_landing_choice(approval: Approval) -> ApprovalAnswered:
    """Prompt until the user lands the candidate, sends it back or leaves it waiting."""
    ticket = approval.candidate.ticket
    while (typed := await _read_line(_CHOICES)) is not None:
        word = typed.lower()
        if word in ("l", "land"):
            return ApprovalAnswered(ticket, ApprovalChoice.LAND)
        if word in ("w", "wait", "waiting", "leave", "leave waiting"):
            break
        if word in ("d", "diff", "show", "show the diff"):
            _print(await approval.diff())
        elif word in ("s", "send", "send back") and (note := await _read_line("Note for the worker: ")):
            return ApprovalAnswered(ticket, ApprovalChoice.BACK, note)
    return ApprovalAnswered(ticket, ApprovalChoice.WAIT)


def _describe_candidate(history: History, approval: Approval) -> str:
    """Return the text that the user reads before approving a landing."""
    ticket = history.tickets[approval.candidate.ticket]
    evidence = history.candidates[approval.candidate.id]
    lines = ["", f"{ticket.planned.ticket} is ready to land: {one_line(ticket.planned.title)}", ""]
    if evidence.files:
        lines += [f"  {one_line(file.path)}  +{file.added} -{file.deleted}" for file in evidence.files]
    else:
        lines.append("  No changes.")
    lines += ["", "  The checks passed on the merged tree."]
    for ruling in evidence.criteria:
        lines += [f"  {ruling.verdict}: {one_line(ruling.text)}", f"      {one_line(ruling.evidence, 400)}"]
    if reviews := ticket.reports(Role.REVIEWER):
        lines.append(f"  Its latest review says {reviews[-1].verdict}.")
    lines += [f"      {line}" for line in approval.dissent.splitlines()]
    return "\n".join([*lines, ""])


def _print(text: str) -> None:
    click.echo(printable(text), err=True)


async def _read_line(prompt: str) -> str | None:
    """Return a line from the user, or None at the end of input.

    `input` would block the workers, and a thread could not be interrupted.
    """
    click.echo(prompt, nl=False, err=True)
    loop, typed = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, typed.set)
    try:
        await typed.wait()
    finally:
        loop.remove_reader(sys.stdin)
    line = os.read(sys.stdin.fileno(), 1 << 16)
    return line.decode(errors="replace").strip() if line else None
