"""Removing the worktrees and branches that a ledger names, with the intent recorded first."""

import contextlib

from frontier.engine.journal import Journal
from frontier.errors import GitError
from frontier.git import trash
from frontier.git.repo import Repo
from frontier.ledger.ticket_history import TicketHistory
from frontier.model.facts import AgentCalled, LanesRemoved, WorktreeKept, WorktreeRemoving
from frontier.model.instructions import Notice
from frontier.text import one_line
from frontier.workspace import lanes, removal, set_aside
from frontier.workspace.path_policy import PathPolicy
from frontier.workspace.worktree import Worktree


def worktree_of(ticket: TicketHistory) -> Worktree | None:
    """Return the worktree that the ledger has for a ticket, or None."""
    return Worktree(ticket.worktree, ticket.setup) if ticket.worktree else None


async def find_reason_to_keep(repo: Repo, ticket: TicketHistory, tip: str) -> tuple[str, str]:
    """Return why a ticket's worktree and branch must stay, or "" if they may go, and the branch's head."""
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
        return f"its worktree cannot be read ({_error_text(error)})", ""


async def remove(repo: Repo, journal: Journal, ticket: TicketHistory, head: str, recycles: bool = False) -> None:
    """Remove a ticket's worktree, and its branch if that is still at `head`. A failure is recorded, not raised.

    With `recycles`, the caller empties the trash later.
    """
    worktree = worktree_of(ticket)
    assert worktree
    if not ticket.removing:
        journal.record(WorktreeRemoving(ticket.planned.ticket, head))
    try:
        await set_files_aside(repo, journal, ticket)
        await removal.remove(repo, worktree, head, journal.record, recycles)
    except (GitError, OSError) as error:
        journal.record(WorktreeKept(ticket.planned.ticket, f"its worktree could not be removed ({_error_text(error)})"))


async def set_files_aside(repo: Repo, journal: Journal, ticket: TicketHistory) -> None:
    """Move out of a ticket's worktree the uncommitted files that removing it would lose."""
    worktree = worktree_of(ticket)
    if worktree and worktree.exists_in(repo):
        await set_aside.save_uncommitted_files(
            repo, worktree, ticket.disposable, journal.history.set_aside_folder, journal.record
        )


def _error_text(error: GitError | OSError) -> str:
    """Return an error's own words, on one short line."""
    return one_line(error.output if isinstance(error, GitError) else str(error), 200)


async def remove_after_landing(
    repo: Repo, journal: Journal, ticket: TicketHistory, tip: str, recycles: bool = False
) -> None:
    """Remove a landed ticket's worktree and branch, or record why they are kept."""
    if not ticket.worktree:
        return
    why, head = await find_reason_to_keep(repo, ticket, tip)
    if why:
        journal.record(WorktreeKept(ticket.planned.ticket, why))
    else:
        await remove(repo, journal, ticket, head, recycles)


async def discard_prepared(repo: Repo, journal: Journal, ticket: TicketHistory) -> None:
    """Remove a worktree that was made ahead, unless the user has worked in it."""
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
    """Remove the lanes, and the worktrees that were made ahead and never used."""
    for ticket in journal.history.tickets.values():
        if ticket.worktree and ticket.worktree.ahead:
            with contextlib.suppress(GitError, OSError):  # its own ticket will meet the error again
                await discard_prepared(repo, journal, ticket)
    if journal.history.lanes:
        for path, error in (await lanes.remove(repo, journal.history.lanes)).items():
            journal.record(
                Notice(
                    f"{path} could not be removed ({_error_text(error)}). It is not needed: delete it.",
                    code="lane-not-removed",
                )
            )
        journal.record(LanesRemoved())
    for path in await trash.empty(repo):
        if not journal.history.ended:
            journal.record(
                Notice(
                    f"{path} holds files that you cannot delete. It is not needed: remove it as root.",
                    code="files-not-deletable",
                )
            )
