"""Putting in order whatever the last invocation was in the middle of: each open intent is completed or undone."""

import asyncio
import contextlib
import shutil
from pathlib import Path

from frontier.engine import cleanup, locks
from frontier.engine.journal import Journal
from frontier.errors import GitError
from frontier.git import private, worktrees
from frontier.git.repo import Repo
from frontier.ledger import storage
from frontier.ledger.history import History
from frontier.model.facts import Ended, RunOutcome
from frontier.steps.lane import integration_branch

_TRIAL = "doctor"  # its ledger is not among the runs, where `status` would take it for the last one


async def recover(repo: Repo) -> None:
    """Put in order what the latest run has left unfinished. Every start does this, so no earlier run can need it."""
    await discard_trial(repo)
    latest = next(storage.list_runs(repo.state_dir), None)
    if latest is None:
        return
    with contextlib.closing(Journal(latest[0])) as journal:
        history = journal.history
        if not _ended_tidily(history):
            if not storage.is_live(history):  # else this is a copy of a repository in which it still runs
                locks.end_leftover_processes(history.started.owner)  # not awaited, so that no signal can cut it short
            locks.remove_stale_git_locks(repo, history)
        await private.restore_all(repo)
        if not history.ended:
            journal.record(Ended(RunOutcome.INTERRUPTED, 137, "The run was killed."), at=history.last_active)
        await cleanup.remove_spares(repo, journal)
        await _finish_removals(repo, journal)
        await _finish_landings(repo, journal)


def open_trial(repo: Repo) -> Journal:
    """Open the ledger of a trial, such as `doctor`, which is not kept among the runs."""
    return Journal(repo.state_dir / _TRIAL)


async def discard_trial(repo: Repo) -> None:
    """Remove a trial's ledger and lanes, and end its processes if it was killed."""
    if not (repo.state_dir / _TRIAL).exists():
        return
    with contextlib.closing(open_trial(repo)) as journal:
        if journal.history.starts and not journal.history.ended:
            await asyncio.to_thread(locks.end_leftover_processes, journal.history.started.owner)
        await cleanup.remove_spares(repo, journal)
    shutil.rmtree(repo.state_dir / _TRIAL)


def _ended_tidily(history: History) -> bool:
    """Return whether the latest invocation ended by itself, with no landing open and no lane left."""
    if history.ended is None or history.ended.outcome is RunOutcome.INTERRUPTED:
        return False
    return not history.state.open_landings and not history.lanes


async def _finish_removals(repo: Repo, journal: Journal) -> None:
    """Complete each removal of a worktree that was cut off, and remove the worktrees that are half made."""
    for ticket in journal.history.tickets.values():
        worktree = cleanup.worktree_of(ticket)
        if ticket.removing:
            await cleanup.remove(repo, journal, ticket, ticket.removing.head)
        elif worktree and not worktree.setup and worktree.belongs_to(repo):
            with contextlib.suppress(GitError, OSError):  # its own ticket will meet the error again
                await cleanup.set_files_aside(repo, journal, ticket)
                await worktrees.remove(repo, worktree.path)  # half made: no agent has been in it


async def _finish_landings(repo: Repo, journal: Journal) -> None:
    """Complete or undo each open landing, by whether git says that the branch has moved."""
    history = journal.history
    for landing in list(history.state.open_landings.values()):
        if await repo.contains(await repo.branch_tip(history.started.branch), landing.new):
            integration_branch.complete_landing(await _checkout_of(repo, history), landing, journal.record)
        else:
            await integration_branch.undo_landing(repo, landing, history.landing_began, journal.record)
    for ticket in history.tickets.values():
        if ticket.landed and ticket.worktree and not ticket.why_kept:
            await cleanup.remove_after_landing(repo, journal, ticket, await repo.branch_tip(history.started.branch))


async def _checkout_of(repo: Repo, history: History) -> Path:
    """Return the checkout in which a run was started, or the present one if that is no longer this repository's."""
    root = Path(history.started.root)
    if root == repo.root or root in await repo.list_worktrees():
        return root
    return repo.root  # the repository has been moved or copied
