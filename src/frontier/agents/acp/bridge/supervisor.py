"""The agent's process: starting it, noticing its death, and stopping it when the job is ended."""

import asyncio
import contextlib
import ctypes
import json
import logging
import signal
import subprocess
import sys
from collections.abc import Mapping

import msgspec

from frontier.agents.acp import wire
from frontier.agents.acp.bridge.dialogue import AcpDialogue
from frontier.process import Exit

# In seconds. A job that is ended has five in all.
_CANCEL_TIMEOUT = 2.0  # for the agent to end a cancelled turn
_EXIT_TIMEOUT = 2.0  # for the agent to save its session and exit
_DRAIN_TIMEOUT = 1.0  # for what a dead agent wrote to be read
_PR_SET_PDEATHSIG = 1


def main(argument: str, environment: Mapping[str, str]) -> int:
    logging.disable()  # the SDK logs a traceback for each kind of update that it does not know
    _request_sigterm_on_parent_death()
    request = msgspec.convert(json.loads(argument), wire.AcpRequest)
    prompt = sys.stdin.buffer.read().decode(errors="replace")
    with contextlib.suppress(BrokenPipeError):  # frontier has gone
        return asyncio.run(_supervise(request, prompt, environment))
    return 1


def _request_sigterm_on_parent_death() -> None:
    """Ask for SIGTERM in place of SIGKILL. When a job is ended, bubblewrap dies at once and has its child killed."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGTERM))


async def _supervise(request: wire.AcpRequest, prompt: str, environment: Mapping[str, str]) -> int:
    """Start the agent, make the call, stop the agent, and return the bridge's exit code."""
    stop_requested = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop_requested.set)
    try:
        # The SDK's own way to start an agent would drop most of the environment.
        child = subprocess.Popen(request.argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
    except OSError as error:
        wire.emit(wire.AcpBreakdown(f"could not be started: {error}"))
        return 1
    writer, reader = await _open_streams(child)
    exited = asyncio.create_task(_wait_for_exit(child))
    dialogue = AcpDialogue(request, writer, reader)
    try:
        outcome = await _wait_for_outcome(dialogue, prompt, exited, stop_requested)
        dialogue.client.flush_message()
        if outcome:
            wire.emit(outcome)
    finally:
        writer.close()  # this is how the protocol asks an agent to exit
        await asyncio.wait([exited], timeout=_EXIT_TIMEOUT)
        child.terminate()
    return 0 if outcome is None or isinstance(outcome, wire.AcpStop) else 1


async def _wait_for_outcome(
    dialogue: AcpDialogue, prompt: str, exited: asyncio.Task[Exit], stop_requested: asyncio.Event
) -> wire.AcpOutcome | None:
    """Run the dialogue until it ends, the agent dies or the job is stopped, and return the outcome."""
    dialogue_task = asyncio.create_task(dialogue.run(prompt))
    stopping = asyncio.create_task(stop_requested.wait())
    await asyncio.wait([dialogue_task, exited, stopping], return_when=asyncio.FIRST_COMPLETED)
    if stop_requested.is_set() and not dialogue_task.done():
        with contextlib.suppress(TimeoutError, ConnectionError):  # the agent got the signal too
            async with asyncio.timeout(_CANCEL_TIMEOUT):
                if await dialogue.cancel():
                    await asyncio.wait([dialogue_task])
        dialogue_task.cancel()
        return wire.AcpCancelled()  # whatever it answers: some agents end a cancelled turn as if it were finished
    with contextlib.suppress(TimeoutError, ConnectionError):
        # A server that a dead agent left may hold its stdout open, so the end of that is not waited for.
        return await asyncio.wait_for(dialogue_task, _DRAIN_TIMEOUT)
    await asyncio.wait([exited], timeout=_DRAIN_TIMEOUT)
    if stop_requested.is_set():
        return wire.AcpCancelled()
    ended = exited.result() if exited.done() else "closed its output"
    return wire.AcpBreakdown(f"{ended} before it had answered")


async def _open_streams(child: subprocess.Popen[bytes]) -> tuple[asyncio.StreamWriter, asyncio.StreamReader]:
    loop = asyncio.get_running_loop()
    reader = asyncio.StreamReader()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), child.stdout)
    transport, protocol = await loop.connect_write_pipe(asyncio.streams.FlowControlMixin, child.stdin)
    return asyncio.StreamWriter(transport, protocol, None, loop), reader


async def _wait_for_exit(child: subprocess.Popen[bytes]) -> Exit:
    """Poll until the process exits. asyncio's own processes do not count as ended until their pipes close too."""
    while child.poll() is None:
        await asyncio.sleep(0.05)
    return Exit(child.returncode)
