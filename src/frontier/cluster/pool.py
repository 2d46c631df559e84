"""The cluster's machines: checking each as it joins, noticing when it leaves, and handing out their slots."""

import asyncio
import contextlib
import logging
import re
import sys
import warnings
from collections.abc import Callable
from typing import Any

from frontier.cluster import address, copy_state, fingerprints, origin
from frontier.cluster.machine import Machine
from frontier.cluster.remote import relay
from frontier.cluster.remote.host import Host, Probe
from frontier.cluster.sync import packs
from frontier.config import Config
from frontier.errors import Halt, Problem, Refusal
from frontier.git.repo import OLDEST, Repo
from frontier.jobs.job import JobLost
from frontier.text import one_line

WHERE = "cluster"
_CONNECTING = 10  # seconds
_LOOK = 0.5  # seconds between looks at the scheduler's list of workers
_TIDYING = 5  # seconds, at the end
_NO_MACHINE = 60  # seconds that jobs wait when every machine has gone


class Pool:
    def __init__(self, repo: Repo, config: Config, branch: str, tip: str, probe: Probe) -> None:
        self.machines: list[Machine] = []  # that can take jobs
        self.tell: Callable[[str], None] = lambda text: None
        self._repo = repo
        self._config = config
        self._branch, self._tip = branch, tip
        self._probe = probe
        self._client: Any = None
        self._held = contextlib.ExitStack()
        self._met: dict[str, Machine] = {}  # by address: also those that are being checked, or have been refused
        self._changed = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()

    async def open(self) -> list[Problem]:
        """Returns what is wrong with some of the machines. Raises a Refusal if there are none to ask."""
        if problem := address.problem_with(self._config.cluster, WHERE):
            raise Refusal(problem)
        if problems := await origin.problems(self._repo, self._tip):
            raise Refusal(*problems)
        # A machine has one host for a repository, so `doctor` would end the jobs of a live run.
        what = "Another frontier is using the cluster for this repository."
        taken = Problem(what, "Wait for it to end, then run the same command again.", WHERE)
        self._held.enter_context(self._repo.locked("cluster-lock", taken))
        self._client = await _connect(self._config.cluster)
        self._setup = await origin.git_setup(self._repo, self._branch, self._tip)
        self._digest = relay.source_digest()
        machines = self._newcomers(await self._workers())
        if not machines:
            remedy = f"Start one with `dask worker {self._config.cluster}`, then run the same command again."
            raise Refusal(Problem(f"{self._config.cluster} has no worker.", remedy, WHERE))
        found = await asyncio.gather(*map(self._admit, machines))
        self._in_background(self._watch())
        return [problem for problems in found for problem in problems]

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        self.tell = lambda text: None
        with contextlib.suppress(TimeoutError):  # the next run finishes it
            await asyncio.wait_for(self._tidy(), _TIDYING)
        await asyncio.gather(*(machine.close() for machine in list(self._met.values())))
        if self._client:
            with contextlib.suppress(OSError):
                await asyncio.wait_for(self._client.close(), _CONNECTING)
        self._held.close()

    async def take(self, choose: Callable[[], Machine | None], stop: asyncio.Future[None]) -> Machine | None:
        """A slot on the machine that `choose` names, once it names one. None if `stop` is done first."""
        while not stop.done():
            if machine := choose():
                machine.busy += 1
                return machine
            changed = asyncio.ensure_future(self._changed.wait())
            waits: list[asyncio.Future[Any]] = [changed, stop]
            patience = None if self.machines else _NO_MACHINE
            done, _ = await asyncio.wait(waits, timeout=patience, return_when=asyncio.FIRST_COMPLETED)
            changed.cancel()
            if not done:
                what = f"No machine of {self._config.cluster} has answered for {_NO_MACHINE} seconds."
                raise Halt(f"{what} Start its scheduler and workers, then run the same command again.")
        return None

    def give_back(self, machine: Machine) -> None:
        machine.busy -= 1
        self._wake()

    async def send_branch(self, machine: Machine) -> None:
        """Bring a machine's copy of the integration branch up to date, before a job."""
        ref = f"refs/heads/{self._branch}"
        async with machine.updating:
            tip = await self._repo.tip(self._branch) if self._branch else ""
            if tip and machine.commits.get(ref) != tip:
                await machine.call(Host.update, {ref: tip}, await packs.make(self._repo, [tip], machine.known))
                machine.commits[ref] = tip

    def tidy_soon(self) -> None:
        self._in_background(self._tidy())

    async def _tidy(self) -> None:
        """Have the machines remove their copies of worktrees that have gone."""
        wanted = {where.copy for where in copy_state.of_all(self._repo)}
        requests = []
        for machine in self.machines:
            gone = {name for name in machine.commits if name not in wanted and not name.startswith("refs/")}
            machine.commits = {name: id for name, id in machine.commits.items() if name not in gone}
            requests.append(machine.call(Host.tidy, wanted, gone))
        await asyncio.gather(*requests, return_exceptions=True)

    def _wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    def _in_background(self, work: Any) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _workers(self) -> dict[str, Any]:
        workers: dict[str, Any] = (await self._client.scheduler.identity(n_workers=-1))["workers"]
        return workers

    def _newcomers(self, workers: dict[str, Any]) -> list[Machine]:
        new = [at for at in workers if at not in self._met]
        project = origin.project_name(self._repo)
        for at in new:
            self._met[at] = Machine(self._client, at, str(workers[at]["name"]), workers[at]["nthreads"], project)
        return [self._met[at] for at in new]

    async def _admit(self, machine: Machine) -> list[Problem]:
        remedy = "See that worker's log, or stop it. Then run the same command again."
        try:
            problems = await self._check(machine)
        except Refusal as refusal:
            problems = list(refusal.problems)
        except (JobLost, TimeoutError):
            problems = [Problem("It does not answer.", remedy)]
        except Halt as halt:
            problems = [Problem(str(halt), "")]
        if problems:
            await machine.close()
        else:
            self.machines.append(machine)
            machine.on_loss = self._drop
            self._wake()
        return [Problem(problem.what, problem.remedy, f"machine {machine.name}") for problem in problems]

    async def _check(self, machine: Machine) -> list[Problem]:
        if problem := address.problem_with(machine.address, WHERE):
            return [problem]
        await machine.begin(self._digest)
        git = machine.git = await machine.call(Host.git_version)
        if tuple(map(int, re.findall(r"\d+", git)[:2])) < OLDEST:
            return [Problem(f"It has {git or 'no git'}.", "Install git {}.{} or newer there.".format(*OLDEST))]
        greeting = await machine.call(Host.greet, self._config.fence, self._config.caches, self._config.not_secret)
        machine.id, machine.why_no_fence = greeting.id, greeting.why_no_fence
        fingerprints.add(self._repo.store, greeting.fingerprints)
        refs = self._setup.refs
        pack = await packs.make(self._repo, refs.values(), [*filter(self._repo.objects.has, greeting.commits)])
        machine.commits |= {name: id for name, id in refs.items() if name.startswith("refs/heads/")}
        return await machine.call(Host.furnish, self._setup, pack, self._probe)

    def _drop(self, machine: Machine) -> None:
        self.machines.remove(machine)
        del self._met[machine.address]  # if its worker lives, it joins again
        self._wake()
        self.tell(f"The machine {machine.name} has gone. Its jobs start again elsewhere.")

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_LOOK)
            try:
                workers = await self._workers()
            except (OSError, RuntimeError, AttributeError):  # each machine finds out for itself if this lasts
                continue
            for machine in list(self.machines):
                if machine.address not in workers:
                    machine.give_up()
            for machine in self._newcomers(workers):
                self._in_background(self._welcome(machine))

    async def _welcome(self, machine: Machine) -> None:
        for problem in await self._admit(machine):
            self.tell(f"{problem} It gets no jobs.")


async def _connect(scheduler: str) -> Any:
    try:
        import distributed
    except ImportError:
        pip = f"{sys.executable} -m pip install distributed"
        remedy = f"Run `pipx inject git-frontier distributed`, or without pipx `{pip}`."
        raise Refusal(Problem("A cluster needs Dask, which is not installed.", remedy, WHERE)) from None
    for name in ("distributed", "tornado"):  # frontier says what has happened, and they would add tracebacks
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    warnings.filterwarnings("ignore", module="distributed")
    dask: Any = distributed
    try:
        security = dask.Security()
        if scheduler.startswith("tls://") and not (security.tls_ca_file and security.tls_client_cert):
            remedy = "Set distributed.comm.tls in Dask's configuration, as docs/cluster.md shows."
            raise Refusal(Problem("Dask has no certificate to connect with.", remedy, WHERE))
        return await dask.Client(scheduler, asynchronous=True, set_as_default=False, timeout=_CONNECTING)
    except (OSError, RuntimeError, ValueError, TypeError) as error:
        what = f"There is no connection to {scheduler}: {one_line(str(error.__cause__ or error), 200).rstrip('.')}."
        remedy = "See that `dask scheduler` runs there and, with TLS, that one authority signed all the certificates."
        raise Refusal(Problem(what, remedy, WHERE)) from None
