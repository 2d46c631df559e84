"""The step that pushes what `collect` gathered, and writes the pull request."""

import os
import subprocess
import sys
from pathlib import Path

import click

from frontier.ci import cache, pushing, remote
from frontier.ci.job_state import LEDGERS, SUMMARY, JobState, job_path
from frontier.ci.runner import require_variable, set_output
from frontier.engine import archive
from frontier.errors import Refusal
from frontier.forge import description
from frontier.forge.github import GitHub
from frontier.forge.gitlab import GitLab
from frontier.forge.protocol import Forge
from frontier.forge.text import defuse_quick_actions
from frontier.forge.token_transport import TokenTransport
from frontier.git.repo import Repo


def publish_results() -> list[str]:
    """Push the bundle's branches, and open or update the pull request. Return a message for each failure."""
    job = JobState.load()
    if not job_path(LEDGERS).exists():
        click.echo("No run began, so there is nothing to push.")
        return []
    cache.save(job)  # on GitLab this is another machine than `collect` had
    token = require_variable("FRONTIER_CI_TOKEN")
    repo = Repo.find(Path.cwd())
    is_up_to_date, errors = pushing.push(job, repo)
    if not errors:
        cache.drop_commits(job)
    if is_up_to_date and job.revises:
        errors += _describe_and_reply(job, repo)
    elif is_up_to_date and job_path(SUMMARY).exists():  # a summary of commits that the remote lacks would mislead
        forge = _connect(token)
        try:
            address = _write_pull_request(forge, job)
        except Refusal as refusal:
            errors.append(f"The pull request was not written. {refusal}")
        else:
            set_output("pull-request", address)
            click.echo(f"The pull request is at {address}")
    return errors


def _describe_and_reply(job: JobState, repo: Repo) -> list[str]:
    """Run `frontier pr` on the pushed branch, with the job's ledgers. Return a message if it fails."""
    remote.fetch()
    remote.git_with_token("switch", "--quiet", "--no-track", "-C", job.branch, remote.pushed_commit(job.branch))
    archive.unpack(job_path(LEDGERS), repo.state_dir)
    command = [sys.executable, "-Im", "frontier", "pr", f"--branch={job.branch}", f"--base={job.base}"]
    if code := subprocess.run(command, env=os.environ | remote.token_variables()).returncode:
        return [f"{job.branch} is pushed, but `frontier pr` exited {code}. Mend what it says, then run the job again."]
    return []


def _connect(token: str) -> Forge:
    """Return the forge that runs this job."""
    if os.environ.get("GITLAB_CI"):
        return GitLab(TokenTransport(require_variable("CI_API_V4_URL"), token), require_variable("CI_PROJECT_ID"))
    return GitHub(TokenTransport(require_variable("GITHUB_API_URL"), token), require_variable("GITHUB_REPOSITORY"))


def _write_pull_request(forge: Forge, job: JobState) -> str:
    """Put the feature's summary in the branch's pull request, which is opened if there is none. Return its address."""
    summary = job_path(SUMMARY).read_text("utf-8")
    if isinstance(forge, GitLab):
        summary = defuse_quick_actions(summary)
    pull = forge.find_pull_request(job.branch)
    if pull is None:
        pull = forge.open_pull_request(job.branch, job.base, job.title, description.merge("", summary), draft=False)
    elif _could_know_more(pull.body, job):
        click.echo("This job has no record of some of the branch's work, so the description is left as it is.")
        click.echo("Its own summary is summary.md, in the artifact.")
        return pull.url
    elif (body := description.merge(pull.body, summary)) != pull.body:
        forge.update_description(pull, body)
    cache.save_posted_summary(job, summary)
    return pull.url


def _could_know_more(body: str, job: JobState) -> bool:
    """Return whether a description was written from ledgers that this job lacks, as after the cache was lost."""
    if job.is_summary_whole or description.START not in body:
        return False
    return description.merge(body, cache.read_posted_summary(job)) != body
