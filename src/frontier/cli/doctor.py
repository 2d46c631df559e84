import sys
from typing import TYPE_CHECKING

import click

from frontier.errors import Refusal
from frontier.text import escape_ci_commands, pluralize

if TYPE_CHECKING:
    from frontier.commands.invocation.state import Invocation


@click.command(short_help="Test the set-up, and say how to mend what fails.")
@click.option("--cluster", metavar="ADDRESS", help="Test the machines of this Dask cluster, and run the check there.")
def doctor(cluster: str | None) -> None:
    """Test git, your identity, each agent, the fence, and `setup` and `check` in a fresh worktree.

    It calls no model, and changes nothing. It exits 0 if all is well, else 1.

    \b
    Example:
      frontier init && frontier doctor
    """
    import asyncio

    from frontier import config
    from frontier.cli import FAILED
    from frontier.cli.execution import run_until_signalled, typed_command
    from frontier.cli.terminal import UserTerminal
    from frontier.commands.doctor import examine
    from frontier.commands.invocation.state import Invocation, Options
    from frontier.commands.invocation.terminal import Diagnosis
    from frontier.git.repo import Repo

    terminal = UserTerminal()
    topic = "git"
    try:
        repo = Repo.from_cwd()
        topic = "config"
        settings = config.load(repo.root).with_flags(cluster=cluster)
        invocation = Invocation(repo, settings, Options(typed_command()), terminal)
    except Refusal as refusal:
        terminal.show_diagnosis(Diagnosis(topic, "", refusal.problems))
    else:
        asyncio.run(run_until_signalled(invocation, lambda: examine(invocation)))
        if invocation.signal:
            sys.exit(128 + invocation.signal)
        if settings.check and not settings.results:
            _suggest_results(invocation)
    if terminal.problems_shown:
        click.echo(f"\n{pluralize(terminal.problems_shown, 'problem')} to mend. Then run `frontier doctor` again.")
        sys.exit(FAILED)
    click.echo("\nReady for `frontier run FEATURE`.")


def _suggest_results(invocation: "Invocation") -> None:
    """Print the lines of frontier.toml that would tell frontier each test's result."""
    import asyncio

    from frontier.commands.invocation.terminal import Diagnosis
    from frontier.config import FILE
    from frontier.init.proposal import propose_results

    lines = asyncio.run(propose_results(invocation.repo, invocation.config))
    if lines.startswith("#"):
        advice = f"To change that, in {FILE}:"
    elif lines.startswith("check"):
        advice = f"In {FILE}, replace `check` with:"
    else:
        advice = f"In {FILE}, add below `check`:"
    text = f"`results` is not set, so only the check's exit code counts. {advice}"
    invocation.terminal.show_diagnosis(Diagnosis("tests", text, caution=True))
    for line in escape_ci_commands(lines).splitlines():
        click.echo(" " * 13 + line)
