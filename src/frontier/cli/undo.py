from pathlib import Path
from typing import Any

import click

from frontier.cli.execution import CommonFlags, common_options, execute, typed_command
from frontier.cli.options import parse_ticket_name, run_option
from frontier.errors import Problem, Refusal


@click.command(short_help="Revert what tickets landed, if the check passes without it.")
@click.argument("tickets", metavar="TICKET...", type=parse_ticket_name, nargs=-1, required=True)
@run_option
@common_options
def undo(tickets: tuple[str, ...], run: str | None, **flags: Any) -> None:
    """Revert what these tickets landed, and hold them. Each revert is tested before the branch moves.

    A TICKET is an id of the last run's feature, or a ticket's file. One that has landed on top of these, as their
    dependent, must be named too. An agent is called only for a conflict.

    \b
    Examples:
      frontier undo 03 05
      frontier undo features/cart/03-totals.md
    """
    from frontier import config as settings
    from frontier.commands.invocation.state import Invocation, Options
    from frontier.commands.undo import UndoRun
    from frontier.git.repo import Repo
    from frontier.ledger import storage
    from frontier.model.facts import RunKind
    from frontier.report import stored_runs

    common = CommonFlags(**flags)
    repo = Repo.from_cwd()
    config = settings.load(repo.root).with_flags(
        agent=common.agent, check=common.check, known_failures=common.known_failures
    )
    file = next((Path(name) for name in tickets if Path(name).is_file()), None)
    if file is None:
        wanted = stored_runs.find_run(repo.state_dir, run) if run else None
        runs = (first for directory, first in storage.list_runs(repo.state_dir) if wanted in (None, directory))
        subject = next((first.subject for first in runs if first.kind is RunKind.RUN), None)
        if subject is None:
            what = "No run here says which feature is meant."
            raise Refusal(Problem(what, "Give the ticket's file instead.", code="undo-unknown-feature"))
        file = repo.root / subject
    invocation = Invocation(repo, config, Options(typed_command(), budget=common.budget), common.terminal)
    execute(UndoRun(invocation, file, tickets), common)
