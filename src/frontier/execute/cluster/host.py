"""What a machine does for one invocation of frontier. The user's machine calls the methods of `Host`."""

import asyncio
import contextlib
import itertools
import os
import shutil
import signal
import subprocess
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from frontier import process
from frontier.errors import GitError, Problem
from frontier.execute import fence
from frontier.execute.checkouts import Checkouts
from frontier.execute.cluster.mirror import GitSetup, Mirror
from frontier.execute.cluster.spool import Spool
from frontier.execute.cluster.sync import packs, parcel, stand_ins, state
from frontier.execute.cluster.sync.parcel import Parcel
from frontier.execute.cluster.sync.state import WorktreeState
from frontier.execute.elsewhere import fingerprints
from frontier.execute.job import Job, JobResult, Printed, launched
from frontier.execute.local import LocalExecutor
from frontier.execute.secrets import Secrets
from frontier.git import worktrees
from frontier.git.repo import Repo
from frontier.model.ids import JobId

_LONGEST_POLL = 10.0  # seconds
_GATHERING = 0.1  # seconds in which more output, or the job's end, can join the first piece
_MOST_FROM_A_LANE = 200  # files in an ignored directory that comes home
_LONG_AGO = 10**9  # as a file's time

Probe = Callable[[Path], Awaitable[list[Problem]]]  # is given the mirror's checkout


class Diverged(Exception):
    """A copy is not what the user's machine takes it for. No job has run."""


@dataclass(frozen=True)
class Greeting:
    id: str  # of its mirror, and so the same after its worker has been restarted
    commits: list[str]
    why_no_fence: str
    fingerprints: set[fingerprints.Fingerprint]  # of the secrets in its environment


@dataclass(frozen=True)
class CopySpec:
    name: str
    branch: str
    staying: tuple[str, ...]  # the directories that it has, and for which the user's worktree has stand-ins


@dataclass(frozen=True)
class Errand:
    job: Job
    copy: CopySpec
    parcel: Parcel
    is_fresh: bool  # nothing that the copy may hold is wanted
    dropped: tuple[str, ...]  # the directories whose stand-ins have been deleted
    setup: tuple[str, ...]  # to run first, since the worktree was set up on another machine
    scratch: dict[str, bytes]


@dataclass(frozen=True)
class Takings:
    parcel: Parcel
    marks: dict[str, str]  # for the stand-ins


@dataclass(frozen=True)
class Finish:
    result: JobResult
    tree: str  # that the copy had checked out when the job began
    takings: Takings


class Host:
    _mirror: Mirror
    _executor: LocalExecutor

    def __init__(self, project: str, marks: process.Marks) -> None:
        self._project = project
        self._marks = marks
        self._secrets = Secrets(())
        self._caches: tuple[str, ...] = ()
        self._is_fenced = False
        self._jobs: dict[JobId, tuple[asyncio.Task[Finish], Spool]] = {}
        self._used: set[str] = set()  # the copies in which it has run jobs
        self._cancelled: set[JobId] = set()
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # by copy: a new one may take an old name

    async def git_version(self) -> str:
        try:
            return subprocess.run(["git", "version"], capture_output=True, text=True).stdout.strip()
        except OSError:
            return ""

    async def greet(self, wants_fence: bool, caches: tuple[str, ...]) -> Greeting:
        self._mirror = await asyncio.to_thread(Mirror, self._project, self._marks)
        self._caches = caches
        why_no_fence = fence.unavailable(wants_fence)
        self._is_fenced = not why_no_fence
        return Greeting(self._mirror.id, await self._mirror.commits(), why_no_fence, fingerprints.of(self._secrets))

    async def furnish(self, setup: GitSetup, pack: bytes, probe: Probe) -> list[Problem]:
        repo = self._repo
        await self._mirror.furnish(setup, pack)
        repo.worktrees_dir.mkdir(exist_ok=True)
        # `os.path.exists`, since another user's home may be closed to this one.
        read_only = [repo.root, *filter(os.path.exists, [*setup.checkouts, *setup.others])]
        around = fence.Fence(repo, read_only) if self._is_fenced else None
        self._executor = LocalExecutor(repo, around, Checkouts(repo, setup.checkouts))
        return await probe(repo.root)

    async def update(self, refs: dict[str, str], pack: bytes) -> None:
        await self._mirror.update(refs, pack)

    async def ping(self) -> None:
        """Any request renews the lease."""

    async def tidy(self, wanted: Collection[str], gone: Collection[str]) -> None:
        """Remove the copies that are not wanted. One that it has used may be newer than that list, if not `gone`."""
        self._used.difference_update(gone)
        for copy in self._mirror.copies_but(wanted):
            if copy not in self._used and not self._locks[copy].locked():
                async with self._locks[copy]:
                    await self._mirror.remove(copy)

    async def keep(self, copy: str) -> str:
        return str(await self._mirror.keep(copy))

    async def start(self, errand: Errand) -> tuple[list[Printed], Finish | None]:
        job, copy = errand.job, errand.copy.name
        spool = Spool(self._repo.store, self._secrets, self._mirror.path_of(copy), job.worktree)
        task = asyncio.create_task(self._carry_out(errand, spool))
        task.add_done_callback(lambda _: spool.flush())
        self._jobs[job.id] = task, spool
        self._used.add(copy)
        return await self.follow(job.id)

    async def follow(self, id: JobId) -> tuple[list[Printed], Finish | None]:
        """Waits a while for news. The finish comes with the last of the output."""
        task, spool = self._jobs[id]
        if not task.done():
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(spool.has_news.wait(), _LONGEST_POLL)
            await asyncio.wait([task], timeout=_GATHERING)
        if task.done():
            spool.flush()
        output = spool.fetch()
        if not task.done() or not spool.is_empty:
            return output, None
        del self._jobs[id]
        spool.close()
        return output, task.result()

    async def cancel(self, id: JobId) -> None:
        """It may overtake `start`."""
        self._cancelled.add(id)
        self._executor.cancel(id)

    async def close(self) -> None:
        for id in self._jobs:
            await self.cancel(id)
        await asyncio.to_thread(process.end_marked, range(self._marks.git.start, self._marks.jobs.stop))

    async def collect(self, copy: CopySpec, since: WorktreeState) -> Takings | None:
        """What a job had done when its frontier was killed."""
        return await self._takings(copy, since) if worktrees.exists(self._mirror.path_of(copy.name)) else None

    @property
    def _repo(self) -> Repo:
        return self._mirror.repo

    async def _carry_out(self, errand: Errand, spool: Spool) -> Finish:
        copy = errand.copy
        async with self._locks[copy.name]:
            began = await self._make_ready(errand)
            path = self._mirror.path_of(copy.name)
            # Through a lane's index, a job could hide its edits from git, and so leave them for the next candidate.
            index = [] if copy.branch else [worktrees.git_dir(path) / "index"]
            with _put_back([path / ".git", *index]):
                result = await self._run(errand, spool)
            return Finish(result, self._repo.objects.tree_id(began.head), await self._takings(copy, began))

    async def _make_ready(self, errand: Errand) -> WorktreeState:
        """Returns what the copy is then found to hold."""
        copy, sent = errand.copy, errand.parcel
        path = self._mirror.path_of(copy.name)
        await packs.take(self._repo, sent.pack)
        try:
            if errand.is_fresh:
                await self._mirror.start_afresh(copy.name, sent.before.head)
            dropped = [stand_ins.directory(path, name) for name in errand.dropped]
            if left := await worktrees.delete(self._repo, dropped):
                raise Diverged(f"{left[0]} cannot be deleted")
            await parcel.unwrap(self._repo, path, copy.branch, sent)
            found, _ = await state.read(self._repo, path, copy.branch, copy.staying.__contains__)
            if found != sent.after or not all(stand_ins.directory(path, name).is_dir() for name in copy.staying):
                differing = sorted(parcel.touched(self._repo, found, sent.after))
                raise Diverged(f"it differs in {differing[0] if differing else 'its index or its caches'}")
        except (Diverged, GitError, OSError) as error:
            await self._mirror.remove(copy.name)
            raise Diverged(str(error)) from None
        if errand.is_fresh:  # what was built elsewhere must not look newer than its sources
            for name in found.files:
                if not self._repo.objects.entry(found.head, name) and os.path.lexists(path / name):
                    os.utime(path / name, (_LONG_AGO, _LONG_AGO), follow_symlinks=False)
        return found

    async def _run(self, errand: Errand, spool: Spool) -> JobResult:
        path, scratch = self._mirror.path_of(errand.copy.name), self._mirror.scratch_of(errand.copy.name)
        scratch.mkdir(parents=True, exist_ok=True)
        for name, content in errand.scratch.items():
            (scratch / name).write_bytes(content)
        job = _moved(errand.job, path, scratch)
        if errand.setup:
            setup = _moved(replace(errand.job, argv=errand.setup, stdin="", out_of_reach=False), path, scratch)
            result = await self._unless_cancelled(setup, lambda printed: spool.feed(Printed(printed.data, False)))
            if not result.exit.ok and not job.launcher:  # an agent may be the cure
                return result
        job = await asyncio.to_thread(launched, job, self._repo, scratch, self._is_fenced)
        return await self._unless_cancelled(job, spool.feed)

    async def _unless_cancelled(self, job: Job, emit: Callable[[Printed], None]) -> JobResult:
        if job.id in self._cancelled:
            return JobResult(job.id, process.Exit(-signal.SIGTERM))
        result = await self._executor.run(job, emit)
        return replace(result, exit=replace(result.exit, tail=""))  # the output has it, with secrets hidden

    async def _takings(self, copy: CopySpec, since: WorktreeState) -> Takings:
        path = self._mirror.path_of(copy.name)

        def stays(name: str) -> bool:
            if name in copy.staying or name in since.files:
                return name in copy.staying
            if stand_ins.can_be_made_again(path, name, self._caches):
                return True
            return not copy.branch and any(itertools.islice((path / name).rglob("*"), _MOST_FROM_A_LANE, None))

        now, staying = await state.read(self._repo, path, copy.branch, stays)
        if stand_ins.directory(path, stand_ins.BUILDS).exists():
            staying.append(stand_ins.BUILDS)
        marks = await asyncio.to_thread(stand_ins.marks_for, path, staying)
        return Takings(await parcel.wrap(self._repo, path, since, now, {since.head, since.tip}), marks)


@contextlib.contextmanager
def _put_back(files: list[Path]) -> Iterator[None]:
    saved = {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in files}
    yield
    for file, (content, written) in saved.items():
        if file.is_dir():  # as after `git init`
            shutil.rmtree(file)
        if not file.exists() or file.read_bytes() != content:
            file.write_bytes(content)
            os.utime(file, ns=(written, written))  # git trusts an index's entries by this time


def _moved(job: Job, worktree: Path, scratch: Path) -> Job:
    """With this machine's paths for the user's."""

    def here(text: str) -> str:
        text = text.replace(job.launcher.scratch, str(scratch)) if job.launcher else text
        return text.replace(job.worktree, str(worktree))

    env = {name: here(value) for name, value in job.env.items()}
    return replace(job, argv=tuple(map(here, job.argv)), worktree=str(worktree), env=env, stdin=here(job.stdin))
