"""What a machine does for one invocation of frontier. The user's machine calls the methods of `JobServer`."""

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
from frontier.cluster import fingerprints, repeated_setup
from frontier.cluster.messages import CopySpec, RemoteChanges, RemoteJob, RemoteResult
from frontier.cluster.remote.mirror import GitSetup, Mirror
from frontier.cluster.remote.spool import Spool
from frontier.cluster.remote.worktree_copy import WorktreeCopy
from frontier.cluster.sync.state import WorktreeState
from frontier.errors import Problem
from frontier.git.repo import Repo
from frontier.jobs import editable, fence
from frontier.jobs.checkouts import Checkouts
from frontier.jobs.job import Emit, Job, JobResult, OutputChunk, with_command_line
from frontier.jobs.local import LocalExecutor
from frontier.jobs.secrets import Secrets
from frontier.marks import Marks, end_marked
from frontier.model.ids import JobId

_POLL_TIMEOUT = 10.0  # seconds
_BATCH_DELAY = 0.1  # seconds in which more output, or the job's end, can join the first piece

# Takes the mirror's checkout, and returns the problems of the agents.
Probe = Callable[[Path], Awaitable[list[Problem]]]


@dataclass(frozen=True)
class MachineInfo:
    id: str  # the mirror's id, which stays the same when the worker is restarted
    commits: list[str]
    why_no_fence: str
    fingerprints: set[fingerprints.Fingerprint]  # of the secrets in the machine's environment


class JobServer:
    """Keeps a machine's mirror, and runs jobs in copies of the user's worktrees."""

    _mirror: Mirror
    _secrets: Secrets
    _executor: LocalExecutor

    def __init__(self, project: str, marks: Marks) -> None:
        self._project = project
        self._marks = marks
        self._caches: tuple[str, ...] = ()
        self._is_fenced = False
        self._jobs: dict[JobId, tuple[asyncio.Task[RemoteResult], Spool]] = {}
        self._used: set[str] = set()  # the copies in which this server has run jobs
        self._cancelled: set[JobId] = set()
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # by copy, as a new copy may reuse a name

    async def git_version(self) -> str:
        try:
            return subprocess.run(["git", "version"], capture_output=True, text=True).stdout.strip()
        except OSError:
            return ""

    async def open_mirror(self, wants_fence: bool, caches: tuple[str, ...], not_secret: tuple[str, ...]) -> MachineInfo:
        """Open or create the mirror, and describe this machine."""
        self._mirror = await asyncio.to_thread(Mirror, self._project, self._marks)
        self._secrets = Secrets((), not_secret, checkout=self._repo.root)
        self._caches = caches
        why_no_fence = fence.why_unavailable(wants_fence)
        self._is_fenced = not why_no_fence
        return MachineInfo(
            self._mirror.id, await self._mirror.commits(), why_no_fence, fingerprints.compute(self._secrets)
        )

    async def configure(self, setup: GitSetup, pack: bytes, probe: Probe) -> list[Problem]:
        """Make the mirror like the user's repository, and return the problems with this machine's agents and Python."""
        repo = self._repo
        await self._mirror.configure(setup, pack)
        repo.worktrees_dir.mkdir(exist_ok=True)
        # `os.path.exists`, since another user's home may be closed to this one.
        read_only = [repo.root, *filter(os.path.exists, [*setup.checkouts, *setup.others])]
        if self._is_fenced:
            self._mirror.repo = repo = replace(repo, fence=fence.Fence(repo, read_only))
        checkouts = Checkouts(repo, setup.checkouts)
        self._executor = LocalExecutor(repo, checkouts)
        return [*await probe(repo.root), *await editable.find_problems(checkouts)]

    async def update_refs(self, refs: dict[str, str], pack: bytes) -> None:
        await self._mirror.update_refs(refs, pack)

    async def ping(self) -> None:
        """Renew the lease, as any request does."""

    async def prune_copies(self, wanted: Collection[str], gone: Collection[str]) -> None:
        """Remove the copies that are not `wanted`.

        A copy that this server has used may be newer than that list, so it stays unless it is `gone`.
        """
        self._used.difference_update(gone)
        for copy in self._mirror.list_copies_except(wanted):
            if copy not in self._used and not self._locks[copy].locked():
                async with self._locks[copy]:
                    await self._mirror.remove(copy)

    async def set_copy_aside(self, copy: str) -> str:
        """Move a copy out of the way for the user to look at, and return its new path."""
        return str(await self._mirror.set_copy_aside(copy))

    async def start(self, remote_job: RemoteJob) -> tuple[list[OutputChunk], RemoteResult | None]:
        """Start a job, and return its first output as `poll` does."""
        job, copy = remote_job.job, remote_job.copy.name
        spool = Spool(self._secrets, self._mirror.copy_path(copy), job.worktree)
        task = asyncio.create_task(self._run_remote_job(remote_job, spool))
        task.add_done_callback(lambda _: spool.flush())
        self._jobs[job.id] = task, spool
        self._used.add(copy)
        return await self.poll(job.id)

    async def poll(self, id: JobId) -> tuple[list[OutputChunk], RemoteResult | None]:
        """Wait a while for a job's output, and return it. The result comes with the last of the output."""
        task, spool = self._jobs[id]
        if not task.done():
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(spool.has_output.wait(), _POLL_TIMEOUT)
            await asyncio.wait([task], timeout=_BATCH_DELAY)
        if task.done():
            spool.flush()
        output = spool.fetch()
        if not task.done() or not spool.is_empty:
            return output, None
        del self._jobs[id]
        return output, task.result()

    async def cancel(self, id: JobId) -> None:
        """End a job, or keep it from running: this request may overtake `start`."""
        self._cancelled.add(id)
        self._executor.cancel(id)

    async def close(self) -> None:
        """End every process that this server has started."""
        for id in self._jobs:
            await self.cancel(id)
        await asyncio.to_thread(end_marked, range(self._marks.git.start, self._marks.jobs.stop))

    async def recover_changes(self, spec: CopySpec, remote_job_id: str, since: WorktreeState) -> RemoteChanges | None:
        """Return what a job had changed when its frontier was killed.

        Returns None if the job had not begun, since the copy then only lags behind the worktree.
        """
        copy = WorktreeCopy(self._mirror, spec, self._caches)
        return await copy.collect_changes(since) if copy.was_prepared_for(remote_job_id) else None

    @property
    def _repo(self) -> Repo:
        return self._mirror.repo

    async def _run_remote_job(self, remote_job: RemoteJob, spool: Spool) -> RemoteResult:
        """Bring the copy up to date, run the job there, and collect its changes."""
        copy = WorktreeCopy(self._mirror, remote_job.copy, self._caches)
        async with self._locks[remote_job.copy.name]:
            initial_state = await copy.prepare(remote_job)
            with copy.restoring_git_files():
                run = partial(self._run_in_copy, copy)
                result, needs_setup = await repeated_setup.run_setup_and_job(
                    remote_job.setup, remote_job.job, run, spool.feed
                )
            return RemoteResult(
                result,
                needs_setup,
                self._repo.objects.tree_id(initial_state.head),
                await copy.collect_changes(initial_state),
            )

    async def _run_in_copy(self, copy: WorktreeCopy, job: Job, emit: Emit) -> JobResult:
        users_worktree = job.worktree
        job = _with_remote_paths(job, copy.path, copy.scratch)
        job = await asyncio.to_thread(with_command_line, job, self._repo, copy.scratch, self._is_fenced)
        if job.id in self._cancelled:
            return JobResult(job.id, process.Exit(-signal.SIGTERM))
        result = await self._executor.run(job, emit)
        if result.reports:
            reports = {path: self._for_user(data, copy.path, users_worktree) for path, data in result.reports.items()}
            result = replace(result, reports=reports)
        return replace(result, exit=replace(result.exit, tail=""))  # the output has the tail, with secrets hidden

    def _for_user(self, report: bytes, copy: Path, users_worktree: str) -> bytes:
        """Return a test report without this machine's secrets, and with the user's path in place of the copy's."""
        text = self._secrets.hide(report.decode(errors="surrogateescape"))
        return text.replace(str(copy), users_worktree).encode(errors="surrogateescape")


def _with_remote_paths(job: Job, worktree: Path, scratch: Path) -> Job:
    """Return the job with this machine's paths in place of the user's."""

    def translate(text: str) -> str:
        text = text.replace(job.launcher.scratch, str(scratch)) if job.launcher else text
        return text.replace(job.worktree, str(worktree))

    env = {name: translate(value) for name, value in job.env.items()}
    argv = tuple(map(translate, job.argv))
    return replace(
        job, argv=argv, script=translate(job.script), worktree=str(worktree), env=env, stdin=translate(job.stdin)
    )
