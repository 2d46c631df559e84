from typing import TYPE_CHECKING, Any

import click

from frontier.cli.execution import CommonFlags, common_options, execute, typed_command
from frontier.cli.options import deadline_option

if TYPE_CHECKING:
    from frontier.engine.deadline import Deadline


@click.group(short_help="Reach a goal that has no tickets, one fresh agent after another.")
def relay() -> None:
    """Reach a goal that has no tickets. Fresh agents take turns, and the result is reviewed and lands like a ticket.

    \b
    Examples:
      frontier relay new typing --goal "mypy --strict passes on src/"
      frontier relay run typing
    """


@relay.command()
@click.argument("name")
@click.option("--goal", metavar="TEXT", required=True, help="What should be true at the end.")
def new(name: str, goal: str) -> None:
    """Draft the relay's charter, for you to read and edit."""
    from frontier.engine.relay_files import RelayFiles
    from frontier.git.repo import Repo

    files = RelayFiles(Repo.from_cwd().root, name)
    files.draft(goal)
    click.echo(f"Drafted {files.file('charter')}\nSharpen its finish line and scope, then: frontier relay run {name}")


@relay.command()
@click.argument("name")
@click.option("--yes", is_flag=True, help="Approve the charter as it stands, without being asked.")
@click.option("--skip-baseline", is_flag=True, help="Start although the check is red: the relay is to mend it.")
@deadline_option
@common_options
def run(name: str, yes: bool, skip_baseline: bool, deadline: "Deadline", **flags: Any) -> None:
    """Approve the charter and run the legs. If the relay stops, the same command carries on."""
    from frontier.commands.invocation.state import Invocation, Options
    from frontier.commands.relay import RelayRun
    from frontier.engine.relay_files import RelayFiles
    from frontier.git.repo import Repo
    from frontier.git.spelling import to_git_spelling

    common, repo = CommonFlags(**flags), Repo.from_cwd()
    config = common.load_config(repo.root)
    directory = to_git_spelling(RelayFiles(repo.root, name).file("charter").parent)
    files = RelayFiles(repo.root, directory.name)
    options = Options(
        typed_command(), skip_baseline=skip_baseline, review=False, budget=common.budget, deadline=deadline
    )
    invocation = Invocation(repo, config, options, common.terminal)
    execute(RelayRun(invocation, files, yes), common)
