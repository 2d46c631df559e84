"""Running jobs on this machine: fenced, marked and timed."""

import asyncio
import os
from pathlib import Path

from frontier import process
from frontier.execute.fence import Fence
from frontier.execute.job import Emit, Job, JobResult, Printed
from frontier.git.repo import Repo
from frontier.model.ids import JobId

_PYTHONPATH = Path(__file__).with_name("pythonpath")


class LocalExecutor:
    def __init__(self, repo: Repo, fence: Fence | None) -> None:
        self._repo = repo
        self._fence = fence
        self._stops: dict[JobId, asyncio.Future[None]] = {}  # of the jobs that are running
        self._environment = process.child_environment()
        self._environment["FRONTIER_CHECKOUTS"] = os.pathsep.join(map(str, {repo.root, repo.main_checkout}))
        inherited = self._environment.get("PYTHONPATH")
        self._environment["PYTHONPATH"] = f"{_PYTHONPATH}{os.pathsep}{inherited}" if inherited else str(_PYTHONPATH)

    async def run(self, job: Job, emit: Emit) -> JobResult:
        self._stops[job.id] = asyncio.get_running_loop().create_future()
        try:
            before = await self._shared_state()
            exit = await self._run(job, emit)
            after = await self._shared_state()
        finally:
            del self._stops[job.id]
        return JobResult(job.id, exit, tuple(name for name in before if before[name] != after[name]))

    def cancel(self, job_id: JobId) -> None:
        stop = self._stops.get(job_id)
        if stop and not stop.done():
            stop.set_result(None)

    async def _run(self, job: Job, emit: Emit) -> process.Exit:
        tail = bytearray()

        def hear(printed: Printed) -> None:
            tail.extend(printed.data)
            del tail[: -process.TAIL]
            emit(printed)

        code, timed_out = await process.stream(
            self._child(job),
            out=lambda data: hear(Printed(data)),
            err=lambda data: hear(Printed(data, is_stdout=False)),
            stop=self._stops[job.id],
        )
        return process.Exit(code, timed_out, tail.decode(errors="replace"))

    def _child(self, job: Job) -> process.ChildSpec:
        worktree = Path(job.worktree)
        fence = self._fence.around(worktree, job.branch) if self._fence else []
        return process.ChildSpec(
            argv=[*fence, *job.argv],
            cwd=worktree,
            env={**self._environment, "FRONTIER_WORKTREE": job.worktree, **job.env},
            timeout=job.timeout,
            mark=next(self._repo.marks.for_jobs),
            stdin=job.stdin.encode(errors="replace"),
        )

    async def _shared_state(self) -> dict[str, object]:
        """What every worktree shares with the user, and no job should touch."""
        common = self._repo.common_dir
        stash_log = common / "logs" / "refs" / "stash"
        stash: object = b""
        if (common / "reftable").is_dir():
            stash = await self._repo.ask("stash", "list", "--format=%H")
        elif stash_log.exists():
            stash = stash_log.read_bytes()
        return {"config": (common / "config").read_bytes(), "hooks": self._repo.hooks(), "stash": stash}
