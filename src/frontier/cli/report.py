import sys
from pathlib import Path

import click

from frontier.cli import WAITING
from frontier.cli.options import run_option
from frontier.cli.output import load_view, print_text, render_result
from frontier.report.files import render_report, write_reports
from frontier.report.terminal.stderr import format_error

_FILE = click.Path(dir_okay=False, readable=False, allow_dash=True, path_type=Path)
_STDOUT = Path("-")


@click.command(short_help="Print a run's hand-back again, or write it as HTML, JUnit or Markdown.")
@click.option("--html", metavar="FILE", type=_FILE, help="Write one self-contained page.")
@click.option("--junit", metavar="FILE", type=_FILE, help="Write a JUnit report.")
@click.option("--markdown", metavar="FILE", type=_FILE, help="Write the summary, fit for a pull request.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
@run_option
def report(html: Path | None, junit: Path | None, markdown: Path | None, as_json: bool, run: str | None) -> None:
    """Report on a feature's work on its branch, or with --run NUMBER on one run.

    With no flag, print the hand-back. A FILE of - is stdout. It exits 0 however the run went.

    \b
    Examples:
      frontier report
      frontier report --html report.html --junit junit.xml
      frontier report --run cart --markdown -
    """
    from frontier.git.repo import Repo
    from frontier.report.stored_runs import choose_run

    files = {"junit": junit, "html": html, "markdown": markdown}
    printed = [kind for kind, path in files.items() if path == _STDOUT]
    if len(printed) > 1 or (printed and as_json):
        raise click.UsageError("Only one report can go to stdout. Give the others a file.")
    repo = Repo.from_cwd()
    view = load_view(repo, choose_run(repo, run), run)
    errors = write_reports(view, {kind: path for kind, path in files.items() if path != _STDOUT})
    if printed:
        click.echo(render_report(printed[0], view).encode(), nl=False)
    elif as_json or not any(files.values()):
        print_text(render_result(view, as_json))
    for text in errors:
        click.echo(format_error(text), err=True)
    sys.exit(WAITING if errors else 0)
