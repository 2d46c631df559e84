"""Finding the git directory of a linked worktree."""

import os
from pathlib import Path


def git_dir(worktree: Path) -> Path:
    """Return the git directory that a linked worktree's `.git` file names."""
    named = Path(os.fsdecode((worktree / ".git").read_bytes()).removeprefix("gitdir: ").removesuffix("\n"))
    return named if named.is_absolute() else (worktree / named).resolve()


def is_worktree(path: Path) -> bool:
    """Return whether a path is a linked worktree whose git directory still exists."""
    return (path / ".git").is_file() and (git_dir(path) / "HEAD").is_file()


def worktree_of(admin_dir: Path) -> Path | None:
    """Return the worktree that a directory in `.git/worktrees` was made for, or None if it does not say."""
    try:
        pointer = os.fsdecode((admin_dir / "gitdir").read_bytes()).removesuffix("\n")
    except OSError:
        return None
    return Path(os.path.normpath(admin_dir / pointer)).parent if pointer else None
