"""`frontier clean`: remove what frontier made, where that loses nothing."""

import contextlib
from dataclasses import dataclass

from frontier.git.repo import Repo
from frontier.ledger import storage
from frontier.ledger.records import Opening
from frontier.ledger.storage import Ledger
from frontier.run import lanes, recover, removal


@dataclass(frozen=True)
class Cleaned:
    place: Opening
    why_kept: str  # "" if it was removed


async def clean(repo: Repo, dry_run: bool) -> list[Cleaned]:
    found = []
    async with recover.locked(repo):
        if not dry_run:
            await recover.recover(repo)
        for directory, first in list(storage.runs(repo.store)):
            with contextlib.closing(Ledger(directory)) as book:
                tip = await repo.tip(first.branch) or await repo.resolve("HEAD")
                found += [Cleaned(Opening("", lane), "") for lane in book.history.lanes]
                for ticket in book.history.tickets.values():
                    if place := ticket.place:
                        why, head = await removal.why_kept(repo, ticket, tip)
                        found.append(Cleaned(place, why))
                        if not (why or dry_run):
                            await removal.remove(repo, book, ticket, head)
                if not dry_run:
                    await lanes.remove_all(repo, book)
    return found
