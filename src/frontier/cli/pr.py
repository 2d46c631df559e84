from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from frontier.cli.options import GitSpelledPath
from frontier.cli.output import print_text
from frontier.errors import Halt, Problem, Refusal
from frontier.text import escape_ci_commands, one_line, printable

if TYPE_CHECKING:
    from frontier.commands.pr import Reply
    from frontier.commands.pull_request_branch import PullRequestBranch
    from frontier.config import Config
    from frontier.forge.protocol import Forge, PullRequest
    from frontier.git.repo import Repo


@click.command(short_help="Push a feature's branch, open or update its pull request, and reply.")
@click.argument("path", type=GitSpelledPath(), required=False)
@click.option("--branch", metavar="NAME", default="", help="The branch to push.  [default: the feature's]")
@click.option("--base", metavar="NAME", default="", help="What a new pull request is for.  [default: the base branch]")
@click.option("--draft", is_flag=True, help="Open a new pull request as a draft.")
@click.option("--dry-run", is_flag=True, help="Show all that would be pushed and posted, and do none of it.")
def pr(path: Path | None, branch: str, base: str, draft: bool, dry_run: bool) -> None:
    """Push the branch, open or update its pull request, and answer the comments that `revise` has dealt with.

    It never pushes by force, and keeps what a person has added to the description. It needs `gh` or `glab`.

    \b
    Examples:
      frontier pr
      frontier pr features/cart --draft
      frontier pr --branch cart --dry-run
    """
    import asyncio

    from frontier import config as settings
    from frontier.commands import pr as publishing
    from frontier.commands import pull_request_branch
    from frontier.commands.privacy import find_what_is_private
    from frontier.commands.rewritten_branch import refuse_if_rewritten
    from frontier.git.repo import Repo
    from frontier.model.assignments import digest
    from frontier.report.pull_request import describe_branch

    repo = Repo.from_cwd()
    config = settings.load(repo.root)
    found = asyncio.run(pull_request_branch.find_branch(repo, "pr", path, branch, base))
    name = found.target.branch
    if not found.remote:
        remedy = (
            "Add one with `git remote add origin ADDRESS`, or choose one with `git config remote.pushDefault NAME`."
        )
        raise Refusal(Problem(f"There is no remote to push {name} to.", remedy, code="no-remote"))
    taken = Problem(f"Another `frontier pr` is at work on {name}.", "Wait for it.", code="already-running")
    with repo.process_lock(f"pr-{digest(name)}", taken):
        forge, pull = pull_request_branch.find_pull_request(repo, found, config)
        pull_request_branch.fetch(repo, found)
        asyncio.run(refuse_if_rewritten(repo, found))
        if pull is None:
            asyncio.run(publishing.refuse_if_nothing_to_propose(repo, found))
        _, secrets = asyncio.run(find_what_is_private(repo, config))
        runs = pull_request_branch.list_latest_runs_on(repo, name)
        described = describe_branch(repo, runs, name, found.target.tip, pull.base if pull else found.base, secrets.hide)
        title, ours = described.title, described.body
        if pull and not described.is_whole:
            _say("This clone has no record of some of the branch's work, so the description is left as it is.")
            ours = ""
        body = publishing.new_description(pull, ours)
        replies = _write_replies(repo, found, forge, pull, config, secrets.hide) if pull else []
        if dry_run:
            _show(found, pull, title, body, replies)
            return
        publishing.push(repo, found)
        _say(f"Pushed {name}, at {found.target.tip[:12]}, to {found.remote}.")
        try:
            if pull is None:
                pull = forge.open_pull_request(name, found.base, title, body, draft)
                _say(f"Opened {pull.url}")
            elif body != pull.body:
                forge.update_description(pull, body)
                _say(f"Updated the description of {pull.url}")
            elif ours:
                _say(f"The description of {pull.url} is up to date.")
            _post_replies(forge, pull, replies)
        except Refusal as refusal:  # something has changed by now
            raise Halt(str(refusal)) from None


def _write_replies(
    repo: "Repo",
    branch: "PullRequestBranch",
    forge: "Forge",
    pull: "PullRequest",
    config: "Config",
    hide: Callable[[str], str],
) -> list["Reply"]:
    """Return the replies to the items that have been dealt with, and that have none yet."""
    import asyncio
    from dataclasses import replace

    from frontier.commands.pr import drop_answered, find_settled_items, group_into_replies
    from frontier.report.export.replies import render_reply

    answered = []
    for each in drop_answered(forge, pull, asyncio.run(find_settled_items(repo, branch, pull)), config):
        ruling = replace(each.ruling, evidence=hide(each.ruling.evidence))
        answered.append((each, render_reply(ruling, hide(each.answer), each.commit, each.state)))
    return group_into_replies(answered)


def _post_replies(forge: "Forge", pull: "PullRequest", replies: list["Reply"]) -> None:
    from frontier.commands.pr import post_reply
    from frontier.forge.refusals import NotFound

    for reply in replies:
        try:
            post_reply(forge, pull, reply)
        except NotFound:  # which must not hold up the others
            _say(f"{_name(reply)} has been deleted, and gets no reply.")
        else:
            _say(f"Replied to {_name(reply)}{', and resolved it' if reply.resolves else ''}.")


def _show(
    branch: "PullRequestBranch", pull: "PullRequest | None", title: str, body: str, replies: list["Reply"]
) -> None:
    """Print all that would be pushed and posted."""
    from frontier.forge.replies import compose_text

    _say(f"Would push {branch.target.branch}, at {branch.target.tip[:12]}, to {branch.remote}.")
    if pull is None:
        _say(f"Would open a pull request into {branch.base_remote}/{branch.base}: {title}", body)
    elif body != pull.body:
        _say(f"Would update the description of {pull.url}:", body)
    for reply in replies:
        _say(
            f"Would reply to {_name(reply)}{', and resolve it' if reply.resolves else ''}:", compose_text(reply.answers)
        )


def _name(reply: "Reply") -> str:
    first, *others = (answer.item for answer in reply.answers)
    return (first.url or first.author) + (f" and {len(others)} more" if others else "")


def _say(line: str, quoted: str = "") -> None:
    lines = [one_line(line, 600), *(f"  | {each}".rstrip() for each in printable(quoted).splitlines())]
    print_text(escape_ci_commands("\n".join(lines)))
