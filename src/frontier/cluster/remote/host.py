"""What a machine does for one invocation of frontier. The user's machine calls the methods of `Host`."""

import asyncio
import contextlib
import os
import signal
import subprocess
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from frontier import process
from frontier.cluster import fingerprints, setup_again
from frontier.cluster.remote.mirror import GitSetup, Mirror
from frontier.cluster.remote.spool import Spool
from frontier.cluster.remote.worktree_copy import WorktreeCopy
from frontier.cluster.remote_job import CopySpec, Finish, RemoteChanges, RemoteJob
from frontier.cluster.sync.state import WorktreeState
from frontier.errors import Problem
from frontier.git.repo import Repo
from frontier.jobs import editable, fence
from frontier.jobs.checkouts import Checkouts
from frontier.jobs.job import Emit, Job, JobResult, Printed, launched
from frontier.jobs.local import LocalExecutor
from frontier.jobs.secrets import Secrets
from frontier.marks import Marks, end_marked
from frontier.model.ids import JobId

_LONGEST_POLL = 10.0  # seconds
_GATHERING = 0.1  # seconds in which more output, or the job's end, can join the first piece

Probe = Callable[[Path], Awaitable[list[Problem]]]  # is given the mirror's checkout


@dataclass(frozen=True)
class Greeting:
    id: str  # of its mirror, and so the same after its worker has been restarted
    commits: list[str]
    why_no_fence: str
    fingerprints: set[fingerprints.Fingerprint]  # of the secrets in its environment


class Host:
    _mirror: Mirror
    _secrets: Secrets
    _executor: LocalExecutor

    def __init__(self, project: str, marks: Marks) -> None:
        self._project = project
        self._marks = marks
        self._caches: tuple[str, ...] = ()
        self._is_fenced = False
        self._jobs: dict[JobId, tuple[asyncio.Task[Finish], Spool]] = {}
        self._used: set[str] = set()  # the copies in which it has run jobs
        self._cancelled: set[JobId] = set()
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # by copy: a new one may take an old name

    async def git_version(self) -> str:
        try:
            return subprocess.run(["git", "version"], capture_output=True, text=True).stdout.strip()
        except OSError:
            return ""

    async def greet(self, wants_fence: bool, caches: tuple[str, ...], not_secret: tuple[str, ...]) -> Greeting:
        self._mirror = await asyncio.to_thread(Mirror, self._project, self._marks)
        self._secrets = Secrets((), not_secret, checkout=self._repo.root)
        self._caches = caches
        why_no_fence = fence.unavailable(wants_fence)
        self._is_fenced = not why_no_fence
        return Greeting(self._mirror.id, await self._mirror.commits(), why_no_fence, fingerprints.of(self._secrets))

    async def furnish(self, setup: GitSetup, pack: bytes, probe: Probe) -> list[Problem]:
        repo = self._repo
        await self._mirror.furnish(setup, pack)
        repo.worktrees_dir.mkdir(exist_ok=True)
        # `os.path.exists`, since another user's home may be closed to this one.
        read_only = [repo.root, *filter(os.path.exists, [*setup.checkouts, *setup.others])]
        if self._is_fenced:
            self._mirror.repo = repo = replace(repo, fence=fence.Fence(repo, read_only))
        checkouts = Checkouts(repo, setup.checkouts)
        self._executor = LocalExecutor(repo, checkouts)
        return [*await probe(repo.root), *await editable.problems(checkouts)]

    async def update(self, refs: dict[str, str], pack: bytes) -> None:
        await self._mirror.update(refs, pack)

    async def ping(self) -> None:
        """Any request renews the lease."""

    async def tidy(self, wanted: Collection[str], gone: Collection[str]) -> None:
        """Remove the copies that are not wanted. One that it has used may be newer than that list, if not `gone`."""
        self._used.difference_update(gone)
        for copy in self._mirror.copies_but(wanted):
            if copy not in self._used and not self._locks[copy].locked():
                async with self._locks[copy]:
                    await self._mirror.remove(copy)

    async def keep(self, copy: str) -> str:
        return str(await self._mirror.keep(copy))

    async def start(self, errand: RemoteJob) -> tuple[list[Printed], Finish | None]:
        job, copy = errand.job, errand.copy.name
        spool = Spool(self._secrets, self._mirror.path_of(copy), job.worktree)
        task = asyncio.create_task(self._carry_out(errand, spool))
        task.add_done_callback(lambda _: spool.flush())
        self._jobs[job.id] = task, spool
        self._used.add(copy)
        return await self.follow(job.id)

    async def follow(self, id: JobId) -> tuple[list[Printed], Finish | None]:
        """Waits a while for news. The finish comes with the last of the output."""
        task, spool = self._jobs[id]
        if not task.done():
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(spool.has_news.wait(), _LONGEST_POLL)
            await asyncio.wait([task], timeout=_GATHERING)
        if task.done():
            spool.flush()
        output = spool.fetch()
        if not task.done() or not spool.is_empty:
            return output, None
        del self._jobs[id]
        return output, task.result()

    async def cancel(self, id: JobId) -> None:
        """It may overtake `start`."""
        self._cancelled.add(id)
        self._executor.cancel(id)

    async def close(self) -> None:
        for id in self._jobs:
            await self.cancel(id)
        await asyncio.to_thread(end_marked, range(self._marks.git.start, self._marks.jobs.stop))

    async def collect(self, spec: CopySpec, errand_id: str, since: WorktreeState) -> RemoteChanges | None:
        """What a job had done when its frontier was killed. Until it began, the copy only lagged behind."""
        copy = WorktreeCopy(self._mirror, spec, self._caches)
        return await copy.takings(since) if copy.was_ready_for(errand_id) else None

    @property
    def _repo(self) -> Repo:
        return self._mirror.repo

    async def _carry_out(self, errand: RemoteJob, spool: Spool) -> Finish:
        copy = WorktreeCopy(self._mirror, errand.copy, self._caches)
        async with self._locks[errand.copy.name]:
            began = await copy.make_ready(errand)
            with copy.lent_to_job():
                run = partial(self._run_in, copy)
                result, owes_setup = await setup_again.run_after(errand.setup, errand.job, run, spool.feed)
            return Finish(result, owes_setup, self._repo.objects.tree_id(began.head), await copy.takings(began))

    async def _run_in(self, copy: WorktreeCopy, job: Job, emit: Emit) -> JobResult:
        job = _moved(job, copy.path, copy.scratch)
        job = await asyncio.to_thread(launched, job, self._repo, copy.scratch, self._is_fenced)
        if job.id in self._cancelled:
            return JobResult(job.id, process.Exit(-signal.SIGTERM))
        result = await self._executor.run(job, emit)
        return replace(result, exit=replace(result.exit, tail=""))  # the output has it, with secrets hidden


def _moved(job: Job, worktree: Path, scratch: Path) -> Job:
    """With this machine's paths for the user's."""

    def here(text: str) -> str:
        text = text.replace(job.launcher.scratch, str(scratch)) if job.launcher else text
        return text.replace(job.worktree, str(worktree))

    env = {name: here(value) for name, value in job.env.items()}
    argv = tuple(map(here, job.argv))
    return replace(job, argv=argv, script=here(job.script), worktree=str(worktree), env=env, stdin=here(job.stdin))
