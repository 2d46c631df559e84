import click

from frontier.cli.options import run_option
from frontier.cli.output import load_run_view, print_text, use_colour


@click.command(short_help="Show where the current or last run stands.")
@run_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def status(run: str | None, as_json: bool) -> None:
    """Show where the current or last run stands: running, ended, or dead and how to carry on.

    It only reads, so it is safe beside a live run. It exits 0 however the run went.

    \b
    Examples:
      frontier status
      frontier status --run 3 --json
    """
    from frontier.report.export import result
    from frontier.report.terminal.status import render_status

    view = load_run_view(run)
    if as_json:
        print_text(result.dump_json(result.status_json(view)))
    else:
        print_text(render_status(view, use_colour()))
