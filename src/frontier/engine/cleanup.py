"""Removing the worktrees and branches that a ledger names, with the intent recorded first."""

import contextlib

from frontier.engine.journal import Journal
from frontier.git import worktrees
from frontier.git.repo import Repo
from frontier.ledger.history import TicketHistory
from frontier.model.facts import Called, Kept, LanesRemoved, Removing
from frontier.model.instructions import Notice
from frontier.workspace import lanes, removal
from frontier.workspace.worktree import Worktree


def worktree_of(ticket: TicketHistory) -> Worktree | None:
    return Worktree(ticket.place, ticket.opened) if ticket.place else None


async def why_kept(repo: Repo, ticket: TicketHistory, tip: str) -> tuple[str, str]:
    """Why a ticket's worktree and branch must stay, or "" if they may go; and the branch's head."""
    worktree = worktree_of(ticket)
    assert worktree
    used = any(isinstance(job.start, Called) for job in ticket.jobs)
    if ticket.landed:
        retained = removal.Retained(worktree, used, ticket.head, ticket.landed.new)
    else:
        retained = removal.Retained(worktree, used)
    return await removal.why_kept(repo, retained, tip)


async def remove(repo: Repo, journal: Journal, ticket: TicketHistory, head: str) -> None:
    worktree = worktree_of(ticket)
    assert worktree
    if not ticket.removing:
        journal.record(Removing(ticket.plan.ticket, head))
    await removal.remove(repo, worktree, head, journal.record)


async def after_landing(repo: Repo, journal: Journal, ticket: TicketHistory, tip: str) -> None:
    if not ticket.place:
        return
    why, head = await why_kept(repo, ticket, tip)
    if why:
        journal.record(Kept(ticket.plan.ticket, why))
    else:
        await remove(repo, journal, ticket, head)


async def remove_lanes(repo: Repo, journal: Journal) -> None:
    if journal.history.lanes:
        await lanes.remove(repo, journal.history.lanes)
        journal.record(LanesRemoved())
    for path in await worktrees.empty_trash(repo):
        if not journal.history.ended:
            journal.record(Notice(f"{path} holds files that you cannot delete. It is not needed: remove it as root."))
    with contextlib.suppress(OSError):
        repo.worktrees_dir.rmdir()  # if empty
