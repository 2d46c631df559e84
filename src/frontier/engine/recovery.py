"""Putting in order whatever a dead run was in the middle of: each open intent is completed or undone."""

import contextlib
import itertools
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from frontier.engine import cleanup, leftovers, locks
from frontier.engine.journal import Journal
from frontier.errors import GitError
from frontier.file_locks import try_lock
from frontier.git import git_dirs, private, worktrees
from frontier.git.repo import Repo
from frontier.ledger import storage
from frontier.ledger.history import History
from frontier.model.facts import Ended, RunOutcome
from frontier.steps.lane import integration_branch
from frontier.workspace.names import NameClaims

_TRIAL = "doctor"  # its ledger is not among the runs, where `status` would take it for the last one


def end_processes_of_dead_runs(repo: Repo) -> None:
    """End the processes that killed runs have left. The caller holds the start lock.

    This awaits nothing, so no signal can cut it short.
    """
    for directory in _list_untidy_runs(repo):
        if not locks.is_open(directory):
            _end_leftover_processes(repo, storage.read(directory))


async def recover(repo: Repo) -> None:
    """Put in order every run that has died, and the latest, which an older release may have left.

    The caller holds the start lock. A live run is not touched.
    """
    await discard_trials(repo)
    latest = [directory for directory, _ in itertools.islice(storage.list_runs(repo.state_dir), 1)]
    for directory in dict.fromkeys([*_list_untidy_runs(repo), *latest]):
        if not locks.is_open(directory):
            with open_run(repo, directory) as journal:
                await recover_run(repo, journal)
            (directory / locks.RUN_LOCK).unlink(missing_ok=True)


async def recover_run(repo: Repo, journal: Journal) -> None:
    """Put in order what one run's last invocation has left unfinished."""
    history = journal.history
    if not history.starts:
        return
    _end_leftover_processes(repo, history)
    if not _ended_tidily(history):
        leftovers.remove_stale_git_locks(repo, history)
    await _restore_worktrees(repo, history)
    if not history.ended:
        journal.record(Ended(RunOutcome.INTERRUPTED, 137, "The run was killed."), at=history.last_active)
    await cleanup.remove_spares(repo, journal)
    await _finish_removals(repo, journal)
    await _finish_landings(repo, journal)


@contextlib.contextmanager
def open_run(repo: Repo, directory: Path) -> Iterator[Journal]:
    """Open the ledger of a run that is not live, and hold its lock. The caller holds the start lock for that moment."""
    directory.mkdir(parents=True, exist_ok=True)
    with try_lock(directory / locks.RUN_LOCK), contextlib.closing(Journal(directory)) as journal:
        try:
            yield journal
        finally:
            history = journal.history
            branches = (ticket.worktree.branch for ticket in history.tickets.values() if ticket.worktree)
            NameClaims(repo.state_dir, directory).release_all_but([*_list_worktrees(history), *branches])
            if _ended_tidily(history) and not any(ticket.removing for ticket in history.tickets.values()):
                (directory / locks.RUN_LOCK).unlink(missing_ok=True)


def trial_directory(repo: Repo) -> Path:
    """Return the directory for the ledger of a trial, such as `doctor`, which is not kept among the runs."""
    return repo.state_dir / f"{_TRIAL}-{os.getpid()}"


async def discard_trials(repo: Repo) -> None:
    """Remove the ledger, the lanes and the processes of each trial that is over. The caller holds the start lock."""
    for directory in repo.state_dir.glob(f"{_TRIAL}*"):
        if locks.is_open(directory):
            continue
        with open_run(repo, directory) as journal:
            if journal.history.starts and not journal.history.ended:
                leftovers.end_leftover_processes(repo, journal.history.started.owner)
            await cleanup.remove_spares(repo, journal)
        shutil.rmtree(directory)


def _list_untidy_runs(repo: Repo) -> list[Path]:
    """Return the directories of the runs that are live, or that were not left tidy."""
    return [lock.parent for lock in sorted(repo.state_dir.glob(f"runs/*/{locks.RUN_LOCK}"))]


def _end_leftover_processes(repo: Repo, history: History) -> None:
    """End the processes of a run's last invocation, unless this is a copy of a repository in which that still runs."""
    if history.starts and not _ended_tidily(history) and not storage.is_live(history):
        leftovers.end_leftover_processes(repo, history.started.owner)


def _list_worktrees(history: History) -> list[str]:
    """Return the paths of the lanes and the tickets' worktrees that a run has now."""
    return [*history.lanes, *(ticket.worktree.worktree for ticket in history.tickets.values() if ticket.worktree)]


async def _restore_worktrees(repo: Repo, history: History) -> None:
    """Take back the commits of a run's jobs that were killed."""
    paths = set(_list_worktrees(history))
    for admin_dir in private.list_in_use(repo):
        if str(git_dirs.worktree_of(admin_dir)) in paths:
            with contextlib.suppress(GitError, OSError):  # the worktree's ticket will meet the error again
                await private.restore(repo, admin_dir)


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
