"""The record of where a worktree's remote copy is, and what that copy holds.

The record is kept in the worktree's git directory, and so is removed with the worktree.
"""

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


class SyncPhase(StrEnum):
    """How far a job's changes have come on their way back to the user's worktree."""

    SYNCED = "home"  # no job's changes are outstanding
    SENT = "away"  # a job has been sent, and what it did has not come back
    APPLYING = "arriving"  # the job's changes are being written into the worktree


class RemoteCopyState(msgspec.Struct, frozen=True):
    """What the user's machine knows of one worktree's remote copy. The stored names must not change."""

    worktree: str
    copy: str  # the copy's name, which is the same on every machine
    branch: str = ""
    machine: str = ""  # the id of the machine that ran the last job
    state: WorktreeState | None = None  # of the copy after that job or, until the job is synced, before it
    remote_dirs: tuple[str, ...] = msgspec.field(default=(), name="staying")  # directories that only the copy has
    phase: SyncPhase = msgspec.field(default=SyncPhase.SYNCED, name="trip")
    remote_job_id: str = msgspec.field(default="", name="errand")  # of the last job that was sent
    is_set_up: bool = False  # `setup` has run for the worktree, on some machine
    needs_setup: bool = msgspec.field(default=False, name="owes_setup")  # `setup` has yet to pass on `machine`
    session_machine: str = msgspec.field(default="", name="session_on")  # the machine that ran the last agent


def create(worktree: Path, is_set_up: bool) -> RemoteCopyState:
    return RemoteCopyState(str(worktree), worktree.name, is_set_up=is_set_up)


def load(worktree: Path) -> RemoteCopyState | None:
    """Return the record of a worktree's copy, or None if the worktree has none or has been moved."""
    found = _read(git_dirs.git_dir(worktree) / _FILE)
    return found if found and found.worktree == str(worktree) else None


def load_all(repo: Repo) -> Iterator[RemoteCopyState]:
    return filter(None, map(_read, repo.common_dir.glob(f"worktrees/*/{_FILE}")))


def save(record: RemoteCopyState, **changes: object) -> RemoteCopyState:
    """Write the record with these changes to its fields, and return the changed record."""
    record = msgspec.structs.replace(record, **changes)
    file = git_dirs.git_dir(Path(record.worktree)) / _FILE
    # Not msgspec's JSON, which refuses a path that is not UTF-8.
    replace_file(file, json.dumps(msgspec.to_builtins(record)).encode())
    return record


def record_job_start(record: RemoteCopyState, job: Job, machine: str, **changes: object) -> RemoteCopyState:
    """Save that this job is about to run on this machine, and return the changed record."""
    return save(
        record,
        branch=job.branch,
        machine=machine,
        is_set_up=record.is_set_up or job.is_setup,
        session_machine=machine if job.launcher else record.session_machine,
        **changes,
    )


def _read(file: Path) -> RemoteCopyState | None:
    try:
        return msgspec.convert(json.loads(file.read_bytes()), RemoteCopyState)
    except (OSError, ValueError):
        return None
