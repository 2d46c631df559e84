"""Files that git would not check out, and that a worktree gets from the user's checkout instead."""

import asyncio
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from frontier.git.objects import Change, blob_id
from frontier.git.repo import Repo
from frontier.workspace.files import Files, within

INCLUDE = ".worktreeinclude"
_SHORTEST_SECRET = 8  # bytes
_LIST_MATCHES = ("ls-files", "-z", "--others", "--ignored", "--directory")


async def find(repo: Repo, patterns: Iterable[str]) -> tuple[str, ...]:
    """The untracked files that `copy` names from the root, and the ignored ones that .worktreeinclude matches."""
    found = await _matching(repo, [f"/{pattern}" for pattern in patterns])
    if (repo.root / INCLUDE).is_file():
        lines = (repo.root / INCLUDE).read_text(encoding="utf-8-sig", errors="replace").splitlines()
        ignored = await repo.names(*_LIST_MATCHES, "--exclude-standard")
        matches = await _matching(repo, [line.rstrip() for line in lines if line and not line.startswith("#")])
        found += [path for path in matches if within(path, ignored)]
        found += [path for path in ignored if within(path, matches)]
    return tuple(dict.fromkeys(found))


async def _matching(repo: Repo, patterns: list[str]) -> list[str]:
    if not patterns:
        return []
    paths = await repo.names(*_LIST_MATCHES, *(f"--exclude={pattern}" for pattern in patterns))
    # git also lists a directory in which everything matches. Naming what is in it keeps a new sibling committable.
    followers = zip(paths, [*paths[1:], ""], strict=False)
    return [path for path, following in followers if not (path.endswith("/") and within(following, [path]))]


def wanted(files: Files, feature_files: Iterable[Path]) -> tuple[str, ...]:
    """The copies, and those of these files of the feature that git ignores."""
    return (*files.copies, *(path for path in map(files.relative, feature_files) if files.is_ignored(path)))


async def bring(files: Files, worktree: Path, feature_files: Iterable[Path] = (), *, refresh: bool) -> None:
    """Without `refresh`, a copy that is newer than its source stays."""
    if files.copies or files.ignored:
        await asyncio.to_thread(_copy, files.repo.root, worktree, wanted(files, feature_files), refresh)


def _copy(root: Path, worktree: Path, paths: Iterable[str], refresh: bool) -> None:
    for path in paths:
        source = root / path
        target = worktree / path
        if not source.exists() or not target.resolve().is_relative_to(worktree.resolve()):
            continue  # never write through a link that an agent made
        if target.exists() and not refresh and target.stat().st_mtime >= source.stat().st_mtime:
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.rmtree(target, ignore_errors=True)
            shutil.copytree(source, target, symlinks=True)
            for directory, _, _ in os.walk(target):  # or it could not be replaced next time
                os.chmod(directory, os.stat(directory).st_mode | 0o700)
        else:
            target.unlink(missing_ok=True)
            shutil.copy2(source, target)


def added_by(files: Files, commits: Iterable[str]) -> Iterator[tuple[str, Change]]:
    """The contents that each of these commits adds: not those that it only moves, or merges in."""
    objects = files.repo.objects
    for commit in map(objects.commit, commits):
        changes = objects.changes(commit.parents[0] if commit.parents else "", commit.id)
        replaced = {change.old[-40:] for change in changes}
        for change in changes:
            is_moved = change.new[-40:] in replaced and not files.is_copy(change.path)
            is_merged_in = any(objects.entry(parent, change.path) == change.new for parent in commit.parents[1:])
            if change.new and not is_moved and not is_merged_in:
                yield commit.id, change


def leaked(files: Files, commits: Iterable[str]) -> list[str]:
    """Private files that one of these commits brings in, under their own name or another."""
    still_there = (file for file in files.private_files if file.is_file())
    contents = {blob_id(file) for file in still_there if file.stat().st_size >= _SHORTEST_SECRET}
    changes = (change for _, change in added_by(files, commits))
    return sorted({change.path for change in changes if files.is_copy(change.path) or change.new[-40:] in contents})
