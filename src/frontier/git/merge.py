"""Merging in a worktree of frontier's own, with the user's hooks, drivers and signing."""

import os
from collections.abc import Awaitable, Callable, Collection
from pathlib import Path

from frontier.errors import GitError
from frontier.git import worktrees
from frontier.git.repo import Repo

# Each overrides a setting that would change what `git merge` does.
_FLAGS = ("--quiet", "--no-ff", "--no-squash", "--no-autostash", "--no-log", "--no-edit", "--cleanup=whitespace")


async def merge(repo: Repo, cwd: Path, other: str, message: str, fixed: Collection[str], source: str) -> list[str]:
    """Merge `other`, taking the `fixed` paths from the commit `source` whatever either side did to them.

    Returns the paths in conflict, with the merge left in progress. Raises GitError if a hook rejects it.
    """
    conflicts: list[str] = []
    try:
        await repo.run("merge", *_FLAGS, "--no-commit" if fixed else "--commit", "-m", message, other, cwd=cwd)
    except GitError:
        conflicts = list((await repo.status(cwd)).unmerged)
        if not conflicts:
            raise
    await take(repo, cwd, source, fixed)
    conflicts = [path for path in conflicts if path not in fixed]
    if conflicts:
        return conflicts
    if fixed:
        if os.access(repo.hooks_dir / "pre-merge-commit", os.X_OK):
            await repo.run("hook", "run", "--ignore-missing", "pre-merge-commit", cwd=cwd)
        await repo.commit(cwd, message)
    return []


async def take(repo: Repo, cwd: Path, source: str, paths: Collection[str]) -> None:
    """Make these paths, in the index and on disk, what they are in the commit `source`."""
    present = {path for path in paths if repo.objects.entry(source, path)}
    absent = set(paths) - present
    await repo.on_paths("rm", "--cached", "-rqf", "--sparse", "--ignore-unmatch", paths=absent, cwd=cwd)
    for file in (cwd / path for path in absent):
        if file.is_symlink() or file.is_file():
            file.unlink()
    flags = ("--staged", "--worktree", "--ignore-skip-worktree-bits")
    await repo.on_paths("restore", f"--source={source}", *flags, paths=present, cwd=cwd)


async def past_reformatting(commit: Callable[[], Awaitable[None]]) -> None:
    """A hook that reformats fails once, and passes on its own output. So a commit gets a second try."""
    try:
        await commit()
    except GitError:
        await commit()


async def staged(repo: Repo, cwd: Path) -> dict[str, str]:
    """In a merge that has stopped at conflicts: each path that git has changed by itself, and its entry now."""
    fields = await repo.names("diff-index", "--cached", "--raw", "--no-abbrev", "-z", "HEAD", cwd=cwd)
    entries = {}
    for header, path in zip(fields[::2], fields[1::2], strict=True):
        _, mode, _, id, status = header.split(" ")
        if status != "U":
            entries[path] = "" if status == "D" else f"{mode} {id}"
    return entries


def in_progress(cwd: Path) -> bool:
    return (worktrees.git_dir(cwd) / "MERGE_HEAD").exists()


async def try_message(repo: Repo, cwd: Path, message: str, merging: str) -> str:
    """Show a message to the hooks that see messages, and return it as they leave it. Raises GitError if one objects."""
    file = worktrees.git_dir(cwd) / "COMMIT_EDITMSG"
    merge_head = worktrees.git_dir(cwd) / "MERGE_HEAD"
    file.write_text(message + "\n", encoding="utf-8")
    if merging:
        merge_head.write_text(merging + "\n")  # many hooks let merges through, and tell them by this
    try:
        run_hook = ("hook", "run", "--ignore-missing")
        await repo.run(*run_hook, "prepare-commit-msg", "--", str(file), "merge" if merging else "message", cwd=cwd)
        await repo.run(*run_hook, "commit-msg", "--", str(file), cwd=cwd)
    finally:
        merge_head.unlink(missing_ok=True)
    return file.read_text(encoding="utf-8", errors="replace")
