from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from frontier.cli.execution import CommonFlags, common_options, execute, typed_command
from frontier.cli.options import GitSpelledPath, deadline_option
from frontier.cli.output import print_text
from frontier.text import escape_ci_commands, one_line, pluralize

if TYPE_CHECKING:
    from collections.abc import Sequence

    from frontier.engine.deadline import Deadline
    from frontier.model.feedback import WithheldComment

MAX_LISTED = 20  # withheld comments


@click.command(short_help="Merge the base branch in, and act on a pull request's feedback.")
@click.argument("path", type=GitSpelledPath(), required=False)
@click.option(
    "--from", "source", metavar="FILE", type=click.File("rb"), help="Take the feedback from this list; - is stdin."
)
@click.option("--branch", metavar="NAME", default="", help="The branch to revise.  [default: the feature's]")
@click.option("--base", metavar="NAME", default="", help="The branch to merge in.  [default: the pull request's]")
@click.option("--skip-baseline", is_flag=True, help="Start although the check is red.")
@click.option("--max-calls", metavar="N", type=click.IntRange(0), help="Stop, resumably, after this many agent calls.")
@deadline_option
@common_options
def revise(
    path: Path | None,
    source: IO[bytes] | None,
    branch: str,
    base: str,
    skip_baseline: bool,
    max_calls: int | None,
    deadline: "Deadline",
    **flags: Any,
) -> None:
    """Merge in the base branch and what others have pushed, and act on comments and failed checks.

    Each item of feedback is tested and judged, and is paid for once. It pushes and posts nothing.

    \b
    Examples:
      frontier revise
      frontier revise features/cart --branch cart --budget 10
      frontier revise --from notes.md
    """
    import asyncio

    from frontier.commands import gathering, pull_request_branch
    from frontier.commands.revision_plan import News, describe_nothing_new, is_plainly_up_to_date
    from frontier.git.repo import Repo
    from frontier.importers import feedback_file
    from frontier.model.facts import EXIT_CODES, RunOutcome
    from frontier.tickets.layout import absolute_path

    common, repo = CommonFlags(**flags), Repo.from_cwd()
    config = common.load_config(repo.root, judge=True, keep_going=True, eager=False)
    items = feedback_file.parse_items(source.read(feedback_file.MAX_BYTES + 1), source.name) if source else []
    found = asyncio.run(pull_request_branch.find_branch(repo, "revise", path, branch, base))
    pull_request_branch.fetch(repo, found)
    number, base_branch = 0, found.base
    if source is None and (read := gathering.read_pull_request(repo, found, config)):
        pull, feedback = read
        items, number, base_branch = list(feedback.items), pull.number, found.base if base else pull.base
        _list_withheld(feedback.withheld)
    elif source is None:
        click.echo(
            one_line(f"{found.target.branch} has no open pull request, so there is no feedback to read."), err=True
        )
    news = News(asyncio.run(gathering.find_incoming(repo, found, base_branch)), items, number)
    feature_path = asyncio.run(pull_request_branch.find_feature_path(repo, found))
    is_known_feature = path is None or absolute_path(path) == feature_path  # any other has to be read, and may be wrong
    if is_known_feature and asyncio.run(is_plainly_up_to_date(repo, found.target, news)):
        _say_nothing_is_new(describe_nothing_new(found.target.branch), RunOutcome.DONE, common.as_json)
        return

    # These load the engine, which takes longer than all of the above.
    from frontier.commands.invocation.command_run import NothingToDo
    from frontier.commands.invocation.state import Invocation, Options
    from frontier.commands.revise import ReviseRun

    if (
        config.results
        and not config.known_failures
        and pull_request_branch.had_known_failures(repo, found.target.branch)
    ):
        config = config.with_flags(known_failures=True)
    gathering.forget_forge_tokens()
    options = Options(
        typed_command(),
        branch=found.target.branch,
        base=base_branch,
        skip_baseline=skip_baseline,
        budget=common.budget,
        max_calls=max_calls,
        deadline=deadline,
    )
    invocation = Invocation(Repo.find(repo.root), config, options, common.terminal)  # with the environment as it is now
    try:
        execute(ReviseRun(invocation, path or feature_path, news), common)
    except NothingToDo as nothing:
        _say_nothing_is_new(str(nothing), nothing.outcome, common.as_json)
        click.get_current_context().exit(EXIT_CODES[nothing.outcome])


def _list_withheld(withheld: "Sequence[WithheldComment]") -> None:
    """Tell the user of the comments that reach no agent."""
    if withheld:
        lines = [f"{pluralize(len(withheld), 'comment')} withheld, from people who may not write to the repository:"]
        lines += (f"  {one_line(each.author, 60)}  {one_line(each.url, 200)}" for each in withheld[:MAX_LISTED])
        lines.append("To have one acted on, repeat it in a comment of your own.")
        click.echo(escape_ci_commands("\n".join(lines)), err=True)


def _say_nothing_is_new(text: str, outcome: str, as_json: bool) -> None:
    import json

    result = {"format": 1, "outcome": outcome, "reason": text, "tickets": []}
    print_text(json.dumps(result) if as_json else escape_ci_commands(text))
