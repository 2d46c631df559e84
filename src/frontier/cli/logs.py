import click

from frontier.cli.options import run_option
from frontier.cli.output import print_text


@click.command(short_help="Show what agents were asked and did, and what commands printed.")
@click.argument("ticket", required=False)
@click.option("-f", "--follow", is_flag=True, help="Keep showing new output until the run ends.")
@click.option("--no-prompts", is_flag=True, help="Leave out the prompts.")
@run_option
def logs(ticket: str | None, follow: bool, no_prompts: bool, run: str | None) -> None:
    """Show each agent's prompt (>) and activity (|), and each command ($) with its output (|).

    TICKET is a ticket's id, "review" or "baseline". Without it, every job is shown.

    \b
    Examples:
      frontier logs 03
      frontier logs -f --no-prompts
    """
    from frontier.git.repo import Repo
    from frontier.report import logs as reader
    from frontier.report import stored_runs

    history = stored_runs.load(stored_runs.choose_run(Repo.from_cwd(), run))
    if ticket and not follow and not stored_runs.is_number(run):
        history = reader.find_run_with_jobs(history, ticket)
    shown = False
    for piece in reader.stream_logs(history.directory, reader.select_jobs(history, ticket), not no_prompts, follow):
        print_text(piece, end="")
        shown = True
    if not shown:
        click.echo("No agent or command has run for that.", err=True)
