"""A snapshot that comes from another clone, as from the last CI job: one commit on top of its ticket's branch."""

from frontier.git import snapshots
from frontier.git.repo import Repo
from frontier.workspace.worktree import Worktree

REF_PREFIX = "refs/frontier/uncommitted/"  # followed by the branch's name


async def has_pending_snapshot(repo: Repo, worktree: Worktree) -> bool:
    """Return whether another clone has left a snapshot for this worktree's branch, on top of the branch's tip.

    Only a worktree that has just been made again counts, since there the snapshot overwrites nobody's work.
    """
    saved = "" if worktree.setup else await repo.resolve(REF_PREFIX + worktree.branch)
    return bool(saved) and repo.objects.commit(saved).parents == (await repo.branch_tip(worktree.branch),)


async def apply_snapshot(repo: Repo, worktree: Worktree) -> None:
    """Write the snapshot's files into the worktree, and delete its ref.

    Call this after `setup`, or the files would be taken for the output of `setup`.
    """
    ref = REF_PREFIX + worktree.branch
    saved = repo.objects.commit(await repo.resolve(ref))
    await snapshots.write_files(repo, worktree.path, saved.parents[0], saved.id)
    await repo.run("update-ref", "-d", ref, saved.id)
