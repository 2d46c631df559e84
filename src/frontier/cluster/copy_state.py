"""Where a worktree's copy is, and what it holds. This is kept in the worktree's git directory, and goes with it."""

import json
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path

import msgspec

from frontier.cluster.sync.state import WorktreeState
from frontier.disk import replace_file
from frontier.git import git_dirs
from frontier.git.repo import Repo
from frontier.jobs.job import Job

_FILE = "frontier-whereabouts.json"


class Trip(StrEnum):
    HOME = "home"
    AWAY = "away"  # a job has been sent, and what it did has not come back
    ARRIVING = "arriving"  # that is being written into the worktree


class RemoteCopyState(msgspec.Struct, frozen=True):
    worktree: str
    copy: str  # its name, on whichever machine
    branch: str = ""
    machine: str = ""  # the id of the one that ran its last job
    state: WorktreeState | None = None  # of the copy there: after that job or, until it is home, before it
    staying: tuple[str, ...] = ()
    trip: Trip = Trip.HOME
    errand: str = ""  # the id of the last one that was sent
    is_set_up: bool = False  # `setup` has run for it, somewhere
    owes_setup: bool = False  # that was to be repeated on this machine, and has not passed
    session_on: str = ""  # the id of the machine that ran its last agent


def new(worktree: Path, is_set_up: bool) -> RemoteCopyState:
    return RemoteCopyState(str(worktree), worktree.name, is_set_up=is_set_up)


def of(worktree: Path) -> RemoteCopyState | None:
    found = _read(git_dirs.git_dir(worktree) / _FILE)
    return found if found and found.worktree == str(worktree) else None


def of_all(repo: Repo) -> Iterator[RemoteCopyState]:
    return filter(None, map(_read, repo.common_dir.glob(f"worktrees/*/{_FILE}")))


def save(whereabouts: RemoteCopyState, **changes: object) -> RemoteCopyState:
    whereabouts = msgspec.structs.replace(whereabouts, **changes)
    file = git_dirs.git_dir(Path(whereabouts.worktree)) / _FILE
    # Not msgspec's JSON, which refuses a path that is not UTF-8.
    replace_file(file, json.dumps(msgspec.to_builtins(whereabouts)).encode())
    return whereabouts


def leave(where: RemoteCopyState, job: Job, machine: str, **changes: object) -> RemoteCopyState:
    """Note that this job is about to run on that machine."""
    return save(
        where,
        branch=job.branch,
        machine=machine,
        is_set_up=where.is_set_up or job.is_setup,
        session_on=machine if job.launcher else where.session_on,
        **changes,
    )


def _read(file: Path) -> RemoteCopyState | None:
    try:
        return msgspec.convert(json.loads(file.read_bytes()), RemoteCopyState)
    except (OSError, ValueError):
        return None
