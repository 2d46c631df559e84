"""The part that runs inside a Dask worker: it starts a job server process, and passes requests to that.

The server ends its jobs when its stdin closes. That happens when the worker dies, and when frontier has gone.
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

_HEADER = struct.Struct("!QQ")  # a request's number, and its size
_POLL_INTERVAL = 0.2  # seconds
_NANNY_SEED = ("PYTHONHASHSEED", "6640")

_proxies: dict[str, "ServerProxy"] = {}  # by project


def encode_frame(number: int, body: bytes) -> bytes:
    return _HEADER.pack(number, len(body)) + body


async def read_frame(reader: asyncio.StreamReader) -> tuple[int, bytes]:
    number, size = _HEADER.unpack(await reader.readexactly(_HEADER.size))
    return number, await reader.readexactly(size)


def source_digest() -> str:
    """Return a digest of frontier's source. Two builds of one version may differ, and requests name functions."""
    files = sorted(Path(process.__file__).parent.rglob("*.py"))
    return hashlib.sha1(b"".join(file.read_bytes() for file in files)).hexdigest()


async def start_server(project: str, token: str, dask_worker: Any) -> None:
    """Start the project's server, in place of any earlier one.

    `token` is the key of a value that frontier keeps on this worker. The scheduler drops it when frontier goes.
    """
    await stop_server(project, None)
    marks = Marks()
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "frontier.cluster.remote", project, str(marks.owner)),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        env=_original_environment(dask_worker),
        start_new_session=True,  # out of the reach of a Ctrl-C that ends the worker, so that it can end its jobs
    )
    _proxies[project] = ServerProxy(child, marks, token, dask_worker)


async def send_request(project: str, token: str, request: bytes) -> bytes:
    """Pass a request to the project's server, and return the reply, or b"" if the server has gone."""
    proxy = _proxies.get(project)
    return await proxy.send_request(request) if proxy and proxy.token == token else b""


async def stop_server(project: str, token: str | None) -> None:
    """Stop the project's server, and wait until its jobs have ended. With no token, stop anybody's server."""
    proxy = _proxies.get(project)
    if proxy and token in (None, proxy.token):
        await proxy.close()


def _original_environment(worker: Any) -> dict[str, str]:
    """Return the environment that the worker was started with.

    Its nanny sets OMP_NUM_THREADS=1 and the like, which would change a check.
    """
    import dask.config

    nanny_variables = dask.config.get("distributed.nanny.pre-spawn-environ") if worker.nanny else {}
    from_nanny = {_NANNY_SEED, *((name, str(value)) for name, value in nanny_variables.items())}
    return {name: value for name, value in os.environ.items() - from_nanny if not name.startswith("DASK_")}


class ServerProxy:
    """The pipes to one server process, over which several requests can be under way."""

    def __init__(self, child: asyncio.subprocess.Process, marks: Marks, token: str, worker: Any) -> None:
        assert child.stdin and child.stdout
        self.token = token
        self._child = child
        self._stdin, self._stdout = child.stdin, child.stdout
        self._marks = marks
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[bytes]] = {}
        self._listening = asyncio.create_task(self._read_replies())
        self._watching = asyncio.create_task(self._close_when_token_is_dropped(worker))

    async def send_request(self, request: bytes) -> bytes:
        if self._stdin.is_closing():
            return b""
        number = next(self._numbers)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        self._stdin.write(encode_frame(number, request))
        try:
            return await self._waiting[number]
        finally:
            del self._waiting[number]

    async def close(self) -> None:
        self._stdin.close()
        await asyncio.shield(self._listening)

    async def _read_replies(self) -> None:
        """Hand each reply to its request until the server exits. Then end what the server has left running."""
        with contextlib.suppress(asyncio.IncompleteReadError, OSError):
            while True:
                number, reply = await read_frame(self._stdout)
                if number in self._waiting and not self._waiting[number].done():
                    self._waiting[number].set_result(reply)
        self._stdin.close()
        await self._child.wait()
        await asyncio.to_thread(end_marked, self._marks.jobs)  # the server may have been killed
        for waiting in self._waiting.values():
            if not waiting.done():
                waiting.set_result(b"")

    async def _close_when_token_is_dropped(self, worker: Any) -> None:
        while self.token in worker.data and not self._stdin.is_closing():
            await asyncio.sleep(_POLL_INTERVAL)
        self._stdin.close()
