"""Lanes: worktrees that are reused, so that installs and caches stay warm, and that hold nobody's work."""

import asyncio
import contextlib
import os
import shutil
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from pathlib import Path

from frontier.config import Config
from frontier.errors import GitError
from frontier.execute.builds import edited_since, outline
from frontier.execute.environment import build_directory
from frontier.git import git_dirs, worktrees
from frontier.git.objects import Change, is_link, is_submodule
from frontier.git.repo import Repo
from frontier.model import project_files
from frontier.model.facts import LaneOpening, Recorder
from frontier.text import names_file
from frontier.workspace import copies, names, setup_inputs
from frontier.workspace.files import Files


class Lane:
    """One step at a time has it. Its worktree is made when it is first reset."""

    def __init__(self, number: int, files: Files, config: Config, record: Recorder) -> None:
        self.slot = config.jobs + number  # for $FRONTIER_SLOT, after the workers' numbers
        self._path: Path | None = None
        self._repo = files.repo
        self.files = files
        self._config = config
        self._record = record
        self._names = names.choices(f"lane-{number}")
        self._usable = False
        self._installed: tuple[str, ...] | None = None  # what `setup` made; None until it has run here
        self._may_skip_setup = bool(config.setup_inputs)
        self._built_from = ""  # the commit that last ran here, if anything that it made may be left
        self._trusted = True  # nothing but accepted code has run here
        self._disturbed = False  # an agent has changed what is installed here
        self._visited = False  # an agent has been here since the last reset

    @property
    def path(self) -> Path:
        assert self._path, "a lane is reset before it is used"
        return self._path

    @property
    def is_made(self) -> bool:
        return self._path is not None

    @property
    def is_set_up(self) -> bool:
        return not self._config.setup or self._installed is not None

    def distrust(self) -> None:
        """Code that is not accepted is about to run here."""
        self._trusted = False

    def trust(self) -> None:
        """That code has been accepted."""
        self._trusted = True

    async def reset(self, commit: str) -> None:
        """Make it hold `commit`, and nothing that could change a result."""
        usable = self._usable
        self._usable = False  # in case this is cancelled half-way
        warm = self._trusted and not self._disturbed
        if not usable or not warm:
            self._installed = None
        self._trusted = True
        self._disturbed = False
        self._visited = False
        if not usable or not await self._wipe(commit, warm):
            await self._make(commit)
        if self.files.hooks or self.files.hook_scripts:
            await self.bring()
        self._usable = True

    async def _wipe(self, commit: str, warm: bool) -> bool:
        try:
            await worktrees.switch(self._repo, self.path, commit)
            await self._clean(warm)
            await worktrees.fill_submodules(self._repo, self.path, self._repo.root)
        except (GitError, OSError):
            return False
        return True

    async def _clean(self, warm: bool) -> None:
        keep = [*self._config.caches, *worktrees.patterns_for(self._installed or ())] if warm else []
        builds = build_directory(self.path)
        if not warm and builds.exists():
            await asyncio.to_thread(shutil.rmtree, builds)
        found = await worktrees.untracked(self._repo, self.path)
        if found:
            await worktrees.clean(self._repo, self.path, keep)
        await worktrees.clean_submodules(self._repo, self.path)
        is_empty = not builds.exists() and not any(os.path.lexists(self.path / path) for path in found)
        if is_empty and not (self._may_skip_setup and self._installed is not None):  # or `setup` would be skipped
            self._built_from = ""

    async def make_cold(self) -> None:
        """Delete all that an earlier `setup` or check has left."""
        await self._clean(warm=False)
        self._built_from = ""
        self._installed = None

    async def _make(self, commit: str) -> None:
        paths = (self._repo.worktrees_dir / name for name in self._names)
        self._path = next(path for path in paths if not os.path.lexists(path))
        self._installed = None
        self._built_from = ""
        self._record(LaneOpening(str(self.path)))
        await worktrees.add(self._repo, self.path, commit)

    async def bring(self, feature_files: Iterable[Path] = ()) -> None:
        await copies.bring(self.files, self.path, feature_files)

    async def expect_build(self) -> bool:
        """The project's code is about to run on the commit that it holds. Returns whether it is cold."""
        commit = await worktrees.head(self._repo, self.path)
        if self._built_from and self._could_mislead(commit):
            await self.make_cold()
            await self.bring()  # the hooks may be among the copies
        cold = not self._built_from
        self._built_from = commit
        return cold

    async def set_up(self, feature_files: Iterable[Path], run_setup: Callable[[], Awaitable[None]]) -> bool:
        """Bring the copies and run `setup`, for the commit that it holds. Returns whether it began cold."""
        cold = await self.expect_build()
        await self.bring(feature_files)
        # A change to one of the `setup_inputs` has made it cold, so what is still installed is up to date.
        is_up_to_date = self._may_skip_setup and self._installed is not None
        if self._config.setup and not is_up_to_date:
            before = await self._times_of_tracked() if self._may_skip_setup else {}
            await run_setup()
            if before and await self._times_of_tracked() != before:  # the next reset would undo what it wrote
                self._may_skip_setup = False
            if self._installed is None:
                self._installed = tuple(filter(self._is_kept, await worktrees.untracked(self._repo, self.path)))
        return cold

    async def _times_of_tracked(self) -> dict[str, int]:
        paths = await self._repo.names("ls-files", "-z", cwd=self.path)
        return await asyncio.to_thread(_times, self.path, paths)

    def _is_kept(self, made: str) -> bool:
        """Where `setup` is repeated, only whole directories: a generated file among the sources must be made again."""
        if "__pycache__" in made:
            return False
        return made.endswith("/") or (self._may_skip_setup and not self.files.is_copy(made))

    def _could_mislead(self, commit: str) -> bool:
        """Installers and build tools add and replace, but seldom delete what is no longer asked for."""
        commands = f"{self._config.setup}\n{self._config.check}"
        for change in self._repo.objects.changes(self._built_from, commit):
            if (
                _takes_a_file_away(change)
                or project_files.shapes_build(change.path)
                or names_file(commands, change.path)
            ):
                return True
            if self._config.setup_inputs and setup_inputs.any_among(self._config.setup_inputs, [change.path]):
                return True
        return False

    @contextlib.asynccontextmanager
    async def lent_to_agent(self, commit: str) -> AsyncIterator[None]:
        """What the agent edits, installs or hides from git must not reach the next one here."""
        installed = self._installed or ()
        if self._visited:
            await worktrees.switch(self._repo, self.path, commit)
            await worktrees.clean(self._repo, self.path, worktrees.patterns_for(installed), ignored_too=False)
            await self.bring()
        self._visited = True
        index = git_dirs.git_dir(self.path) / "index"
        content = index.read_bytes()
        written = index.stat().st_mtime_ns
        kept = [self.path / name for name in {*self._config.caches, *installed} if (self.path / name).is_dir()]
        if build_directory(self.path).exists():
            kept.append(build_directory(self.path))
        before = await asyncio.to_thread(outline, kept) if kept else set()
        began = time.time_ns()
        try:
            yield
        finally:
            if not index.exists() or index.read_bytes() != content:
                index.write_bytes(content)
                os.utime(index, ns=(written, written))  # git trusts its entries by this time
        if kept and await asyncio.to_thread(outline, kept) != before:
            self._disturbed = True
        if installed and not self._disturbed:
            self._disturbed = await asyncio.to_thread(edited_since, [self.path / name for name in installed], began)


async def remove(repo: Repo, lanes: Iterable[str]) -> dict[Path, GitError | OSError]:
    """Returns those that are left, and why."""
    left: dict[Path, GitError | OSError] = {}

    async def remove_one(path: Path) -> None:
        try:
            await worktrees.remove(repo, path)
        except (GitError, OSError) as error:
            left[path] = error

    # A ledger that was carried to another clone names paths that are not this repository's.
    await asyncio.gather(*(remove_one(path) for path in map(Path, lanes) if repo.is_frontiers(path)))
    return left


def _takes_a_file_away(change: Change) -> bool:
    if not change.old or not change.new:
        return not change.new
    return is_link(change.old) != is_link(change.new) or is_submodule(change.old) != is_submodule(change.new)


def _times(root: Path, paths: Iterable[str]) -> dict[str, int]:
    found = {}
    for path in paths:
        with contextlib.suppress(OSError):
            found[path] = os.lstat(os.path.join(root, path)).st_mtime_ns
    return found
