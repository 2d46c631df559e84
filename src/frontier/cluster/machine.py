"""One Dask worker, as the user's machine sees it: requests to its host, and noticing that it has gone."""

import asyncio
import contextlib
import importlib.metadata
import pickle
import secrets
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar, TypeVarTuple, cast

from frontier.cluster.remote import relay
from frontier.cluster.remote.host import Host
from frontier.errors import Halt, Problem, Refusal
from frontier.jobs.job import JobLost
from frontier.pauses import GRACE

PACKAGE = "git-frontier"
_ANSWER = 30.0  # seconds for a worker's first answers
_PING = 2.0  # seconds
_SILENCE = relay.LEASE + GRACE + 2 * _PING  # after which its host has surely ended its jobs

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class Machine:
    def __init__(self, client: Any, address: str, name: str, slots: int, project: str) -> None:
        self.address = address
        self.name = name
        self.slots = slots
        self.busy = 0
        self.id = ""  # of its mirror
        self.git = ""  # its version
        self.why_no_fence = ""
        self.commits: dict[str, str] = {}  # some that it has, each under the name of a ref or a copy
        self.updating = asyncio.Lock()  # around moving its integration branch
        self.on_loss: Callable[[Machine], None] = lambda machine: None
        self.lost: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._client = client
        self._project = project
        self._token = f"frontier-{secrets.token_hex(8)}"
        self._held: Any = None
        self._pinging: asyncio.Task[None] | None = None

    @property
    def known(self) -> set[str]:
        return set(self.commits.values())

    async def begin(self, source_digest: str) -> None:
        """Start its host. Raises a Refusal."""
        async with asyncio.timeout(_ANSWER):
            await self._check_version(source_digest)
            scatter = self._client.scatter({self._token: b"held"}, workers=[self.address], direct=False)
            self._held = await self._unless_lost(scatter)
            await self._run(relay.begin, self._project, self._token)
        self._pinging = asyncio.create_task(self._ping())

    async def _check_version(self, source_digest: str) -> None:
        ours = importlib.metadata.version(PACKAGE)
        remedy = "Install the same frontier there as here, with its `cluster` extra, and restart that worker."
        try:
            theirs = await self._run(importlib.metadata.version, PACKAGE)
            if theirs != ours:
                raise Refusal(Problem(f"It has frontier {theirs}, and this is {ours}.", remedy))
            is_same = await self._run(relay.source_digest) == source_digest
        except ImportError:
            raise Refusal(Problem("It has no frontier that can run jobs.", remedy)) from None
        if not is_same:
            raise Refusal(Problem(f"It has another build of frontier {ours}.", remedy))

    async def call(self, method: Callable[[Host, *Arguments], Awaitable[T]], *arguments: *Arguments) -> T:
        """Have its host run a method. Raises JobLost if it has gone."""
        request = pickle.dumps((method, arguments))
        reply = await self._run(relay.ask, self._project, self._token, request)
        if not reply:
            raise self.give_up()
        outcome = pickle.loads(reply)
        if isinstance(outcome, Halt):
            raise Halt(f"On {self.name}: {outcome}. Mend that, then run the same command again.")
        if isinstance(outcome, Exception):
            raise outcome
        return cast(T, outcome)

    def give_up(self) -> JobLost:
        """If its host lives, that is told so by the token, or else by the lease."""
        if not self.lost.done():
            self.lost.set_result(None)
            self.on_loss(self)
        self._held = None
        return JobLost(self.name)

    async def close(self) -> None:
        with contextlib.suppress(JobLost, TimeoutError):
            async with asyncio.timeout(2 * GRACE):
                if self._pinging:
                    self._pinging.cancel()
                    await self._run(relay.end, self._project, self._token)
        self.give_up()

    async def _run(self, function: Callable[..., object], *arguments: object) -> Any:
        replies = await self._unless_lost(self._client.run(function, *arguments, workers=[self.address]))
        return replies[self.address]

    async def _unless_lost(self, request: Awaitable[Any]) -> Any:
        task = asyncio.ensure_future(request)
        try:
            await asyncio.wait([task, self.lost], return_when=asyncio.FIRST_COMPLETED)
            if task.done() and not isinstance(task.exception(), OSError | RuntimeError):  # as Dask's lost lines raise
                return task.result()
        finally:
            task.cancel()
        raise self.give_up()

    async def _ping(self) -> None:
        with contextlib.suppress(JobLost, TimeoutError):
            while True:
                await asyncio.wait_for(self.call(Host.ping), _SILENCE)
                await asyncio.sleep(_PING)
        self.give_up()
