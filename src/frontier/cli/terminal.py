"""The user's terminal: what a command shows and asks while it runs."""

import asyncio
import contextlib
import os
import sys
import termios
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from frontier.cli.execution import is_interactive
from frontier.commands.invocation.terminal import Diagnosis
from frontier.config import Config
from frontier.ledger.history import History
from frontier.ledger.storage import LiveLedger
from frontier.model.facts import ApprovalAnswered, ApprovalChoice
from frontier.model.reports import Role
from frontier.model.tickets import Feature
from frontier.steps.lane.approve import Approval
from frontier.text import one_line, printable

if TYPE_CHECKING:
    from frontier.cli.live.notify import Notifier
    from frontier.cli.live.progress import Progress

_INDENT = " " * 13
_CHOICES = "[l]and, show the [d]iff, [s]end back with a note, or leave [w]aiting? "


class UserTerminal:
    """The `Terminal` that commands are given. It pauses the progress display, if there is one, for each question."""

    def __init__(self, progress: "Progress | None" = None) -> None:
        self.problems_shown = 0  # by `show_diagnosis`
        self._progress = progress
        self._keeps_awake = False
        self._notifier: Notifier | None = None

    @contextlib.asynccontextmanager
    async def unattended(self, notify_command: str, checkout: Path) -> AsyncIterator[None]:
        """Within the block, have `watch` also keep the machine awake, and send alerts to the `notify` command."""
        from frontier.cli.live.notify import Notifier

        self._keeps_awake = True
        if notify_command:
            self._notifier = Notifier(notify_command, checkout, self._progress.warn if self._progress else _print)
        try:
            yield
        finally:
            if self._notifier:
                await self._notifier.finish()

    @contextlib.contextmanager
    def watch(self, ledger: LiveLedger) -> Iterator[None]:
        from frontier.cli.live.keep_awake import keep_awake

        with contextlib.ExitStack() as stack:
            if self._keeps_awake:
                stack.enter_context(keep_awake())
            if self._progress:
                stack.enter_context(self._progress.watch(ledger))
            if self._notifier:
                stack.callback(self._notifier.subscribe(ledger))
            yield

    def show_diagnosis(self, diagnosis: Diagnosis) -> None:
        self.problems_shown += len(diagnosis.problems)
        _print_diagnosis(diagnosis)

    async def approve_plan(self, feature: Feature, config: Config) -> bool:
        from frontier.report.plan.builder import build_plan_view
        from frontier.report.terminal.plan import render_plan

        return await self.confirm(render_plan(build_plan_view(feature, config)), "Start?")

    async def approve_charter(self, charter: str) -> bool:
        return is_interactive() and await self.confirm(charter, "Approve this charter, and start?")

    async def approve_landing(self, history: History, approval: Approval) -> ApprovalAnswered:
        if self._progress:
            await self._progress.until_not_typing()
        with self._paused():
            termios.tcflush(sys.stdin, termios.TCIFLUSH)  # a key pressed an hour ago is no approval
            _print(_describe_candidate(history, approval))
            return await _read_landing_choice(approval)

    async def confirm(self, context: str, question: str) -> bool:
        """Print `context`, ask a yes-or-no question, and return whether the answer is yes."""
        with self._paused():
            _print(context)
            return (await _read_line(f"{question} [y/N] ") or "").lower() in ("y", "yes")

    def _paused(self) -> contextlib.AbstractContextManager[None]:
        return self._progress.paused() if self._progress else contextlib.nullcontext()


def _print_diagnosis(diagnosis: Diagnosis) -> None:
    if diagnosis.problems:
        mark, colour = "FAIL", "red"
    elif diagnosis.caution:
        mark, colour = "note", "yellow"
    else:
        mark, colour = "ok", "green"
    start = f"{click.style(f'{mark:<4}', fg=colour)}  {diagnosis.topic:<6} "
    for problem in diagnosis.problems:
        where = f"{problem.where}: " if problem.where else ""
        click.echo(start + _prefix_lines(where + problem.what))
        if problem.remedy:
            click.echo(_INDENT + _prefix_lines(problem.remedy))
    if not diagnosis.problems:
        click.echo(start + _prefix_lines(diagnosis.text))


def _prefix_lines(text: str) -> str:
    """Prefix each line after the first, so that no command's output can pass for a CI runner's command."""
    return printable(text).rstrip().replace("\n", f"\n{_INDENT}| ")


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
