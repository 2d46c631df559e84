"""The server process, which answers requests on stdin. When that closes or the lease lapses, it ends its jobs."""

import asyncio
import contextlib
import os
import pickle
import signal
import sys
import time
import traceback

from frontier.cluster.messages import Diverged
from frontier.cluster.remote import proxy
from frontier.cluster.remote.server import JobServer
from frontier.errors import GitError, Halt
from frontier.marks import Marks
from frontier.pauses import LEASE


async def serve(server: JobServer) -> None:
    loop = asyncio.get_running_loop()
    reader = asyncio.StreamReader()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
    writer, _ = await loop.connect_write_pipe(asyncio.Protocol, os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # a stray print must not get among the replies
    loop.add_signal_handler(signal.SIGTERM, reader.set_exception, ConnectionAbortedError())
    last_request_at = time.time()  # the loop's clock stops while the machine sleeps
    answering: set[asyncio.Task[None]] = set()

    async def answer(number: int, request: bytes) -> None:
        writer.write(proxy.encode_frame(number, pickle.dumps(await _handle_request(server, request))))

    async def listen() -> None:
        nonlocal last_request_at
        with contextlib.suppress(asyncio.IncompleteReadError, OSError):
            while True:
                task = asyncio.create_task(answer(*await proxy.read_frame(reader)))
                answering.add(task)
                task.add_done_callback(answering.discard)
                last_request_at = time.time()

    listening = asyncio.create_task(listen())
    while not listening.done() and time.time() < last_request_at + LEASE:
        await asyncio.wait([listening], timeout=1)
    for task in (listening, *answering):  # a job that is ended here has not failed, so nobody is told of its exit
        task.cancel()
    await server.close()
    os._exit(0)


async def _handle_request(server: JobServer, request: bytes) -> object:
    """Run the requested method, and return its result or an exception for the caller to raise."""
    try:
        method, arguments = pickle.loads(request)
        return await method(server, *arguments)
    except Diverged as error:
        return error
    except (GitError, OSError) as error:
        return Halt(str(error))
    except Exception as error:
        traceback.print_exc()
        return Halt(f"frontier itself failed with {error!r}, and the worker's log has more")


if __name__ == "__main__":
    asyncio.run(serve(JobServer(sys.argv[1], Marks(int(sys.argv[2])))))
