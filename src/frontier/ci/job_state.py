"""The files that one step of a CI job leaves for the next step."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from frontier.ci.runner import require_variable
from frontier.errors import Problem, Refusal

JOB = "report/job.json"
LEDGERS = "report/ledgers.json"
SUMMARY = "report/summary.md"
BUNDLE = "report/work.bundle"  # the branches that are to be pushed
LFS = "report/lfs/objects"  # the LFS objects of the bundle's new commits
UNCOMMITTED = "report/uncommitted.bundle"


@dataclass
class JobState:
    """The facts that the steps of one CI job share. They are stored in job.json."""

    feature: str  # "" in a job that revises, which finds it by the branch
    branch: str
    base: str  # the pull request's target branch
    continues: bool  # whether the job started from a pushed branch
    revises: bool = False  # the job runs `frontier revise` and `frontier pr` in place of `frontier run`
    title: str = ""  # for a new pull request
    is_summary_whole: bool = True  # the job's ledgers know all the work that the feature has landed
    last_owner: int = 0  # tells the last job's invocation from this one's
    # The branches that the next job continues, each with the commit that the remote had before this job, or "".
    branches: dict[str, str] = field(default_factory=dict)
    landed: list[str] = field(default_factory=list)  # the pushed branches of tickets that have landed

    @property
    def key(self) -> str:
        """A name for the branch in the CI's cache, whose keys may hold only some characters."""
        return hashlib.sha256(os.fsencode(self.branch)).hexdigest()[:16]

    def save(self) -> None:
        job_path(JOB).write_bytes(msgspec.json.encode(self))

    @classmethod
    def load(cls) -> "JobState":
        if not job_path(JOB).exists():
            what = "The job did not start, so there is nothing to hand on."
            raise Refusal(Problem(what, "See its first error.", code="ci-job-not-started"))
        return msgspec.json.decode(job_path(JOB).read_bytes(), type=cls)


def job_path(name: str) -> Path:
    """Return the path of a file in FRONTIER_CI_DIR, and create the file's directory."""
    path = Path(require_variable("FRONTIER_CI_DIR"), name)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
