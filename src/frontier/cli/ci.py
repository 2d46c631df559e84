"""The steps of a CI job. Those that are given the token that pushes run no agent."""

import os
import sys
from pathlib import Path

import click

from frontier.ci.remote import RemoteError
from frontier.ci.runner import set_output, warn
from frontier.cli import FAILED, REFUSED, WAITING, CommandGroup
from frontier.errors import GitError, Halt


class StepGroup(CommandGroup):
    """A click group with frontier's handling of errors, whose commands are those of this module."""

    list_commands = click.Group.list_commands
    get_command = click.Group.get_command

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except RemoteError as error:
            warn(f"git failed in {Path.cwd()}: {error} Mend that, then run the job again.")
            sys.exit(REFUSED)


@click.group(cls=StepGroup, help=__doc__)
def main() -> None:
    os.environ["GIT_TERMINAL_PROMPT"] = "0"


@main.command()
def preflight() -> None:
    """Ask the remote whether the token may push, before any agent is paid. Nothing is pushed."""
    from frontier.ci.steps.preflight import check_push_token

    check_push_token()


@main.command()
def start() -> None:
    """Check out the pushed branch, or a new one."""
    from frontier.ci.steps.start import start_job

    start_job()


@main.command()
def build() -> None:
    """Run or revise, with what the last job left, in the time that this one has. It exits as that command does."""
    from frontier.ci.steps.build import build_feature

    code = REFUSED
    try:
        code = build_feature()
    except (Halt, GitError, OSError):
        code = WAITING
        raise
    finally:
        set_output("exit-code", str(code))
    sys.exit(code)


@main.command()
def collect() -> None:
    """Write the reports, the ledgers and a bundle of the new commits, however the run ended."""
    from frontier.ci.steps.collect import collect_results

    _exit_on_errors(collect_results())


@main.command()
def publish() -> None:
    """Push the bundle's branches, never by force, and open or update the pull request."""
    from frontier.ci.steps.publish import publish_results

    _exit_on_errors(publish_results())


def _exit_on_errors(errors: list[str]) -> None:
    for text in errors:
        warn(text)
    if errors:
        sys.exit(FAILED)


if __name__ == "__main__":
    main()
