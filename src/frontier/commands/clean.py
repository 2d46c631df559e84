"""`frontier clean`: remove what frontier made, where that loses nothing."""

import contextlib
from dataclasses import dataclass

from frontier.engine import cleanup, locks, recovery
from frontier.engine.journal import Journal
from frontier.git.repo import Repo
from frontier.ledger import storage
from frontier.ledger.history import History
from frontier.model.facts import SetAside


@dataclass(frozen=True)
class CleanResult:
    """What became of one worktree."""

    worktree: str
    branch: str = ""  # a lane has none
    why_kept: str = ""  # "" if it was removed
    set_aside: tuple[SetAside, ...] = ()


async def clean(repo: Repo, dry_run: bool) -> list[CleanResult]:
    """Remove the merged, clean worktrees and branches of every run that is not live, and say what became of each."""
    results = []
    async with contextlib.AsyncExitStack() as stack:
        if not dry_run:
            await stack.enter_async_context(locks.use_worktree_roots(repo))
        await stack.enter_async_context(locks.hold_start(repo))
        if not dry_run:
            await recovery.recover(repo)
        for directory, _ in list(storage.list_runs(repo.state_dir)):
            if locks.is_open(directory):
                continue
            if dry_run:
                results += await _clean_run(repo, storage.read(directory), None)
            else:
                with recovery.open_run(repo, directory) as journal:
                    results += await _clean_run(repo, journal.history, journal)
    return results


async def _clean_run(repo: Repo, history: History, journal: Journal | None) -> list[CleanResult]:
    """Clean up after one run. With no `journal`, only return what would be done."""
    tip = await repo.branch_tip(history.started.branch) or await repo.resolve("HEAD")
    results = [CleanResult(lane) for lane in history.lanes]
    for ticket in history.tickets.values():
        if planned := ticket.worktree:
            why, head = await cleanup.find_reason_to_keep(repo, ticket, tip)
            before = len(ticket.set_aside)
            if journal and not why:
                await cleanup.remove(repo, journal, ticket, head)
                why = ticket.why_kept
            results.append(CleanResult(planned.worktree, planned.branch, why, tuple(ticket.set_aside[before:])))
    if journal:
        await cleanup.remove_spares(repo, journal)
    return results
