"""Questions to the user on the terminal, asked while the run goes on."""

import asyncio
import os
import sys
import termios
from typing import TYPE_CHECKING

import click

from frontier.ledger.history import History
from frontier.ledger.records import Answered
from frontier.model.reports import Role
from frontier.run.context import Approval
from frontier.schedule.messages import Step
from frontier.text import one_line, plain

if TYPE_CHECKING:
    from frontier.report.progress import Progress

_CHOICES = {"l": "land", "d": "diff", "s": "back", "w": "wait"}


class Asker:
    def __init__(self, progress: "Progress") -> None:
        self._progress = progress

    async def confirm(self, shown: str, question: str) -> bool:
        with self._progress.paused():
            _say(shown)
            return (await _read(f"{question} [y/N] ") or "").lower() in ("y", "yes")

    async def landing(self, history: History, approval: Approval) -> Answered:
        with self._progress.paused():
            termios.tcflush(sys.stdin, termios.TCIFLUSH)  # a key pressed an hour ago is no approval
            _say(_case(history, approval))
            while (
                typed := await _read("[l]and, show the [d]iff, [s]end back with a note, or leave [w]aiting? ")
            ) is not None:
                answer = _CHOICES.get(typed.lower().replace("leave", "wait").replace("show", "diff")[:1])
                if answer == "diff":
                    _say(await approval.diff())
                elif answer == "back":
                    if note := await _read("Note for the worker: "):
                        return Answered(approval.ticket, answer, note)
                elif answer:
                    return Answered(approval.ticket, answer)
            return Answered(approval.ticket, "wait")


def _case(history: History, approval: Approval) -> str:
    ticket = history.tickets[approval.ticket]
    lines = ["", f"{approval.ticket} is ready to land: {one_line(ticket.plan.title)}", ""]
    lines += [f"  {one_line(file.path)}  +{file.added} -{file.deleted}" for file in ticket.files] or ["  No changes."]
    lines += ["", "  The checks passed on the merged tree."]
    for ruling in ticket.criteria:
        lines += [f"  {ruling.verdict}: {one_line(ruling.text)}", f"      {one_line(ruling.evidence, 400)}"]
    if any(span.stage == Step.REVIEW for span in ticket.spans):
        lines.append(f"  Its reviewer says {ticket.reports(Role.REVIEWER)[-1].verdict}.")
    lines += [f"      {line}" for line in approval.dissent.splitlines()]
    return "\n".join([*lines, ""])


def _say(text: str) -> None:
    click.echo(plain(text), err=True)


async def _read(prompt: str) -> str | None:
    """A line, or None at the end of input. `input` would block the workers, and a thread could not be interrupted."""
    click.echo(prompt, nl=False, err=True)
    loop, typed = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, typed.set)
    try:
        await typed.wait()
    finally:
        loop.remove_reader(sys.stdin)
    line = os.read(sys.stdin.fileno(), 1 << 16)
    return line.decode(errors="replace").strip() if line else None
