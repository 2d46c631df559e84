"""One run at a time in a repository, and putting in order whatever the last one was in the middle of."""

import asyncio
import contextlib
import shutil
import time
from collections.abc import AsyncIterator
from pathlib import Path

import filelock
import psutil

from frontier import process
from frontier.errors import Problem, Refusal
from frontier.git import worktrees
from frontier.git.repo import Repo
from frontier.ledger import records, storage
from frontier.ledger.history import History
from frontier.ledger.storage import Ledger
from frontier.run import land, lanes, removal, workspace

TRIAL = "doctor"  # its ledger is not among the runs, where `status` would take it for the last one
GIT_PATIENCE = 10  # seconds for a dead run's git to finish by itself, as it should if it is in the user's checkout


@contextlib.asynccontextmanager
async def locked(repo: Repo) -> AsyncIterator[None]:
    """The lock is the kernel's, so it dies with its owner."""
    repo.store.mkdir(mode=0o700, exist_ok=True)
    lock = filelock.FileLock(repo.store / "lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        remedy = "Wait for it or stop it; `frontier status` shows where it is."
        raise Refusal(Problem("Another frontier is running in this repository.", remedy, str(repo.root))) from None
    try:
        yield
    finally:
        lock.release()


async def recover(repo: Repo) -> None:
    """Every start does this, so only the latest run can need it."""
    await discard_trial(repo)
    for directory, _ in storage.runs(repo.store):
        with contextlib.closing(Ledger(directory)) as last:
            history = last.history
            if not history.ended or history.ended.outcome == "interrupted" or history.landings or history.lanes:
                if not storage.is_live(history):  # else this is a copy of a repository in which it still runs
                    await asyncio.to_thread(_end_leftovers, process.Marks(history.started.owner))
                _remove_stale_locks(repo, history)
            if not history.ended:
                last.append(records.Ended("interrupted", 137, "The run was killed."), at=history.last)
            await lanes.remove_all(repo, last)
            await _finish_landings(repo, last)
        return


async def discard_trial(repo: Repo) -> None:
    if (repo.store / TRIAL).exists():
        with contextlib.closing(Ledger(repo.store / TRIAL)) as book:
            if book.history.starts and not book.history.ended:
                await asyncio.to_thread(_end_leftovers, process.Marks(book.history.started.owner))
            await lanes.remove_all(repo, book)
        shutil.rmtree(repo.store / TRIAL)


async def _finish_landings(repo: Repo, last: Ledger) -> None:
    history = last.history
    for ticket in history.tickets.values():
        if ticket.removing:
            await removal.remove(repo, last, ticket, ticket.removing.head)
        elif ticket.place and not ticket.opened and workspace.is_ours(repo, ticket.place):
            await worktrees.remove(repo, Path(ticket.place.worktree))  # half made: no agent has been in it
    untidy = [t for t in history.tickets.values() if t.landed and t.place and not t.kept]
    if history.landings or untidy:
        tip = await repo.tip(history.started.branch)
        for id in list(history.landings):
            if await land.conclude(repo, last, id, tip) and history.tickets[id].landed:
                untidy.append(history.tickets[id])
        for ticket in untidy:
            await removal.tidy(repo, last, ticket, tip)


def _end_leftovers(marks: process.Marks) -> None:
    process.end_marked(marks.jobs)
    deadline = time.monotonic() + GIT_PATIENCE
    # Daemons that git started for the user, such as a signing agent, bear its mark too. They are left alone.
    while (running := [p for p in process.marked(marks.git) if _is_git(p)]) and time.monotonic() < deadline:
        time.sleep(0.02)
    if running:
        process.end_marked(marks.git)


def _is_git(candidate: psutil.Process) -> bool:
    try:
        return candidate.name() == "git" and "fsmonitor--daemon" not in candidate.cmdline()
    except psutil.Error:
        return False


def _remove_stale_locks(repo: Repo, history: History) -> None:
    """A killed git leaves its lock files, and no git works until they are gone."""
    common = repo.common_dir
    places = [Path(t.place.worktree) for t in history.tickets.values() if t.place and workspace.is_ours(repo, t.place)]
    locks = [lock for path in places if worktrees.exists(path) for lock in worktrees.git_dir(path).glob("*.lock")]
    locks += (common / "refs" / "heads").glob("frontier*/**/*.lock")
    shared = [common / "packed-refs.lock", common / "packed-refs.new", common / "reftable" / "tables.list.lock"]
    for landing, _ in history.landings.values():
        shared.append(common / "refs" / "heads" / f"{history.started.branch}.lock")
        own = worktrees.git_dir(Path(landing.checkout)) if worktrees.exists(Path(landing.checkout)) else common
        shared += own.glob("*.lock") if landing.checkout and own.is_relative_to(common) else ()
    if any(lock.exists() for lock in shared) and not _user_runs_git(repo):
        locks += shared
    for lock in locks:
        lock.unlink(missing_ok=True)


def _user_runs_git(repo: Repo) -> bool:
    for other in filter(_is_git, psutil.process_iter()):
        with contextlib.suppress(psutil.Error):
            if any(Path(other.cwd()).is_relative_to(root) for root in (repo.root, repo.main_checkout)):
                return True
    return False
