"""Running jobs on this machine: with private refs, fenced, marked and timed."""

import asyncio
import os
import shutil
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from frontier import process
from frontier.git import private
from frontier.git.repo import Repo
from frontier.jobs import report_files
from frontier.jobs.checkouts import Checkouts
from frontier.jobs.environment import Environment
from frontier.jobs.job import Emit, Job, JobResult, OutputChunk
from frontier.jobs.script import command_line
from frontier.marks import SESSIONS
from frontier.model.ids import JobId

_PYTHONPATH = Path(__file__).resolve().with_name("pythonpath")
_MAX_VISIBLE_ENTRIES = 64  # each is a mount, and slows every check


class LocalExecutor:
    def __init__(self, repo: Repo, checkouts: Checkouts | None = None) -> None:
        self._repo = repo
        self._fence = repo.fence
        self._stops: dict[JobId, asyncio.Future[None]] = {}  # of the jobs that are running
        self._checkouts = checkouts or Checkouts(repo)
        self._inherited = process.child_environment()
        self._environment = Environment(self._checkouts, self._inherited)

    async def run(self, job: Job, emit: Emit) -> JobResult:
        self._stops[job.id] = asyncio.get_running_loop().create_future()
        repo, worktree = self._repo, Path(job.worktree)
        try:
            if job.reports_tests:
                await report_files.delete(repo, worktree, job.report_patterns)
            async with private.use_private_repository(repo, worktree, job.branch, job.pinned, job.excludes):
                exit = await self._run(job, emit)
            if job.reports_tests:
                return JobResult(job.id, exit, await report_files.take(repo, worktree, job.report_patterns))
            await report_files.delete(repo, worktree, job.report_patterns)
            return JobResult(job.id, exit)
        finally:
            del self._stops[job.id]

    async def hides_checkout(self, worktree: str) -> bool:
        return self._checkouts.can_be_hidden

    def cancel(self, job_id: JobId) -> None:
        stop = self._stops.get(job_id)
        if stop and not stop.done():
            stop.set_result(None)

    async def _run(self, job: Job, emit: Emit) -> process.Exit:
        tail = bytearray()

        def on_output(printed: OutputChunk) -> None:
            tail.extend(printed.data)
            del tail[: -process.TAIL]
            emit(printed)

        exit, hung = await process.stream(
            await self._build_child_spec(job),
            out=lambda data: on_output(OutputChunk(data)),
            err=lambda data: on_output(OutputChunk(data, is_stdout=False)),
            stop=self._stops[job.id],
        )
        if hung and job.script:
            on_output(OutputChunk(_describe_hang(hung, job.timeout).encode(errors="replace"), is_stdout=False))
        return replace(exit, tail=tail.decode(errors="replace"))

    @cached_property
    def _paths_kept_visible(self) -> list[Path]:
        """The paths that a job can still see in a hidden checkout."""
        checkouts = self._checkouts
        entries = checkouts.untracked_top_entries()[:_MAX_VISIBLE_ENTRIES]
        return [_PYTHONPATH, *entries, *checkouts.python_environments, *self._environment.paths_still_named()]

    async def _build_child_spec(self, job: Job) -> process.ChildSpec:
        """Return the process to start for a job: its command line inside the fence, and its environment."""
        worktree = Path(job.worktree)
        env = process.unattended_environment(self._environment.for_worktree(worktree))
        path = self._inherited.get("PATH")  # not the worktree's: a worker must not be able to swap its own judge
        argv = list(job.argv)
        if not argv:
            env.setdefault("CI", "true")  # or a test runner may watch for changes, or adopt another tree's server
            argv = await asyncio.to_thread(command_line, job.script, env, path)
        elif env.get("PATH") != path:
            argv[0] = shutil.which(argv[0], path=path) or argv[0]
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(_PYTHONPATH), env.get("PYTHONPATH")]))
        env["FRONTIER_CHECKOUTS"] = os.pathsep.join(map(str, self._checkouts.roots))
        env["FRONTIER_WORKTREE"] = job.worktree
        fence = []
        if self._fence and self._checkouts.can_be_hidden and job.hide_checkouts:
            fence = self._fence.command_prefix(worktree, self._checkouts.roots, self._paths_kept_visible)
        elif self._fence:
            fence = self._fence.command_prefix(worktree)
        return process.ChildSpec(
            argv=[*fence, *argv],
            cwd=worktree,
            env={**env, **job.env},
            timeout=job.timeout,
            mark=next(self._repo.marks.unused_job_marks),
            stdin=job.stdin.encode(errors="replace"),
            records=self._repo.state_dir / SESSIONS,
        )


def _describe_hang(commands: list[list[str]], timeout: float) -> str:
    """Say what a command was waiting for. An argument is shown whole or not at all, so that a secret can be hidden."""
    lines = [f"frontier: the time limit of {timeout:g} s was reached while these were running:"]
    for command in commands[:10]:
        lines.append("  " + " ".join(word if len(word) <= 200 else "…" for word in command[:12]))
    return "\n" + "\n".join(lines) + "\n"
