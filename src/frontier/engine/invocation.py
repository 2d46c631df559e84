"""An invocation's end. However that comes, no job and no lane outlives it."""

import asyncio
import contextlib

from msgspec import structs

from frontier.engine import cleanup
from frontier.engine.journal import Journal
from frontier.errors import GitError
from frontier.git.repo import Repo
from frontier.marks import end_marked
from frontier.model.facts import Ended, RunOutcome
from frontier.steps.project import Project

TIDYING = 2  # seconds, after an interrupt or at the deadline


async def end_invocation(project: Project, journal: Journal, ended: Ended, is_late: bool = False) -> None:
    """End an invocation's processes, remove its lanes, and record how it ended. `is_late` is for the deadline."""
    await _tidy_up(project.repo, journal, TIDYING if is_late or ended.outcome is RunOutcome.INTERRUPTED else None)
    ended = structs.replace(ended, reason=project.secrets.hide(ended.reason))
    try:
        journal.record(ended)
    except OSError:
        journal.history.apply(journal.history.last_active, ended)  # the disk is full, but the user is still told


async def _tidy_up(repo: Repo, journal: Journal, patience: float | None) -> None:
    """End the jobs' processes, and remove the spare worktrees within `patience` seconds."""
    await asyncio.to_thread(end_marked, repo.marks.jobs)
    with contextlib.suppress(OSError, GitError, TimeoutError):  # the next start finishes what is left
        async with asyncio.timeout(patience):
            await cleanup.remove_spares(repo, journal)
