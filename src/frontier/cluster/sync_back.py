"""The user's worktree is the truth: reading it for a job, and writing into it what the job has done elsewhere."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from frontier.cluster import copy_state, placeholders
from frontier.cluster.copy_state import RemoteCopyState, Trip
from frontier.cluster.machine import Machine
from frontier.cluster.remote.host import Host
from frontier.cluster.remote_job import CopySpec, RemoteChanges
from frontier.cluster.sync import packs, parcel, state
from frontier.cluster.sync.parcel import Parcel
from frontier.cluster.sync.state import WorktreeState
from frontier.errors import Halt
from frontier.git.repo import Repo


@dataclass(frozen=True)
class Holdings:
    state: WorktreeState
    stood_in: tuple[str, ...]  # the directories for which it has stand-ins


@dataclass(frozen=True)
class Home:
    repo: Repo
    setup: Callable[[Path], str]  # gives a worktree's script
    caches: tuple[str, ...]
    is_copied: Callable[[str], bool]  # whether a path is one of the user's copied files, or a directory that holds one

    async def read(self, worktree: Path, branch: str) -> Holdings:
        earlier = copy_state.of(worktree)
        shared = earlier.state.files if earlier and earlier.state else {}

        def stays(path: str) -> bool:
            if placeholders.is_marked(worktree, path):
                return True
            return not is_loose(path) and placeholders.can_be_made_again(worktree, path, self.caches)

        def is_loose(path: str) -> bool:
            return path in shared or self.is_copied(path)

        found, staying = await state.read(self.repo, worktree, branch, stays, is_loose)
        stood_in = (path for path in (*staying, placeholders.BUILDS) if placeholders.is_marked(worktree, path))
        return Holdings(found, tuple(stood_in))

    async def receive(
        self, machine: Machine, where: RemoteCopyState, takings: RemoteChanges, stood_in: tuple[str, ...]
    ) -> None:
        """Raises Halt rather than write over what the user has done meanwhile."""
        worktree, sent = Path(where.worktree), takings.parcel
        if sent.before != sent.after:
            await packs.take(self.repo, sent.pack)
            if where.branch and where.trip is Trip.AWAY and await self._clashes(where, sent):
                place = await machine.call(Host.keep, where.copy)
                copy_state.save(copy_state.new(worktree, where.is_set_up))
                what = f"{worktree} was changed while its job ran on {machine.name}, and is left as it is."
                raise Halt(f"{what} The job's work is kept in {place} there. The same command carries on without it.")
            copy_state.save(where, trip=Trip.ARRIVING)
            placeholders.put(worktree, {}, set(stood_in) - takings.marks.keys())  # files may take their places
            await parcel.unwrap(self.repo, worktree, where.branch, sent)
        placeholders.put(worktree, takings.marks, stood_in)
        copy_state.save(where, state=sent.after, staying=tuple(takings.marks), trip=Trip.HOME)
        machine.commits[where.copy] = sent.after.head

    async def fetch_stranded(self, machine: Machine, where: RemoteCopyState) -> None:
        """What a job had done when frontier was killed."""
        assert where.state
        copy = CopySpec(where.copy, where.branch, where.staying)
        if takings := await machine.call(Host.collect, copy, where.errand, where.state):
            await self.receive(machine, where, takings, where.staying)

    async def _clashes(self, where: RemoteCopyState, sent: Parcel) -> bool:
        now = (await self.read(Path(where.worktree), where.branch)).state
        before = sent.before
        if _git_state(now) != _git_state(before):
            return True
        both = parcel.touched(self.repo, before, now) & parcel.touched(self.repo, before, sent.after)
        return not both.isdisjoint(parcel.touched(self.repo, now, sent.after))


def _git_state(state: WorktreeState) -> tuple[object, ...]:
    return state.head, state.tip, state.snapshot.staged, state.snapshot.merging
