import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from frontier.cli import DONE, FAILED
from frontier.cli.execution import CommonFlags, common_options, execute, typed_command
from frontier.cli.options import GitSpelledPath, deadline_option
from frontier.text import one_line

if TYPE_CHECKING:
    from frontier.engine.deadline import Deadline


@click.command(short_help="Review the change on this branch, and fix it if asked.")
@click.option("--base", metavar="REV", default="", help="What the change starts from.  [default: the main branch]")
@click.option(
    "--ticket",
    metavar="FILE",
    type=GitSpelledPath(exists=True, dir_okay=False),
    help="The spec. It gets the note.",
)
@click.option("--fix", is_flag=True, help="Fix the findings and review again, three reviews at most.")
@click.option("--verify", is_flag=True, help="Call no agent: exit 0 if this exact change has a SHIP, else 1.")
@click.option("--head", metavar="REV", default="", help="With --verify: where the change ends.  [default: HEAD]")
@deadline_option
@common_options
def review(
    base: str, ticket: Path | None, fix: bool, verify: bool, head: str, deadline: "Deadline", **flags: Any
) -> None:
    """Review the committed change from the merge base with REV to HEAD. Exits 0 on SHIP, and 1 on any other verdict.

    \b
    Examples:
      frontier review
      frontier review --base release --ticket docs/07-export.md --fix
      frontier review --verify --head cart
    """
    import asyncio

    from frontier.commands.invocation.state import Invocation, Options
    from frontier.commands.review import ReviewRun, verify_review
    from frontier.git.repo import Repo
    from frontier.tickets.feature import read_ticket

    if fix and verify:
        raise click.UsageError("Give --fix or --verify, not both.")
    if head and not verify:
        raise click.UsageError("--head goes with --verify. To review another branch, check it out.")
    common, repo = CommonFlags(**flags), Repo.from_cwd()
    config = common.load_config(repo.root)
    spec = read_ticket(ticket, config.statuses) if ticket else None
    if verify:
        shipped, reason = asyncio.run(verify_review(repo, base, spec, head))
        if common.as_json:
            click.echo(json.dumps({"format": 1, "verified": shipped, "reason": reason}))
        else:
            click.echo(one_line(reason))
        sys.exit(DONE if shipped else FAILED)
    options = Options(typed_command(), budget=common.budget, deadline=deadline)
    invocation = Invocation(repo, config, options, common.terminal)
    execute(ReviewRun(invocation, base, spec, fix), common)
