"""What a machine is sent for one job, and what it sends back."""

from dataclasses import dataclass

from frontier.cluster.sync.parcel import Parcel
from frontier.jobs.job import Job, JobResult


class Diverged(Exception):
    """A copy is not what the user's machine takes it for. No job has run."""


@dataclass(frozen=True)
class CopySpec:
    name: str
    branch: str
    staying: tuple[str, ...]  # the directories that it has, and for which the user's worktree has stand-ins


@dataclass(frozen=True)
class RemoteJob:
    id: str  # unlike a job's, no other run has it
    job: Job
    copy: CopySpec
    parcel: Parcel
    is_fresh: bool  # nothing that the copy may hold is wanted
    dropped: tuple[str, ...]  # the directories whose stand-ins have been deleted
    setup: str  # to run first, since the copy lacks what the worktree was set up with
    scratch: dict[str, bytes]


@dataclass(frozen=True)
class RemoteChanges:
    parcel: Parcel
    marks: dict[str, str]  # for the stand-ins


@dataclass(frozen=True)
class Finish:
    result: JobResult
    owes_setup: bool  # the errand's has not passed
    tree: str  # that the copy had checked out when the job began
    takings: RemoteChanges
