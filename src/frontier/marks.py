"""Finding and ending everything that a child process has started.

Agents run commands in new sessions, so a process group does not hold them. Each child gets a mark instead, which
its descendants inherit. A mark is a random number, so a reused pid never matches.

Off Linux the mark is a variable, which cannot be read from every process. There a job's session is ended as well, and
so are the children of whatever is found, and the sessions that it leads. A variable can also reach what is not the
job's: macOS hands it to an app that a job opens. Such a mark is no longer believed, since a stray process is far better
than an ended bystander.
"""

import asyncio
import contextlib
import os
import resource
import secrets
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import psutil

from frontier.pauses import GRACE

MARK = "FRONTIER_MARK"
# Servers overwrite their environment and `env -i` drops it. Linux inherits this limit and no longer enforces it.
RLIMIT_LOCKS = 10
_BY_LIMIT = sys.platform == "linux" and resource.getrlimit(RLIMIT_LOCKS)[1] == resource.RLIM_INFINITY
SESSIONS = "sessions"  # the directory in the store for each `SessionRecord`
_INIT = 1  # the pid of launchd, and the id of the session in which it starts the user's apps
_HEARTBEAT = 1.0  # seconds between renewals of a session's record
_REUSE_MARGIN = 2.0  # seconds after a renewal in which the session's id cannot have come round again
_UNREADABLE = (psutil.Error, OSError, ValueError, SystemError)  # psutil raises the last on macOS


class Marks:
    """The marks that belong to one invocation of frontier. The ledger keeps `owner`, so the next can find them."""

    def __init__(self, owner: int = 0) -> None:
        self.owner = owner or secrets.randbits(36) + 1
        start = self.owner << 25
        self.git = range(start, start + (1 << 24))
        self.jobs = range(self.git.stop, start + (1 << 25))
        self.unused_git_marks = iter(self.git)
        self.unused_job_marks = iter(self.jobs)


@contextlib.contextmanager
def passing_on(mark: int) -> Iterator[None]:
    """Make any child that is started meanwhile inherit the mark. Setting it in the child would need a slow fork."""
    if not _BY_LIMIT:
        yield
        return
    before = resource.getrlimit(RLIMIT_LOCKS)
    resource.setrlimit(RLIMIT_LOCKS, (mark, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(RLIMIT_LOCKS, before)


class SessionRecord:
    """A file named for a job's mark and session. Its time says when the session was last known to be the job's."""

    def __init__(self, records: Path | None, mark: int, session: int) -> None:
        self._path = records / f"{mark}-{session}" if records and not _BY_LIMIT else None
        self._timer: asyncio.TimerHandle | None = None

    def renew(self) -> None:
        """Touch the record now, and again at each heartbeat until it is removed."""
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


def end_recorded_sessions(records: Path, marks: range | None = None) -> None:
    """End the sessions that a killed frontier left: those with these marks, or else all.

    An id is not reused while its session has a member. So a session is still the job's if any member is as old as the
    record. If none is, the id may be somebody else's by now, and only the mark is believed.
    """
    for record in records.glob("[0-9]*-[0-9]*"):
        mark, session = map(int, record.name.split("-"))
        if marks is not None and mark not in marks:
            continue
        latest = record.stat().st_mtime + _REUSE_MARGIN
        is_same_session = False
        for pid in psutil.pids():
            with contextlib.suppress(*_UNREADABLE):
                if os.getsid(pid) == session and psutil.Process(pid).create_time() <= latest:
                    is_same_session = True
        end_marked(range(mark, mark + 1), [session] if is_same_session else [])
        record.unlink()


def may_have_processes(marks: range) -> bool:
    """Return whether a process may bear one of these marks. Off Linux there is no quick look, so one always may."""
    return not _BY_LIMIT or bool(find_marked(marks))


def find_marked(marks: range) -> list[psutil.Process]:
    """Return the live processes that bear one of these marks, unless that mark has reached an app of the user's."""
    found = {}
    for pid in set(psutil.pids()) - {os.getpid()}:
        with contextlib.suppress(*_UNREADABLE):
            if (mark := _read_mark(pid)) in marks and (process := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
                found[process] = mark
    if _BY_LIMIT:
        return list(found)
    leaked = {mark for process, mark in found.items() if _belongs_to_an_app(process)}
    return [process for process, mark in found.items() if mark not in leaked]


def _belongs_to_an_app(process: psutil.Process) -> bool:
    """Return whether launchd started the process or one of its ancestors, with no frontier in between."""
    with contextlib.suppress(*_UNREADABLE):
        for ancestor in (process, *process.parents()):
            if ancestor.pid in (os.getpid(), _INIT):
                break
            if os.getsid(ancestor.pid) <= _INIT:
                return True
    return False


def _read_mark(pid: int) -> int:
    if sys.platform == "linux" and _BY_LIMIT:
        return resource.prlimit(pid, RLIMIT_LOCKS)[0]
    return int(psutil.Process(pid).environ().get(MARK, 0))


def find_job_processes(marks: range, sessions: set[int]) -> list[psutil.Process]:
    """Return the live processes that are known to belong to the jobs with these marks and sessions.

    `sessions` is brought up to date. One that has emptied is dropped, since its id may be reused.
    """
    if _BY_LIMIT:
        return find_marked(marks)
    others: dict[psutil.Process, tuple[int, int]] = {}
    for pid in psutil.pids():
        with contextlib.suppress(*_UNREADABLE):
            process, session = psutil.Process(pid), os.getsid(pid)
            if session > _INIT and session != os.getsid(0) and process.status() != psutil.STATUS_ZOMBIE:
                others[process] = session, process.ppid()
    sessions &= {session for session, _ in others.values()}
    family = {process.pid: process for process in find_marked(marks)}
    while joining := [
        process
        for process, (session, parent) in others.items()
        if process.pid in family or session in sessions or parent in family
    ]:
        for process in joining:
            family[process.pid] = process
            session, _ = others.pop(process)
            if session == process.pid:  # a session that it does not lead may be that of a server of the user's
                sessions.add(session)
    return list(family.values())


def innermost_commands(mark: int, session: int) -> list[list[str]]:
    """Return the command lines of a job's processes that have no child. The rest of the job waits for those."""
    commands = {}
    parents = set()
    for process in find_job_processes(range(mark, mark + 1), {session}):
        with contextlib.suppress(*_UNREADABLE):
            parents.add(process.ppid())
            commands[process.pid] = process.cmdline()
    return [command for pid, command in sorted(commands.items()) if pid not in parents]


def end_marked(marks: range, sessions: Iterable[int] = ()) -> int:
    """End every process that bears one of these marks, and return how many there were.

    `sessions` are known to be theirs, and count where the mark is only a variable.
    """
    known = set(sessions)
    seen: set[psutil.Process] = set()
    deadline = time.monotonic() + GRACE
    while (alive := find_job_processes(marks, known)) and time.monotonic() < deadline + 2:
        # Oldest first: a shell that outlived its child would start its next command.
        for process in sorted(alive, key=_start_order):
            with contextlib.suppress(psutil.Error):
                if time.monotonic() > deadline:
                    process.kill()
                elif process not in seen and process.name() != "bwrap":  # which would kill its program at once
                    process.terminate()
        seen.update(alive)
        time.sleep(0.01)  # they are not our children, so there is nothing to wait on
    return len(seen)


def _start_order(process: psutil.Process) -> tuple[float, int]:
    try:
        return process.create_time(), process.pid
    except psutil.Error:  # it has ended
        return 0.0, process.pid
