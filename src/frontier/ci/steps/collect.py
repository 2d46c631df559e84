"""The step that gathers a run's results into the artifact and the cache, however the run ended."""

import asyncio
from pathlib import Path

import click

from frontier import config
from frontier.ci import cache, packing
from frontier.ci.job_state import LEDGERS, SUMMARY, JobState, job_path
from frontier.ci.runner import set_output
from frontier.commands.privacy import find_what_is_private
from frontier.engine import archive
from frontier.git.repo import Repo
from frontier.jobs.secrets import Secrets
from frontier.ledger import storage
from frontier.ledger.history import History
from frontier.report import stored_runs
from frontier.report.files import write_reports
from frontier.report.pull_request import describe_features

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
    files, secrets = asyncio.run(find_what_is_private(repo, config.load(repo.root)))
    errors = asyncio.run(packing.pack(job, files, secrets, history))
    job.save()
    archive.pack(repo.state_dir, job_path(LEDGERS))
    cache.save(job)
    return errors + _describe_feature(job, repo, history, secrets)


def _describe_feature(job: JobState, repo: Repo, history: History, secrets: Secrets) -> list[str]:
    """Write the whole feature's reports, and its pull request's title and body. Return a message for each failure."""
    tip = asyncio.run(repo.branch_tip(job.branch))
    described = describe_features(repo, [history], job.branch, tip, job.base, secrets.hide)
    job.title, job.is_summary_whole = described.title, described.is_whole
    job.save()
    job_path(SUMMARY).write_text(described.body, encoding="utf-8")
    return write_reports(described.views[0], {kind: job_path(name) for kind, name in _REPORTS.items()})
