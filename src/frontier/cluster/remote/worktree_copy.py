"""A machine's copy of a worktree: making it the same before a job, and finding what the job has changed."""

import asyncio
import contextlib
import itertools
import os
import shutil
from collections.abc import Collection, Iterator

from frontier.cluster import placeholders
from frontier.cluster.remote.mirror import Mirror
from frontier.cluster.remote_job import CopySpec, Diverged, RemoteChanges, RemoteJob
from frontier.cluster.sync import packs, parcel, state
from frontier.cluster.sync.state import WorktreeState
from frontier.errors import GitError
from frontier.git import git_dirs, worktrees

_READY_FOR = "frontier-errand"  # in its git directory: the id of the errand that it was last made ready for
_MOST_FROM_A_LANE = 200  # files in an ignored directory that comes home
_LONG_AGO = 10**9  # as a file's time


class WorktreeCopy:
    def __init__(self, mirror: Mirror, spec: CopySpec, caches: Collection[str]) -> None:
        self.path = mirror.path_of(spec.name)
        self.scratch = mirror.scratch_of(spec.name)
        self._mirror = mirror
        self._repo = mirror.repo
        self._spec = spec
        self._caches = caches

    async def make_ready(self, errand: RemoteJob) -> WorktreeState:
        """Returns what it is then found to hold. Raises Diverged, having removed it."""
        await packs.take(self._repo, errand.parcel.pack)
        try:
            found = await self._unwrap(errand)
        except (Diverged, GitError, OSError) as error:
            await self._mirror.remove(self._spec.name)
            raise Diverged(str(error)) from None
        if errand.is_fresh:  # what was built elsewhere must not look newer than its sources
            for name in found.files:
                if not self._repo.objects.entry(found.head, name) and os.path.lexists(self.path / name):
                    os.utime(self.path / name, (_LONG_AGO, _LONG_AGO), follow_symlinks=False)
        self.scratch.mkdir(parents=True, exist_ok=True)
        for name, content in errand.scratch.items():
            (self.scratch / name).write_bytes(content)
        (git_dirs.git_dir(self.path) / _READY_FOR).write_text(errand.id)
        return found

    def was_ready_for(self, errand_id: str) -> bool:
        if not git_dirs.is_worktree(self.path):
            return False
        file = git_dirs.git_dir(self.path) / _READY_FOR
        return file.exists() and file.read_text() == errand_id

    async def _unwrap(self, errand: RemoteJob) -> WorktreeState:
        repo, path, spec, sent = self._repo, self.path, self._spec, errand.parcel
        if errand.is_fresh:
            await self._mirror.start_afresh(spec.name, sent.before.head)
        if left := await worktrees.delete(repo, [placeholders.directory(path, name) for name in errand.dropped]):
            raise Diverged(f"{left[0]} cannot be deleted")
        await parcel.unwrap(repo, path, spec.branch, sent)
        found, _ = await state.read(repo, path, spec.branch, spec.staying.__contains__, sent.after.files.__contains__)
        if found != sent.after or not all(placeholders.directory(path, name).is_dir() for name in spec.staying):
            differing = sorted(parcel.touched(repo, found, sent.after))
            raise Diverged(f"it differs in {differing[0] if differing else 'its index or its caches'}")
        return found

    @contextlib.contextmanager
    def lent_to_job(self) -> Iterator[None]:
        """Puts back its link to the mirror, and a lane's index, through which a job could hide its edits from git."""
        files = [self.path / ".git", *(() if self._spec.branch else [git_dirs.git_dir(self.path) / "index"])]
        saved = {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in files}
        yield
        for file, (content, written) in saved.items():
            if file.is_dir():  # as after `git init`
                shutil.rmtree(file)
            if not file.exists() or file.read_bytes() != content:
                file.write_bytes(content)
                os.utime(file, ns=(written, written))  # git trusts an index's entries by this time

    async def takings(self, since: WorktreeState) -> RemoteChanges:
        path, spec = self.path, self._spec

        def stays(name: str) -> bool:
            if name in spec.staying or name in since.files:
                return name in spec.staying
            if placeholders.can_be_made_again(path, name, self._caches):
                return True
            return not spec.branch and any(itertools.islice((path / name).rglob("*"), _MOST_FROM_A_LANE, None))

        now, staying = await state.read(self._repo, path, spec.branch, stays, since.files.__contains__)
        if placeholders.directory(path, placeholders.BUILDS).exists():
            staying.append(placeholders.BUILDS)
        marks = await asyncio.to_thread(placeholders.marks_for, path, staying)
        return RemoteChanges(await parcel.wrap(self._repo, path, since, now, {since.head, since.tip}), marks)
