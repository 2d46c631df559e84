"""One job on one machine: sending the worktree, following the job to its end, and bringing its changes home."""

import asyncio
import contextlib
import secrets
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from frontier.cluster import copy_state, setup_again
from frontier.cluster.copy_state import RemoteCopyState, Trip
from frontier.cluster.machine import Machine
from frontier.cluster.remote.host import Host
from frontier.cluster.remote_job import CopySpec, Diverged, Finish, RemoteJob
from frontier.cluster.sync import parcel
from frontier.cluster.sync.state import of_commit
from frontier.cluster.sync_back import Holdings, Home
from frontier.errors import Halt
from frontier.jobs.job import Emit, Job, JobLost, JobResult


@dataclass(frozen=True)
class Visit:
    home: Home
    machine: Machine
    job: Job
    holdings: Holdings  # of its worktree
    emit: Emit
    stop: asyncio.Future[None]

    async def make(self, where: RemoteCopyState) -> JobResult:
        """Raises JobLost or Halt."""
        name = self.machine.name
        try:
            try:
                where, finish = await self._send(where)
            except Diverged:  # it has been removed, so the next try starts from nothing
                where, finish = await self._send(structs.replace(where, state=None))
        except Diverged as error:
            what = f"{name} cannot make an exact copy of {self.job.worktree}: {error}."
            raise Halt(f'{what} Mend that, or carry on with --cluster "".') from None
        if finish.tree != self.home.repo.objects.tree_id(self.holdings.state.head):
            raise Halt(f"{name} ran a job on another tree than it was sent. Restart its worker, and run again.")
        where = structs.replace(where, owes_setup=finish.owes_setup)
        await self.home.receive(self.machine, where, finish.takings, self.holdings.stood_in)
        return finish.result

    async def _send(self, where: RemoteCopyState) -> tuple[RemoteCopyState, Finish]:
        errand = await self._errand(where)
        where = copy_state.leave(
            where,
            self.job,
            self.machine.id,
            state=self.holdings.state,
            staying=errand.copy.staying,
            trip=Trip.AWAY,
            errand=errand.id,
            owes_setup=bool(errand.setup),
        )
        return where, await self._follow(errand)

    async def _errand(self, where: RemoteCopyState) -> RemoteJob:
        job, repo, state = self.job, self.home.repo, self.holdings.state
        warm = where.state if where.machine == self.machine.id and where.trip is Trip.HOME else None
        staying = tuple(path for path in where.staying if warm and path in self.holdings.stood_in)
        dropped = tuple(path for path in where.staying if warm and path not in staying)
        # A lane deletes its stand-ins itself, and knows when that calls for `setup`.
        has_installs = warm and not where.owes_setup and not (job.branch and dropped)
        return RemoteJob(
            id=secrets.token_hex(8),
            job=job,
            copy=CopySpec(where.copy, job.branch, staying),
            parcel=await parcel.wrap(
                repo,
                Path(job.worktree),
                warm or of_commit(repo, state.head),
                state,
                self.machine.known,
                job.pinned.values(),
            ),
            is_fresh=not warm,
            dropped=dropped,
            setup="" if has_installs else setup_again.script_for(self.home.setup(Path(job.worktree)), job, where),
            scratch=_named_files(job),
        )

    async def _follow(self, errand: RemoteJob) -> Finish:
        stopping = asyncio.create_task(self._pass_on_stop())
        failure: OSError | None = None
        try:
            output, finish = await self.machine.call(Host.start, errand)
            while True:
                try:
                    for printed in output:
                        self.emit(printed)
                except OSError as error:  # the log cannot be written, and the job must not go on unseen
                    failure = error
                    if not self.stop.done():
                        self.stop.set_result(None)
                if finish and failure:
                    raise failure
                if finish:
                    return finish
                output, finish = await self.machine.call(Host.follow, self.job.id)
        finally:
            stopping.cancel()

    async def _pass_on_stop(self) -> None:
        await asyncio.shield(self.stop)
        with contextlib.suppress(JobLost):
            await self.machine.call(Host.cancel, self.job.id)


def _named_files(job: Job) -> dict[str, bytes]:
    """Those in its scratch directory that its prompt names, such as a long diff."""
    files = Path(job.launcher.scratch).glob("*") if job.launcher else ()
    return {file.name: file.read_bytes() for file in files if str(file) in job.stdin}
