"""A worktree's files that are in no commit. Only those that are made again may go with it."""

import filecmp
import os
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

from frontier.execute.builds import is_stand_in
from frontier.git import worktrees
from frontier.git.repo import Repo
from frontier.model.facts import Recorder, SetAside
from frontier.workspace import names
from frontier.workspace.files import Files, within
from frontier.workspace.worktree import Worktree

_CACHE_TAG = "CACHEDIR.TAG"  # by which a tool says that a directory can be made again
_MOST_NAMED = 100


async def made_again(files: Files, worktree: Worktree, lane: Path, caches: Collection[str]) -> tuple[str, ...]:
    """Those that `setup` and the check have made in the lane too. A directory stands for all that is in it."""
    brought = worktree.opened.brought if worktree.opened else ()
    tested = await worktrees.head(files.repo, lane)

    def is_made_in_lane(path: str) -> bool:
        is_there = os.path.lexists(lane / path) and not within(path, brought)
        return is_there and not files.repo.objects.entry(tested, path)

    found = []
    for entry in await _loose(files.repo, worktree.path):
        if within(entry, brought) or entry in worktree.made or not os.path.lexists(lane / entry):
            continue
        if f"{Path(entry).name}/" in caches or entry in caches:
            found.append(entry)
            continue
        inside = list(_files_in(files, worktree.path, entry))
        shared = list(filter(is_made_in_lane, inside))
        found += [entry] if shared == inside else shared
    return tuple(found)


async def move(repo: Repo, worktree: Worktree, disposable: Collection[str], folder: Path, record: Recorder) -> None:
    """Move the others into a new directory in `folder`."""
    files = Files(repo)
    known = set(disposable)
    entries = (entry for entry in await _loose(repo, worktree.path) if entry not in known)
    paths = [path for entry in entries for path in _files_in(files, worktree.path, entry) if path not in known]
    paths = [path for path in paths if not worktree.is_as_set_up(path) and not _is_in_checkout(repo, worktree, path)]
    if not paths:
        return
    target = next(folder / name for name in names.choices(worktree.path.name) if not (folder / name).exists())
    folder.mkdir(mode=0o700, exist_ok=True)  # an edited copy may hold secrets
    record(SetAside(worktree.place.ticket, str(target), tuple(paths[:_MOST_NAMED]), len(paths)))
    for path in paths:
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(worktree.path / path, target / path)


async def _loose(repo: Repo, root: Path) -> list[str]:
    """What is untracked, in its submodules too, and the edits that skip-worktree or assume-unchanged hides from git."""
    found = []
    passed_over = {}
    for row in await repo.names("ls-files", "-z", "-v", "--stage", "--others", "--directory", cwd=root):
        if row[0] == "?":
            found.append(row[2:])
            continue
        fields, _, path = row.partition("\t")
        tag, mode, id, _ = fields.split(" ")
        if mode == "160000" and (root / path / ".git").exists():
            found += [f"{path}/{entry}" for entry in await _loose(repo, root / path)]
        elif tag == "S" or tag.islower():
            passed_over[path] = id
    now = await worktrees.hash_files(repo, root, passed_over)
    return found + [path for path, id in now.items() if id != passed_over[path]]


def _is_cache(directory: Path) -> bool:
    return (directory / _CACHE_TAG).exists() or is_stand_in(directory)


def _files_in(files: Files, root: Path, entry: str) -> Iterator[str]:
    """Those in or at an untracked path, less installed dependencies and tools' caches."""
    path = root / entry
    if path.is_symlink() or path.is_file() or path.name == ".git":  # a repository needs its empty directories too
        if not files.is_dependency(root, entry):
            yield entry
    elif path.is_dir() and not _is_cache(path) and not files.is_dependency(root, f"{entry}/any"):
        for name in sorted(os.listdir(path)):
            yield from _files_in(files, root, f"{entry.removesuffix('/')}/{name}")


def _is_in_checkout(repo: Repo, worktree: Worktree, path: str) -> bool:
    """As a copy is that nobody has edited."""
    copy, source = worktree.path / path, repo.root / path
    if copy.is_symlink():
        return source.is_symlink() and os.readlink(source) == os.readlink(copy)
    return source.is_file() and filecmp.cmp(source, copy)
