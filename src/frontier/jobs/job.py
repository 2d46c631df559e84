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

    session: str  # the session that the agent resumes
    scratch: str  # the directory of the files that the prompt names

    def launch(self, repo: Repo, worktree: Path, scratch: Path, fenced: bool) -> tuple[list[str], dict[str, str]]:
        """Return the agent's command line, and the variables to add to its environment."""


class JobLost(Exception):
    """The job's machine, or that of its session, has gone. The worktree is as before, and a new job can be run."""


@dataclass(frozen=True)
class Job:
    """One agent call or one command, and the worktree to run it in."""

    id: JobId
    argv: tuple[str, ...]
    worktree: str
    timeout: float
    env: dict[str, str] = field(default_factory=dict)  # added to the environment of the machine that runs it
    stdin: str = ""
    branch: str = ""  # the branch that the job may commit to
    pinned: dict[str, str] = field(default_factory=dict)  # branches that the job sees at other commits than the user's
    excludes: tuple[str, ...] = ()  # patterns that the job's git ignores, besides the usual ones
    hide_checkouts: bool = False  # hide the user's checkouts from the job, if the machine can
    script: str = ""  # in place of `argv`, for a command of the project's
    is_setup: bool = False
    report_patterns: tuple[str, ...] = ()  # the globs of `results`; what they match is deleted when the job ends
    reports_tests: bool = False  # those files are also deleted before the job, and come back with its result
    launcher: Launcher | None = None  # in place of `argv`, for a cluster


def with_command_line(job: Job, repo: Repo, scratch: Path, fenced: bool) -> Job:
    """Return the job with the command line that its launcher, if it has one, makes for this machine."""
    if job.launcher is None:
        return job
    argv, env = job.launcher.launch(repo, Path(job.worktree), scratch, fenced)
    return replace(job, argv=tuple(argv), env={**job.env, **env}, launcher=None)


@dataclass(frozen=True)
class OutputChunk:
    """A piece of a job's output, which need not end with a line."""

    data: bytes
    is_stdout: bool = True


@dataclass(frozen=True)
class JobResult:
    id: JobId
    exit: Exit
    reports: dict[str, bytes] | None = field(default_factory=dict)  # by path; None if they were too large


Emit = Callable[[OutputChunk], None]


class Executor(Protocol):
    async def run(self, job: Job, emit: Emit) -> JobResult:
        """Run a job. When this returns, nothing that the job started is still running. May raise JobLost."""

    async def hides_checkout(self, worktree: str) -> bool:
        """Return whether `hide_checkouts` makes any difference to a job in this worktree."""

    def cancel(self, job_id: JobId) -> None:
        """End the job early, so that its `run` returns. A job that has ended already is no error."""
