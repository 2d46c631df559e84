"""The user's worktree is the truth: reading it for a job, and writing into it what the job has done remotely."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from frontier.cluster import copy_state, placeholders
from frontier.cluster.copy_state import RemoteCopyState, SyncPhase
from frontier.cluster.machine import Machine
from frontier.cluster.messages import CopySpec, RemoteChanges
from frontier.cluster.remote.server import JobServer
from frontier.cluster.sync import deltas, packs, state
from frontier.cluster.sync.deltas import WorktreeDelta
from frontier.cluster.sync.state import WorktreeState
from frontier.errors import Halt
from frontier.git.repo import Repo


@dataclass(frozen=True)
class LocalContents:
    """What a worktree on the user's machine holds."""

    state: WorktreeState
    placeholder_dirs: tuple[str, ...]  # the directories that are placeholders


@dataclass(frozen=True)
class LocalWorktrees:
    """The user's side of the sync: reads worktrees for jobs, and applies the jobs' changes."""

    repo: Repo
    setup: Callable[[Path], str]  # returns a worktree's `setup` script
    caches: tuple[str, ...]
    is_copied: Callable[[str], bool]  # whether a path is one of the user's copied files, or a directory that holds one

    async def read(self, worktree: Path, branch: str) -> LocalContents:
        earlier = copy_state.load(worktree)
        shared = earlier.state.files if earlier and earlier.state else {}

        def stays_remote(path: str) -> bool:
            if placeholders.is_placeholder(worktree, path):
                return True
            return not is_loose(path) and placeholders.is_rebuildable(worktree, path, self.caches)

        def is_loose(path: str) -> bool:
            return path in shared or self.is_copied(path)

        found, remote_dirs = await state.read(self.repo, worktree, branch, stays_remote, is_loose)
        placeholder_dirs = (
            path for path in (*remote_dirs, placeholders.BUILDS) if placeholders.is_placeholder(worktree, path)
        )
        return LocalContents(found, tuple(placeholder_dirs))

    async def apply_changes(
        self, machine: Machine, record: RemoteCopyState, changes: RemoteChanges, placeholder_dirs: tuple[str, ...]
    ) -> None:
        """Write a job's changes into the worktree. Raises Halt rather than overwrite what the user did meanwhile."""
        worktree, delta = Path(record.worktree), changes.delta
        if delta.before != delta.after:
            await packs.store(self.repo, delta.pack)
            if record.branch and record.phase is SyncPhase.SENT and await self._conflicts_with_user(record, delta):
                kept_path = await machine.call(JobServer.set_copy_aside, record.copy)
                copy_state.save(copy_state.create(worktree, record.is_set_up))
                what = f"{worktree} was changed while its job ran on {machine.name}, and is left as it is."
                raise Halt(
                    f"{what} The job's work is kept in {kept_path} there. The same command carries on without it."
                )
            copy_state.save(record, phase=SyncPhase.APPLYING)
            # Placeholders that are no longer needed go first, since files may take their places.
            placeholders.update(worktree, {}, set(placeholder_dirs) - changes.digests.keys())
            await deltas.apply(self.repo, worktree, record.branch, delta)
        placeholders.update(worktree, changes.digests, placeholder_dirs)
        copy_state.save(record, state=delta.after, remote_dirs=tuple(changes.digests), phase=SyncPhase.SYNCED)
        machine.commits[record.copy] = delta.after.head

    async def recover_changes(self, machine: Machine, record: RemoteCopyState) -> None:
        """Fetch and apply what a job had changed when frontier was killed."""
        assert record.state
        copy = CopySpec(record.copy, record.branch, record.remote_dirs)
        if changes := await machine.call(JobServer.recover_changes, copy, record.remote_job_id, record.state):
            await self.apply_changes(machine, record, changes, record.remote_dirs)

    async def _conflicts_with_user(self, record: RemoteCopyState, delta: WorktreeDelta) -> bool:
        """Return whether the user has meanwhile changed git's state, or a file that the job changed differently."""
        now = (await self.read(Path(record.worktree), record.branch)).state
        before = delta.before
        if _git_state(now) != _git_state(before):
            return True
        both = deltas.changed_paths(self.repo, before, now) & deltas.changed_paths(self.repo, before, delta.after)
        return not both.isdisjoint(deltas.changed_paths(self.repo, now, delta.after))


def _git_state(state: WorktreeState) -> tuple[object, ...]:
    return state.head, state.tip, state.snapshot.staged, state.snapshot.merging
