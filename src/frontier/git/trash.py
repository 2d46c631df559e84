"""Deleting directories, which can take seconds. They are renamed out of the way first, so that no step need wait.

Whatever has a trash name holds nobody's work, and any frontier may delete it.
"""

import asyncio
import contextlib
import os
import secrets
from collections.abc import Iterable
from pathlib import Path

from frontier import process
from frontier.git.repo import Repo
from frontier.process import ChildSpec

_PREFIX = ".removing-"
_MAX_ARGUMENTS = 200
# Python takes many times as long as `rm` over a node_modules. Some build tools leave directories that cannot be
# written. Neither command follows links.
_DELETE = 'rm -rf "$@" || { chmod -R u+rwx "$@"; rm -rf "$@"; }'


def new_path(directory: Path) -> Path:
    """Return an unused trash name in a directory."""
    return directory / f"{_PREFIX}{secrets.token_hex(4)}"


def discard(repo: Repo, worktree: Path, paths: Iterable[str]) -> bool:
    """Move these paths out of a worktree, and begin to delete them. Return whether all could be moved."""
    target = new_path(worktree.parent)
    try:
        target.mkdir()
        for n, path in enumerate(paths):
            (worktree / path).rename(target / str(n))
    except OSError:  # such as a directory that cannot be written, or a mount
        return False
    finally:
        delete_in_background(repo, [target])
    return True


def delete_in_background(repo: Repo, directories: list[Path]) -> None:
    """Begin to delete directories that have trash names. `empty` deals with whatever is left of them."""
    process.start_unwatched(_build_deletion(repo, directories))


async def delete(repo: Repo, directories: list[Path]) -> list[Path]:
    """Delete directories, and return those that are left."""
    present = [directory for directory in directories if os.path.lexists(directory)]
    for start in range(0, len(present), _MAX_ARGUMENTS):
        await process.capture(_build_deletion(repo, present[start : start + _MAX_ARGUMENTS]))
    return [directory for directory in present if directory.exists()]


async def empty(repo: Repo) -> list[Path]:
    """Delete all the trash, and return what cannot be deleted, such as a container's files."""
    claimed = {}
    async with repo.hold_worktree_list():  # another run may be filling one
        for directory in {*repo.worktrees_dirs, repo.state_dir}:
            for found in list(directory.glob(f"{_PREFIX}*")):
                # Under its new name, no other run can take files from it that are about to be deleted.
                with contextlib.suppress(FileNotFoundError):
                    claimed[found.rename(new_path(directory))] = found
    left = await asyncio.gather(*(delete(repo, [directory]) for directory in claimed))
    # What is left gets its name back, since the user is told of it.
    return [directory.rename(claimed[directory]) for directories in left for directory in directories]


def _build_deletion(repo: Repo, directories: list[Path]) -> ChildSpec:
    argv = ["/bin/sh", "-c", _DELETE, "sh", *map(str, directories)]
    return ChildSpec(argv, repo.common_dir, repo.env, repo.timeout, next(repo.marks.unused_job_marks))
