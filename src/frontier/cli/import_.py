from pathlib import Path

import click

from frontier.cli.options import GitSpelledPath

_DIRECTORY = click.argument("directory", metavar="DIR", type=GitSpelledPath(readable=False))


@click.group("import", short_help="Write tickets from GitHub Issues, spec-kit or Task Master.")
def import_() -> None:
    """Write a feature from another tracker, to read, edit and run.

    Importing again adds what is new, and keeps your status, ticks and edits.
    """


@import_.command(short_help="One ticket for each GitHub issue.")
@_DIRECTORY
@click.option("--parent", type=click.IntRange(min=1), metavar="N", help="The sub-issues of issue N.")
@click.option("--label", "labels", multiple=True, metavar="NAME", help="Issues with this label. May be repeated.")
@click.option("--milestone", metavar="TITLE", help="Issues in this milestone, by title or number.")
@click.option("--repo", metavar="[HOST/]OWNER/NAME", help="Default: the repository that gh finds here.")
def github(
    directory: Path, parent: int | None, labels: tuple[str, ...], milestone: str | None, repo: str | None
) -> None:
    """Write one ticket in DIR for each issue that matches all the options. It uses your gh, and only reads.

    \b
    Examples:
      frontier import github features/cart --parent 40
      frontier import github features/v2 --milestone v2 --label backend
    """
    from frontier.importers.github import IssueFilter, import_issues

    if not (parent or labels or milestone):
        raise click.UsageError("Say which issues: give --parent, --label or --milestone.")
    click.echo(import_issues(directory, repo, IssueFilter(parent, labels, milestone)))


@import_.command("spec-kit", short_help="One ticket for each phase of a tasks.md.")
@click.argument("tasks", metavar="TASKS_MD", type=GitSpelledPath(readable=False))
@_DIRECTORY
def spec_kit(tasks: Path, directory: Path) -> None:
    """Write one ticket in DIR for each phase of spec-kit's TASKS_MD.

    \b
    Example:
      frontier import spec-kit specs/001-cart/tasks.md features/cart
    """
    from frontier.importers.spec_kit import import_phases

    click.echo(import_phases(tasks, directory))


@import_.command("task-master", short_help="One ticket for each task of a tasks.json.")
@click.argument("file", metavar="FILE", type=GitSpelledPath(readable=False))
@_DIRECTORY
@click.option("--tag", metavar="NAME", help="The list of tasks to take. Default: the one that Task Master is using.")
def task_master(file: Path, directory: Path, tag: str | None) -> None:
    """Write one ticket in DIR for each task in FILE, which is Task Master's tasks.json.

    \b
    Example:
      frontier import task-master .taskmaster/tasks/tasks.json features/cart
    """
    from frontier.importers.task_master import import_tasks

    click.echo(import_tasks(file, directory, tag))
