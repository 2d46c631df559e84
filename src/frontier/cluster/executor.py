"""Where each job runs: on which machine of the cluster or, if it cannot move, on the user's."""

import asyncio
import contextlib
import signal
from collections import Counter
from pathlib import Path

from frontier.cluster import copy_state, placeholders, setup_again
from frontier.cluster.copy_state import RemoteCopyState, Trip
from frontier.cluster.machine import Machine
from frontier.cluster.pool import Pool
from frontier.cluster.sync_back import Holdings, Home
from frontier.cluster.visit import Visit
from frontier.errors import Halt
from frontier.git import git_dirs
from frontier.jobs.job import Emit, Executor, Job, JobLost, JobResult, launched
from frontier.model.facts import JobPlaced, Recorder
from frontier.model.ids import JobId
from frontier.model.instructions import Notice
from frontier.process import Exit

_MOST_LOSSES = 3  # in a row, in one worktree
_HERE = "here"  # in place of a machine's id


class ClusterExecutor:
    def __init__(self, pool: Pool, home: Home, local: Executor, is_fenced: bool, record: Recorder) -> None:
        """`local` runs what cannot move, and `is_fenced` is about that."""
        self._pool = pool
        self._home = home
        self._repo = home.repo
        self._local = local
        self._is_fenced = is_fenced
        self._record = record
        self._stops: dict[JobId, asyncio.Future[None]] = {}
        self._losses: Counter[str] = Counter()
        self._homes: dict[str, Machine] = {}  # by worktree: where its last job ran

    async def fetch_stranded(self) -> None:
        """Before any step looks at a worktree. Raises Halt."""
        machines = {machine.id: machine for machine in self._pool.machines}
        for where in copy_state.of_all(self._repo):
            is_stranded = where.branch and where.trip is not Trip.HOME and where.machine in machines
            if (
                is_stranded
                and self._repo.is_frontiers(Path(where.worktree))
                and git_dirs.is_worktree(Path(where.worktree))
            ):
                with contextlib.suppress(JobLost):
                    await self._home.fetch_stranded(machines[where.machine], where)

    async def run(self, job: Job, emit: Emit) -> JobResult:
        self._stops[job.id] = asyncio.get_running_loop().create_future()
        self._pool.tell = lambda text: self._record(Notice(text))  # by now the ledger has its first line
        self._tidy_if_due()
        try:
            return await self._run(job, emit)
        finally:
            del self._stops[job.id]

    async def hides_checkout(self, worktree: str) -> bool:
        if _must_stay(Path(worktree)):
            return await self._local.hides_checkout(worktree)
        return worktree in self._homes and not self._homes[worktree].why_no_fence  # it may be the user's own machine

    def cancel(self, job_id: JobId) -> None:
        stop = self._stops.get(job_id)
        if stop and not stop.done():
            stop.set_result(None)
        self._local.cancel(job_id)

    def _tidy_if_due(self) -> None:
        if gone := [path for path in self._homes if not Path(path).exists()]:
            for path in gone:
                del self._homes[path]
            self._pool.tidy_soon()

    async def _run(self, job: Job, emit: Emit) -> JobResult:
        worktree = Path(job.worktree)
        # A ticket's worktree that is new to the cluster may have been set up by a run without one.
        where = copy_state.of(worktree) or copy_state.new(worktree, is_set_up=bool(job.branch))
        if _must_stay(worktree):
            return await self._run_here(job, where, emit)
        if job.is_setup and self._repo.has_hooks:  # they run here on frontier's commits, and may need what it installs
            result = await self._unless_stopped(job, emit)
            if not result.exit.ok:
                return result
        holdings = await self._home.read(worktree, job.branch)
        is_tied = self._is_tied(job, where, holdings)
        stop = self._stops[job.id]
        machine = await self._pool.take(lambda: self._choose(where, is_tied), stop)
        if machine is None:
            return JobResult(job.id, Exit(-signal.SIGTERM))
        try:
            _check_session(job, where, machine.id)
            return await self._run_there(Visit(self._home, machine, job, holdings, emit, stop), where)
        finally:
            self._pool.give_back(machine)

    def _is_tied(self, job: Job, where: RemoteCopyState, holdings: Holdings) -> bool:
        """Whether the job needs something that is only on the machine of the last one."""
        has_session = where.session_on == where.machine and (job.branch or (job.launcher and job.launcher.session))
        has_installs = holdings.stood_in or setup_again.is_needed_by(job, where, self._home.setup(Path(job.worktree)))
        return bool(has_session or has_installs or not all(map(self._home.is_copied, holdings.state.files)))

    def _choose(self, where: RemoteCopyState, is_tied: bool) -> Machine | None:
        machines = self._pool.machines
        last = [machine for machine in machines if machine.id == where.machine]
        free = [machine for machine in (last if last and is_tied else machines) if machine.busy < machine.slots]
        residents = Counter(self._homes.values())  # they may well want their machines again

        def load(machine: Machine) -> tuple[bool, float, float]:
            return machine not in last, machine.busy / machine.slots, residents[machine] / machine.slots

        return min(free, key=load, default=None)

    async def _run_there(self, visit: Visit, where: RemoteCopyState) -> JobResult:
        machine, worktree = visit.machine, visit.job.worktree
        self._homes[worktree] = machine
        self._record(JobPlaced(visit.job.id, machine.name))
        try:
            await self._pool.send_branch(machine)
            result = await visit.make(where)
        except JobLost:
            self._losses[worktree] += 1
            if self._losses[worktree] < _MOST_LOSSES:
                raise
            what = f"{_MOST_LOSSES} machines in a row were lost during a job in {worktree}, the last {machine.name}."
            raise Halt(f"{what} See their logs: it may use up their memory. The same command carries on.") from None
        del self._losses[worktree]
        return result

    async def _run_here(self, job: Job, where: RemoteCopyState, emit: Emit) -> JobResult:
        _check_session(job, where, _HERE)
        self._record(JobPlaced(job.id, ""))
        has_installs = where.machine == _HERE and not where.owes_setup
        setup = "" if has_installs else setup_again.script_for(self._home.setup(Path(job.worktree)), job, where)
        where = copy_state.leave(where, job, _HERE, state=None, staying=(), trip=Trip.HOME, owes_setup=bool(setup))
        placeholders.remove_all(Path(job.worktree))
        result, owes_setup = await setup_again.run_after(setup, job, self._unless_stopped, emit)
        if setup:
            copy_state.save(where, owes_setup=owes_setup)
        return result

    async def _unless_stopped(self, job: Job, emit: Emit) -> JobResult:
        """On this machine."""
        if self._stops[job.id].done():
            return JobResult(job.id, Exit(-signal.SIGTERM))
        scratch = Path(job.launcher.scratch if job.launcher else "")
        return await self._local.run(launched(job, self._repo, scratch, self._is_fenced), emit)


def _must_stay(worktree: Path) -> bool:
    """A ticket has added a submodule, which no mirror has."""
    return (worktree / ".gitmodules").exists()


def _check_session(job: Job, where: RemoteCopyState, machine: str) -> None:
    if job.launcher and job.launcher.session and where.session_on != machine:
        raise JobLost("its session is on another machine")
