"""Reading the jobs that have failed on a GitLab merge request's head commit."""

from msgspec import Struct

from frontier.forge.api import Api
from frontier.forge.checks import make_check_item, trim_gitlab_log
from frontier.forge.protocol import PullRequest
from frontier.model.feedback import FeedbackItem


class _Pipeline(Struct):
    id: int
    project_id: int
    sha: str
    ref: str


class _MergeRequest(Struct):
    head_pipeline: _Pipeline | None = None


class _Commit(Struct):
    parent_ids: list[str]


class _Job(Struct):
    id: int
    name: str
    web_url: str = ""
    allow_failure: bool = False
    failure_reason: str | None = None


def read_failed_checks(api: Api, project_path: str, pull: PullRequest) -> list[FeedbackItem]:
    """Return an item for each job that failed and was not allowed to. A job that starts a pipeline has no log."""
    pipeline = api.get(f"{project_path}/merge_requests/{pull.number}", _MergeRequest).head_pipeline
    if pipeline is None or not _tests_head(api, pipeline, pull):
        return []
    project = f"projects/{pipeline.project_id}"
    items = []
    for listing in ("jobs", "bridges"):
        for job in api.get_all(f"{project}/pipelines/{pipeline.id}/{listing}", list[_Job], {"scope[]": "failed"}):
            if job.allow_failure:
                continue
            log = trim_gitlab_log(api.get_log(f"{project}/jobs/{job.id}/trace")) if listing == "jobs" else ""
            items.append(make_check_item(job.name, pull.head_commit, job.web_url, job.failure_reason or "failure", log))
    return list({item.id: item for item in items}.values())


def _tests_head(api: Api, pipeline: _Pipeline, pull: PullRequest) -> bool:
    """Return whether the pipeline ran on the head commit, or on GitLab's own merge of it into the base."""
    if pipeline.sha == pull.head_commit:
        return True
    if pipeline.ref not in (f"refs/merge-requests/{pull.number}/merge", f"refs/merge-requests/{pull.number}/train"):
        return False
    merge = api.get(f"projects/{pipeline.project_id}/repository/commits/{pipeline.sha}", _Commit)
    return pull.head_commit in merge.parent_ids
