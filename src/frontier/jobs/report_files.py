"""The files that `results` names. Only untracked ones count, so a tracked file is never read or deleted."""

from collections.abc import Sequence
from pathlib import Path

from frontier.git.repo import Repo

MAX_BYTES = 128 << 20  # of all one command's reports together


async def delete(repo: Repo, worktree: Path, patterns: Sequence[str]) -> None:
    """Delete a worktree's test reports."""
    for name in await _find(repo, worktree, patterns):
        (worktree / name).unlink(missing_ok=True)


async def take(repo: Repo, worktree: Path, patterns: Sequence[str]) -> dict[str, bytes] | None:
    """Delete a worktree's test reports, and return their content by path; or None if they are over MAX_BYTES."""
    names = await _find(repo, worktree, patterns)
    # A link may lead anywhere, also to what the job itself is not allowed to read.
    files = {name: worktree / name for name in names if not (worktree / name).is_symlink()}
    is_too_large = sum(path.stat().st_size for path in files.values()) > MAX_BYTES
    reports = None if is_too_large else {name: path.read_bytes() for name, path in files.items()}
    for name in names:
        (worktree / name).unlink(missing_ok=True)
    return reports


async def _find(repo: Repo, worktree: Path, patterns: Sequence[str]) -> list[str]:
    """Return the untracked files that match these globs, whether git ignores them or not."""
    if not patterns:
        return []
    pathspecs = (f":(glob){pattern}" for pattern in patterns)
    names = await repo.run_fields("ls-files", "-z", "--others", "--", *pathspecs, cwd=worktree)
    return [name for name in names if not name.endswith("/")]  # git lists another repository as a directory
