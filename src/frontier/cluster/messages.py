"""What a machine is sent for one job, and what it sends back."""

from dataclasses import dataclass

from frontier.cluster.sync.deltas import WorktreeDelta
from frontier.jobs.job import Job, JobResult


class Diverged(Exception):
    """A copy is not what the user's machine takes it for. No job has run."""


@dataclass(frozen=True)
class CopySpec:
    name: str
    branch: str
    remote_dirs: tuple[str, ...]  # directories that the copy has, and the user's worktree has placeholders for


@dataclass(frozen=True)
class RemoteJob:
    id: str  # unique across runs, unlike a job's id
    job: Job
    copy: CopySpec
    delta: WorktreeDelta
    is_fresh: bool  # nothing that the copy may hold is wanted
    dropped: tuple[str, ...]  # the directories whose placeholders have been deleted
    setup: str  # a script to run first, if the copy lacks what the worktree was set up with
    scratch: dict[str, bytes]  # the files that the job's prompt names


@dataclass(frozen=True)
class RemoteChanges:
    delta: WorktreeDelta
    digests: dict[str, str]  # of each directory that stays on the machine, for its placeholder


@dataclass(frozen=True)
class RemoteResult:
    result: JobResult
    needs_setup: bool  # the `setup` that was sent with the job has not passed
    tree: str  # the tree that the copy had checked out when the job began
    changes: RemoteChanges
