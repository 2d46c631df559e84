"""The step that pushes what `collect` gathered, and writes the pull request."""

import os
from pathlib import Path

import click

from frontier.ci import cache, pushing
from frontier.ci.job_state import LEDGERS, SUMMARY, JobState, job_path
from frontier.ci.runner import require_variable, set_output
from frontier.forge.pull_requests import ForgeError, PullRequest, write_to_github, write_to_gitlab
from frontier.git.repo import Repo


def publish_results() -> list[str]:
    """Push the bundle's branches, and open or update the pull request. Return a message for each failure."""
    job = JobState.load()
    if not job_path(LEDGERS).exists():
        click.echo("No run began, so there is nothing to push.")
        return []
    cache.save(job)  # on GitLab this is another machine than `collect` had
    token = require_variable("FRONTIER_CI_TOKEN")
    is_up_to_date, errors = pushing.push(job, Repo.find(Path.cwd()))
    if not errors:
        cache.drop_commits(job)
    if is_up_to_date and job_path(SUMMARY).exists():  # a summary of commits that the remote lacks would mislead
        try:
            address = _write_pull_request(job, token)
        except ForgeError as error:
            errors.append(f"The pull request was not written: {error} Check that the token may open one.")
        else:
            set_output("pull-request", address)
            click.echo(f"The summary is at {address}")
    return errors


def _write_pull_request(job: JobState, token: str) -> str:
    """Put the run's summary in a pull request on the forge that runs this job. Return the web address."""
    pull = PullRequest(job.branch, job.base, f"Build {job.feature}", job_path(SUMMARY).read_text("utf-8"))
    if os.environ.get("GITLAB_CI"):
        return write_to_gitlab(pull, require_variable("CI_API_V4_URL"), require_variable("CI_PROJECT_ID"), token)
    return write_to_github(pull, require_variable("GITHUB_API_URL"), require_variable("GITHUB_REPOSITORY"), token)
