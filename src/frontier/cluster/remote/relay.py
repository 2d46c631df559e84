"""The part that runs inside a Dask worker: it starts a host process, and passes requests to it.

The host ends its jobs when its stdin closes. That happens when the worker dies, and when frontier has gone.
"""

import asyncio
import contextlib
import hashlib
import itertools
import os
import struct
import sys
from pathlib import Path
from typing import Any

from frontier import process
from frontier.marks import Marks, end_marked

LEASE = 45.0  # seconds without a request, after which a host ends its jobs
_HEADER = struct.Struct("!QQ")  # a request's number, and its size
_WATCH = 0.2  # seconds
_NANNYS_SEED = ("PYTHONHASHSEED", "6640")

_relays: dict[str, "Relay"] = {}  # by project


def frame(number: int, body: bytes) -> bytes:
    return _HEADER.pack(number, len(body)) + body


async def read_frame(reader: asyncio.StreamReader) -> tuple[int, bytes]:
    number, size = _HEADER.unpack(await reader.readexactly(_HEADER.size))
    return number, await reader.readexactly(size)


def source_digest() -> str:
    """Two builds of one version may differ, and requests name functions."""
    files = sorted(Path(process.__file__).parent.rglob("*.py"))
    return hashlib.sha1(b"".join(file.read_bytes() for file in files)).hexdigest()


async def begin(project: str, token: str, dask_worker: Any) -> None:
    """`token` is the key of a value that frontier keeps on this worker. The scheduler drops it when frontier goes."""
    await end(project, None)
    marks = Marks()
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "frontier.cluster.remote", project, str(marks.owner)),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        env=_environment(dask_worker),
        start_new_session=True,  # out of the reach of a Ctrl-C that ends the worker, so that it can end its jobs
    )
    _relays[project] = Relay(child, marks, token, dask_worker)


async def ask(project: str, token: str, request: bytes) -> bytes:
    """Empty if the host has gone."""
    relay = _relays.get(project)
    return await relay.ask(request) if relay and relay.token == token else b""


async def end(project: str, token: str | None) -> None:
    """When this returns, its jobs have ended."""
    relay = _relays.get(project)
    if relay and token in (None, relay.token):
        await relay.close()


def _environment(worker: Any) -> dict[str, str]:
    """As the worker was started. Its nanny sets OMP_NUM_THREADS=1 and the like, which would change a check."""
    import dask.config

    nannys = dask.config.get("distributed.nanny.pre-spawn-environ") if worker.nanny else {}
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("DASK_") and value != str(nannys.get(name)) and (name, value) != _NANNYS_SEED
    }


class Relay:
    def __init__(self, child: asyncio.subprocess.Process, marks: Marks, token: str, worker: Any) -> None:
        assert child.stdin and child.stdout
        self.token = token
        self._child = child
        self._stdin, self._stdout = child.stdin, child.stdout
        self._marks = marks
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[bytes]] = {}
        self._listening = asyncio.create_task(self._listen())
        self._watching = asyncio.create_task(self._watch(worker))

    async def ask(self, request: bytes) -> bytes:
        if self._stdin.is_closing():
            return b""
        number = next(self._numbers)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        self._stdin.write(frame(number, request))
        try:
            return await self._waiting[number]
        finally:
            del self._waiting[number]

    async def close(self) -> None:
        self._stdin.close()
        await asyncio.shield(self._listening)

    async def _listen(self) -> None:
        with contextlib.suppress(asyncio.IncompleteReadError, OSError):
            while True:
                number, reply = await read_frame(self._stdout)
                if number in self._waiting and not self._waiting[number].done():
                    self._waiting[number].set_result(reply)
        self._stdin.close()
        await self._child.wait()
        await asyncio.to_thread(end_marked, self._marks.jobs)  # it may have been killed
        for waiting in self._waiting.values():
            if not waiting.done():
                waiting.set_result(b"")

    async def _watch(self, worker: Any) -> None:
        while self.token in worker.data and not self._stdin.is_closing():
            await asyncio.sleep(_WATCH)
        self._stdin.close()
