"""Making one worktree like another, on either machine. Only the files that differ are sent, or touched."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from frontier.cluster.sync import packs
from frontier.cluster.sync.state import FileForm, WorktreeState
from frontier.git import private, snapshots, worktrees
from frontier.git.objects import Change
from frontier.git.repo import Repo
from frontier.git.snapshots import Snapshot


@dataclass(frozen=True)
class WorktreeDelta:
    """All that is needed to take a worktree from one state to another."""

    before: WorktreeState  # the state of the worktree that receives the delta
    after: WorktreeState
    pack: bytes
    contents: dict[str, tuple[int, bytes]]  # by path: the permissions, so that a key stays private, and the bytes


async def build(
    repo: Repo,
    worktree: Path,
    before: WorktreeState,
    after: WorktreeState,
    known: Collection[str],
    extra_commits: Collection[str] = (),
) -> WorktreeDelta:
    """Return the delta between two states. `worktree` must be in the state `after`.

    The other repository has the `known` commits, and needs the `extra_commits` too.
    """
    changed = [
        path
        for path, file in after.files.items()
        if file.form in (FileForm.FILE, FileForm.PROGRAM) and before.files.get(path) != file
    ]
    contents = await asyncio.to_thread(lambda: {path: _read_with_permissions(worktree / path) for path in changed})
    return WorktreeDelta(
        before, after, await packs.build(repo, {*_needed_objects(repo, after), *extra_commits}, known), contents
    )


def _read_with_permissions(file: Path) -> tuple[int, bytes]:
    return file.stat().st_mode & 0o777, file.read_bytes()


def _needed_objects(repo: Repo, state: WorktreeState) -> set[str]:
    """Return the git objects that a repository needs to restore this state."""
    staged = (line.split(" ")[1] for line in state.snapshot.staged if line.startswith(("100", "120")))
    return {snapshots.to_commit(repo, state.snapshot), state.tip, *staged, *state.kept_refs.values()}


def changed_paths(repo: Repo, before: WorktreeState, after: WorktreeState) -> set[str]:
    """Return the paths at which two states differ. The repository must have the objects of both."""
    loose = {path for path in (*before.files, *after.files) if before.files.get(path) != after.files.get(path)}
    return loose.union(repo.objects.changed_paths(before.snapshot.tree, after.snapshot.tree))


async def apply(repo: Repo, worktree: Path, branch: str, delta: WorktreeDelta) -> None:
    """Apply a delta whose pack has been stored. If this is cut short, it can be done again."""
    before, after = delta.before, delta.after
    if before == after:
        return
    worktrees.remove_stale_locks(repo, worktree, branch)
    gone = [path for path in before.files if path not in after.files]
    await asyncio.to_thread(snapshots.remove_files, worktree, gone)
    if before.hidden:
        hidden = snapshots.join_with_nul(before.hidden)
        await repo.run_or_empty("update-index", "--no-skip-worktree", "-z", "--stdin", cwd=worktree, stdin=hidden)
    await snapshots.restore(
        repo, worktree, _without_removed_files(repo, before.snapshot, gone, after.snapshot), after.snapshot
    )
    await asyncio.to_thread(_write_loose_files, worktree, delta)
    if after.hidden:
        hidden = snapshots.join_with_nul(after.hidden)
        await repo.run("update-index", "--skip-worktree", "-z", "--stdin", cwd=worktree, stdin=hidden)
    if before.kept_refs != after.kept_refs:
        private.write_kept_refs(worktree, after.kept_refs)
    await _move_head(repo, worktree, branch, before, after)


def _without_removed_files(repo: Repo, snapshot: Snapshot, gone: list[str], later: Snapshot) -> Snapshot:
    """Return a snapshot less the removed files that a later one has, so that those are written again."""
    removals = [Change(path, "", "") for path in gone if repo.objects.entry(later.tree, path).startswith("1")]
    return (
        structs.replace(snapshot, tree=repo.objects.write_amended_tree(snapshot.tree, removals))
        if removals
        else snapshot
    )


def _write_loose_files(worktree: Path, delta: WorktreeDelta) -> None:
    """Write the files, links and directories that no snapshot has, where they differ."""
    for path, loose in sorted(delta.after.files.items()):
        file = worktree / path
        # Restoring the snapshot may have removed a directory that it had emptied.
        is_there = delta.before.files.get(path) == loose and (loose.form is not FileForm.DIRECTORY or file.is_dir())
        if is_there or snapshots.is_behind_link(worktree, path):
            continue
        file.parent.mkdir(parents=True, exist_ok=True)
        if file.is_symlink() or file.is_file():
            file.unlink()
        if loose.form is FileForm.DIRECTORY:
            file.mkdir(exist_ok=True)
            continue
        if file.is_dir():
            file.rmdir()
        if loose.form is FileForm.LINK:
            file.symlink_to(loose.digest)
        else:
            permissions, content = delta.contents[path]
            file.touch(permissions | 0o600)
            file.write_bytes(content)


async def _move_head(repo: Repo, worktree: Path, branch: str, before: WorktreeState, after: WorktreeState) -> None:
    """Move HEAD and the job's branch. No other branch is written: a worktree that is on one gets a detached HEAD."""
    if not after.on_branch and (before.on_branch or before.head != after.head):
        await repo.run("update-ref", "--no-deref", "HEAD", after.head, cwd=worktree)
    if after.tip and after.tip != before.tip:
        await repo.run("update-ref", "-m", "frontier: cluster", f"refs/heads/{branch}", after.tip, cwd=worktree)
    if after.on_branch and not before.on_branch:
        await repo.run("symbolic-ref", "HEAD", f"refs/heads/{branch}", cwd=worktree)
