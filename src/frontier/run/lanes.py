"""Lanes: worktrees that are reused, so that installs and caches stay warm, and that hold nobody's work."""

import asyncio
import contextlib
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from frontier.errors import GitError
from frontier.git import worktrees
from frontier.git.repo import Repo
from frontier.ledger import records
from frontier.ledger.storage import Ledger
from frontier.run.context import Lane, Run
from frontier.run.jobs import Site, command


async def reset(run: Run, number: int, commit: str) -> Lane:
    """The lane, holding `commit` and nothing that could change a result. It is made if need be."""
    if lane := run.lanes.pop(number, None):  # out of the table, in case this is cancelled half-way
        if not lane.trusted:
            lane.installed = None
        keep = (*run.config.caches, *(lane.installed or ())) if lane.trusted else ()
        with contextlib.suppress(GitError, OSError):
            await worktrees.switch(run.repo, lane.path, commit)
            await worktrees.clean(run.repo, lane.path, keep)
            await worktrees.fill_submodules(run.repo, lane.path, run.repo.root)
            lane.trusted = True
            return run.lanes.setdefault(number, lane)
    taken = set(run.history.lanes)
    path = next(p for p in _paths(run.repo, f"lane-{number}") if not p.exists() and str(p) not in taken)
    run.ledger.append(records.Opening("", str(path)))
    await worktrees.add(run.repo, path, commit)
    return run.lanes.setdefault(number, Lane(path))


async def furnish(run: Run, lane: Lane, site: Site, feature_files: list[Path]) -> None:
    """Bring the copies and run `setup`, noting what it installs so that the next reset keeps that."""
    await bring(run, lane.path, feature_files, refresh=True)
    if run.config.setup:
        await command(run, site, run.config.setup)
        if lane.installed is None:
            made = await run.repo.names("ls-files", "-z", "--others", "--directory", cwd=lane.path)
            # Only whole directories: a generated file among the sources must be generated again.
            directories = (path for path in made if path.endswith("/") and "__pycache__" not in path)
            lane.installed = tuple("/" + re.sub(r"([][*?\\])", r"\\\1", path) for path in directories)


async def bring(run: Run, path: Path, feature_files: list[Path], refresh: bool) -> None:
    if run.files.copies or run.files.ignored:
        await asyncio.to_thread(run.files.bring, path, feature_files, refresh)


async def remove_all(repo: Repo, ledger: Ledger) -> None:
    # A ledger that was carried to another clone names paths that are not this repository's.
    if ledger.history.lanes:
        paths = [path for path in map(Path, ledger.history.lanes) if path.parent == repo.worktrees_dir]
        await asyncio.gather(*(worktrees.remove(repo, path) for path in paths))
        ledger.append(records.Removed(""))
    with contextlib.suppress(OSError):
        repo.worktrees_dir.rmdir()  # if empty


def names(name: str) -> Iterator[str]:
    """What to call a thing, if the names before are somebody else's."""
    return itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2)))


def _paths(repo: Repo, name: str) -> Iterator[Path]:
    return (repo.worktrees_dir / choice for choice in names(name))
