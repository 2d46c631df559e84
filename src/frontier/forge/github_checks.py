"""Reading the checks that have failed on a commit on GitHub."""

from frontier.forge import github_graphql as graphql
from frontier.forge.api import Api
from frontier.forge.checks import make_check_item, trim_github_log
from frontier.forge.github_graphql import CheckRun, Commit, StatusContext
from frontier.forge.text import without_hidden_text
from frontier.model.feedback import FeedbackItem

# A check that was cancelled, or that waits for approval, says nothing about the code.
_FAILED = ("FAILURE", "TIMED_OUT", "STARTUP_FAILURE", "ERROR")


def read_failed_checks(api: Api, repository: str, commit: str) -> list[FeedbackItem]:
    """Return one item for each name under which a check has failed on the commit."""
    checks = _read_checks(api, repository, commit)
    items = []
    for run in _latest_runs([check for check in checks if isinstance(check, CheckRun)]):
        if run.conclusion in _FAILED:
            output = _read_output(api, repository, run)
            items.append(make_check_item(_full_name(run), commit, run.permalink, run.conclusion, output))
    for status in checks:
        if isinstance(status, StatusContext) and status.state in _FAILED:
            url, output = status.target_url or "", status.description or ""
            items.append(make_check_item(status.context, commit, url, status.state, output))
    return list({item.id: item for item in items}.values())


def _read_checks(api: Api, repository: str, commit: str) -> list[CheckRun | StatusContext]:
    owner, _, name = repository.partition("/")
    checks: list[CheckRun | StatusContext] = []
    after = None
    while True:
        variables = {"owner": owner, "name": name, "commit": commit, "after": after}
        rollup = api.graphql(graphql.CHECKS, variables, ("repository", "object"), Commit).status_check_rollup
        if rollup is None:
            return checks
        checks += rollup.contexts.nodes
        if not rollup.contexts.page_info.has_next_page:
            return checks
        after = rollup.contexts.page_info.end_cursor


def _latest_runs(runs: list[CheckRun]) -> list[CheckRun]:
    """Return the runs without those that were run again for the same kind of event."""
    latest = {}
    for run in sorted(runs, key=lambda run: run.database_id):
        workflow_run = run.check_suite.workflow_run
        latest[_full_name(run), workflow_run.event if workflow_run else ""] = run
    return list(latest.values())


def _full_name(run: CheckRun) -> str:
    """Return the check's name after its workflow's, since two workflows may have jobs of one name."""
    if workflow_run := run.check_suite.workflow_run:
        return f"{workflow_run.workflow.name} / {run.name}"
    return run.name


def _read_output(api: Api, repository: str, run: CheckRun) -> str:
    """Return an Actions job's log, or else what the check says of itself."""
    if run.check_suite.workflow_run and (log := api.get_log(f"repos/{repository}/actions/jobs/{run.database_id}/logs")):
        return trim_github_log(log)
    return without_hidden_text(f"{run.title or ''}\n\n{run.summary or ''}")
