from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from frontier.cli.execution import CommonFlags, common_options, execute, is_interactive, typed_command
from frontier.cli.options import GitSpelledPath, deadline_option
from frontier.errors import Problem, Refusal

if TYPE_CHECKING:
    from frontier.engine.deadline import Deadline


@click.command(short_help="Build a feature's tickets, and land what passes.")
@click.argument("path", type=GitSpelledPath())
@click.option("-j", "--jobs", metavar="N", type=click.IntRange(1, 256), help="Agents at work at once.  [default: 4]")
@click.option("--branch", metavar="NAME", help="Create this branch, and land on it.")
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
    path: Path,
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
    """
    from frontier import config as settings
    from frontier.commands.invocation.state import Invocation, Options
    from frontier.commands.run import FeatureRun
    from frontier.git.repo import Repo
    from frontier.tickets.feature import read_feature

    common = CommonFlags(**flags)
    if approve and not is_interactive():
        remedy = "Run it in one, or leave the flag out."
        raise Refusal(Problem("There is no terminal to ask on.", remedy, "--approve", code="no-terminal"))
    if not path.exists():
        read_feature(path)  # refuses, and says what PATH may be
    repo = Repo.find(path if path.is_dir() else path.parent)
    config = settings.load(repo.root).with_flags(
        agent=common.agent,
        check=common.check,
        jobs=jobs,
        keep_going=keep_going,
        eager=eager,
        cluster=cluster,
        known_failures=common.known_failures,
    )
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
    execute(FeatureRun(invocation, path, asks_before_start), common)
