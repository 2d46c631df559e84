"""Making one worktree like another, on either machine. Only the files that differ are sent, or touched."""

import asyncio
import contextlib
import os
import re
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from frontier.execute.cluster.sync import packs
from frontier.execute.cluster.sync.state import FileForm, LooseFile, WorktreeState, is_behind_link
from frontier.git import worktrees
from frontier.git.repo import Repo

_ID = re.compile(rb"\b[0-9a-f]{40}\b")
_DIRECTORY = LooseFile(FileForm.DIRECTORY)


@dataclass(frozen=True)
class Parcel:
    before: WorktreeState  # of the worktree that it is for
    after: WorktreeState
    pack: bytes
    contents: dict[str, tuple[int, bytes]]  # each after its file's permissions, so that a key stays private


async def wrap(
    repo: Repo, worktree: Path, before: WorktreeState, after: WorktreeState, known: Collection[str]
) -> Parcel:
    """`worktree` is in the state `after`. The other repository has the `known` commits."""
    changed = [
        path
        for path, file in after.files.items()
        if file.form in (FileForm.FILE, FileForm.PROGRAM) and before.files.get(path) != file
    ]
    contents = await asyncio.to_thread(lambda: {path: _content(worktree / path) for path in changed})
    return Parcel(before, after, await packs.make(repo, _objects(repo, after), known), contents)


def _content(file: Path) -> tuple[int, bytes]:
    return file.stat().st_mode & 0o777, file.read_bytes()


def _objects(repo: Repo, state: WorktreeState) -> set[str]:
    staged = (line.split(" ")[1] for line in state.staged if line.startswith(("100", "120")))
    named = (id.decode() for content in state.git_files.values() for id in _ID.findall(content))
    return {state.head, state.tip, *staged, *(id for id in named if id.strip("0") and repo.objects.has(id))}


def touched(repo: Repo, before: WorktreeState, after: WorktreeState) -> set[str]:
    """The paths at which two states differ. The repository has the commits of both."""
    loose = {path for path in (*before.files, *after.files) if before.files.get(path) != after.files.get(path)}
    committed = repo.objects.paths(before.head, after.head) if before.head != after.head else ()
    return loose | {path for path in committed if path not in after.files}


async def unwrap(repo: Repo, worktree: Path, branch: str, parcel: Parcel) -> None:
    """Its pack has been taken. If this is cut short, it can be done again."""
    before, after = parcel.before, parcel.after
    if before == after:
        return
    worktrees.unlock(repo, worktree, branch)
    paths = touched(repo, before, after)
    clean = [path for path in paths - after.files.keys() if repo.objects.entry(after.head, path)[:3] in ("100", "120")]
    resets_index = bool(clean) or (before.head, before.staged) != (after.head, after.staged)
    # These stay until their turn: were this never finished, a missing file would pass for one that was deleted.
    replaced = {*clean, *parcel.contents}
    await asyncio.to_thread(_clear, worktree, paths, replaced, after)
    if before.hidden:
        await repo.ask(
            "update-index", "--no-skip-worktree", "-z", "--stdin", cwd=worktree, stdin=_listing(before.hidden)
        )
    if resets_index:
        await repo.run("read-tree", "--reset", after.head, cwd=worktree)
    if clean:
        await repo.run("checkout-index", "--force", "--index", "-z", "--stdin", cwd=worktree, stdin=_listing(clean))
    if resets_index and after.staged:
        await repo.run("update-index", "-z", "--index-info", cwd=worktree, stdin=_listing(after.staged))
    await asyncio.to_thread(_write, worktree, paths & after.files.keys(), parcel)
    if after.hidden:
        await repo.run("update-index", "--skip-worktree", "-z", "--stdin", cwd=worktree, stdin=_listing(after.hidden))
    if after.staged:  # `git merge --abort` takes an entry with no file times for an edited one
        await repo.ask("update-index", "-q", "--unmerged", "--refresh", cwd=worktree)
    _write_git_files(worktrees.git_dir(worktree), before, after)
    await _move_head(repo, worktree, branch, before, after)


def _listing(lines: Collection[str]) -> bytes:
    return b"".join(os.fsencode(line) + b"\0" for line in lines)


def _clear(worktree: Path, paths: set[str], replaced: set[str], after: WorktreeState) -> None:
    """A directory goes only once it is empty, since it may hold tracked files, or something that stays."""
    parents = {str(parent) for path in paths for parent in Path(path).parents[:-1]}
    for path in sorted(paths | parents, reverse=True):
        file = worktree / path
        if is_behind_link(worktree, path):
            continue
        if file.is_symlink() or file.is_file():
            if path in paths and path not in replaced:
                file.unlink()
        elif after.files.get(path) != _DIRECTORY:
            with contextlib.suppress(OSError):
                file.rmdir()


def _write(worktree: Path, paths: set[str], parcel: Parcel) -> None:
    for path in sorted(paths):
        file, loose = worktree / path, parcel.after.files[path]
        if loose.form is FileForm.GONE or is_behind_link(worktree, path):
            continue
        file.parent.mkdir(parents=True, exist_ok=True)
        if loose.form is FileForm.DIRECTORY:
            file.mkdir(exist_ok=True)
        elif loose.form is FileForm.LINK:
            file.symlink_to(loose.digest)
        else:
            permissions, content = parcel.contents[path]
            file.unlink(missing_ok=True)
            file.touch(permissions | 0o600)
            file.write_bytes(content)


def _write_git_files(own: Path, before: WorktreeState, after: WorktreeState) -> None:
    for name in before.git_files.keys() - after.git_files.keys():
        (own / name).unlink(missing_ok=True)
    for name in ("rebase-merge", "rebase-apply", "sequencer"):  # even an empty one means that it is in progress
        shutil.rmtree(own / name, ignore_errors=True)
    for name, content in after.git_files.items():
        (own / name).parent.mkdir(exist_ok=True)
        (own / name).write_bytes(content)


async def _move_head(repo: Repo, worktree: Path, branch: str, before: WorktreeState, after: WorktreeState) -> None:
    """No other branch is written. A worktree that is on another has its commit detached."""
    if not after.on_branch and (before.on_branch or before.head != after.head):
        await repo.run("update-ref", "--no-deref", "HEAD", after.head, cwd=worktree)
    if after.tip and after.tip != before.tip:
        await repo.run("update-ref", "-m", "frontier: cluster", f"refs/heads/{branch}", after.tip, cwd=worktree)
    if after.on_branch and not before.on_branch:
        await repo.run("symbolic-ref", "HEAD", f"refs/heads/{branch}", cwd=worktree)
