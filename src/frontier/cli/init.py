import click

from frontier.cli.options import agent_option
from frontier.text import printable

_NEXT_STEPS = """
Next:
  frontier doctor                      try these settings in a fresh worktree
  frontier draft FEATURE --goal TEXT   have an agent write tickets
  frontier run FEATURE                 build the tickets in the directory FEATURE"""


@click.command(short_help="Find the agent and the check, and write frontier.toml.")
@agent_option
@click.option("--check", metavar="COMMAND", help="The command that builds and tests the project.")
@click.option("--setup", metavar="COMMAND", help='The command that prepares a new worktree; "" for none.')
def init(agent: str | None, check: str | None, setup: str | None) -> None:
    """Find the installed agents and the project's check and setup, and write them to frontier.toml.

    It knows make, just, npm, pnpm, yarn, bun, uv, Poetry, PDM, Hatch, pip, cargo, go, Maven, Gradle and dotnet.
    Where it can, it has the check report each test. It names the project's linters in comments, and warns of a test
    script that may be in watch mode. Settings that are in the file already stay.

    \b
    Examples:
      frontier init
      frontier init --agent codex --check "./ci/test" --setup "./ci/deps"
    """
    import asyncio

    from frontier.config import FILE
    from frontier.git.repo import Repo
    from frontier.init.proposal import propose_settings, save_settings

    repo = Repo.from_cwd()
    proposal = asyncio.run(propose_settings(repo, agent, check, setup))
    if proposal.settings:
        save_settings(repo.root, proposal)
        click.echo(printable(f"{proposal}\n\nWritten to {repo.root / FILE}.".lstrip("\n")))
    else:
        click.echo(printable(f"{repo.root / FILE} has an agent and a check already. Nothing was changed."))
    click.echo(_NEXT_STEPS)
