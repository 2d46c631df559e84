import dataclasses
import shlex
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from frontier.cli.execution import run_until_signalled, typed_command
from frontier.cli.options import GitSpelledPath, agent_option, budget_option
from frontier.cli.output import deliver_result, print_text, use_colour
from frontier.text import escape_ci_commands, join_items

if TYPE_CHECKING:
    from frontier.commands.draft import DraftRun
    from frontier.config import Config
    from frontier.ledger.history import History
    from frontier.model.tickets import Feature
    from frontier.report.terminal.layout import Line

_PATH = GitSpelledPath(readable=False)


@click.command(short_help="Have an agent write tickets from a spec.")
@click.argument("directory", metavar="DIR", type=_PATH)
@click.option("--from", "source", metavar="FILE", type=_PATH, help="The spec: any text, such as a PRD or a tasks.md.")
@click.option("--goal", metavar="TEXT", help="The spec, in a sentence or a few.")
@agent_option
@budget_option
def draft(directory: Path, source: Path | None, goal: str | None, agent: str | None, budget: float | None) -> None:
    """Have a read-only agent read DIR/spec.md and the repository, and write the tickets that DIR lacks.

    It shows the plan and the agent's questions. It commits nothing and starts nothing.

    \b
    Examples:
      frontier draft features/cart
      frontier draft features/cart --from docs/cart-prd.md
      frontier draft features/cart --goal "Customers can save a cart for later"
    """
    import asyncio

    from frontier import config as settings
    from frontier.cli.live.progress import Progress
    from frontier.cli.terminal import UserTerminal
    from frontier.commands.draft import DraftRun
    from frontier.commands.invocation.invoke import invoke
    from frontier.commands.invocation.state import Invocation, Options
    from frontier.git.repo import Repo
    from frontier.importers.drafts.target import find_writable_directory

    if source is not None and goal is not None:
        raise click.UsageError("Give --from or --goal, not both.")
    repo = Repo.find(find_writable_directory(directory))
    config = settings.load(repo.root).with_flags(agent=agent)
    options = Options(typed_command(), budget=budget)
    invocation = Invocation(repo, dataclasses.replace(config, jobs=1), options, UserTerminal(Progress(1)))
    run = DraftRun(invocation, directory, source, goal)
    asyncio.run(run_until_signalled(invocation, lambda: invoke(run)))
    history = invocation.history
    if not history or not history.ended:
        sys.exit(128 + invocation.signal)
    if run.proposal and history.ended.complete:
        _print_draft(run, history, config)
    else:
        deliver_result(invocation.repo, history, False, None, None)
    sys.exit(history.ended.code)


def _print_draft(run: "DraftRun", history: "History", config: "Config") -> None:
    """Print the plan of the drafted tickets, the planner's questions, and what to type next."""
    import asyncio

    from frontier.commands.plan import read_planned_feature
    from frontier.importers.drafts.target import read_target
    from frontier.report.plan.builder import build_plan_view
    from frontier.report.plan.forecast import add_forecast
    from frontier.report.plan.pace import measure_pace
    from frontier.report.run.builder import build_run_view
    from frontier.report.terminal.handback import opening_lines
    from frontier.report.terminal.layout import render_paragraphs
    from frontier.report.terminal.plan import render_plan

    target = run.request.target
    parts: list[Iterable[Line]] = [opening_lines(build_run_view(history)), _question_lines(run)]
    if read_target(target.directory).tickets:
        feature = asyncio.run(read_planned_feature(run.invocation.repo, target.root, "", config))
        plan = build_plan_view(feature, config)
        # The planner has seen which lines each ticket changes, and has ordered those that would collide.
        plan = dataclasses.replace(plan, warnings=tuple(each for each in plan.warnings if each.kind != "shared_file"))
        if plan.would_run:
            plan = add_forecast(plan, config, measure_pace(run.invocation.repo.state_dir, config))
        print_text(escape_ci_commands(render_plan(plan)) + "\n")
        parts += [_demoted_ticket_lines(run, feature), _next_step_lines(run)]
    print_text(render_paragraphs(parts, use_colour()))


def _question_lines(run: "DraftRun") -> Iterator["Line"]:
    from frontier.report.terminal.layout import wrap
    from frontier.tickets.files import display_path

    if not run.proposal or not run.proposal.questions:
        return
    yield "Open questions", "bold"
    for n, question in enumerate(run.proposal.questions, 1):
        yield from wrap(question, f"  {n}. ")
    yield from wrap(f"Answer them in {display_path(run.request.spec.path)}, then add what was left out:")
    yield f"  frontier draft {_directory_argument(run)}", ""


def _demoted_ticket_lines(run: "DraftRun", feature: "Feature") -> list["Line"]:
    """Warn of files that were read as tickets before the draft, and are now read as notes.

    Beside numbered tickets with a status, a file that has neither is taken for a note.
    """
    from frontier.report.terminal.layout import wrap

    paths = {ticket.path for ticket in feature.tickets}
    lost = [old.file for old in run.request.target.tickets if old.path not in paths and old.path.exists()]
    if not lost:
        return []
    return wrap(f"These now read as notes, until they get a Status line: {join_items(lost)}.", style="yellow")


def _next_step_lines(run: "DraftRun") -> Iterator["Line"]:
    yield "Read the tickets, and commit them unless git ignores them. Then:", "bold"
    yield f"  frontier run {_directory_argument(run)}", ""


def _directory_argument(run: "DraftRun") -> str:
    """Return the feature's directory, quoted for a shell."""
    from frontier.tickets.files import display_path

    return shlex.quote(display_path(run.request.target.directory))
