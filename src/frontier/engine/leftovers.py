"""What a dead run leaves in the way: its processes, and git's lock files."""

import contextlib
import time
from pathlib import Path

import psutil

from frontier.engine.cleanup import worktree_of
from frontier.git import git_dirs
from frontier.git.repo import Repo
from frontier.ledger.history import History
from frontier.marks import SESSIONS, Marks, end_marked, end_recorded_sessions, find_marked

GIT_PATIENCE = 10  # seconds for a dead run's git to finish by itself, as it should if it is in the user's checkout


def end_leftover_processes(repo: Repo, owner: int) -> None:
    """End the processes of the invocation that had this owner."""
    marks = Marks(owner)
    end_recorded_sessions(repo.state_dir / SESSIONS, marks.jobs)
    end_marked(marks.jobs)
    deadline = time.monotonic() + GIT_PATIENCE
    # Daemons that git started for the user, such as a signing agent, bear its mark too. They are left alone.
    while any(map(_is_git, find_marked(marks.git))):
        if time.monotonic() > deadline:
            end_marked(marks.git)
            return
        time.sleep(0.02)


def remove_stale_git_locks(repo: Repo, history: History) -> None:
    """Delete the lock files that a killed git has left, as no git works until they are gone."""
    locks = []
    for worktree in filter(None, map(worktree_of, history.tickets.values())):
        locks.append(repo.common_dir / "refs" / "heads" / f"{worktree.branch}.lock")
        if worktree.exists_in(repo):
            locks += git_dirs.git_dir(worktree.path).glob("*.lock")
    shared = _shared_with_user(repo, history)
    if any(lock.exists() for lock in shared) and not _is_git_running(repo):
        locks += shared
    for lock in locks:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            lock.unlink()


def _shared_with_user(repo: Repo, history: History) -> list[Path]:
    """Return the lock files that a killed run may have left, and that the user's own git also takes."""
    common = repo.common_dir
    locks = [common / "packed-refs.lock", common / "packed-refs.new", common / "reftable" / "tables.list.lock"]
    for landing in history.state.open_landings.values():
        locks.append(common / "refs" / "heads" / f"{history.started.branch}.lock")
        if git_dir := _git_dir_of(repo, landing.checkout):
            locks += git_dir.glob("*.lock")
    # git lets go of HEAD only after it has moved the branch, so a landing that is complete may have left that lock.
    for checkout in {ticket.landed.checkout for ticket in history.tickets.values() if ticket.landed}:
        if git_dir := _git_dir_of(repo, checkout):
            locks.append(git_dir / "HEAD.lock")
    return locks


def _git_dir_of(repo: Repo, checkout: str) -> Path | None:
    """Return a checkout's git directory, or None if there is no checkout or it is another repository's."""
    if not checkout:
        return None
    git_dir = git_dirs.git_dir(Path(checkout)) if git_dirs.is_worktree(Path(checkout)) else repo.common_dir
    return git_dir if git_dir.is_relative_to(repo.common_dir) else None


def _is_git(candidate: psutil.Process) -> bool:
    """Return whether a process is a git command, and not git's file-watching daemon."""
    try:
        return candidate.name() == "git" and "fsmonitor--daemon" not in candidate.cmdline()
    except psutil.Error:
        return False


def _is_git_running(repo: Repo) -> bool:
    """Return whether any git command is running in the user's checkout, or in a worktree of another run."""
    roots = (repo.root, repo.main_checkout, *repo.worktrees_dirs)
    for other in filter(_is_git, psutil.process_iter()):
        with contextlib.suppress(psutil.Error):
            if any(Path(other.cwd()).is_relative_to(root) for root in roots):
                return True
    return False
