from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from frontier.cli.execution import CommonFlags, common_options, execute, typed_command
from frontier.cli.options import parse_ticket_name, run_option
from frontier.errors import Problem, Refusal

if TYPE_CHECKING:
    from frontier.git.repo import Repo


@click.command(short_help="Revert what tickets landed, if the check passes without it.")
@click.argument("tickets", metavar="TICKET...", type=parse_ticket_name, nargs=-1, required=True)
@run_option
@common_options
def undo(tickets: tuple[str, ...], run: str | None, **flags: Any) -> None:
    """Revert what these tickets landed, and hold them. Each revert is tested before the branch moves.

    A TICKET is an id of the run's feature, or a ticket's file. One that has landed on top of these, as their
    dependent, must be named too. An agent is called only for a conflict.

    \b
    Examples:
      frontier undo 03 05
      frontier undo features/cart/03-totals.md
    """
    from frontier.commands.invocation.state import Invocation, Options
    from frontier.commands.undo import UndoRun
    from frontier.git.repo import Repo

    common = CommonFlags(**flags)
    repo = Repo.from_cwd()
    config = common.load_config(repo.root)
    file = next((Path(name) for name in tickets if Path(name).is_file()), None)
    branch = ""
    if file is None or run:
        feature, branch = _find_feature(repo, run)
        file = file or feature
    options = Options(typed_command(), branch=branch, budget=common.budget)
    invocation = Invocation(repo, config, options, common.terminal)
    execute(UndoRun(invocation, file, tickets), common)


def _find_feature(repo: "Repo", run: str | None) -> tuple[Path, str]:
    """Return the feature that is meant, and the branch to undo on: "" if the checked-out one has its work."""
    import asyncio

    from frontier.ledger import storage
    from frontier.model.facts import GOAL_SUBJECT, REVISION_SUBJECT, RunKind
    from frontier.report import stored_runs

    runs = list(storage.list_runs(repo.state_dir))
    chosen = storage.read(stored_runs.choose_run(repo, run)).started if runs else None
    features = (first for _, first in runs if first.kind is RunKind.RUN and chosen and first.branch == chosen.branch)
    started = chosen if chosen and chosen.kind is RunKind.RUN else next(features, None)
    if started is None:
        what = "No run here says which feature is meant."
        raise Refusal(Problem(what, "Give the ticket's file instead.", code="undo-unknown-feature"))
    if started.subject.startswith((GOAL_SUBJECT, REVISION_SUBJECT)):
        remedy = "Revert its merge with `git revert -m 1`."
        raise Refusal(Problem("That run has no tickets to undo.", remedy, code="undo-of-goal"))

    async def is_merged_here() -> bool:
        tip = await repo.branch_tip(started.branch)
        return not tip or await repo.contains(await repo.resolve("HEAD"), tip)

    return repo.root / started.subject, "" if asyncio.run(is_merged_here()) else started.branch
