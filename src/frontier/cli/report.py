import sys
from pathlib import Path

import click

from frontier.cli import WAITING
from frontier.cli.shared.reporting import complaint, render, result_text, run_option, show, view_run, write_reports

_FILE = click.Path(dir_okay=False, readable=False, allow_dash=True, path_type=Path)
_STDOUT = Path("-")


@click.command(short_help="Print a run's hand-back again, or write it as HTML, JUnit or Markdown.")
@click.option("--html", metavar="FILE", type=_FILE, help="Write one self-contained page.")
@click.option("--junit", metavar="FILE", type=_FILE, help="Write a JUnit report.")
@click.option("--markdown", metavar="FILE", type=_FILE, help="Write the summary, fit for a pull request.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
@run_option
def report(html: Path | None, junit: Path | None, markdown: Path | None, as_json: bool, run: str | None) -> None:
    """Report on the current or last run. With no flag, print its hand-back.

    A FILE of - is stdout. It exits 0 however the run went.

    \b
    Examples:
      frontier report
      frontier report --html report.html --junit junit.xml
      frontier report --run 3 --markdown -
    """
    files = {"junit": junit, "html": html, "markdown": markdown}
    printed = [kind for kind, path in files.items() if path == _STDOUT]
    if len(printed) > 1 or (printed and as_json):
        raise click.UsageError("Only one report can go to stdout. Give the others a file.")
    view = view_run(run)
    complaints = write_reports(view, {kind: path for kind, path in files.items() if path != _STDOUT})
    if printed:
        click.echo(render(printed[0], view).encode(), nl=False)
    elif as_json or not any(files.values()):
        show(result_text(view, as_json))
    for text in complaints:
        click.echo(complaint(text), err=True)
    sys.exit(WAITING if complaints else 0)
