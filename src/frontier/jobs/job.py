"""The seam for where a job runs. A job and its result are plain values, so they can be sent to another machine."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from frontier.git.repo import Repo
from frontier.model.ids import JobId
from frontier.process import Exit


class Launcher(Protocol):
    """Makes an agent's command line on the machine that runs it, since that names the machine's own files."""

    session: str  # that it resumes
    scratch: str  # the directory of the files that its prompt names

    def launch(self, repo: Repo, worktree: Path, scratch: Path, fenced: bool) -> tuple[list[str], dict[str, str]]:
        """Also returns its variables."""


class JobLost(Exception):
    """The job's machine, or that of its session, has gone. The worktree is as before, and a new job can be run."""


@dataclass(frozen=True)
class Job:
    id: JobId
    argv: tuple[str, ...]
    worktree: str  # in which it runs
    timeout: float
    env: dict[str, str] = field(default_factory=dict)  # added to the environment of the machine that runs it
    stdin: str = ""
    branch: str = ""  # that it may commit to
    pinned: dict[str, str] = field(default_factory=dict)  # the branches that it sees at other commits than the user's
    excludes: tuple[str, ...] = ()  # patterns that its git ignores, besides the usual ones
    out_of_reach: bool = False  # the user's checkouts are to be kept from it, as far as the machine can
    script: str = ""  # in place of `argv`, for a command of the project's
    is_setup: bool = False
    launcher: Launcher | None = None  # in place of `argv`, for a cluster


def launched(job: Job, repo: Repo, scratch: Path, fenced: bool) -> Job:
    """With its command line for this machine."""
    if job.launcher is None:
        return job
    argv, env = job.launcher.launch(repo, Path(job.worktree), scratch, fenced)
    return replace(job, argv=tuple(argv), env={**job.env, **env}, launcher=None)


@dataclass(frozen=True)
class Printed:
    """A piece of a job's output, which need not end with a line."""

    data: bytes
    is_stdout: bool = True


@dataclass(frozen=True)
class JobResult:
    id: JobId
    exit: Exit


Emit = Callable[[Printed], None]


class Executor(Protocol):
    async def run(self, job: Job, emit: Emit) -> JobResult:
        """When this returns, nothing that the job started is still running. May raise JobLost."""

    async def hides_checkout(self, worktree: str) -> bool:
        """Whether `out_of_reach` makes any difference to a job there."""

    def cancel(self, job_id: JobId) -> None:
        """End the job early, so that its `run` returns. A job that has ended already is no error."""
