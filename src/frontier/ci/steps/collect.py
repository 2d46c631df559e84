"""The step that gathers a run's results into the artifact and the cache, however the run ended."""

import asyncio
from pathlib import Path

import click

from frontier.ci import cache, packing, remote
from frontier.ci.job_state import LEDGERS, SUMMARY, JobState, job_path
from frontier.ci.runner import set_output
from frontier.commands import pull_request_body
from frontier.engine import archive
from frontier.git.repo import Repo
from frontier.jobs.secrets import Secrets
from frontier.ledger import storage
from frontier.ledger.history import History
from frontier.report import stored_runs
from frontier.report.export.summary import render_description
from frontier.report.export.title import pull_request_title
from frontier.report.files import write_reports
from frontier.report.loading import load_feature_view

_REPORTS = {"html": "report/report.html", "junit": "report/junit.xml"}


def collect_results() -> list[str]:
    """Write the reports, the ledgers and the bundles of new work. Return a message for each failure."""
    job, repo = JobState.load(), Repo.find(Path.cwd())
    last = next(storage.list_runs(repo.state_dir), None)
    history = stored_runs.load(last[0]) if last else None
    has_begun = history is not None and history.started.owner != job.last_owner
    set_output("began", "true" if has_begun else "false")
    # With nothing new to revise, an earlier job's commits and replies may still be waiting to be published.
    if history is None or not (has_begun or job.revises):
        click.echo("No run began, so there is nothing to report.")
        return []
    files, secrets = asyncio.run(packing.find_what_is_private(repo))
    errors = asyncio.run(packing.pack(job, files, secrets, history))
    job.save()
    archive.pack(repo.state_dir, job_path(LEDGERS))
    cache.save(job)
    return errors + _describe_feature(job, repo, history, secrets)


def _describe_feature(job: JobState, repo: Repo, history: History, secrets: Secrets) -> list[str]:
    """Write the whole feature's reports, and its pull request's title and body. Return a message for each failure."""
    view = load_feature_view(repo, history.directory)
    errors = write_reports(view, {kind: job_path(name) for kind, name in _REPORTS.items()})
    tip, bases = asyncio.run(repo.branch_tip(job.branch)), filter(None, [remote.pushed_commit(job.base)])
    issues = asyncio.run(pull_request_body.find_closed_issues(repo, history.started, tip, bases))
    job.title = secrets.hide(pull_request_title(view))
    job.save()
    body = secrets.hide(pull_request_body.compose(issues, render_description(view)))
    job_path(SUMMARY).write_text(body, encoding="utf-8")
    return errors
