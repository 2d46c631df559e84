"""Finding the settings files that a worktree has outside git, and learning the secrets in them."""

import asyncio
import itertools
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

from frontier.git.repo import Repo
from frontier.jobs.secrets import Secrets
from frontier.jobs.secrets.parsing import version_of
from frontier.workspace.path_policy import PathPolicy, holds_dependencies, is_named_for_secrets

_LIST_IGNORED = ("ls-files", "-z", "--others", "--ignored", "--directory", "--exclude-standard")
_NAMED_AS_SETTINGS = re.compile(r".*\.(json|ya?ml|toml|ini|cfg|conf|properties)|.*(settings|config|secret).*")
# Build output can be of any size, and this search comes before every job.
_MAX_DIRECTORIES = 200
_MAX_ENTRIES = 1000  # of one directory


async def learn_secrets(
    secrets: Secrets,
    files: PathPolicy,
    worktree: Path,
    made: Iterable[str] = (),
    is_lane: bool = False,
    ignored: Iterable[str] | None = None,
) -> None:
    """Add to `secrets` the values in the checkout's copied files and in a worktree's settings files.

    `made` is what `setup` wrote in the worktree. What only a lane has is hidden, and refuses no commit. No worker can
    have read it there, and `setup` may well have taken it from the candidate's own .env.example. A caller that
    has just listed the worktree's `ignored` paths passes them, which saves git another search.
    """
    if files.settings_files:
        secrets.add(await asyncio.to_thread(secrets.find_in, files.settings_files))
    if ignored is None:
        ignored = await _list_ignored(files.repo, worktree)
    paths = {*ignored, *made}
    if paths or files.copied_files:
        in_worktree = itertools.chain(_find_edited_copies(files, worktree), _find_settings_files(worktree, paths))
        secrets.add(await asyncio.to_thread(secrets.find_in, in_worktree), only_hidden=is_lane)


async def _list_ignored(repo: Repo, worktree: Path) -> list[str]:
    """Return a worktree's ignored paths, or none if git cannot read it, which the job or the step will report."""
    listing = await repo.run_or_empty(*_LIST_IGNORED, cwd=worktree) if worktree.is_dir() else ""
    return listing.split("\0")[:-1]


def _find_edited_copies(files: PathPolicy, worktree: Path) -> Iterator[Path]:
    """Yield a worktree's copies that differ from their originals in the checkout."""
    for original in files.copied_files:
        copy = worktree / original.relative_to(files.repo.root)
        if version_of(copy) != version_of(original):
            yield copy


def _find_settings_files(worktree: Path, paths: set[str]) -> Iterator[Path]:
    """Yield the settings files among these paths, and the files named for secrets in the directories among them."""
    for path in paths:
        name = path.rpartition("/")[2]
        if is_named_for_secrets(name) or _NAMED_AS_SETTINGS.fullmatch(name):
            yield worktree / path
    yield from _search_directories(worktree / path for path in sorted(paths) if path.endswith("/"))


def _search_directories(directories: Iterable[Path]) -> Iterator[Path]:
    """Yield the files that are named for secrets, shallowest first. Any other may be a build's copy of the sources."""
    waiting = deque(directories)
    searched = 0
    while waiting and searched < _MAX_DIRECTORIES:
        directory = waiting.popleft()
        if holds_dependencies(directory):
            continue
        searched += 1
        try:
            with os.scandir(directory) as scan:
                entries = sorted(itertools.islice(scan, _MAX_ENTRIES), key=lambda entry: entry.name)
        except OSError:
            continue
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                waiting.append(Path(entry.path))
            elif is_named_for_secrets(entry.name):
                yield Path(entry.path)
