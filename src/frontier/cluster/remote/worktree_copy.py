"""A machine's copy of a worktree: making it the same before a job, and finding what the job has changed."""

import asyncio
import contextlib
import itertools
import os
import shutil
from collections.abc import Collection, Iterator

from frontier.cluster import placeholders
from frontier.cluster.messages import CopySpec, Diverged, RemoteChanges, RemoteJob
from frontier.cluster.remote.mirror import Mirror
from frontier.cluster.sync import deltas, packs, state
from frontier.cluster.sync.state import WorktreeState
from frontier.errors import GitError
from frontier.git import git_dirs, trash

_PREPARED_FOR = "frontier-errand"  # in a copy's git directory: the id of the last job that it was prepared for
_MAX_FILES_FROM_LANE = 200  # files in a lane's ignored directory that is synced back
_LONG_AGO = 10**9  # as a file's time


class WorktreeCopy:
    def __init__(self, mirror: Mirror, spec: CopySpec, caches: Collection[str]) -> None:
        self.path = mirror.copy_path(spec.name)
        self.scratch = mirror.scratch_path(spec.name)
        self._mirror = mirror
        self._repo = mirror.repo
        self._spec = spec
        self._caches = caches

    async def prepare(self, remote_job: RemoteJob) -> WorktreeState:
        """Make the copy the same as the user's worktree, and return its state.

        If that fails, remove the copy and raise Diverged.
        """
        await packs.store(self._repo, remote_job.delta.pack)
        try:
            found = await self._apply_and_verify(remote_job)
        except (Diverged, GitError, OSError) as error:
            await self._mirror.remove(self._spec.name)
            raise Diverged(str(error)) from None
        if remote_job.is_fresh:  # what was built elsewhere must not look newer than its sources
            for name in found.files:
                if not self._repo.objects.entry(found.head, name) and os.path.lexists(self.path / name):
                    os.utime(self.path / name, (_LONG_AGO, _LONG_AGO), follow_symlinks=False)
        self.scratch.mkdir(parents=True, exist_ok=True)
        for name, content in remote_job.scratch.items():
            (self.scratch / name).write_bytes(content)
        (git_dirs.git_dir(self.path) / _PREPARED_FOR).write_text(remote_job.id)
        return found

    def was_prepared_for(self, remote_job_id: str) -> bool:
        if not git_dirs.is_worktree(self.path):
            return False
        file = git_dirs.git_dir(self.path) / _PREPARED_FOR
        return file.exists() and file.read_text() == remote_job_id

    async def _apply_and_verify(self, remote_job: RemoteJob) -> WorktreeState:
        """Apply the job's delta, and return the copy's state. Raises Diverged if that is not the expected state."""
        repo, path, spec, delta = self._repo, self.path, self._spec, remote_job.delta
        if remote_job.is_fresh:
            await self._mirror.reset_copy(spec.name, delta.before.head)
        if left := await trash.delete(
            repo, [placeholders.resolve_directory(path, name) for name in remote_job.dropped]
        ):
            raise Diverged(f"{left[0]} cannot be deleted")
        await deltas.apply(repo, path, spec.branch, delta)
        found, _ = await state.read(
            repo, path, spec.branch, spec.remote_dirs.__contains__, delta.after.files.__contains__
        )
        if found != delta.after or not all(
            placeholders.resolve_directory(path, name).is_dir() for name in spec.remote_dirs
        ):
            differing = sorted(deltas.changed_paths(repo, found, delta.after))
            raise Diverged(f"it differs in {differing[0] if differing else 'its index or its caches'}")
        return found

    @contextlib.contextmanager
    def restoring_git_files(self) -> Iterator[None]:
        """Restore the copy's .git link and a lane's index afterwards, since a job could hide edits through those."""
        files = [self.path / ".git", *(() if self._spec.branch else [git_dirs.git_dir(self.path) / "index"])]
        saved = {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in files}
        yield
        for file, (content, written) in saved.items():
            if file.is_dir():  # as after `git init`
                shutil.rmtree(file)
            if not file.exists() or file.read_bytes() != content:
                file.write_bytes(content)
                os.utime(file, ns=(written, written))  # git trusts an index's entries by this time

    async def collect_changes(self, since: WorktreeState) -> RemoteChanges:
        """Return what has changed in the copy since an earlier state."""
        path, spec = self.path, self._spec

        def stays_remote(name: str) -> bool:
            if name in spec.remote_dirs or name in since.files:
                return name in spec.remote_dirs
            if placeholders.is_rebuildable(path, name, self._caches):
                return True
            return not spec.branch and any(itertools.islice((path / name).rglob("*"), _MAX_FILES_FROM_LANE, None))

        now, remote_dirs = await state.read(self._repo, path, spec.branch, stays_remote, since.files.__contains__)
        if placeholders.resolve_directory(path, placeholders.BUILDS).exists():
            remote_dirs.append(placeholders.BUILDS)
        digests = await asyncio.to_thread(placeholders.compute_digests, path, remote_dirs)
        return RemoteChanges(await deltas.build(self._repo, path, since, now, {since.head, since.tip}), digests)
