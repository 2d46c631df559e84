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
