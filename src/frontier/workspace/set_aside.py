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
from frontier.workspace import names, patterns, uncommitted_files
from frontier.workspace.path_policy import is_within
from frontier.workspace.worktree import Worktree

_MAX_NAMED_PATHS = 100  # in one record of the ledger


async def find_disposable(repo: Repo, worktree: Worktree, lane: Path, caches: tuple[str, ...]) -> tuple[str, ...]:
    """Return the files that a lane has made with the same content, and the directories in `caches` that it has too."""
    copied = worktree.setup.brought if worktree.setup else ()
    tested = await worktrees.read_head(repo, lane)

    def is_made_in_lane(path: str) -> bool:
        is_same = not is_within(path, copied) and _has_same_content(worktree.path / path, lane / path)
        return is_same and not repo.objects.entry(tested, path)

    disposable = []
    for entry in await uncommitted_files.list_entries(repo, worktree.path):
        if is_within(entry, copied) or not os.path.lexists(lane / entry):
            continue
        if patterns.match_any(caches, [entry]):
            disposable.append(entry)
        else:
            disposable += filter(is_made_in_lane, uncommitted_files.walk_entry(worktree.path, entry))
    return tuple(disposable)


async def save_uncommitted_files(
    repo: Repo, worktree: Worktree, disposable: Collection[str], folder: Path, record: Recorder
) -> None:
    """Set aside each file that is in no commit, unless it is disposable, or as `setup` or `copy` made it."""
    root = worktree.path
    known = set(disposable)
    entries = [entry for entry in await uncommitted_files.list_entries(repo, root) if entry not in known]
    stamps = await asyncio.to_thread(uncommitted_files.read_stamps, root, entries) if entries else {}
    from_setup = uncommitted_files.read_setup_output(root)

    def is_made_again(path: str) -> bool:
        if path in known or from_setup.get(path) == stamps[path] or worktree.is_unchanged_since_setup(path):
            return True
        return _has_same_content(root / path, repo.root / path)  # a copy that nobody has edited

    move_files(worktree, [path for path in stamps if not is_made_again(path)], folder, record)


def move_files(worktree: Worktree, paths: Sequence[str], folder: Path, record: Recorder) -> None:
    """Move these files of a worktree into a new directory in `folder`."""
    if not paths:
        return
    target = next(folder / name for name in names.numbered_names(worktree.path.name) if not (folder / name).exists())
    folder.mkdir(mode=0o700, exist_ok=True)  # an edited copy may hold secrets
    record(SetAside(worktree.planned.ticket, str(target), tuple(paths[:_MAX_NAMED_PATHS]), len(paths)))
    for path in paths:
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(worktree.path / path, target / path)


def _has_same_content(one: Path, other: Path) -> bool:
    """Return whether two paths are files with the same content, or links with the same target."""
    if one.is_symlink():
        return other.is_symlink() and os.readlink(other) == os.readlink(one)
    return one.is_file() and other.is_file() and filecmp.cmp(one, other, shallow=False)
