"""Running a job on a machine of the cluster: choosing one, sending the worktree, and following the job to its end."""

import asyncio
import contextlib
import signal
from collections import Counter
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from frontier.errors import Halt
from frontier.execute.checkouts import Checkouts
from frontier.execute.cluster import whereabouts
from frontier.execute.cluster.homecoming import Home
from frontier.execute.cluster.host import CopySpec, Diverged, Errand, Finish, Host
from frontier.execute.cluster.machine import Machine
from frontier.execute.cluster.pool import Pool
from frontier.execute.cluster.sync import parcel
from frontier.execute.cluster.sync.state import WorktreeState
from frontier.execute.cluster.whereabouts import Trip, Whereabouts
from frontier.execute.environment import redirect_script
from frontier.execute.job import Emit, Executor, Job, JobLost, JobResult, Printed, launched
from frontier.execute.script import command_line
from frontier.git import worktrees
from frontier.model.facts import Placed, Recorder
from frontier.model.ids import JobId
from frontier.model.instructions import Notice
from frontier.process import Exit

_MOST_LOSSES = 3  # in a row, in one worktree
_HERE = "here"  # in place of a machine's id


class ClusterExecutor:
    def __init__(self, pool: Pool, home: Home, setup: str, local: Executor, is_fenced: bool, record: Recorder) -> None:
        """`local` runs what cannot move, and `is_fenced` is about that."""
        self._pool = pool
        self._home = home
        self._repo = home.repo
        self._setup = setup
        self._local = local
        self._is_fenced = is_fenced
        self._record = record
        self._stops: dict[JobId, asyncio.Future[None]] = {}
        self._losses: Counter[str] = Counter()
        self._homes: dict[str, Machine] = {}  # by worktree: where its last job ran

    async def fetch_stranded(self) -> None:
        """Before any step looks at a worktree. Raises Halt."""
        machines = {machine.id: machine for machine in self._pool.machines}
        for where in whereabouts.of_all(self._repo):
            is_stranded = where.branch and where.trip is not Trip.HOME and where.machine in machines
            if is_stranded and self._repo.is_frontiers(Path(where.worktree)) and worktrees.exists(Path(where.worktree)):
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
        where = whereabouts.of(worktree) or whereabouts.new(worktree, is_set_up=bool(job.branch))
        if _must_stay(worktree):
            return await self._run_here(job, where, emit)
        if job.is_setup and self._repo.has_hooks:  # they run here on frontier's commits, and may need what it installs
            result = await self._unless_stopped(job, emit)
            if not result.exit.ok:
                return result
        state, stood_in = await self._home.read(worktree, job.branch)
        is_tied = self._is_tied(job, where, state, stood_in)
        machine = await self._pool.take(lambda: self._choose(where, is_tied), self._stops[job.id])
        if machine is None:
            return JobResult(job.id, Exit(-signal.SIGTERM))
        try:
            self._check_session(job, where, machine.id)
            return await self._run_on(machine, job, where, state, stood_in, emit)
        finally:
            self._pool.give_back(machine)

    def _is_tied(self, job: Job, where: Whereabouts, state: WorktreeState, stood_in: tuple[str, ...]) -> bool:
        """Whether the job needs something that is only on the machine of the last one."""
        has_session = where.session_on == where.machine and (job.branch or (job.launcher and job.launcher.session))
        has_installs = self._setup and where.is_set_up and not job.is_setup
        return bool(has_session or has_installs or stood_in or not all(map(self._home.is_copied, state.files)))

    def _choose(self, where: Whereabouts, is_tied: bool) -> Machine | None:
        machines = self._pool.machines
        last = [machine for machine in machines if machine.id == where.machine]
        free = [machine for machine in (last if last and is_tied else machines) if machine.busy < machine.slots]
        residents = Counter(self._homes.values())  # they may well want their machines again

        def load(machine: Machine) -> tuple[bool, float, float]:
            return machine not in last, machine.busy / machine.slots, residents[machine] / machine.slots

        return min(free, key=load, default=None)

    @staticmethod
    def _check_session(job: Job, where: Whereabouts, machine: str) -> None:
        if job.launcher and job.launcher.session and where.session_on != machine:
            raise JobLost("its session is on another machine")

    async def _run_on(
        self,
        machine: Machine,
        job: Job,
        where: Whereabouts,
        state: WorktreeState,
        stood_in: tuple[str, ...],
        emit: Emit,
    ) -> JobResult:
        self._homes[job.worktree] = machine
        self._record(Placed(job.id, machine.name))
        try:
            await self._pool.send_branch(machine)
            try:
                where, finish = await self._send(machine, job, where, state, stood_in, emit)
            except Diverged:  # it has been removed, so the next try starts from nothing
                where, finish = await self._send(
                    machine, job, structs.replace(where, state=None), state, stood_in, emit
                )
        except Diverged as error:
            what = f"{machine.name} cannot make an exact copy of {job.worktree}: {error}."
            raise Halt(f'{what} Mend that, or carry on with --cluster "".') from None
        except JobLost:
            self._losses[job.worktree] += 1
            if self._losses[job.worktree] < _MOST_LOSSES:
                raise
            what = (
                f"{_MOST_LOSSES} machines in a row were lost during a job in {job.worktree}, the last {machine.name}."
            )
            raise Halt(f"{what} See their logs: it may use up their memory. The same command carries on.") from None
        del self._losses[job.worktree]
        if finish.tree != self._repo.objects.tree_id(state.head):
            raise Halt(f"{machine.name} ran a job on another tree than it was sent. Restart its worker, and run again.")
        await self._home.receive(machine, where, finish.takings, stood_in)
        return finish.result

    async def _send(
        self,
        machine: Machine,
        job: Job,
        where: Whereabouts,
        state: WorktreeState,
        stood_in: tuple[str, ...],
        emit: Emit,
    ) -> tuple[Whereabouts, Finish]:
        warm = where.state if where.machine == machine.id and where.trip is Trip.HOME else None
        staying = tuple(path for path in where.staying if warm and path in stood_in)
        errand = Errand(
            job=job,
            copy=CopySpec(where.copy, job.branch, staying),
            parcel=await parcel.wrap(
                self._repo, Path(job.worktree), warm or WorktreeState(state.head), state, machine.known
            ),
            is_fresh=not warm,
            dropped=tuple(path for path in where.staying if warm and path not in stood_in),
            setup=() if warm else await self._setup_again(job, where),
            scratch=_named_files(job),
        )
        where = _leave(where, job, machine.id, state=state, staying=staying, trip=Trip.AWAY)
        return where, await self._follow(machine, errand, emit)

    async def _follow(self, machine: Machine, errand: Errand, emit: Emit) -> Finish:
        id = errand.job.id

        async def pass_on_stop() -> None:
            await asyncio.shield(self._stops[id])
            with contextlib.suppress(JobLost):
                await machine.call(Host.cancel, id)

        stopping = asyncio.create_task(pass_on_stop())
        failure: OSError | None = None
        try:
            output, finish = await machine.call(Host.start, errand)
            while True:
                try:
                    for printed in output:
                        emit(printed)
                except OSError as error:  # the log cannot be written, and the job must not go on unseen
                    failure = error
                    self.cancel(id)
                if finish and failure:
                    raise failure
                if finish:
                    return finish
                output, finish = await machine.call(Host.follow, id)
        finally:
            stopping.cancel()

    async def _setup_again(self, job: Job, where: Whereabouts) -> tuple[str, ...]:
        """For a job that goes where its worktree has not been set up."""
        if not self._setup or job.is_setup or not where.is_set_up:
            return ()
        script = redirect_script(self._setup, Checkouts(self._repo), Path(job.worktree), built_too=False)
        return await asyncio.to_thread(command_line, script)

    async def _run_here(self, job: Job, where: Whereabouts, emit: Emit) -> JobResult:
        self._check_session(job, where, _HERE)
        self._record(Placed(job.id, ""))
        if where.machine != _HERE and (argv := await self._setup_again(job, where)):
            setup = replace(job, argv=argv, stdin="", out_of_reach=False, launcher=None)
            result = await self._unless_stopped(setup, lambda printed: emit(Printed(printed.data, is_stdout=False)))
            if not result.exit.ok and not job.launcher:  # an agent may be the cure
                return result
        _leave(where, job, _HERE, state=None, staying=(), trip=Trip.HOME)
        return await self._unless_stopped(job, emit)

    async def _unless_stopped(self, job: Job, emit: Emit) -> JobResult:
        """On this machine."""
        if self._stops[job.id].done():
            return JobResult(job.id, Exit(-signal.SIGTERM))
        scratch = Path(job.launcher.scratch if job.launcher else "")
        return await self._local.run(launched(job, self._repo, scratch, self._is_fenced), emit)


def _must_stay(worktree: Path) -> bool:
    """A ticket has added a submodule, which no mirror has."""
    return (worktree / ".gitmodules").exists()


def _leave(where: Whereabouts, job: Job, machine: str, **changes: object) -> Whereabouts:
    return whereabouts.save(
        where,
        branch=job.branch,
        machine=machine,
        is_set_up=where.is_set_up or job.is_setup,
        session_on=machine if job.launcher else where.session_on,
        **changes,
    )


def _named_files(job: Job) -> dict[str, bytes]:
    """Those in its scratch directory that its prompt names, such as a long diff."""
    files = Path(job.launcher.scratch).glob("*") if job.launcher else ()
    return {file.name: file.read_bytes() for file in files if str(file) in job.stdin}
