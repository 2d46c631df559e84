"""The executor that places each job on a machine of the cluster or, if the job cannot move, on the user's."""

import asyncio
import contextlib
import signal
from collections import Counter
from pathlib import Path

from frontier.cluster import copy_state, placeholders, repeated_setup
from frontier.cluster.copy_state import RemoteCopyState, SyncPhase
from frontier.cluster.local_worktrees import LocalContents, LocalWorktrees
from frontier.cluster.machine import Machine
from frontier.cluster.pool import Pool
from frontier.cluster.remote_run import RemoteRun
from frontier.errors import Halt
from frontier.git import git_dirs
from frontier.jobs.job import Emit, Executor, Job, JobLost, JobResult, with_command_line
from frontier.model.facts import JobPlaced, Recorder
from frontier.model.ids import JobId
from frontier.process import Exit

_MAX_LOSSES = 3  # in a row, in one worktree
_LOCAL = "here"  # in place of a machine's id


class ClusterExecutor:
    def __init__(
        self, pool: Pool, worktrees: LocalWorktrees, local: Executor, is_fenced: bool, record: Recorder
    ) -> None:
        """Jobs that cannot move are run by `local`, and `is_fenced` says whether those are fenced."""
        self._pool = pool
        self._worktrees = worktrees
        self._repo = worktrees.repo
        self._local = local
        self._is_fenced = is_fenced
        self._recorder = record
        self._stops: dict[JobId, asyncio.Future[None]] = {}
        self._losses: Counter[str] = Counter()
        self._last_machines: dict[str, Machine] = {}  # by worktree: where its last job ran

    async def recover_changes(self) -> None:
        """Fetch what jobs had changed when frontier was killed. Call this before any step reads a worktree.

        Raises Halt if the user has changed the same files since.
        """
        machines = {machine.id: machine for machine in self._pool.machines}
        for record in copy_state.load_all(self._repo):
            if not record.branch or record.phase is SyncPhase.SYNCED or record.machine not in machines:
                continue
            worktree = Path(record.worktree)
            if self._repo.owns_worktree(worktree) and git_dirs.is_worktree(worktree):
                with contextlib.suppress(JobLost):
                    await self._worktrees.recover_changes(machines[record.machine], record)

    async def run(self, job: Job, emit: Emit) -> JobResult:
        self._stops[job.id] = asyncio.get_running_loop().create_future()
        self._pool.on_notice = self._recorder  # by now the ledger has its first line
        self._prune_if_worktrees_removed()
        try:
            return await self._run(job, emit)
        finally:
            del self._stops[job.id]

    async def hides_checkout(self, worktree: str) -> bool:
        if _must_run_locally(Path(worktree)):
            return await self._local.hides_checkout(worktree)
        machine = self._last_machines.get(worktree)
        return machine is not None and not machine.why_no_fence  # the machine may be the user's own

    def cancel(self, job_id: JobId) -> None:
        stop = self._stops.get(job_id)
        if stop and not stop.done():
            stop.set_result(None)
        self._local.cancel(job_id)

    def _prune_if_worktrees_removed(self) -> None:
        """Have the machines remove their copies, if any worktree has been removed here."""
        if gone := [path for path in self._last_machines if not Path(path).exists()]:
            for path in gone:
                del self._last_machines[path]
            self._pool.prune_in_background()

    async def _run(self, job: Job, emit: Emit) -> JobResult:
        worktree = Path(job.worktree)
        # A ticket's worktree that is new to the cluster may have been set up by a run without one.
        record = copy_state.load(worktree) or copy_state.create(worktree, is_set_up=bool(job.branch))
        if _must_run_locally(worktree):
            return await self._run_on_users_machine(job, record, emit)
        if job.is_setup and self._repo.has_hooks:  # hooks run here on frontier's commits, and may need the install
            result = await self._run_with_local_executor(job, emit)
            if not result.exit.ok:
                return result
        contents = await self._worktrees.read(worktree, job.branch)
        needs_same_machine = self._needs_same_machine(job, record, contents)
        stop = self._stops[job.id]
        machine = await self._pool.acquire_slot(lambda: self._choose_machine(record, needs_same_machine), stop)
        if machine is None:
            return JobResult(job.id, Exit(-signal.SIGTERM))
        try:
            _check_session(job, record, machine.id)
            return await self._run_remotely(RemoteRun(self._worktrees, machine, job, contents, emit, stop), record)
        finally:
            self._pool.release_slot(machine)

    def _needs_same_machine(self, job: Job, record: RemoteCopyState, contents: LocalContents) -> bool:
        """Return whether the job needs a session, an install or a file that only the last job's machine has."""
        may_resume = job.branch or (job.launcher and job.launcher.session)
        if may_resume and record.session_machine == record.machine:
            return True
        setup = self._worktrees.setup(Path(job.worktree))
        if contents.placeholder_dirs or repeated_setup.is_needed_by(job, record, setup):
            return True
        return not all(map(self._worktrees.is_copied, contents.state.files))

    def _choose_machine(self, record: RemoteCopyState, needs_same_machine: bool) -> Machine | None:
        """Return the machine with a free slot that ran the last job, or else the least busy one, or None."""
        machines = self._pool.machines
        last = [machine for machine in machines if machine.id == record.machine]
        allowed = last if last and needs_same_machine else machines
        free = [machine for machine in allowed if machine.busy < machine.slots]
        worktree_counts = Counter(self._last_machines.values())  # these worktrees may well want their machines again

        def load(machine: Machine) -> tuple[bool, float, float]:
            return machine not in last, machine.busy / machine.slots, worktree_counts[machine] / machine.slots

        return min(free, key=load, default=None)

    async def _run_remotely(self, run: RemoteRun, record: RemoteCopyState) -> JobResult:
        """Run a job on a machine. Raises JobLost if that machine is lost, and Halt after several losses in a row."""
        machine, worktree = run.machine, run.job.worktree
        self._last_machines[worktree] = machine
        self._recorder(JobPlaced(run.job.id, machine.name))
        try:
            await self._pool.send_branch(machine)
            result = await run.execute(record)
        except JobLost:
            self._losses[worktree] += 1
            if self._losses[worktree] < _MAX_LOSSES:
                raise
            what = f"{_MAX_LOSSES} machines in a row were lost during a job in {worktree}, the last {machine.name}."
            raise Halt(f"{what} See their logs: it may use up their memory. The same command carries on.") from None
        del self._losses[worktree]
        return result

    async def _run_on_users_machine(self, job: Job, record: RemoteCopyState, emit: Emit) -> JobResult:
        """Run a job that cannot move, after `setup` if the worktree's installs are on another machine."""
        _check_session(job, record, _LOCAL)
        self._recorder(JobPlaced(job.id, ""))
        setup = ""
        if record.machine != _LOCAL or record.needs_setup:
            setup = repeated_setup.script_for(self._worktrees.setup(Path(job.worktree)), job, record)
        record = copy_state.record_job_start(
            record, job, _LOCAL, state=None, remote_dirs=(), phase=SyncPhase.SYNCED, needs_setup=bool(setup)
        )
        placeholders.remove_all(Path(job.worktree))
        result, needs_setup = await repeated_setup.run_setup_and_job(setup, job, self._run_with_local_executor, emit)
        if setup:
            copy_state.save(record, needs_setup=needs_setup)
        return result

    async def _run_with_local_executor(self, job: Job, emit: Emit) -> JobResult:
        """Run a job with the local executor, unless the job has been cancelled already."""
        if self._stops[job.id].done():
            return JobResult(job.id, Exit(-signal.SIGTERM))
        scratch = Path(job.launcher.scratch if job.launcher else "")
        return await self._local.run(with_command_line(job, self._repo, scratch, self._is_fenced), emit)


def _must_run_locally(worktree: Path) -> bool:
    """Return whether a ticket has added a submodule, which no mirror has."""
    return (worktree / ".gitmodules").exists()


def _check_session(job: Job, record: RemoteCopyState, machine: str) -> None:
    """Raise JobLost if the job resumes a session that another machine holds."""
    if job.launcher and job.launcher.session and record.session_machine != machine:
        raise JobLost("its session is on another machine")
