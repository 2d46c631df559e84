"""Child processes, and ending everything that they start.

Agents run commands in new sessions, so a process group does not hold them. Each child gets a mark instead, which
its descendants inherit. A mark is a random number, so a reused pid never matches.

Off Linux the mark is a variable, which cannot be read from every process. There a job's session, which holds its
process group, is ended as well, and so are the children and the sessions of whatever is found.
"""

import asyncio
import contextlib
import os
import resource
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import psutil

MARK = "FRONTIER_MARK"
# Servers overwrite their environment and `env -i` drops it. Linux inherits this limit and no longer enforces it.
RLIMIT_LOCKS = 10
_BY_LIMIT = sys.platform == "linux" and resource.getrlimit(RLIMIT_LOCKS)[1] == resource.RLIM_INFINITY
GRACE = 5.0  # seconds from SIGTERM to SIGKILL
PATIENCE = 2.0  # seconds for a cancelled git to finish
SESSIONS = "sessions"  # the directory in the store for `ChildSpec.records`
_HEARTBEAT = 1.0  # seconds between renewals of a session's record
_SLACK = 2.0  # seconds after a renewal in which the session's id cannot have come round again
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
_UNREADABLE = (psutil.Error, OSError, ValueError, SystemError)  # psutil raises the last on macOS
_waiters = ThreadPoolExecutor(max_workers=1024)  # threads are made on demand

Sink = Callable[[bytes], object]


class Stop(Exception):
    """Raised by a reader of a job's output to end the job early."""


@dataclass(frozen=True)
class ChildSpec:
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    timeout: float
    mark: int
    stdin: bytes = b""
    records: Path | None = None  # where to note its session while it runs, for `end_recorded`


@dataclass(frozen=True)
class Exit:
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


class Marks:
    """The marks that belong to one invocation of frontier. The ledger keeps `owner`, so the next can find them."""

    def __init__(self, owner: int = 0) -> None:
        self.owner = owner or secrets.randbits(36) + 1
        start = self.owner << 25
        self.git = range(start, start + (1 << 24))
        self.jobs = range(self.git.stop, start + (1 << 25))
        self.for_git = iter(self.git)
        self.for_jobs = iter(self.jobs)


def child_environment() -> dict[str, str]:
    """The user's environment, less git's repository variables, and with git's background repacking off."""
    env = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
    count = int(env.get("GIT_CONFIG_COUNT") or 0)
    for n, (key, value) in enumerate([("gc.auto", "0"), ("maintenance.auto", "false")], count):
        env |= {f"GIT_CONFIG_KEY_{n}": key, f"GIT_CONFIG_VALUE_{n}": value, "GIT_CONFIG_COUNT": str(n + 1)}
    return env


async def capture(spec: ChildSpec, spare: bool = False) -> tuple[Exit, bytes]:
    """Run git, or another program that is not to be cut short, and return its stdout too.

    When cancelled it gets a moment to finish, and with `spare` it is then left to. It writes to files, because a pipe
    would kill it as soon as frontier had gone. What it starts, such as a signing agent, is the user's and lives on.
    """
    with _scratch_file() as out, _scratch_file() as err:
        child = _start(spec, out, err)
        exited = _wait(child)
        try:
            timed_out = not (await asyncio.wait([exited], timeout=spec.timeout))[0]
        except asyncio.CancelledError:
            if not (await asyncio.wait([exited], timeout=PATIENCE))[0] and not spare:
                await _end(spec, child)
            raise
        if timed_out:
            await _end(spec, child)
        out.seek(0)
        err.seek(max(0, err.seek(0, os.SEEK_END) - TAIL))
        stdout = out.read()
        return Exit(await exited, timed_out, (stdout[-TAIL // 4 :] + err.read()).decode(errors="replace")), stdout


def _scratch_file() -> IO[bytes]:
    if hasattr(os, "memfd_create"):  # not every build of Python has it, even on Linux
        return open(os.memfd_create("output"), "w+b")
    return tempfile.TemporaryFile()


async def stream(spec: ChildSpec, out: Sink, err: Sink, stop: asyncio.Future[None]) -> tuple[int, bool]:
    """Run a program until it exits or `stop` is done, and end all that it started.

    Returns its exit code, and whether it timed out.
    """
    loop = asyncio.get_running_loop()
    child = _start(spec, subprocess.PIPE, subprocess.PIPE)
    assert child.stdout and child.stderr
    exited = _wait(child)
    broken: asyncio.Future[Exception] = loop.create_future()
    pipes = {child.stdout.fileno(): out, child.stderr.fileno(): err}

    def pump(fd: int) -> bool:
        try:
            data = os.read(fd, 1 << 16)
        except BlockingIOError:
            return False
        if not data:
            loop.remove_reader(fd)
        elif not broken.done():
            try:
                pipes[fd](data)
            except Exception as error:
                broken.set_result(error)
        return bool(data)

    for fd in pipes:
        os.set_blocking(fd, False)
        loop.add_reader(fd, pump, fd)
    record = _SessionRecord(spec, child.pid)
    try:
        record.renew()
        ended: list[asyncio.Future[Any]] = [exited, broken, stop]
        done, _ = await asyncio.wait(ended, timeout=spec.timeout, return_when=asyncio.FIRST_COMPLETED)
    finally:
        try:
            await _end(spec, child)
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
    if broken.done():
        raise broken.result()
    return await exited, not done


class _SessionRecord:
    """A file named for a job's mark and session. Its time says when the session was last known to be the job's."""

    def __init__(self, spec: ChildSpec, session: int) -> None:
        self._path = spec.records / f"{spec.mark}-{session}" if spec.records and not _BY_LIMIT else None
        self._timer: asyncio.TimerHandle | None = None

    def renew(self) -> None:
        if self._path:
            with contextlib.suppress(OSError):  # a full disk is no reason to stop the job
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._path.touch()
            self._timer = asyncio.get_running_loop().call_later(_HEARTBEAT, self.renew)

    def remove(self) -> None:
        if self._path and self._timer:
            self._timer.cancel()
            with contextlib.suppress(OSError):
                self._path.unlink()


def end_recorded(records: Path) -> None:
    """End the sessions that a killed frontier left.

    An id is not reused while its session has a member. So a session is still the job's if any member is as old as the
    record. If none is, the id may be somebody else's by now, and only the mark is believed.
    """
    for record in records.glob("[0-9]*-[0-9]*"):
        mark, session = map(int, record.name.split("-"))
        latest = record.stat().st_mtime + _SLACK
        is_same = False
        for pid in psutil.pids():
            with contextlib.suppress(*_UNREADABLE):
                if os.getsid(pid) == session and psutil.Process(pid).create_time() <= latest:
                    is_same = True
        end_marked(range(mark, mark + 1), [session] if is_same else [])
        record.unlink()


def _start(spec: ChildSpec, stdout: IO[bytes] | int, stderr: IO[bytes] | int) -> subprocess.Popen[bytes]:
    """In its own session, out of Ctrl-C's reach."""
    # The limit is set here for the child to inherit. Setting it in the child would need a slow fork.
    with _limit(spec.mark) if _BY_LIMIT else contextlib.nullcontext():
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
        _waiters.submit(_feed, child.stdin, spec.stdin)
    return child


def _wait(child: subprocess.Popen[bytes]) -> asyncio.Future[int]:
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


async def _end(spec: ChildSpec, child: subprocess.Popen[bytes]) -> None:
    marks = range(spec.mark, spec.mark + 1)
    if not _BY_LIMIT or marked(marks):  # looking by limit is quicker than handing over to a thread
        await asyncio.get_running_loop().run_in_executor(_waiters, end_marked, marks, [child.pid])
    child.kill()


@contextlib.contextmanager
def _limit(mark: int) -> Iterator[None]:
    before = resource.getrlimit(RLIMIT_LOCKS)
    resource.setrlimit(RLIMIT_LOCKS, (mark, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(RLIMIT_LOCKS, before)


def _feed(pipe: IO[bytes], data: bytes) -> None:
    with contextlib.suppress(BrokenPipeError), pipe:
        pipe.write(data)


def open_private(path: Path) -> IO[bytes]:
    """Open for appending, unbuffered and readable by the user alone: logs hold whatever agents saw."""
    return open(path, "ab", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600))


def marked(marks: range) -> list[psutil.Process]:
    """The live processes that bear one of these marks."""
    found = []
    for pid in set(psutil.pids()) - {os.getpid()}:
        with contextlib.suppress(*_UNREADABLE):
            if _mark_of(pid) in marks and (process := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def _mark_of(pid: int) -> int:
    if sys.platform == "linux" and _BY_LIMIT:
        return resource.prlimit(pid, RLIMIT_LOCKS)[0]
    return int(psutil.Process(pid).environ().get(MARK, 0))


def _with_relatives(found: list[psutil.Process], sessions: set[int]) -> list[psutil.Process]:
    """These, the members of `sessions`, and all that share a session with any of them or descend from one.

    `sessions` is brought up to date. One that has emptied is dropped, since its id may be reused.
    """
    others: dict[psutil.Process, tuple[int, int]] = {}
    for pid in psutil.pids():
        with contextlib.suppress(*_UNREADABLE):
            process, session = psutil.Process(pid), os.getsid(pid)
            if session != os.getsid(0) and process.status() != psutil.STATUS_ZOMBIE:
                others[process] = session, process.ppid()
    sessions &= {session for session, _ in others.values()}
    family = {process.pid: process for process in found}
    while joining := [
        process
        for process, (session, parent) in others.items()
        if process.pid in family or session in sessions or parent in family
    ]:
        for process in joining:
            family[process.pid] = process
            sessions.add(others.pop(process)[0])
    return list(family.values())


def end_marked(marks: range, sessions: Iterable[int] = ()) -> int:
    """End every process that bears one of these marks, and return how many there were.

    `sessions` are known to be theirs, and count where the mark is only a variable.
    """
    known = set(sessions)

    def find() -> list[psutil.Process]:
        return marked(marks) if _BY_LIMIT else _with_relatives(marked(marks), known)

    seen: set[psutil.Process] = set()
    deadline = time.monotonic() + GRACE
    while (alive := find()) and time.monotonic() < deadline + 2:
        for process in alive:
            with contextlib.suppress(psutil.Error):
                if time.monotonic() > deadline:
                    process.kill()
                elif process not in seen and process.name() != "bwrap":  # which would kill its program at once
                    process.terminate()
        seen.update(alive)
        time.sleep(0.01)  # they are not our children, so there is nothing to wait on
    return len(seen)
