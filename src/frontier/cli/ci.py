"""The steps of a CI job. Only `preflight`, `start` and `publish` are given a token, and they run no agent."""

import asyncio
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import click

from frontier.ci import body, cache, job_token, large_files, packing, pull_request, pushing, remote, time_limit
from frontier.ci.handover import LEDGERS, SUMMARY, Handover, place, warn
from frontier.ci.remote import RemoteError, git, variable
from frontier.cli import FAILED, REFUSED, WAITING, Commands
from frontier.cli.shared.reporting import write_reports
from frontier.engine import archive
from frontier.errors import GitError, Halt, Problem, Refusal
from frontier.git.repo import Repo
from frontier.git.spelling import respell
from frontier.ledger import storage
from frontier.report import stored_runs
from frontier.report.builder import run_view

# Tokens that may be able to push, and the files through which one step sets up the next.
_NOT_FOR_AGENTS = re.compile(
    r"FRONTIER_CI_\w+|FRONTIER_PUSH_TOKEN|GH_TOKEN|GITHUB_(TOKEN|ENV|PATH|OUTPUT|STATE)"
    r"|CI_(JOB_TOKEN|REPOSITORY_URL|REGISTRY_PASSWORD|DEPENDENCY_PROXY_PASSWORD)"
)


class Steps(Commands):
    list_commands = click.Group.list_commands
    get_command = click.Group.get_command

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except RemoteError as error:
            warn(f"git failed in {Path.cwd()}: {error} Mend that, then run the job again.")
            sys.exit(REFUSED)


@click.group(cls=Steps, help=__doc__)
def main() -> None:
    os.environ["GIT_TERMINAL_PROMPT"] = "0"


@main.command()
def preflight() -> None:
    """Ask the remote whether the token may push, before any agent is paid. Nothing is pushed."""
    if not os.environ.get("FRONTIER_CI_TOKEN", "").strip():
        remedy = "On GitLab, set FRONTIER_PUSH_TOKEN for this job's environment. On GitHub, check the input `token`."
        raise Refusal(Problem("There is no token to push with.", remedy, "FRONTIER_CI_TOKEN"))
    try:
        remote.push("HEAD:refs/frontier/preflight", "--dry-run")
    except RemoteError as error:
        raise Refusal(Problem("No run is started, as it could not be pushed:", remote.explained(error))) from None
    click.echo("The token may push.")


@main.command()
def start() -> None:
    """Check out the pushed branch, or a new one."""
    feature = variable("FRONTIER_CI_FEATURE")
    name = re.sub(r"[^\w-]+", "-", respell(Path(feature).resolve()).name.removesuffix(".md"))
    branch = os.environ.get("FRONTIER_CI_BRANCH", "").strip() or f"frontier-{name}"
    if git("check-ref-format", "--branch", branch, check=False) != branch or branch == variable("FRONTIER_CI_BASE"):
        raise Refusal(Problem(f"frontier cannot land on {branch!r}.", "Name a branch of its own.", "branch"))
    if "authorization" in git("config", "--get-regexp", r"^http\..*extraheader$", check=False).lower():
        remedy = "Give actions/checkout `persist-credentials: false`."
        raise Refusal(Problem("The checkout left its token in git's config, where agents would see it.", remedy))
    git("config", "remote.origin.url", variable("FRONTIER_CI_REMOTE"))
    job_token.remove_from_checkout()
    try:
        remote.fetch()
        pushed = remote.pushed(branch)
        remote.with_token("switch", "--quiet", "--no-track", "-C", branch, pushed or "HEAD")  # LFS may download
    except RemoteError as error:
        raise Refusal(Problem(f"{error}\n", "Check that the token may read the repository.", branch)) from None
    try:
        large_files.fetch()
    except RemoteError as error:  # they may be another feature's
        warn(f"Some Git LFS files could not be fetched, so a worktree that has them cannot be made: {error}")
    for key, value in {"user.name": "frontier", "user.email": "frontier@example.invalid"}.items():
        if not git("config", key, check=False):
            git("config", key, value)
    shutil.rmtree(place("report"), ignore_errors=True)  # of an earlier use of the action in this job
    job = Handover(feature, branch, variable("FRONTIER_CI_BASE"), bool(pushed))
    job.save()
    _output(branch=branch, key=job.key)
    click.echo(f"{'Continuing from the pushed' if pushed else 'Starting the new'} branch {branch}.")


@main.command()
def build() -> None:
    """`frontier run`, with what the last job left, and in the time that this one has. It exits as that does."""
    code = REFUSED
    try:
        code = _build(Handover.load(), Repo.find(Path.cwd()))
    except (Halt, GitError, OSError):
        code = WAITING
        raise
    finally:
        _output(**{"exit-code": str(code)})
    sys.exit(code)


def _build(job: Handover, repo: Repo) -> int:
    cache.restore(job, repo)
    if last := next(storage.runs(repo.store), None):
        job.last_owner = storage.read(last[0]).started.owner
        job.save()
    try:
        flags = shlex.split(os.environ.get("FRONTIER_CI_ARGS", ""))
    except ValueError as error:
        raise Refusal(Problem(f"{error}.", "Quote the flags as for a shell.", "args")) from None
    flags = ["--deadline", time_limit.deadline(), *flags]
    env = {name: value for name, value in os.environ.items() if not _NOT_FOR_AGENTS.fullmatch(name)}
    run = subprocess.Popen([sys.executable, "-Im", "frontier", "run", *flags, "--", job.feature], env=env)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: run.send_signal(number))
    code = run.wait()
    return code if code >= 0 else 128 - code


@main.command()
def collect() -> None:
    """Write the reports, the ledgers and a bundle of the new commits, however the run ended."""
    job, repo = Handover.load(), Repo.find(Path.cwd())
    last = next(storage.runs(repo.store), None)
    if not last or (history := stored_runs.load(last[0])).started.owner == job.last_owner:
        return click.echo("No run began, so there is nothing to report.")
    names = {"html": "report.html", "junit": "junit.xml", "markdown": "summary.md"}
    complaints = write_reports(run_view(history), {kind: place(f"report/{name}") for kind, name in names.items()})
    complaints += asyncio.run(packing.pack(job, repo, history))
    job.save()
    archive.pack(repo.store, place(LEDGERS))
    cache.keep(job)
    if place(SUMMARY).exists():
        issues = asyncio.run(body.closed_issues(repo, history.started, job.base))
        place(SUMMARY).write_text(body.compose(issues, place(SUMMARY).read_text("utf-8")), encoding="utf-8")
    return _fail_on(complaints)


@main.command()
def publish() -> None:
    """Push the bundle's branches, never by force, and open or update the pull request."""
    job = Handover.load()
    if not place(LEDGERS).exists():
        click.echo("No run began, so there is nothing to push.")
        return
    cache.keep(job)  # on GitLab this is another machine than `collect` had
    variable("FRONTIER_CI_TOKEN")
    is_up_to_date, complaints = pushing.push(job, Repo.find(Path.cwd()))
    if not complaints:
        cache.drop_commits(job)
    if is_up_to_date and place(SUMMARY).exists():  # a summary of commits that the remote lacks would mislead
        try:
            address = pull_request.write(
                job.branch, job.base, f"Build {job.feature}", place(SUMMARY).read_text("utf-8")
            )
            _output(**{"pull-request": address})
            click.echo(f"The summary is at {address}")
        except RemoteError as error:
            complaints.append(f"The pull request was not written: {error} Check that the token may open one.")
    _fail_on(complaints)


def _output(**values: str) -> None:
    if path := os.environ.get("GITHUB_OUTPUT"):
        with open(path, "a", encoding="utf-8") as file:
            file.writelines(f"{name}={value}\n" for name, value in values.items())


def _fail_on(complaints: list[str]) -> None:
    for text in complaints:
        warn(text)
    if complaints:
        sys.exit(FAILED)


if __name__ == "__main__":
    main()
