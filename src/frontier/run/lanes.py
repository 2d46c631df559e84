"""Lanes: worktrees that are reused, so that installs and caches stay warm, and that hold nobody's work."""

import asyncio
import contextlib
import itertools
import os
import re
from collections.abc import AsyncIterator, Iterable, Iterator
from pathlib import Path

from frontier.errors import GitError
from frontier.git import worktrees
from frontier.git.repo import Repo
from frontier.ledger import records
from frontier.ledger.storage import Ledger
from frontier.run.context import Lane, Run
from frontier.run.jobs import Site, command
from frontier.schedule.messages import Advance, Notice


async def reset(run: Run, number: int, commit: str) -> Lane:
    """The lane, holding `commit` and nothing that could change a result. It is made if need be."""
    lane = run.lanes.pop(number, None)  # out of the table, in case this is cancelled half-way
    if not (lane and await _wiped(run, lane, commit)):
        taken = set(run.history.lanes)
        lane = Lane(next(p for p in _paths(run.repo, f"lane-{number}") if not p.exists() and str(p) not in taken))
        run.ledger.append(records.Opening("", str(lane.path)))
        await worktrees.add(run.repo, lane.path, commit)
    if run.files.hooks:
        await bring(run, lane.path, [], refresh=True)
    return run.lanes.setdefault(number, lane)


async def reset_for_hooks(run: Run, step: Advance, commit: str) -> Lane:
    """Like `reset`, for making a commit there: hooks often run tools that `setup` installs."""
    lane = await reset(run, step.lane, commit)
    if run.repo.has_hooks and run.config.setup and lane.installed is None:
        await furnish(run, lane, Site(lane.path, run.slot(step.lane), step.ticket, run.assignments[step.ticket]), [])
    return lane


async def _wiped(run: Run, lane: Lane, commit: str) -> bool:
    warm = lane.trusted and not lane.disturbed
    lane.installed = lane.installed if warm else None
    lane.trusted, lane.disturbed, lane.visited = True, False, False
    keep = (*run.config.caches, *_patterns(lane.installed or ())) if warm else ()
    try:
        await worktrees.switch(run.repo, lane.path, commit)
        await worktrees.clean(run.repo, lane.path, keep)
        await worktrees.fill_submodules(run.repo, lane.path, run.repo.root)
    except (GitError, OSError):
        return False
    return True


@contextlib.asynccontextmanager
async def lent(run: Run, number: int, commit: str) -> AsyncIterator[None]:
    """While an agent has the lane. What it edits, installs or hides from git must not reach the next one there."""
    lane = run.lanes[number]
    if lane.visited:
        await worktrees.switch(run.repo, lane.path, commit)
        await worktrees.clean(run.repo, lane.path, _patterns(lane.installed or ()), ignored_too=False)
        await bring(run, lane.path, [], refresh=True)
    lane.visited = True
    index = worktrees.git_dir(lane.path) / "index"
    content, written = index.read_bytes(), index.stat().st_mtime_ns
    kept = [path for name in {*run.config.caches, *(lane.installed or ())} if (path := lane.path / name).is_dir()]
    before = await asyncio.to_thread(_outline, kept) if kept else set()
    try:
        yield
    finally:
        if not index.exists() or index.read_bytes() != content:
            index.write_bytes(content)
            os.utime(index, ns=(written, written))  # git trusts its entries by this time
    lane.disturbed |= bool(kept) and await asyncio.to_thread(_outline, kept) != before


def _patterns(paths: Iterable[str]) -> list[str]:
    return ["/" + re.sub(r"([][*?\\])", r"\\\1", path) for path in paths]


def _outline(directories: list[Path]) -> set[tuple[str, int]]:
    """Deep enough to show each package in a node_modules or a virtual environment, and blind to tools' caches."""
    found: set[tuple[str, int]] = set()
    level = list(map(str, directories))
    for _ in range(4):
        entries: list[os.DirEntry[str]] = []
        for directory in level:
            with contextlib.suppress(OSError), os.scandir(directory) as listing:
                entries += (entry for entry in listing if not entry.name.startswith((".", "__pycache__")))
        found.update((entry.path, entry.inode()) for entry in entries)
        level = [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
    return found


async def furnish(run: Run, lane: Lane, site: Site, feature_files: list[Path]) -> None:
    """Bring the copies and run `setup`, noting what it installs so that the next reset keeps that."""
    await bring(run, lane.path, feature_files, refresh=True)
    if run.config.setup:
        await command(run, site, run.config.setup)
        if lane.installed is None:
            made = await run.repo.names("ls-files", "-z", "--others", "--directory", cwd=lane.path)
            # Only whole directories: a generated file among the sources must be generated again.
            lane.installed = tuple(path for path in made if path.endswith("/") and "__pycache__" not in path)


async def bring(run: Run, path: Path, feature_files: list[Path], refresh: bool) -> None:
    if run.files.copies or run.files.ignored:
        await asyncio.to_thread(run.files.bring, path, feature_files, refresh)


async def remove_all(repo: Repo, ledger: Ledger) -> None:
    # A ledger that was carried to another clone names paths that are not this repository's.
    if ledger.history.lanes:
        paths = [path for path in map(Path, ledger.history.lanes) if path.parent == repo.worktrees_dir]
        await asyncio.gather(*(worktrees.remove(repo, path) for path in paths))
        ledger.append(records.Removed(""))
    for path in await worktrees.empty_trash(repo):
        if not ledger.history.ended:
            ledger.append(Notice(f"{path} holds files that you cannot delete. It is not needed: remove it as root."))
    with contextlib.suppress(OSError):
        repo.worktrees_dir.rmdir()  # if empty


def names(name: str) -> Iterator[str]:
    """What to call a thing, if the names before are somebody else's."""
    return itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2)))


def _paths(repo: Repo, name: str) -> Iterator[Path]:
    return (repo.worktrees_dir / choice for choice in names(name))
