import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from frontier.cli.execution import CommonFlags, common_options, execute, is_interactive, typed_command
from frontier.cli.options import GitSpelledPath, deadline_option
from frontier.errors import Problem, Refusal

if TYPE_CHECKING:
    from frontier.engine.deadline import Deadline
    from frontier.git.repo import Repo


@click.command(short_help="Build a feature's tickets, and land what passes.")
@click.argument("path", type=GitSpelledPath(), required=False)
@click.option("--goal", metavar="TEXT", help="In place of PATH: one small job, which needs no ticket.")
@click.option("-j", "--jobs", metavar="N", type=click.IntRange(1, 256), help="Agents at work at once.  [default: 4]")
@click.option("--branch", metavar="NAME", help="Land on this branch, made if need be. Your checkout stays as it is.")
@click.option("--keep-going", is_flag=True, default=None, help="Start new tickets after one has failed.")
@click.option("--skip-baseline", is_flag=True, help="Start although the check is red: the feature creates the tests.")
@click.option("--no-review", is_flag=True, help="Skip the review of the whole run.")
@click.option(
    "--eager/--no-eager", default=None, help="Spend to save time: start work before what it rests on is proven."
)
@click.option("--max-calls", metavar="N", type=click.IntRange(0), help="Stop, resumably, after this many agent calls.")
@click.option("--cluster", metavar="ADDRESS", help="Run jobs on this Dask cluster, such as tls://scheduler:8786.")
@deadline_option
@click.option("--approve", is_flag=True, help="Ask before starting, and before each landing.")
@common_options
def run(
    path: Path | None,
    goal: str | None,
    jobs: int | None,
    branch: str | None,
    keep_going: bool | None,
    skip_baseline: bool,
    no_review: bool,
    eager: bool | None,
    max_calls: int | None,
    cluster: str | None,
    deadline: "Deadline",
    approve: bool,
    **flags: Any,
) -> None:
    """Have agents build the tickets in PATH, and land each one that passes on the merged tree.

    PATH is a feature's directory, one ticket or one task. If the run stops, the same command carries on.

    \b
    Examples:
      frontier run features/cart
      frontier run features/cart -j 8 --branch cart --budget 20
      frontier run features/cart/issues/03-totals.md --approve
      frontier run --goal "Show the total in the cart" --branch total
    """
    from frontier import config as settings
    from frontier.commands.goal import GoalRun
    from frontier.commands.invocation.state import Invocation, Options
    from frontier.commands.run import FeatureRun

    common = CommonFlags(**flags)
    if approve and not is_interactive():
        remedy = "Run it in one, or leave the flag out."
        raise Refusal(Problem("There is no terminal to ask on.", remedy, "--approve", code="no-terminal"))
    repo = _find_repository(path, goal, branch)
    config = common.load_config(repo.root, jobs=jobs, keep_going=keep_going, eager=eager, cluster=cluster)
    first_run = not (config.agent and config.check) and not (repo.root / settings.FILE).exists() and is_interactive()
    if first_run:
        from frontier.cli.first_run import set_up_first_run

        config = set_up_first_run(repo, path, config, common.terminal)
    options = Options(
        typed_command(),
        branch=branch or "",
        skip_baseline=skip_baseline,
        review=not no_review,
        budget=common.budget,
        asks_before_landing=approve,
        max_calls=max_calls,
        deadline=deadline,
    )
    invocation = Invocation(repo, config, options, common.terminal)
    asks_before_start = approve and not first_run  # a first run has shown the plan already
    execute(FeatureRun(invocation, path, asks_before_start) if path else GoalRun(invocation, goal or ""), common)


def _find_repository(path: Path | None, goal: str | None, branch: str | None) -> "Repo":
    """Return the repository to work in, or refuse arguments that name no work."""
    from frontier.git.repo import Repo
    from frontier.tickets.feature import read_feature

    if (path is None) == (goal is None):
        raise click.UsageError('Give either PATH, such as features/cart, or --goal "what you want done".')
    if path is None:
        return Repo.from_cwd()
    if not os.path.exists(path):
        if " " in str(path) and "/" not in str(path).split()[0]:
            remedy = f"If that is something to have done: {shlex.join(['frontier', 'run', '--goal', str(path)])}"
            raise Refusal(Problem("There is no such file or directory.", remedy, str(path), code="path-is-words"))
        if not branch:  # which may have what the checkout lacks
            read_feature(path)  # refuses, and says what PATH may be
    return Repo.find(next(folder for folder in (path, *path.absolute().parents) if os.path.isdir(folder)))
