"""What `run`, `review`, `undo` and `relay run` share: their flags, signals, and handing back however they end."""

import contextlib
import functools
import gc
import os
import shlex
import signal
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from frontier.cli import DONE, WAITING
from frontier.cli.options import agent_option, budget_option
from frontier.cli.output import deliver_result

if TYPE_CHECKING:
    from frontier.cli.terminal import UserTerminal
    from frontier.commands.invocation.command_run import CommandRun
    from frontier.commands.invocation.state import Invocation
    from frontier.config import Config

Command = TypeVar("Command", bound=Callable[..., Any])
_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)
_OPTIONS = (
    agent_option,
    click.option("--check", metavar="COMMAND", help="The command that builds and tests the project."),
    click.option("--known-failures", is_flag=True, default=None, help="Let the tests that already fail go on failing."),
    budget_option,
    click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object."),
    click.option("--junit", metavar="FILE", type=_FILE, help="Write a JUnit report."),
    click.option("--html", metavar="FILE", type=_FILE, help="Write the report as one HTML page."),
    click.option("-q", "--quiet", is_flag=True, help="Show only what needs you."),
    click.option("-v", "--verbose", is_flag=True, help="Show every step."),
)


def common_options(command: Command) -> Command:
    """Add the flags that every command with a run has."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@dataclass(frozen=True)
class CommonFlags:
    """The values of the flags that `common_options` adds."""

    agent: str | None
    check: str | None
    known_failures: bool | None
    budget: float | None
    as_json: bool
    junit: Path | None
    html: Path | None
    quiet: bool
    verbose: bool

    def load_config(self, root: Path, **other_flags: Any) -> "Config":
        """Return a checkout's settings, overridden by these flags and by the command's own.

        Warn if the flags turn `results` off.
        """
        from frontier import config

        saved = config.load(root)
        settings = saved.with_flags(
            agent=self.agent, check=self.check, known_failures=self.known_failures, **other_flags
        )
        if saved.results and not settings.results:
            click.echo(
                "--check replaces the check that writes `results`, so only its exit code counts, and tests that are "
                f"skipped, deleted or weakened go unnoticed. To have them checked, change `check` in {config.FILE} "
                "instead.",
                err=True,
            )
        return settings

    @functools.cached_property
    def terminal(self) -> "UserTerminal":
        """Return the terminal, with the progress display that -q and -v have chosen."""
        from frontier.cli.live.progress import Progress
        from frontier.cli.terminal import UserTerminal

        if self.quiet:
            return UserTerminal(Progress(0))
        return UserTerminal(Progress(2 if self.verbose else 1, takes_keys=True))


def typed_command() -> str:
    """Return the command line that started this process, quoted for a shell."""
    return shlex.join(["frontier", *sys.argv[1:]])


def is_interactive() -> bool:
    """Return whether stdin and stderr are both terminals."""
    return bool(sys.stdin) and sys.stdin.isatty() and sys.stderr.isatty()


def execute(run: "CommandRun", common: CommonFlags) -> None:
    """Carry a command's run to its end or to a signal, write the reports, and exit with the run's code."""
    import asyncio

    from frontier.commands.invocation.invoke import invoke

    invocation = run.invocation

    async def invoke_unattended() -> None:
        async with common.terminal.unattended(invocation.config.notify, invocation.repo.root):
            await invoke(run)

    gc.freeze()  # the imports are done, and need not be searched for cycles again, now or at the exit
    loop = asyncio.new_event_loop()  # asyncio.run would wait for threads before the user is told anything
    try:
        loop.run_until_complete(run_until_signalled(invocation, invoke_unattended))
    finally:  # CI wants its reports of a refused baseline too
        history = invocation.history
        delivered = not history or deliver_result(invocation.repo, history, common.as_json, common.junit, common.html)
    code = history.ended.code if history and history.ended else 128 + invocation.signal
    if code == DONE and not delivered:
        code = WAITING
    if invocation.signal or invocation.options.deadline.is_reached:
        os._exit(code)  # do not wait for a thread that is deleting a lane, or for a hook of the user's
    loop.close()
    sys.exit(code)


async def run_until_signalled(invocation: "Invocation", job: Callable[[], Awaitable[None]]) -> None:
    """Await `job`. At SIGINT, SIGTERM or SIGHUP, cancel the job and record the signal in the invocation."""
    import asyncio

    task, loop = asyncio.ensure_future(job()), asyncio.get_running_loop()

    def interrupt(number: int) -> None:
        if not invocation.signal and not invocation.is_ending:
            invocation.signal = number
            task.cancel()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number is not signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:  # nohup
            loop.add_signal_handler(number, interrupt, number)
    with contextlib.suppress(asyncio.CancelledError):
        await task
