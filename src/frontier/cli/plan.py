import json
import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from frontier.cli.options import GitSpelledPath

if TYPE_CHECKING:
    from frontier.config import Config
    from frontier.git.repo import Repo
    from frontier.model.tickets import Feature
    from frontier.report.plan.timing import Pace


@click.command(short_help="Show what a run would do, and what it may cost.")
@click.argument("path", type=GitSpelledPath(readable=False))
@click.option("--branch", metavar="NAME", help="Show what a run on this branch would do.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, even when the plan is refused.")
@click.option("--mermaid", is_flag=True, help="Print the graph as a Mermaid flowchart.")
def plan(path: Path, branch: str | None, as_json: bool, mermaid: bool) -> None:
    """Show what a run would do, why each ticket waits, and the likely time and cost.

    PATH is a feature's directory, a ticket or a task. Nothing is run or changed, and no repository is needed.
    """
    from frontier import config
    from frontier.errors import Refusal
    from frontier.report.export.mermaid import render_plan_mermaid
    from frontier.report.export.plan import plan_json, unreadable_plan_json
    from frontier.report.plan.builder import build_plan_graph, build_plan_view
    from frontier.report.plan.forecast import add_forecast
    from frontier.report.terminal.plan import render_plan
    from frontier.tickets.layout import find_project_root

    if as_json and mermaid:
        raise click.UsageError("Give --json or --mermaid, not both.")
    try:
        settings = config.load(find_project_root(path))
        feature = _read_as_a_run_would(path, branch or "", settings)
    except Refusal as refusal:
        if as_json:
            click.echo(json.dumps(unreadable_plan_json(map(str, refusal.problems)), indent=2))
        raise
    if mermaid:
        click.echo(render_plan_mermaid(build_plan_graph(feature)))
    else:
        view = build_plan_view(feature, settings)
        if view.would_run:
            view = add_forecast(view, settings, _measure_pace(find_project_root(path), settings))
        click.echo(json.dumps(plan_json(view), indent=2) if as_json else render_plan(view))
    if feature.problems:
        raise Refusal(*feature.problems)


def _read_as_a_run_would(path: Path, branch: str, settings: "Config") -> "Feature":
    """Read the feature, and check it against git if it is in a repository."""
    from frontier.tickets.feature import read_feature

    repo = _find_repository(next(folder for folder in (path, *path.absolute().parents) if os.path.isdir(folder)))
    if not repo:
        return read_feature(path, settings.statuses)
    import asyncio

    from frontier.commands.plan import read_planned_feature

    return asyncio.run(read_planned_feature(repo, path, branch, settings))


def _measure_pace(root: Path, settings: "Config") -> "Pace | None":
    """Return the pace of earlier runs, or None. Where plainly nothing has run, git is not loaded."""
    is_unused = (root / ".git/objects").is_dir() and not (root / ".git/frontier").exists()
    repo = None if is_unused else _find_repository(root)
    if not repo:
        return None

    from frontier.report.plan.pace import measure_pace

    return measure_pace(repo.state_dir, settings)


def _find_repository(directory: Path) -> "Repo | None":
    from frontier.errors import Refusal
    from frontier.git.repo import Repo

    try:
        return Repo.find(directory)
    except Refusal:  # a plan needs no repository
        return None
