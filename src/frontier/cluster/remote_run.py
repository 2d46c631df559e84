"""One job on one machine: sending the worktree, following the job to its end, and applying its changes here."""

import asyncio
import contextlib
import secrets
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from frontier.cluster import copy_state, repeated_setup
from frontier.cluster.copy_state import RemoteCopyState, SyncPhase
from frontier.cluster.local_worktrees import LocalContents, LocalWorktrees
from frontier.cluster.machine import Machine
from frontier.cluster.messages import CopySpec, Diverged, RemoteJob, RemoteResult
from frontier.cluster.remote.server import JobServer
from frontier.cluster.sync import deltas
from frontier.cluster.sync.state import clean_state
from frontier.errors import Halt
from frontier.jobs.job import Emit, Job, JobLost, JobResult


@dataclass(frozen=True)
class RemoteRun:
    worktrees: LocalWorktrees
    machine: Machine
    job: Job
    contents: LocalContents  # of the job's worktree
    emit: Emit
    stop: asyncio.Future[None]

    async def execute(self, record: RemoteCopyState) -> JobResult:
        """Run the job on the machine, and apply its changes to the worktree. Raises JobLost or Halt."""
        name = self.machine.name
        try:
            try:
                record, remote_result = await self._send_and_wait(record)
            except Diverged:  # the copy has been removed, so the next try starts from nothing
                record, remote_result = await self._send_and_wait(structs.replace(record, state=None))
        except Diverged as error:
            what = f"{name} cannot make an exact copy of {self.job.worktree}: {error}."
            raise Halt(f'{what} Mend that, or carry on with --cluster "".') from None
        if remote_result.tree != self.worktrees.repo.objects.tree_id(self.contents.state.head):
            raise Halt(f"{name} ran a job on another tree than it was sent. Restart its worker, and run again.")
        record = structs.replace(record, needs_setup=remote_result.needs_setup)
        await self.worktrees.apply_changes(self.machine, record, remote_result.changes, self.contents.placeholder_dirs)
        return remote_result.result

    async def _send_and_wait(self, record: RemoteCopyState) -> tuple[RemoteCopyState, RemoteResult]:
        """Save that the job is being sent, send it, and return the new record with the job's result."""
        remote_job = await self._build_remote_job(record)
        record = copy_state.record_job_start(
            record,
            self.job,
            self.machine.id,
            state=self.contents.state,
            remote_dirs=remote_job.copy.remote_dirs,
            phase=SyncPhase.SENT,
            remote_job_id=remote_job.id,
            needs_setup=bool(remote_job.setup),
        )
        return record, await self._start_and_poll(remote_job)

    async def _build_remote_job(self, record: RemoteCopyState) -> RemoteJob:
        """Return the job with a delta for the machine's copy, which is reused if it is in a known state."""
        job, repo, state = self.job, self.worktrees.repo, self.contents.state
        known_state = record.state if record.machine == self.machine.id and record.phase is SyncPhase.SYNCED else None
        remote_dirs = tuple(
            path for path in record.remote_dirs if known_state and path in self.contents.placeholder_dirs
        )
        dropped = tuple(path for path in record.remote_dirs if known_state and path not in remote_dirs)
        # A lane deletes its placeholders itself, and knows when that calls for `setup`.
        has_installs = known_state and not record.needs_setup and not (job.branch and dropped)
        setup = ""
        if not has_installs:
            setup = repeated_setup.script_for(self.worktrees.setup(Path(job.worktree)), job, record)
        return RemoteJob(
            id=secrets.token_hex(8),
            job=job,
            copy=CopySpec(record.copy, job.branch, remote_dirs),
            delta=await deltas.build(
                repo,
                Path(job.worktree),
                known_state or clean_state(repo, state.head),
                state,
                self.machine.known_commits,
                job.pinned.values(),
            ),
            is_fresh=not known_state,
            dropped=dropped,
            setup=setup,
            scratch=_read_prompt_files(job),
        )

    async def _start_and_poll(self, remote_job: RemoteJob) -> RemoteResult:
        """Start the job on the machine, and pass its output on until it has ended."""
        stopping = asyncio.create_task(self._cancel_when_stopped())
        failure: OSError | None = None
        try:
            output, remote_result = await self.machine.call(JobServer.start, remote_job)
            while True:
                try:
                    for printed in output:
                        self.emit(printed)
                except OSError as error:  # the log cannot be written, and the job must not go on unseen
                    failure = error
                    if not self.stop.done():
                        self.stop.set_result(None)
                if remote_result and failure:
                    raise failure
                if remote_result:
                    return remote_result
                output, remote_result = await self.machine.call(JobServer.poll, self.job.id)
        finally:
            stopping.cancel()

    async def _cancel_when_stopped(self) -> None:
        await asyncio.shield(self.stop)
        with contextlib.suppress(JobLost):
            await self.machine.call(JobServer.cancel, self.job.id)


def _read_prompt_files(job: Job) -> dict[str, bytes]:
    """Return the files of the job's scratch directory that its prompt names, such as a long diff."""
    files = Path(job.launcher.scratch).glob("*") if job.launcher else ()
    return {file.name: file.read_bytes() for file in files if str(file) in job.stdin}
