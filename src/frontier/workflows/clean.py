"""`frontier clean`: remove what frontier made, where that loses nothing."""

import contextlib
from dataclasses import dataclass

from frontier.engine import cleanup, locks, recovery
from frontier.engine.journal import Journal
from frontier.git.repo import Repo
from frontier.ledger import storage
from frontier.model.facts import SetAside
from frontier.workspace import placing


@dataclass(frozen=True)
class Cleaned:
    worktree: str
    branch: str = ""  # a lane has none
    why_kept: str = ""  # "" if it was removed
    set_aside: tuple[SetAside, ...] = ()


async def clean(repo: Repo, dry_run: bool) -> list[Cleaned]:
    found = []
    with locks.hold(repo):
        if not dry_run:
            await recovery.recover(repo)
        for directory, _ in list(storage.runs(repo.store)):
            with contextlib.closing(Journal(directory)) as journal:
                tip = await repo.tip(journal.history.started.branch) or await repo.resolve("HEAD")
                found += await _clean_run(repo, journal, tip, dry_run)
        if not dry_run:
            placing.tidy(repo)
    return found


async def _clean_run(repo: Repo, journal: Journal, tip: str, dry_run: bool) -> list[Cleaned]:
    found = [Cleaned(lane) for lane in journal.history.lanes]
    for ticket in journal.history.tickets.values():
        if place := ticket.place:
            why, head = await cleanup.why_kept(repo, ticket, tip)
            before = len(ticket.set_aside)
            if not why and not dry_run:
                await cleanup.remove(repo, journal, ticket, head)
                why = ticket.kept
            found.append(Cleaned(place.worktree, place.branch, why, tuple(ticket.set_aside[before:])))
    if not dry_run:
        await cleanup.remove_lanes(repo, journal)
    return found
