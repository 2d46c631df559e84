"""Removing a ticket's worktree and branch, when that loses nothing."""

from dataclasses import dataclass
from pathlib import Path

from frontier.errors import GitError
from frontier.git import private, worktrees
from frontier.git.repo import Repo
from frontier.git.status import WorktreeStatus
from frontier.model.facts import Recorder, WorktreeKept, WorktreeRemoved
from frontier.text import join_items, one_line
from frontier.workspace.path_policy import PathPolicy
from frontier.workspace.worktree import Worktree


@dataclass(frozen=True)
class RetainedWorktree:
    """A worktree, and what is known of the work in it."""

    worktree: Worktree
    used: bool  # an agent has been in the worktree
    accepted_head: str = ""  # the head of the ticket's branch, if that was accepted
    landed_as: str = ""  # the commit to which the integration branch then moved
    left_out: tuple[str, ...] = ()  # the leftovers that were not committed, and are set aside instead
    bases: frozenset[str] = frozenset()  # the commits that the ticket's branch began at or took in

    def has_commits(self, head: str) -> bool:
        """Return whether a branch at `head` has moved on from the commits that it was given."""
        return head not in self.bases


async def find_reason_to_keep(repo: Repo, retained: RetainedWorktree, tip: str) -> tuple[str, str]:
    """Return why a worktree and its branch must stay ("" if they may go), and the branch's head."""
    worktree = retained.worktree
    status = await repo.status(worktree.path) if worktree.exists_in(repo) else None
    if status and status.branch == worktree.branch:
        head = status.head
    else:
        head = await repo.branch_tip(worktree.branch)
    if why := _find_reason_in_files(repo, retained, status):
        return why, head
    # An accepted branch that changed only ticket files has no merge commit. Its notes are in the ticket.
    accepted = head == retained.accepted_head and await repo.contains(tip, retained.landed_as)
    if head and not accepted and not await repo.contains(tip, head):
        return "it has commits that are not merged", head
    if status:
        return await _find_reason_in_git(repo, retained, status.head), head
    for path, branch in (await repo.list_worktrees()).items():
        if branch == worktree.branch and not (path == worktree.path and worktree.belongs_to(repo)):
            return "its branch is checked out elsewhere", head
    return "", head


def _find_reason_in_files(repo: Repo, retained: RetainedWorktree, status: WorktreeStatus | None) -> str:
    """Return why the state of a worktree's files forbids its removal, or ""."""
    worktree = retained.worktree
    if not worktree.setup:
        return ""
    if status is None:
        return "git no longer knows its worktree" if worktree.belongs_to(repo) and worktree.path.exists() else ""
    if status.branch != worktree.branch:
        return f"its worktree is no longer on {worktree.branch}"
    left_out = set(retained.left_out).intersection(status.untracked)
    if left := [path for path in worktree.uncommitted_work(PathPolicy(repo), status) if path not in left_out]:
        return f"it has uncommitted files: {join_items(left, 4)}"
    return ""


async def _find_reason_in_git(repo: Repo, retained: RetainedWorktree, head: str) -> str:
    """Return why a clean worktree must stay, such as for a stash or a branch of its agent's, or ""."""
    worktree = retained.worktree
    if retained.used and not retained.landed_as and not retained.has_commits(head):
        return "its ticket was not accepted"
    for name, commit in private.read_kept_refs(worktree.path).items():
        if name == private.STASH:
            return f"its agent left a stash (`git stash apply {commit[:12]}` brings it back)"
        if not await repo.contains(head, commit):
            branch = one_line(name.removeprefix("refs/heads/"), 80)
            return f"its agent left other work on a branch of its own, {branch} (`git show {commit[:12]}`)"
    if await _has_submodule_commits(repo, worktree.path):
        return "it has commits of its own inside a submodule"
    return ""


async def _has_submodule_commits(repo: Repo, path: Path) -> bool:
    """Return whether a submodule has commits of its own. `git status` hides them, and they go with the worktree."""
    query = "git rev-list -1 --exclude='refs/tags/*' --all --not --remotes HEAD"
    own_commits = ("submodule", "foreach", "-q", "--recursive", query)
    return (path / ".gitmodules").is_file() and bool(await repo.run_text(*own_commits, cwd=path))


async def remove(repo: Repo, worktree: Worktree, head: str, record: Recorder, recycles: bool = False) -> None:
    """Remove a worktree, and its branch if that is still at `head`. The caller has recorded the intent."""
    if worktree.belongs_to(repo):
        await (worktrees.recycle if recycles else worktrees.remove)(repo, worktree.path)
    try:
        if head:
            await worktrees.delete_branch(repo, worktree.branch, head)
    except GitError:
        if await repo.branch_tip(worktree.branch):
            record(WorktreeKept(worktree.planned.ticket, "its branch could not be deleted"))
            return
    record(WorktreeRemoved(worktree.planned.ticket))
