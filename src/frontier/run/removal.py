"""Removing a ticket's worktree and branch, when that loses nothing."""

from pathlib import Path

from frontier.errors import GitError
from frontier.git import worktrees
from frontier.git.repo import Repo
from frontier.ledger import records
from frontier.ledger.history import TicketHistory
from frontier.ledger.storage import Ledger
from frontier.run import fence
from frontier.run.files import Files
from frontier.run.leftovers import uncommitted_work
from frontier.run.workspace import is_ours
from frontier.text import listed


async def why_kept(repo: Repo, ticket: TicketHistory, tip: str) -> tuple[str, str]:
    """Why a ticket's worktree and branch must stay, or "" if they may go; and the branch's head."""
    assert ticket.place
    path, branch = Path(ticket.place.worktree), ticket.place.branch
    status = await repo.status(path) if is_ours(repo, ticket.place) and worktrees.exists(path) else None
    head = status.head if status and status.branch == branch else await repo.tip(branch)
    if status and ticket.opened:
        if status.branch != branch:
            return f"its worktree is no longer on {branch}", head
        if left := uncommitted_work(Files(repo), ticket, path, status):
            return f"it has uncommitted files: {listed(left, 4)}", head
    elif ticket.opened and is_ours(repo, ticket.place) and path.exists():
        return "git no longer knows its worktree", head
    # An accepted branch that changed only ticket files has no merge commit. Its notes are in the ticket.
    accepted = ticket.landed and head == ticket.head and await repo.contains(tip, ticket.landed.new)
    if head and not accepted and not await repo.contains(tip, head):
        return "it has commits that are not merged", head
    called = any(isinstance(job.start, records.Called) for job in ticket.jobs)
    if status and called and not ticket.landed and not await _merged_by_hand(repo, branch):
        return "its ticket was not accepted", head
    if status and (stash := fence.private_stash(path)):
        return f"its agent left a stash (`git stash apply {stash[:12]}` brings it back)", head
    if status and await _has_submodule_commits(repo, path):
        return "it has commits of its own inside a submodule", head
    others = {} if status else await repo.checkouts()
    if any(name == branch and not (other == path and is_ours(repo, ticket.place)) for other, name in others.items()):
        return "its branch is checked out elsewhere", head
    return "", head


async def _has_submodule_commits(repo: Repo, path: Path) -> bool:
    """`git status` does not show them, and they are stored with the worktree."""
    own_commits = ("submodule", "foreach", "-q", "--recursive", "git rev-list -1 --branches --not --remotes HEAD")
    return (path / ".gitmodules").is_file() and bool(await repo.ask(*own_commits, cwd=path))


async def _merged_by_hand(repo: Repo, branch: str) -> bool:
    """For a branch that the integration branch contains: whether it ever had a commit of its own."""
    return len((await repo.ask("reflog", "show", "--format=%H", f"refs/heads/{branch}", "--")).split()) > 1


async def remove(repo: Repo, ledger: Ledger, ticket: TicketHistory, head: str) -> None:
    assert ticket.place
    id, place = ticket.plan.ticket, ticket.place
    if not ticket.removing:
        ledger.append(records.Removing(id, head))
    if is_ours(repo, place):
        await worktrees.remove(repo, Path(place.worktree))
    try:
        if head:
            await worktrees.delete_branch(repo, place.branch, head)
    except GitError:
        if await repo.tip(place.branch):
            return ledger.append(records.Kept(id, "its branch could not be deleted"))
    return ledger.append(records.Removed(id))


async def tidy(repo: Repo, ledger: Ledger, ticket: TicketHistory, tip: str) -> None:
    """After a ticket has landed."""
    if ticket.place:
        why, head = await why_kept(repo, ticket, tip)
        if why:
            ledger.append(records.Kept(ticket.plan.ticket, why))
        else:
            await remove(repo, ledger, ticket, head)
