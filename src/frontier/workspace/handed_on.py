"""A snapshot that comes from another clone, as from the last CI job: one commit on top of its ticket's branch."""

from frontier.git import snapshots
from frontier.git.repo import Repo
from frontier.workspace.worktree import Worktree

REFS = "refs/frontier/uncommitted/"  # followed by the branch's name


async def waits_for(repo: Repo, worktree: Worktree) -> bool:
    """Return whether another clone has left a snapshot for this worktree's branch, on top of the branch's tip.

    Only a worktree that has just been made again counts, since there the snapshot overwrites nobody's work.
    """
    saved = "" if worktree.opened else await repo.resolve(REFS + worktree.branch)
    return bool(saved) and repo.objects.commit(saved).parents == (await repo.tip(worktree.branch),)


async def put_back(repo: Repo, worktree: Worktree) -> None:
    """Write the snapshot's files into the worktree, and delete its ref.

    Call this after `setup`, or the files would be taken for the output of `setup`.
    """
    ref = REFS + worktree.branch
    saved = repo.objects.commit(await repo.resolve(ref))
    await snapshots.write_files(repo, worktree.path, saved.parents[0], saved.id)
    await repo.run("update-ref", "-d", ref, saved.id)
