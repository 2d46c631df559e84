"""The cluster's machines: checking each as it joins, noticing when it leaves, and handing out their slots."""

import asyncio
import contextlib
import logging
import re
import sys
import warnings
from collections.abc import Callable, Coroutine
from typing import Any

from frontier.cluster import address, copy_state, fingerprints, mirror_source
from frontier.cluster.machine import Machine
from frontier.cluster.remote import proxy
from frontier.cluster.remote.server import JobServer, Probe
from frontier.cluster.sync import packs
from frontier.config import Config
from frontier.errors import Halt, Problem, Refusal
from frontier.git.repo import MIN_GIT_VERSION, Repo
from frontier.jobs.job import JobLost
from frontier.model.instructions import Notice
from frontier.pauses import CONNECT, NO_MACHINE
from frontier.text import one_line

WHERE = "cluster"
_POLL_INTERVAL = 0.5  # seconds between looks at the scheduler's list of workers
_PRUNE_TIMEOUT = 5  # seconds, at the end


class Pool:
    def __init__(self, repo: Repo, config: Config, branch: str, tip: str, probe: Probe) -> None:
        self.machines: list[Machine] = []  # the machines that can take jobs
        self.on_notice: Callable[[Notice], object] = lambda notice: None
        self._repo = repo
        self._config = config
        self._branch, self._tip = branch, tip
        self._probe = probe
        self._client: Any = None
        self._lock = contextlib.ExitStack()
        self._seen: dict[str, Machine] = {}  # by address, including machines being checked and refused ones
        self._changed = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()

    async def open(self) -> list[Problem]:
        """Connect, check each machine, and return the machines' problems. Raises a Refusal if there is no machine."""
        if problem := address.find_problem(self._config.cluster, WHERE):
            raise Refusal(problem)
        if problems := await mirror_source.find_problems(self._repo, self._tip):
            raise Refusal(*problems)
        # A machine has one server for a repository, so `doctor` would end the jobs of a live run.
        what = "Another frontier is using the cluster for this repository."
        taken = Problem(what, "Wait for it to end, then run the same command again.", WHERE, code="cluster-in-use")
        self._lock.enter_context(self._repo.process_lock("cluster-lock", taken))
        self._client = await _connect(self._config.cluster)
        self._setup = await mirror_source.read_git_setup(self._repo, self._branch, self._tip)
        self._digest = proxy.source_digest()
        machines = self._register_new_workers(await self._list_workers())
        if not machines:
            remedy = f"Start one with `dask worker {self._config.cluster}`, then run the same command again."
            raise Refusal(
                Problem(f"{self._config.cluster} has no worker.", remedy, WHERE, code="cluster-has-no-worker")
            )
        found = await asyncio.gather(*map(self._admit, machines))
        self._start_task(self._watch_workers())
        return [problem for problems in found for problem in problems]

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        self.on_notice = lambda notice: None
        with contextlib.suppress(TimeoutError):  # the next run removes the rest
            await asyncio.wait_for(self._prune_copies(), _PRUNE_TIMEOUT)
        await asyncio.gather(*(machine.close() for machine in list(self._seen.values())))
        if self._client:
            with contextlib.suppress(OSError):
                await asyncio.wait_for(self._client.close(), CONNECT)
        self._lock.close()

    async def acquire_slot(self, choose: Callable[[], Machine | None], stop: asyncio.Future[None]) -> Machine | None:
        """Wait until `choose` names a machine, and take a slot there. Return None if `stop` is done first."""
        while not stop.done():
            if machine := choose():
                machine.busy += 1
                return machine
            changed = asyncio.ensure_future(self._changed.wait())
            waits: list[asyncio.Future[Any]] = [changed, stop]
            timeout = None if self.machines else NO_MACHINE
            done, _ = await asyncio.wait(waits, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
            changed.cancel()
            if not done:
                what = f"No machine of {self._config.cluster} has answered for {NO_MACHINE:g} seconds."
                raise Halt(f"{what} Start its scheduler and workers, then run the same command again.")
        return None

    def release_slot(self, machine: Machine) -> None:
        machine.busy -= 1
        self._wake_waiters()

    async def send_branch(self, machine: Machine) -> None:
        """Bring a machine's copy of the integration branch up to date, before a job."""
        ref = f"refs/heads/{self._branch}"
        async with machine.updating:
            tip = await self._repo.branch_tip(self._branch) if self._branch else ""
            if tip and machine.commits.get(ref) != tip:
                await machine.call(
                    JobServer.update_refs, {ref: tip}, await packs.build(self._repo, [tip], machine.known_commits)
                )
                machine.commits[ref] = tip

    def prune_in_background(self) -> None:
        self._start_task(self._prune_copies())

    async def _prune_copies(self) -> None:
        """Have the machines remove their copies of worktrees that have gone."""
        wanted = {record.copy for record in copy_state.load_all(self._repo)}
        requests = []
        for machine in self.machines:
            gone = {name for name in machine.commits if name not in wanted and not name.startswith("refs/")}
            machine.commits = {name: id for name, id in machine.commits.items() if name not in gone}
            requests.append(machine.call(JobServer.prune_copies, wanted, gone))
        await asyncio.gather(*requests, return_exceptions=True)

    def _wake_waiters(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    def _start_task(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _list_workers(self) -> dict[str, Any]:
        workers: dict[str, Any] = (await self._client.scheduler.identity(n_workers=-1))["workers"]
        return workers

    def _register_new_workers(self, workers: dict[str, Any]) -> list[Machine]:
        """Make and return a machine for each worker that has not been seen before."""
        new = [worker_address for worker_address in workers if worker_address not in self._seen]
        project = mirror_source.project_name(self._repo)
        for worker_address in new:
            self._seen[worker_address] = Machine(
                self._client,
                worker_address,
                str(workers[worker_address]["name"]),
                workers[worker_address]["nthreads"],
                project,
            )
        return [self._seen[worker_address] for worker_address in new]

    async def _admit(self, machine: Machine) -> list[Problem]:
        """Add a machine to the pool if it passes its checks. Otherwise close it, and return its problems."""
        remedy = "See that worker's log, or stop it. Then run the same command again."
        try:
            problems = await self._prepare_machine(machine)
        except Refusal as refusal:
            problems = list(refusal.problems)
        except (JobLost, TimeoutError):
            problems = [Problem("It does not answer.", remedy, code="machine-not-answering")]
        except Halt as halt:
            problems = [Problem(str(halt), "", code="machine-failed")]
        if problems:
            await machine.close()
        else:
            self.machines.append(machine)
            machine.on_loss = self._remove_lost_machine
            self._wake_waiters()
        return [
            Problem(problem.what, problem.remedy, f"machine {machine.name}", code=problem.code) for problem in problems
        ]

    async def _prepare_machine(self, machine: Machine) -> list[Problem]:
        """Start a machine's server and update its mirror. Return what keeps the machine from running jobs."""
        if problem := address.find_problem(machine.address, WHERE):
            return [problem]
        await machine.start_server(self._digest)
        git = machine.git = await machine.call(JobServer.git_version)
        if tuple(map(int, re.findall(r"\d+", git)[:2])) < MIN_GIT_VERSION:
            return [
                Problem(
                    f"It has {git or 'no git'}.",
                    "Install git {}.{} or newer there.".format(*MIN_GIT_VERSION),
                    code="machine-git-too-old",
                )
            ]
        info = await machine.call(
            JobServer.open_mirror, self._config.fence, self._config.caches, self._config.not_secret
        )
        machine.id, machine.why_no_fence = info.id, info.why_no_fence
        fingerprints.add(self._repo.state_dir, info.fingerprints)
        refs = self._setup.refs
        pack = await packs.build(self._repo, refs.values(), [*filter(self._repo.objects.has, info.commits)])
        machine.commits |= {name: id for name, id in refs.items() if name.startswith("refs/heads/")}
        return await machine.call(JobServer.configure, self._setup, pack, self._probe)

    def _remove_lost_machine(self, machine: Machine) -> None:
        self.machines.remove(machine)
        del self._seen[machine.address]  # if its worker lives, the machine joins again
        self._wake_waiters()
        text = f"The machine {machine.name} has gone. Its jobs start again elsewhere."
        self.on_notice(Notice(text, code="machine-lost"))

    async def _watch_workers(self) -> None:
        """Poll the scheduler for workers that have joined or left."""
        while True:
            await asyncio.sleep(_POLL_INTERVAL)
            try:
                workers = await self._list_workers()
            except (OSError, RuntimeError, AttributeError):  # each machine finds out for itself if this lasts
                continue
            for machine in list(self.machines):
                if machine.address not in workers:
                    machine.mark_lost()
            for machine in self._register_new_workers(workers):
                self._start_task(self._admit_during_run(machine))

    async def _admit_during_run(self, machine: Machine) -> None:
        for problem in await self._admit(machine):
            self.on_notice(Notice(f"{problem} It gets no jobs.", code="machine-refused"))


async def _connect(scheduler: str) -> Any:
    """Return a Dask client for this scheduler, or raise a Refusal."""
    try:
        import distributed
    except ImportError:
        pip = f"{sys.executable} -m pip install distributed"
        remedy = f"Run `pipx inject git-frontier distributed`, or without pipx `{pip}`."
        raise Refusal(
            Problem("A cluster needs Dask, which is not installed.", remedy, WHERE, code="dask-missing")
        ) from None
    # These loggers would add tracebacks to what frontier says. Dask sets the level of the client's separately.
    for name in ("distributed", "distributed.client", "tornado"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    warnings.filterwarnings("ignore", module="distributed")
    dask: Any = distributed
    try:
        security = dask.Security()
        if scheduler.startswith("tls://") and not (security.tls_ca_file and security.tls_client_cert):
            remedy = "Set distributed.comm.tls in Dask's configuration, as docs/cluster.md shows."
            raise Refusal(
                Problem("Dask has no certificate to connect with.", remedy, WHERE, code="cluster-certificate-missing")
            )
        return await dask.Client(scheduler, asynchronous=True, set_as_default=False, timeout=CONNECT)
    except (OSError, RuntimeError, ValueError, TypeError) as error:
        what = f"There is no connection to {scheduler}: {one_line(str(error.__cause__ or error), 200).rstrip('.')}."
        remedy = "See that `dask scheduler` runs there and, with TLS, that one authority signed all the certificates."
        raise Refusal(Problem(what, remedy, WHERE, code="cluster-unreachable")) from None
