"""Lanes: worktrees in which one candidate after another is merged and tested, and which hold nobody's work.

A candidate is tested as in a fresh clone, but for what the user has declared safe to keep: the `caches`, and what
`setup` made for as long as its `setup_inputs` are unchanged.
"""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from frontier.config import Config, Setup
from frontier.errors import GitError
from frontier.git import git_dirs, trash, worktrees
from frontier.git.repo import Repo
from frontier.jobs import file_stamps
from frontier.jobs.environment import build_directory
from frontier.model.facts import LanePlanned, Recorder
from frontier.workspace import copies, names, patterns
from frontier.workspace.path_policy import PathPolicy, is_within


@dataclass(frozen=True)
class _Install:
    """What `setup` made in a lane."""

    setup: Setup
    commit: str
    paths: tuple[str, ...]  # a directory ends in "/"
    stamps: file_stamps.Stamps | None  # None if `setup` must run again for each commit


class Lane:
    """A worktree for testing candidates, which one step has at a time. The first `reset` makes it on disk."""

    def __init__(
        self, number: int, files: PathPolicy, config: Config, claims: names.NameClaims, record: Recorder
    ) -> None:
        self.slot = config.jobs + number  # after the workers' numbers
        self._path: Path | None = None
        self._repo = files.repo
        self.files = files
        self._caches = config.caches
        self._claims = claims
        self._record = record
        self._names = names.numbered_names(f"lane-{number}")
        self._usable = False
        self._install: _Install | None = None
        self._had_agent = False  # since the last reset

    @property
    def path(self) -> Path:
        assert self._path, "a lane is reset before it is used"
        return self._path

    @property
    def is_set_up(self) -> bool:
        """Whether the lane has what `setup` made for some commit, which is enough for a hook."""
        return self._install is not None

    async def reset(self, commit: str) -> None:
        """Check out `commit`. The caches stay, and so does the last install until `set_up` has looked at it."""
        usable = self._usable
        self._usable = False  # in case this is cancelled half-way
        self._had_agent = False
        if not usable or not await self._try_switch(commit):
            await self._make_worktree(commit)
        if self.files.hooks_path or self.files.hook_scripts:
            await self.copy_files()
        self._usable = True

    async def _try_switch(self, commit: str) -> bool:
        """Reuse the existing worktree for a commit, and return whether that worked."""
        try:
            await worktrees.switch(self._repo, self.path, commit)
            await self._clean(self._caches)
            await worktrees.update_submodules(self._repo, self.path, self._repo.root)
        except (GitError, OSError):
            return False
        return True

    async def _make_worktree(self, commit: str) -> None:
        """Make a new worktree at a commit, under a name that is free."""
        paths = (self._repo.worktrees_dir / name for name in self._names)
        self._path = next(path for path in paths if not os.path.lexists(path) and self._claims.take(str(path)))
        self._install = None
        self._record(LanePlanned(str(self.path)))
        await worktrees.add(self._repo, self.path, commit)

    async def _clean(self, caches: tuple[str, ...]) -> bool:
        """Delete all that is untracked but these caches and the install, and return whether anything is left."""
        builds = build_directory(self.path)
        if builds.exists() and not caches and not self._install:
            await trash.delete(self._repo, [builds])
        untracked = await worktrees.list_untracked(self._repo, self.path)
        if untracked:
            installed = worktrees.to_exclude_patterns(self._install.paths if self._install else ())
            await self._delete_untracked(untracked, [*caches, *installed])
        await worktrees.clean_submodules(self._repo, self.path)
        return builds.exists() or any(os.path.lexists(self.path / path) for path in untracked)

    async def _delete_untracked(self, untracked: list[str], keep: list[str]) -> None:
        """Delete the lane's untracked paths, but for what matches the `keep` patterns."""
        if not keep and trash.discard(self._repo, self.path, untracked):
            return
        try:
            await worktrees.clean(self._repo, self.path, keep)
        except GitError:  # some tools leave directories that cannot be written
            await worktrees.make_writable(self._repo, self.path)
            await worktrees.clean(self._repo, self.path, keep)

    async def make_cold(self) -> None:
        """Delete all that is untracked, including the caches and the install."""
        self._install = None
        await self._clean(caches=())

    async def copy_files(self, feature_files: Iterable[Path] = ()) -> None:
        """Copy the declared copies, and the feature's ignored files, from the checkout into the lane."""
        await copies.copy_to_lane(self.files, self.path, feature_files)

    async def set_up(
        self, setup: Setup, feature_files: Iterable[Path], run_setup: Callable[[], Awaitable[None]]
    ) -> bool:
        """Clean the lane, bring the copies, and run `setup` unless the last install will do.

        Return whether the lane is cold, with nothing kept from before.
        """
        feature_files = list(feature_files)
        commit = await worktrees.read_head(self._repo, self.path)
        install, self._install = self._install, None
        if install and await self._try_reuse_install(install, setup, commit):
            self._install = install
        has_kept = await self._clean(self._caches) or self._install is not None
        await self.copy_files(feature_files)
        if setup.script and not self._install:
            tracked = await self._list_tracked_files() if setup.inputs else []
            before = await asyncio.to_thread(file_stamps.read, tracked)
            await run_setup()
            copied = copies.list_paths(self.files, feature_files)
            made = tuple(
                path for path in await worktrees.list_untracked(self._repo, self.path) if not is_within(path, copied)
            )
            # The next reset would undo a write to a tracked file, or inside a submodule.
            is_reusable = setup.inputs and await asyncio.to_thread(file_stamps.read, tracked) == before
            stamps = await asyncio.to_thread(self._stamp_install, made) if is_reusable else None
            self._install = _Install(setup, commit, made, stamps)
        return not has_kept

    async def _list_tracked_files(self) -> list[Path]:
        return [self.path / path for path in await self._repo.run_fields("ls-files", "-z", cwd=self.path)]

    def _stamp_install(self, paths: Iterable[str]) -> file_stamps.Stamps:
        return file_stamps.read([build_directory(self.path), *(self.path / path for path in paths)])

    async def _try_reuse_install(self, install: _Install, setup: Setup, commit: str) -> bool:
        """Delete later additions to an install, and return whether it is then what `setup` would make for a commit."""
        if install.stamps is None or install.setup != setup:
            return False
        changed = self._repo.objects.changed_paths(install.commit, commit)
        if patterns.match_any(setup.inputs, changed) or any(is_within(path, install.paths) for path in changed):
            return False
        now = await asyncio.to_thread(self._stamp_install, install.paths)
        if not all(self._is_cache(Path(path)) for path, _ in install.stamps.items() - now.items()):
            return False
        added = {Path(path) for path in now.keys() - install.stamps.keys()}
        outermost = [path for path in added if path.parent not in added and not self._is_cache(path)]
        return not await trash.delete(self._repo, outermost)

    def _is_cache(self, path: Path) -> bool:
        if path.is_relative_to(build_directory(self.path)):
            return bool(self._caches)
        return patterns.match_any(self._caches, [f"{path.relative_to(self.path)}{'/' if path.is_dir() else ''}"])

    @contextlib.asynccontextmanager
    async def lend_to_agent(self, commit: str) -> AsyncIterator[None]:
        """Let an agent use the lane at `commit`. What it edits or hides from git does not reach the next agent."""
        if self._had_agent:
            await worktrees.switch(self._repo, self.path, commit)
            installed = worktrees.to_exclude_patterns(self._install.paths if self._install else ())
            await worktrees.clean(self._repo, self.path, installed, ignored_too=False)
            await self.copy_files()
        self._had_agent = True
        index = git_dirs.git_dir(self.path) / "index"
        content = index.read_bytes()
        written = index.stat().st_mtime_ns
        try:
            yield
        finally:
            if not index.exists() or index.read_bytes() != content:
                index.write_bytes(content)
                os.utime(index, ns=(written, written))  # git trusts its entries by this time


async def remove(repo: Repo, lanes: Iterable[str]) -> dict[Path, GitError | OSError]:
    """Move these lanes to the trash, and return the error for each one that is left."""
    errors: dict[Path, GitError | OSError] = {}

    async def remove_one(path: Path) -> None:
        try:
            await worktrees.move_to_trash(repo, path)
        except (GitError, OSError) as error:
            errors[path] = error

    # A ledger that was carried to another clone names paths that are not this repository's.
    await asyncio.gather(*(remove_one(path) for path in map(Path, lanes) if repo.owns_worktree(path)))
    return errors
