"""Files that git would not check out, and that a worktree gets from the user's checkout instead."""

import asyncio
import os
import posixpath
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from frontier.git.objects import Change, entry_id, hash_file
from frontier.git.repo import Repo
from frontier.workspace.path_policy import PathPolicy, is_within

_INCLUDE_FILE = ".worktreeinclude"
_MIN_SECRET_BYTES = 8
_LIST_MATCHES = ("ls-files", "-z", "--others", "--ignored", "--directory")


async def find(repo: Repo, patterns: Iterable[str]) -> tuple[str, ...]:
    """Return the untracked paths that `copy` names from the root, and the ignored ones in .worktreeinclude."""
    copies = await _list_matching(repo, [f"/{pattern}" for pattern in patterns])
    if (repo.root / _INCLUDE_FILE).is_file():
        lines = (repo.root / _INCLUDE_FILE).read_text(encoding="utf-8-sig", errors="replace").splitlines()
        ignored = await repo.run_fields(*_LIST_MATCHES, "--exclude-standard")
        matches = await _list_matching(repo, [line.rstrip() for line in lines if line and not line.startswith("#")])
        copies += [path for path in matches if is_within(path, ignored)]
        copies += [path for path in ignored if is_within(path, matches)]
    return tuple(dict.fromkeys(copies))


async def _list_matching(repo: Repo, patterns: list[str]) -> list[str]:
    """Return the checkout's untracked paths that match these exclude patterns."""
    if not patterns:
        return []
    paths = await repo.run_fields(*_LIST_MATCHES, *(f"--exclude={pattern}" for pattern in patterns))
    # git also lists a directory in which everything matches. Naming what is in it keeps a new sibling committable.
    followers = zip(paths, [*paths[1:], ""], strict=False)
    return [path for path, following in followers if not (path.endswith("/") and is_within(following, [path]))]


def list_paths(files: PathPolicy, feature_files: Iterable[Path]) -> tuple[str, ...]:
    """Return the paths to copy into a worktree: the declared copies, and the feature's files that git ignores."""
    return (*files.copies, *(path for path in map(files.relative, feature_files) if files.is_ignored(path)))


async def copy_to_lane(files: PathPolicy, lane: Path, feature_files: Iterable[Path] = ()) -> None:
    """Copy the checkout's files into a lane, in place of whatever the lane has at those paths."""

    def replace_all() -> None:
        for path in list_paths(files, feature_files):
            _copy_from_checkout(files.repo.root, lane, path)

    if files.copies or files.ignored:
        await asyncio.to_thread(replace_all)


async def refresh(
    files: PathPolicy, worktree: Path, feature_files: Iterable[Path], since: int, is_as_set_up: Callable[[str], bool]
) -> list[str]:
    """Copy the files that a worktree lacks or has out of date, and return the paths that were out of date.

    What anybody has added, edited or deleted in the worktree `since` it was set up stays so, hooks aside.
    """
    root = files.repo.root
    hooks = [files.hooks_path, *files.hook_scripts]
    paths = list_paths(files, feature_files)
    replaced = []

    def is_untouched(path: str) -> bool:
        return is_within(path, hooks) or (worktree / path).stat().st_ctime_ns <= since or is_as_set_up(path)

    def visit(path: str) -> None:
        source, target = root / path, worktree / path
        if not source.exists() or target.is_symlink():
            return
        if not target.exists():
            if path in paths or source.stat().st_ctime_ns > since:
                _copy_from_checkout(root, worktree, path)
        elif source.is_dir() and target.is_dir():
            for name in os.listdir(source):
                visit(posixpath.join(path, name))
        elif _is_outdated(target, source) and is_untouched(path):
            _copy_from_checkout(root, worktree, path)
            replaced.append(path)

    for path in paths:
        await asyncio.to_thread(visit, path)
    return replaced


def _is_outdated(copy: Path, source: Path) -> bool:
    return source.is_file() and source.stat().st_mtime > copy.stat().st_mtime


def _copy_from_checkout(root: Path, worktree: Path, path: str) -> None:
    """Replace a file or a directory in a worktree with a copy of the one in the checkout at `root`."""
    source = root / path
    target = worktree / path
    if not source.exists() or not target.resolve().is_relative_to(worktree.resolve()):
        return  # never write through a link that an agent made
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(source, target, symlinks=True)
        for directory, _, _ in os.walk(target):  # a read-only directory could not be replaced next time
            os.chmod(directory, os.stat(directory).st_mode | 0o700)
    else:
        target.unlink(missing_ok=True)
        shutil.copy2(source, target)


def find_added_contents(files: PathPolicy, commits: Iterable[str]) -> Iterator[tuple[str, Change]]:
    """Yield each commit's id with each change that adds content, as opposed to moving it or merging it in."""
    objects = files.repo.objects
    for commit in map(objects.commit, commits):
        changes = objects.changes(commit.parents[0] if commit.parents else "", commit.id)
        replaced = {entry_id(change.old) for change in changes}
        for change in changes:
            is_moved = entry_id(change.new) in replaced and not files.is_copy(change.path)
            is_merged_in = any(objects.entry(parent, change.path) == change.new for parent in commit.parents[1:])
            if change.new and not is_moved and not is_merged_in:
                yield commit.id, change


def find_leaked_paths(files: PathPolicy, commits: Iterable[str]) -> list[str]:
    """Return the paths at which these commits bring in a copy, or the content of one of the private files."""
    still_there = (file for file in files.private_files if file.is_file())
    contents = {hash_file(file) for file in still_there if file.stat().st_size >= _MIN_SECRET_BYTES}
    changes = (change for _, change in find_added_contents(files, commits))
    return sorted({change.path for change in changes if files.is_copy(change.path) or entry_id(change.new) in contents})
