import click

from frontier.cli.handing import colour, open_run, run_option, show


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
    from frontier.report import result
    from frontier.report.status import status_json, status_text

    history = open_run(run)
    show(result.as_json(status_json(history)) if as_json else status_text(history, colour()))
