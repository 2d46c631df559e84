import sys
from typing import TYPE_CHECKING

import click

from frontier.errors import Refusal
from frontier.text import escape_ci_commands, pluralize, printable

if TYPE_CHECKING:
    from frontier.commands.doctor import Result
    from frontier.config import Config
    from frontier.git.repo import Repo

_INDENT = " " * 13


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
    from frontier.commands.doctor import Result, examine
    from frontier.commands.lifecycle.session import Options, Session
    from frontier.git.repo import Repo

    results: list[Result] = []

    def record(result: Result) -> None:
        results.append(result)
        _print_result(result)

    topic = "git"
    try:
        repo = Repo.from_cwd()
        topic = "config"
        session = Session(repo, config.load(repo.root).with_flags(cluster=cluster), Options(typed_command()))
    except Refusal as refusal:
        record(Result(topic, "", refusal.problems))
    else:
        asyncio.run(run_until_signalled(session, lambda: examine(session, record)))
        if session.signal:
            sys.exit(128 + session.signal)
        if session.config.check and not session.config.results:
            _suggest_results(repo, session.config)
    if problems := sum(len(result.problems) for result in results):
        click.echo(f"\n{pluralize(problems, 'problem')} to mend. Then run `frontier doctor` again.")
        sys.exit(FAILED)
    click.echo("\nReady for `frontier run FEATURE`.")


def _suggest_results(repo: "Repo", config: "Config") -> None:
    """Print the lines of frontier.toml that would tell frontier each test's result."""
    import asyncio

    from frontier.commands.doctor import Result
    from frontier.config import FILE
    from frontier.init.proposal import propose_results
    from frontier.init.settings_text import ABOUT_RESULTS

    lines = asyncio.run(propose_results(repo, config))
    if not lines:
        advice, lines = f"To change that, in {FILE}:", ABOUT_RESULTS
    elif lines.startswith("check"):
        advice = f"In {FILE}, replace `check` with:"
    else:
        advice = f"In {FILE}, add below `check`:"
    _print_result(
        Result("tests", f"`results` is not set, so only the check's exit code counts. {advice}", caution=True)
    )
    for line in escape_ci_commands(lines).splitlines():
        click.echo(_INDENT + line)


def _print_result(result: "Result") -> None:
    if result.problems:
        mark, colour = "FAIL", "red"
    elif result.caution:
        mark, colour = "note", "yellow"
    else:
        mark, colour = "ok", "green"
    start = f"{click.style(f'{mark:<4}', fg=colour)}  {result.topic:<6} "
    for problem in result.problems:
        where = f"{problem.where}: " if problem.where else ""
        click.echo(start + _quote(where + problem.what))
        if problem.remedy:
            click.echo(_INDENT + _quote(problem.remedy))
    if not result.problems:
        click.echo(start + _quote(result.text))


def _quote(text: str) -> str:
    """Prefix each line after the first, so that no command's output can pass for a CI runner's command."""
    return printable(text).rstrip().replace("\n", f"\n{_INDENT}| ")
