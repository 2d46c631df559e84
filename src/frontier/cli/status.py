import click

from frontier.cli.shared.reporting import colour, run_option, show, view_run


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
    from frontier.report.terminal.status import status_text

    view = view_run(run)
    if as_json:
        show(result.as_json(result.status_json(view)))
    else:
        show(status_text(view, colour()))
