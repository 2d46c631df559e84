"""`start`, `build`, `collect` and `publish`. Only the first and last are given a token, and they run no agent."""

import asyncio
import hashlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import click
import msgspec

from frontier import config
from frontier.cli import FAILED, Commands
from frontier.cli.ci import remote
from frontier.cli.ci.remote import RemoteError, git, variable
from frontier.cli.shared.reporting import complaint, write_reports
from frontier.engine import archive
from frontier.errors import Halt, Problem, Refusal
from frontier.execute.secrets import Secrets
from frontier.git.repo import Repo
from frontier.ledger import storage
from frontier.report import stored_runs
from frontier.report.builder import run_view
from frontier.steps.branch import leaks
from frontier.workspace import copies
from frontier.workspace.files import Files

LEDGERS = "ledgers.json"
# Tokens that may be able to push, and the files through which one step sets up the next.
_NOT_FOR_AGENTS = re.compile(
    r"FRONTIER_CI_\w+|GH_TOKEN|GITHUB_(TOKEN|ENV|PATH|OUTPUT|STATE)"
    r"|CI_(JOB_TOKEN|REPOSITORY_URL|REGISTRY_PASSWORD|DEPENDENCY_PROXY_PASSWORD)"
)


@dataclass
class Handover:
    """What one step leaves for the next."""

    feature: str
    branch: str
    continues: bool  # from a pushed branch
    last_owner: int = 0  # tells the last job's invocation from this one's

    @property
    def key(self) -> str:
        """Stands for the branch in the cache, which takes only some characters."""
        return hashlib.sha256(os.fsencode(self.branch)).hexdigest()[:16]

    def save(self) -> None:
        _place("report/job.json").write_bytes(msgspec.json.encode(self))

    @classmethod
    def load(cls) -> "Handover":
        if not _place("report/job.json").exists():
            raise Refusal(Problem("The job did not start, so there is nothing to hand on.", "See its first error."))
        return msgspec.json.decode(_place("report/job.json").read_bytes(), type=cls)


class Steps(Commands):
    list_commands = click.Group.list_commands
    get_command = click.Group.get_command


@click.group(cls=Steps, help=__doc__)
def main() -> None:
    os.environ["GIT_TERMINAL_PROMPT"] = "0"


@main.command()
def start() -> None:
    """Check out the pushed branch, or a new one."""
    feature = variable("FRONTIER_CI_FEATURE")
    name = re.sub(r"[^\w-]+", "-", Path(feature).resolve().name.removesuffix(".md"))
    branch = os.environ.get("FRONTIER_CI_BRANCH", "").strip() or f"frontier-{name}"
    if git("check-ref-format", "--branch", branch, check=False) != branch or branch == variable("FRONTIER_CI_BASE"):
        raise Refusal(Problem(f"frontier cannot land on {branch!r}.", "Name a branch of its own.", "branch"))
    if "authorization" in git("config", "--get-regexp", r"^http\..*extraheader$", check=False).lower():
        remedy = "Give actions/checkout `persist-credentials: false`."
        raise Refusal(Problem("The checkout left its token in git's config, where agents would see it.", remedy))
    try:
        git("config", "remote.origin.url", variable("FRONTIER_CI_REMOTE"))  # GitLab leaves the job's token in it
        remote.fetch()
        pushed = git("rev-parse", "--verify", "--quiet", f"refs/remotes/origin/{branch}", check=False)
        remote.with_token("switch", "--quiet", "--no-track", "-C", branch, pushed or "HEAD")  # LFS may download
    except RemoteError as error:
        raise Refusal(Problem(f"{error}\n", "Check that the token may read the repository.", branch)) from None
    for key, value in {"user.name": "frontier", "user.email": "frontier@example.invalid"}.items():
        if not git("config", key, check=False):
            git("config", key, value)
    shutil.rmtree(_place("report"), ignore_errors=True)  # of an earlier use of the action in this job
    job = Handover(feature, branch, bool(pushed))
    job.save()
    _output(branch=branch, key=job.key)
    click.echo(f"{'Continuing from the pushed' if pushed else 'Starting the new'} branch {branch}.")


@main.command()
def build() -> None:
    """`frontier run`, with the last job's ledgers. It exits as that does."""
    code = 2
    try:
        code = _build(Handover.load(), Repo.find(Path.cwd()))
    except Halt:
        code = 3
        raise
    finally:
        _output(**{"exit-code": str(code)})
    sys.exit(code)


def _build(job: Handover, repo: Repo) -> int:
    if job.continues and (cached := _place(f"cache/{job.key}.json")).exists():
        archive.unpack(cached, repo.store)
    if last := next(storage.runs(repo.store), None):
        job.last_owner = storage.read(last[0]).started.owner
        job.save()
    try:
        flags = shlex.split(os.environ.get("FRONTIER_CI_ARGS", ""))
    except ValueError as error:
        raise Refusal(Problem(f"{error}.", "Quote the flags as for a shell.", "args")) from None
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
    complaints = write_reports(run_view(history), {kind: _place(f"report/{name}") for kind, name in names.items()})
    archive.pack(repo.store, _place(f"report/{LEDGERS}"))
    files = Files(repo, copies=asyncio.run(copies.find(repo, config.load(repo.root).copy)))
    secrets = Secrets(files.copied_files)
    refs = []
    for branch in (job.branch, *(ticket.place.branch for ticket in history.tickets.values() if ticket.place)):
        commits = git("rev-list", f"refs/heads/{branch}", "--not", "--remotes=origin", "--", check=False).split()
        if branch != job.branch and (leaked := asyncio.run(leaks.find(files, secrets, commits, job.branch))):
            click.echo(complaint(f"{branch} is not handed on: something private is in {leaked[0]}."), err=True)
        elif commits:
            refs.append(f"refs/heads/{branch}")
    if refs:
        git("bundle", "create", "--quiet", str(_place("report/work.bundle")), *refs, "--not", "--remotes=origin")
    return _fail_on(complaints)


@main.command()
def publish() -> None:
    """Push the bundle's branches, never by force, and open or update the pull request."""
    job, bundle, summary = Handover.load(), _place("report/work.bundle"), _place("report/summary.md")
    own, complaints, heads = f"refs/heads/{job.branch}", [], {}
    variable("FRONTIER_CI_TOKEN")
    if bundle.exists():
        try:
            remote.fetch()
            heads = {ref: id for id, ref in map(str.split, git("bundle", "unbundle", str(bundle)).splitlines())}
        except RemoteError as error:
            _fail_on([f"Nothing was pushed: {error} The commits are in work.bundle, among the job's artifacts."])
    rejected = []
    for ref, commit in heads.items():
        try:
            remote.push(commit, ref)
            click.echo(f"Pushed {ref.removeprefix('refs/heads/')}.")
        except RemoteError as error:
            rejected.append(ref)
            complaints.append(f"{ref} was not pushed: {error} Its commits are in work.bundle, among the artifacts.")
    # A ledger or a summary of commits that the remote lacks would mislead the next job and the reader.
    if own not in rejected and (ledgers := _place(f"report/{LEDGERS}")).exists():
        shutil.copyfile(ledgers, _place(f"cache/{job.key}.json"))
        if (job.continues or own in heads) and summary.exists():
            title, body = f"Build {job.feature}", summary.read_text(encoding="utf-8")
            try:
                address = remote.pull_request(job.branch, variable("FRONTIER_CI_BASE"), title, body)
                _output(**{"pull-request": address})
                click.echo(f"The summary is at {address}")
            except RemoteError as error:
                complaints.append(f"The pull request was not written: {error} Check that the token may open one.")
    _fail_on(complaints)


def _place(name: str) -> Path:
    path = Path(variable("FRONTIER_CI_DIR"), name)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _output(**values: str) -> None:
    if path := os.environ.get("GITHUB_OUTPUT"):
        with open(path, "a", encoding="utf-8") as file:
            file.writelines(f"{name}={value}\n" for name, value in values.items())


def _fail_on(complaints: list[str]) -> None:
    for text in complaints:
        click.echo(complaint(text), err=True)
    if complaints:
        sys.exit(FAILED)


if __name__ == "__main__":
    main()
