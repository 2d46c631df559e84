"""Saving a worktree's files that are in no commit. Only those that are known to be made again may go with it."""

import asyncio
import filecmp
import os
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

from frontier.git import worktrees
from frontier.git.repo import Repo
from frontier.model.facts import Recorder, SetAside
from frontier.workspace import loose_files, names
from frontier.workspace.files import within
from frontier.workspace.worktree import Worktree

_MOST_NAMED = 100


async def made_again(repo: Repo, worktree: Worktree, lane: Path, caches: Collection[str]) -> tuple[str, ...]:
    """Return the files that a lane has made with the same content, and the directories in `caches` that it has too."""
    brought = worktree.opened.brought if worktree.opened else ()
    tested = await worktrees.head(repo, lane)

    def is_made_in_lane(path: str) -> bool:
        is_same = not within(path, brought) and _is_same(worktree.path / path, lane / path)
        return is_same and not repo.objects.entry(tested, path)

    found = []
    for entry in await loose_files.entries(repo, worktree.path):
        if within(entry, brought) or not os.path.lexists(lane / entry):
            continue
        if entry in caches or (entry.endswith("/") and f"{Path(entry).name}/" in caches):
            found.append(entry)
        else:
            found += filter(is_made_in_lane, loose_files.files_in(worktree.path, entry))
    return tuple(found)


async def save_the_rest(
    repo: Repo, worktree: Worktree, disposable: Collection[str], folder: Path, record: Recorder
) -> None:
    """Set aside each file that is in no commit, unless it is disposable, or as `setup` or `copy` made it."""
    root = worktree.path
    known = set(disposable)
    entries = [entry for entry in await loose_files.entries(repo, root) if entry not in known]
    stamps = await asyncio.to_thread(loose_files.stamps, root, entries) if entries else {}
    from_setup = loose_files.setup_output(root)

    def is_made_again(path: str) -> bool:
        if path in known or from_setup.get(path) == stamps[path] or worktree.is_as_set_up(path):
            return True
        return _is_same(root / path, repo.root / path)  # as a copy is that nobody has edited

    move(worktree, [path for path in stamps if not is_made_again(path)], folder, record)


def move(worktree: Worktree, paths: Sequence[str], folder: Path, record: Recorder) -> None:
    """Move these files of a worktree into a new directory in `folder`."""
    if not paths:
        return
    target = next(folder / name for name in names.choices(worktree.path.name) if not (folder / name).exists())
    folder.mkdir(mode=0o700, exist_ok=True)  # an edited copy may hold secrets
    record(SetAside(worktree.place.ticket, str(target), tuple(paths[:_MOST_NAMED]), len(paths)))
    for path in paths:
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(worktree.path / path, target / path)


def _is_same(one: Path, other: Path) -> bool:
    if one.is_symlink():
        return other.is_symlink() and os.readlink(other) == os.readlink(one)
    return one.is_file() and other.is_file() and filecmp.cmp(one, other, shallow=False)
