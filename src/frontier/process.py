"""Running child processes, and reading their output."""

import asyncio
import contextlib
import os
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from frontier.marks import MARK, SessionRecord, end_marked, innermost_commands, may_have_processes, passing_on

_CANCEL_GRACE = 2.0  # seconds for a cancelled git to finish
TAIL = 16_000  # bytes of output kept in memory

# What `git rev-parse --local-env-vars` lists, less the user's own settings. A hook's GIT_DIR beats `git -C`.
_REPOSITORY_VARIABLES = frozenset(
    f"GIT_{name}"
    for name in (
        *("ALTERNATE_OBJECT_DIRECTORIES", "COMMON_DIR", "CONFIG", "DIR", "GRAFT_FILE", "IMPLICIT_WORK_TREE"),
        *("INDEX_FILE", "INTERNAL_SUPER_PREFIX", "NO_REPLACE_OBJECTS", "OBJECT_DIRECTORY", "PREFIX"),
        *("QUARANTINE_PATH", "REPLACE_REF_BASE", "SHALLOW_FILE", "WORK_TREE"),
    )
)
_UNATTENDED = {
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),
    **dict.fromkeys(("PAGER", "GIT_PAGER"), "cat"),
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",  # which also turns off core.askPass
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
}
_waiters = ThreadPoolExecutor(max_workers=1024)  # threads are made on demand

Sink = Callable[[bytes], object]


class Stop(Exception):
    """Raised by a reader of a job's output to end the job early."""


@dataclass(frozen=True)
class ChildSpec:
    """A process to start."""

    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    timeout: float
    mark: int
    stdin: bytes = b""
    records: Path | None = None  # where to note the process's session while it runs, for `end_recorded_sessions`


@dataclass(frozen=True)
class Exit:
    """How a process ended."""

    code: int  # negative: killed by that signal
    timed_out: bool = False
    tail: str = ""  # the end of stdout and stderr together

    @property
    def ok(self) -> bool:
        return self.code == 0 and not self.timed_out

    def __str__(self) -> str:
        if self.timed_out:
            return "timed out"
        return f"was killed by signal {-self.code}" if self.code < 0 else f"exited {self.code}"


def child_environment() -> dict[str, str]:
    """Return the user's environment, less git's repository variables, and with git's background repacking off."""
    env = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
    count = int(env.get("GIT_CONFIG_COUNT") or 0)
    for n, (key, value) in enumerate([("gc.auto", "0"), ("maintenance.auto", "false")], count):
        env |= {f"GIT_CONFIG_KEY_{n}": key, f"GIT_CONFIG_VALUE_{n}": value, "GIT_CONFIG_COUNT": str(n + 1)}
    return env


def unattended_environment(env: Mapping[str, str]) -> dict[str, str]:
    """Return this environment with an editor, a pager and credential prompts that cannot wait for a person."""
    return {name: value for name, value in env.items() if name != "GPG_TTY"} | _UNATTENDED


async def capture(spec: ChildSpec, uninterruptible: bool = False) -> tuple[Exit, bytes]:
    """Run git, or another program that is not to be cut short, and return its stdout too.

    When cancelled it gets a moment to finish, and with `uninterruptible` it is then left to.
    It writes to files, because a pipe
    would kill it as soon as frontier had gone. What it starts, such as a signing agent, is the user's and lives on.
    """
    with _scratch_file() as out, _scratch_file() as err:
        child = _start(spec, out, err)
        exited = _wait_for_exit(child)
        try:
            timed_out = not (await asyncio.wait([exited], timeout=spec.timeout))[0]
        except asyncio.CancelledError:
            if not (await asyncio.wait([exited], timeout=_CANCEL_GRACE))[0] and not uninterruptible:
                await _end_process_tree(spec, child)
            raise
        if timed_out:
            await _end_process_tree(spec, child)
        out.seek(0)
        err.seek(max(0, err.seek(0, os.SEEK_END) - TAIL))
        stdout = out.read()
        return Exit(await exited, timed_out, (stdout[-TAIL // 4 :] + err.read()).decode(errors="replace")), stdout


def start_unwatched(spec: ChildSpec) -> None:
    """Start a program whose output and exit code do not matter. Only its mark can end it early."""
    _wait_for_exit(_start(spec, subprocess.DEVNULL, subprocess.DEVNULL))


def _scratch_file() -> IO[bytes]:
    if hasattr(os, "memfd_create"):  # not every build of Python has it, even on Linux
        return open(os.memfd_create("output"), "w+b")
    return tempfile.TemporaryFile()


async def stream(spec: ChildSpec, out: Sink, err: Sink, stop: asyncio.Future[None]) -> tuple[Exit, list[list[str]]]:
    """Run a program until it exits or `stop` is done, and end all that it started.

    Returns how it ended and, if it timed out, the command lines that it was waiting for.
    """
    loop = asyncio.get_running_loop()
    child = _start(spec, subprocess.PIPE, subprocess.PIPE)
    assert child.stdout and child.stderr
    exited = _wait_for_exit(child)
    sink_error: asyncio.Future[Exception] = loop.create_future()
    pipes = {child.stdout.fileno(): out, child.stderr.fileno(): err}

    def pump(fd: int) -> bool:
        """Pass one read from a pipe to its sink, and return whether there was any data."""
        try:
            data = os.read(fd, 1 << 16)
        except BlockingIOError:
            return False
        if not data:
            loop.remove_reader(fd)
        elif not sink_error.done():
            try:
                pipes[fd](data)
            except Exception as error:
                sink_error.set_result(error)
        return bool(data)

    for fd in pipes:
        os.set_blocking(fd, False)
        loop.add_reader(fd, pump, fd)
    record = SessionRecord(spec.records, spec.mark, child.pid)
    try:
        record.renew()
        ended: list[asyncio.Future[Any]] = [exited, sink_error, stop]
        done, _ = await asyncio.wait(ended, timeout=spec.timeout, return_when=asyncio.FIRST_COMPLETED)
        hung = [] if done else innermost_commands(spec.mark, child.pid)
    finally:
        try:
            await _end_process_tree(spec, child)
            # A daemon may hold the pipe open for ever, so read what is there and do not wait for its end.
            for fd in pipes:
                for _ in range(32):
                    if not pump(fd):
                        break
        finally:
            record.remove()
            for pipe in child.stdout, child.stderr:
                loop.remove_reader(pipe.fileno())
                pipe.close()
    if sink_error.done():
        raise sink_error.result()
    return Exit(await exited, timed_out=not done), hung


def _start(spec: ChildSpec, stdout: IO[bytes] | int, stderr: IO[bytes] | int) -> subprocess.Popen[bytes]:
    """Start a process in a session of its own, out of Ctrl-C's reach."""
    with passing_on(spec.mark):
        child = subprocess.Popen(
            spec.argv,
            cwd=spec.cwd,
            env={**spec.env, "PWD": str(spec.cwd), MARK: str(spec.mark)},
            stdin=subprocess.PIPE if spec.stdin else subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
    if child.stdin:
        _waiters.submit(_write_stdin, child.stdin, spec.stdin)
    return child


def _wait_for_exit(child: subprocess.Popen[bytes]) -> asyncio.Future[int]:
    """Return a future for the process's exit code."""
    loop = asyncio.get_running_loop()
    try:
        fd = os.pidfd_open(child.pid)
    except (AttributeError, OSError):  # not Linux
        return loop.run_in_executor(_waiters, child.wait)
    exited: asyncio.Future[int] = loop.create_future()

    def reap() -> None:
        loop.remove_reader(fd)
        os.close(fd)
        code = child.wait()
        if not exited.cancelled():
            exited.set_result(code)

    loop.add_reader(fd, reap)
    return exited


async def _end_process_tree(spec: ChildSpec, child: subprocess.Popen[bytes]) -> None:
    """End a process, and all that it has started."""
    marks = range(spec.mark, spec.mark + 1)
    if may_have_processes(marks):  # looking is quicker than handing over to a thread
        await asyncio.get_running_loop().run_in_executor(_waiters, end_marked, marks, [child.pid])
    child.kill()


def _write_stdin(pipe: IO[bytes], data: bytes) -> None:
    with contextlib.suppress(BrokenPipeError), pipe:
        pipe.write(data)
