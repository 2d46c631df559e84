"""The host process: it answers the requests on its stdin until that closes or the lease lapses, and ends its jobs."""

import asyncio
import contextlib
import os
import pickle
import signal
import sys
import time
import traceback

from frontier.cluster.remote import relay
from frontier.cluster.remote.host import Host
from frontier.cluster.remote_job import Diverged
from frontier.errors import GitError, Halt
from frontier.marks import Marks


async def serve(host: Host) -> None:
    loop = asyncio.get_running_loop()
    reader = asyncio.StreamReader()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
    writer, _ = await loop.connect_write_pipe(asyncio.Protocol, os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # a stray print must not get among the replies
    loop.add_signal_handler(signal.SIGTERM, reader.set_exception, ConnectionAbortedError())
    heard = time.time()  # the loop's clock stops while the machine sleeps
    answering: set[asyncio.Task[None]] = set()

    async def answer(number: int, request: bytes) -> None:
        writer.write(relay.frame(number, pickle.dumps(await _outcome(host, request))))

    async def listen() -> None:
        nonlocal heard
        with contextlib.suppress(asyncio.IncompleteReadError, OSError):
            while True:
                task = asyncio.create_task(answer(*await relay.read_frame(reader)))
                answering.add(task)
                task.add_done_callback(answering.discard)
                heard = time.time()

    listening = asyncio.create_task(listen())
    while not listening.done() and time.time() < heard + relay.LEASE:
        await asyncio.wait([listening], timeout=1)
    for task in (listening, *answering):  # a job that is ended here has not failed, so nobody is told of its exit
        task.cancel()
    await host.close()
    os._exit(0)


async def _outcome(host: Host, request: bytes) -> object:
    """What the method returns, or an exception for the caller to raise."""
    try:
        method, arguments = pickle.loads(request)
        return await method(host, *arguments)
    except Diverged as error:
        return error
    except (GitError, OSError) as error:
        return Halt(str(error))
    except Exception as error:
        traceback.print_exc()
        return Halt(f"frontier itself failed with {error!r}, and the worker's log has more")


if __name__ == "__main__":
    asyncio.run(serve(Host(sys.argv[1], Marks(int(sys.argv[2])))))
