"""One Dask worker, as the user's machine sees it: requests to its job server, and noticing that it has gone."""

import asyncio
import contextlib
import importlib.metadata
import pickle
import secrets
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar, TypeVarTuple, cast

from frontier.cluster.remote import proxy
from frontier.cluster.remote.server import JobServer
from frontier.errors import Halt, Problem, Refusal
from frontier.jobs.job import JobLost
from frontier.pauses import GRACE, LEASE, PING

PACKAGE = "git-frontier"
_START_TIMEOUT = 30.0  # seconds for a worker's first answers
_PING_TIMEOUT = LEASE + GRACE + 2 * PING  # seconds, after which a silent server has surely ended its jobs

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class Machine:
    def __init__(self, client: Any, address: str, name: str, slots: int, project: str) -> None:
        self.address = address
        self.name = name
        self.slots = slots
        self.busy = 0
        self.id = ""  # the id of the machine's mirror
        self.git = ""  # the version of the machine's git
        self.why_no_fence = ""
        self.commits: dict[str, str] = {}  # commits that the mirror has, by the name of a ref or a copy
        self.updating = asyncio.Lock()  # held while the mirror's integration branch is moved
        self.on_loss: Callable[[Machine], None] = lambda machine: None
        self.lost: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._client = client
        self._project = project
        self._token = f"frontier-{secrets.token_hex(8)}"
        self._scattered_token: Any = None
        self._pinging: asyncio.Task[None] | None = None

    @property
    def known_commits(self) -> set[str]:
        return set(self.commits.values())

    async def start_server(self, source_digest: str) -> None:
        """Start the machine's job server. Raises a Refusal if the machine has another frontier than this one."""
        async with asyncio.timeout(_START_TIMEOUT):
            await self._check_version(source_digest)
            scatter = self._client.scatter({self._token: b"held"}, workers=[self.address], direct=False)
            self._scattered_token = await self._await_unless_lost(scatter)
            await self._run_in_worker(proxy.start_server, self._project, self._token)
        self._pinging = asyncio.create_task(self._ping_until_lost())

    async def _check_version(self, source_digest: str) -> None:
        ours = importlib.metadata.version(PACKAGE)
        remedy = "Install the same frontier there as here, with its `cluster` extra, and restart that worker."
        try:
            theirs = await self._run_in_worker(importlib.metadata.version, PACKAGE)
            if theirs != ours:
                raise Refusal(
                    Problem(f"It has frontier {theirs}, and this is {ours}.", remedy, code="cluster-version-mismatch")
                )
            is_same = await self._run_in_worker(proxy.source_digest) == source_digest
        except ImportError:
            raise Refusal(
                Problem("It has no frontier that can run jobs.", remedy, code="cluster-frontier-missing")
            ) from None
        if not is_same:
            raise Refusal(Problem(f"It has another build of frontier {ours}.", remedy, code="cluster-build-mismatch"))

    async def call(self, method: Callable[[JobServer, *Arguments], Awaitable[T]], *arguments: *Arguments) -> T:
        """Run a method of the machine's job server, and return its result. Raises JobLost if the machine has gone."""
        request = pickle.dumps((method, arguments))
        reply = await self._run_in_worker(proxy.send_request, self._project, self._token, request)
        if not reply:
            raise self.mark_lost()
        outcome = pickle.loads(reply)
        if isinstance(outcome, Halt):
            raise Halt(f"On {self.name}: {outcome}. Mend that, then run the same command again.")
        if isinstance(outcome, Exception):
            raise outcome
        return cast(T, outcome)

    def mark_lost(self) -> JobLost:
        """Mark the machine as lost, and return the error to raise.

        A server that still lives ends its jobs when the token is dropped, or else when the lease lapses.
        """
        if not self.lost.done():
            self.lost.set_result(None)
            self.on_loss(self)
        self._scattered_token = None
        return JobLost(self.name)

    async def close(self) -> None:
        with contextlib.suppress(JobLost, TimeoutError):
            async with asyncio.timeout(2 * GRACE):
                if self._pinging:
                    self._pinging.cancel()
                    await self._run_in_worker(proxy.stop_server, self._project, self._token)
        self.mark_lost()

    async def _run_in_worker(self, function: Callable[..., object], *arguments: object) -> Any:
        replies = await self._await_unless_lost(self._client.run(function, *arguments, workers=[self.address]))
        return replies[self.address]

    async def _await_unless_lost(self, request: Awaitable[Any]) -> Any:
        """Return the result of a request. Raises JobLost if the machine or the connection is lost first."""
        task = asyncio.ensure_future(request)
        try:
            await asyncio.wait([task, self.lost], return_when=asyncio.FIRST_COMPLETED)
            if task.done() and not isinstance(task.exception(), OSError | RuntimeError):  # Dask's connection errors
                return task.result()
        finally:
            task.cancel()
        raise self.mark_lost()

    async def _ping_until_lost(self) -> None:
        with contextlib.suppress(JobLost, TimeoutError):
            while True:
                await asyncio.wait_for(self.call(JobServer.ping), _PING_TIMEOUT)
                await asyncio.sleep(PING)
        self.mark_lost()
