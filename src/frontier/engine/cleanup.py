"""Removing the worktrees and branches that a ledger names, with the intent recorded first."""

import contextlib

from frontier.engine.journal import Journal
from frontier.errors import GitError
from frontier.git import worktrees
from frontier.git.repo import Repo
from frontier.ledger.ticket_history import TicketHistory
from frontier.model.facts import AgentCalled, LanesRemoved, WorktreeKept, WorktreeRemoving
from frontier.model.instructions import Notice
from frontier.text import one_line
from frontier.workspace import lanes, removal, set_aside
from frontier.workspace.path_policy import PathPolicy
from frontier.workspace.worktree import Worktree


def worktree_of(ticket: TicketHistory) -> Worktree | None:
    return Worktree(ticket.worktree, ticket.setup) if ticket.worktree else None


async def find_reason_to_keep(repo: Repo, ticket: TicketHistory, tip: str) -> tuple[str, str]:
    """Why a ticket's worktree and branch must stay, or "" if they may go; and the branch's head."""
    worktree = worktree_of(ticket)
    assert worktree
    used = any(isinstance(job.start, AgentCalled) for job in ticket.jobs)
    if ticket.landed:
        retained = removal.RetainedWorktree(worktree, used, ticket.head, ticket.landed.new, ticket.left_out)
    else:
        retained = removal.RetainedWorktree(worktree, used, bases=frozenset(ticket.bases - ticket.heads))
    try:
        return await removal.find_reason_to_keep(repo, retained, tip)
    except (GitError, OSError) as error:
        return f"its worktree cannot be read ({_said(error)})", ""


async def remove(repo: Repo, journal: Journal, ticket: TicketHistory, head: str) -> None:
    worktree = worktree_of(ticket)
    assert worktree
    if not ticket.removing:
        journal.record(WorktreeRemoving(ticket.planned.ticket, head))
    try:
        await set_files_aside(repo, journal, ticket)
        await removal.remove(repo, worktree, head, journal.record)
    except (GitError, OSError) as error:
        journal.record(WorktreeKept(ticket.planned.ticket, f"its worktree could not be removed ({_said(error)})"))


async def set_files_aside(repo: Repo, journal: Journal, ticket: TicketHistory) -> None:
    """Before its worktree is removed."""
    worktree = worktree_of(ticket)
    if worktree and worktree.exists_in(repo):
        await set_aside.save_uncommitted_files(
            repo, worktree, ticket.disposable, journal.history.set_aside_folder, journal.record
        )


def _said(error: GitError | OSError) -> str:
    return one_line(error.output if isinstance(error, GitError) else str(error), 200)


async def remove_after_landing(repo: Repo, journal: Journal, ticket: TicketHistory, tip: str) -> None:
    if not ticket.worktree:
        return
    why, head = await find_reason_to_keep(repo, ticket, tip)
    if why:
        journal.record(WorktreeKept(ticket.planned.ticket, why))
    else:
        await remove(repo, journal, ticket, head)


async def discard_prepared(repo: Repo, journal: Journal, ticket: TicketHistory) -> None:
    """For a worktree that was made ahead. Nobody should have been in it, but the user may have."""
    worktree = worktree_of(ticket)
    assert worktree
    if not await worktree.is_untouched(PathPolicy(repo)):
        worktree.assign_to_ticket(journal.record)
        return
    head = await repo.branch_tip(worktree.branch)
    has_no_commits = await repo.contains(worktree.planned.start, head)  # it may have been cut off while moving up
    await set_files_aside(repo, journal, ticket)
    await removal.remove(repo, worktree, head if has_no_commits else "", journal.record)


async def remove_spares(repo: Repo, journal: Journal) -> None:
    """The lanes, and the worktrees that were made ahead and never used."""
    for ticket in journal.history.tickets.values():
        if ticket.worktree and ticket.worktree.ahead:
            with contextlib.suppress(GitError, OSError):  # its own ticket will meet the error again
                await discard_prepared(repo, journal, ticket)
    if journal.history.lanes:
        for path, error in (await lanes.remove(repo, journal.history.lanes)).items():
            journal.record(Notice(f"{path} could not be removed ({_said(error)}). It is not needed: delete it."))
        journal.record(LanesRemoved())
    for path in await worktrees.empty_trash(repo):
        if not journal.history.ended:
            journal.record(Notice(f"{path} holds files that you cannot delete. It is not needed: remove it as root."))
