"""Undoing a catch-up merge that was cut off, so that it can be done again."""

from pathlib import Path

from frontier.git import merge, snapshots, worktrees
from frontier.git.repo import Repo
from frontier.model.facts import CatchingUp, CaughtUp, Recorder
from frontier.workspace import set_aside
from frontier.workspace.worktree import Worktree


async def take_back(repo: Repo, worktree: Worktree, intent: CatchingUp, folder: Path, record: Recorder) -> None:
    """Put the merge's files back as they were. What cannot be had from git again stays, or is set aside in `folder`."""
    cwd = worktree.path
    worktrees.remove_stale_locks(repo, cwd, worktree.branch)
    status = await repo.status(cwd)
    if status.head == intent.head and not intent.conflicts:
        objects = repo.objects
        fork = await repo.merge_base(intent.base, intent.head)
        # Nothing was staged when the merge began, and git writes the index last. So if a file is staged, git has
        # written it whole, and any difference from the index is somebody's edit.
        staged = {path for path, letters in status.changed.items() if letters[0] != "."}
        edited = {path for path in staged if status.changed[path][1] != "."}
        written = {*objects.changed_paths(fork, intent.base), *staged, *status.unmerged} - edited
        snapshot = await snapshots.create(repo, cwd, status, written.intersection(status.paths))

        def can_be_made_again(path: str) -> bool:
            before, ours, theirs = (objects.entry(commit, path) for commit in (fork, intent.head, intent.base))
            return objects.entry(snapshot.tree, path) in ("", ours, theirs, objects.merge_entries(before, ours, theirs))

        unknown = [path for path in written if path in snapshot.left_out or not can_be_made_again(path)]
        set_aside.move_files(worktree, sorted(path for path in unknown if (cwd / path).is_file()), folder, record)
        await repo.run("merge", "--quit", cwd=cwd)
        await merge.restore_paths(repo, cwd, intent.head, written)
        await repo.run_on_paths("reset", "--quiet", paths=edited, cwd=cwd)
    record(CaughtUp(intent.ticket))
