import json
from pathlib import Path

import click


@click.command()
@click.argument("path", type=click.Path(path_type=Path, readable=False))
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, even when the plan is refused.")
@click.option("--mermaid", is_flag=True, help="Print the graph as a Mermaid flowchart.")
def plan(path: Path, as_json: bool, mermaid: bool) -> None:
    """Show what a run would do, and why each ticket waits.

    PATH is a feature's directory, a ticket or a task. Nothing is run or changed, and no repository is needed.
    """
    from frontier import config
    from frontier.errors import Refusal
    from frontier.report.plan import plan_json, plan_mermaid, plan_text
    from frontier.tickets.feature import project_root, read_feature

    if as_json and mermaid:
        raise click.UsageError("Give --json or --mermaid, not both.")
    try:
        settings = config.load(project_root(path))
        feature = read_feature(path, settings.statuses)
    except Refusal as refusal:
        if as_json:
            click.echo(json.dumps(plan_json(None, config.Config(), refusal.problems), indent=2))
        raise
    if as_json:
        click.echo(json.dumps(plan_json(feature, settings, feature.problems), indent=2))
    else:
        click.echo(plan_mermaid(feature) if mermaid else plan_text(feature, settings))
    if feature.problems:
        raise Refusal(*feature.problems)
