"""The step that gathers a run's results into the artifact and the cache, however the run ended."""

import asyncio
from pathlib import Path

import click

from frontier.ci import cache, packing, remote
from frontier.ci.job_state import LEDGERS, SUMMARY, JobState, job_path
from frontier.commands import pull_request_body
from frontier.engine import archive
from frontier.git.repo import Repo
from frontier.ledger import storage
from frontier.report import stored_runs
from frontier.report.files import write_reports
from frontier.report.run.builder import build_run_view

_REPORTS = {"html": "report/report.html", "junit": "report/junit.xml", "markdown": SUMMARY}


def collect_results() -> list[str]:
    """Write the reports, the ledgers and the bundles of new work. Return a message for each failure."""
    job, repo = JobState.load(), Repo.find(Path.cwd())
    last = next(storage.list_runs(repo.state_dir), None)
    history = stored_runs.load(last[0]) if last else None
    if history is None or history.started.owner == job.last_owner:
        click.echo("No run began, so there is nothing to report.")
        return []
    errors = write_reports(build_run_view(history), {kind: job_path(name) for kind, name in _REPORTS.items()})
    errors += asyncio.run(packing.pack(job, repo, history))
    job.save()
    archive.pack(repo.state_dir, job_path(LEDGERS))
    cache.save(job)
    summary = job_path(SUMMARY)
    if summary.exists():
        tip, bases = asyncio.run(repo.branch_tip(job.branch)), filter(None, [remote.pushed_commit(job.base)])
        issues = asyncio.run(pull_request_body.find_closed_issues(repo, history.started, tip, bases))
        summary.write_text(pull_request_body.compose(issues, summary.read_text("utf-8")), encoding="utf-8")
    return errors
