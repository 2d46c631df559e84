import click

from frontier.cli.options import run_option
from frontier.cli.output import load_view, print_text, use_colour


@click.command(short_help="Show where the current or last run stands.")
@run_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def status(run: str | None, as_json: bool) -> None:
    """Show where the current or last run stands: running, ended, or dead and how to carry on.

    If several runs are live or unfinished, it lists them.
    It only reads, so it is safe beside a live run. It exits 0 however the run went.

    \b
    Examples:
      frontier status
      frontier status --run cart
      frontier status --run 3 --json
    """
    from frontier.git.repo import Repo
    from frontier.report import stored_runs
    from frontier.report.export import result
    from frontier.report.loading import load_open_views
    from frontier.report.terminal.open_runs import render_open_runs
    from frontier.report.terminal.status import render_status

    repo = Repo.from_cwd()
    runs = stored_runs.list_runs(repo.state_dir)
    open_runs = load_open_views(repo, runs) if as_json or not run else []
    if len(open_runs) > 1 and not as_json:
        print_text(render_open_runs(f"{len(open_runs)} runs are open", open_runs, use_colour()))
        return
    view = load_view(repo, stored_runs.find_run_among(runs, run), run)
    if as_json:
        print_text(result.dump_json(result.status_json(view, open_runs)))
        return
    print_text(render_status(view, use_colour()))
    if others := [each for each in open_runs if each.number != view.number]:
        print_text("\n" + render_open_runs("Another run is open", others, use_colour()))
