"""Setting up a ticket's worktree, and noting what in it is nobody's work."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from frontier.errors import Halt
from frontier.git import worktrees
from frontier.git.objects import blob_id
from frontier.model.events import Rejection
from frontier.model.facts import Opened, Recorder, Rewrite
from frontier.workspace import copies
from frontier.workspace.files import Files
from frontier.workspace.worktree import Worktree


async def set_up(
    worktree: Worktree,
    files: Files,
    feature_files: list[Path],
    run_setup: Callable[[], Awaitable[None]] | None,
    record: Recorder,
) -> tuple[Worktree, Rejection | None]:
    """Bring the copies and, unless it has passed here, run `setup`, noting which files it makes.

    Also returns its failure, after which the worktree is retained like any other, as the user may try things in it.
    """
    opened = worktree.opened or Opened(worktree.place.ticket, ready=False)
    renewed = await copies.top_up(files, worktree.path, feature_files, opened.time_ns, worktree.is_as_set_up)
    opened = _with_ticket_copies(opened, files, worktree.path, feature_files)
    renewed = [path for path in renewed if not files.is_ignored(path)]
    if opened.ready and not renewed:  # `setup` may have added to a copy that has now been renewed
        if opened != worktree.opened:
            record(structs.replace(opened, ticket=worktree.place.ticket))
        return replace(worktree, opened=opened), None
    brought = tuple(dict.fromkeys(opened.brought + copies.wanted(files, feature_files)))
    opened = structs.replace(opened, ticket=worktree.place.ticket, brought=brought, ready=False)
    failure = None
    if run_setup:
        users: set[str] = set()
        if worktree.opened:
            uncommitted = (await files.repo.status(worktree.path)).paths
            uncommitted += await worktrees.untracked(files.repo, worktree.path)
            users = {path for path in uncommitted if not worktree.is_as_set_up(path)}
        try:
            await run_setup()
        except Rejection as rejection:
            failure = rejection
        except Halt:  # the hand-back will name this worktree, so it is no longer one that nobody can have been in
            record(await _with_what_was_made(opened, files, worktree.path, users))
            raise
        opened = await _with_what_was_made(opened, files, worktree.path, users)
    made = dict(opened.made) | {path: blob_id(worktree.path / path) for path in renewed}
    first_time = opened.time_ns if worktree.opened else time.time_ns()
    opened = structs.replace(opened, ready=failure is None, made=tuple(made.items()), time_ns=first_time)
    record(opened)
    return replace(worktree, opened=opened), failure


def _with_ticket_copies(opened: Opened, files: Files, worktree: Path, feature_files: list[Path]) -> Opened:
    """They are nobody's work while they stay as they were brought, though the originals change as tickets land."""
    ignored = (path for path in map(files.relative, feature_files) if files.is_ignored(path))
    ids = {path: blob_id(worktree / path) for path in ignored}
    untouched = {path: id for path, id in ids.items() if id and id == blob_id(files.repo.root / path)}
    return structs.replace(opened, made=tuple((dict(opened.made) | untouched).items()))


async def _with_what_was_made(opened: Opened, files: Files, worktree: Path, users: set[str]) -> Opened:
    repo = files.repo
    status, loose = await asyncio.gather(repo.status(worktree), worktrees.untracked(repo, worktree))
    # Ignored files too, such as a .env, but not whole directories of them.
    untracked = dict.fromkeys((*status.untracked, *(path for path in loose if not path.endswith("/"))))
    new = [path for path in untracked if path not in users and not files.is_litter(worktree, path)]
    changed = [path for path in status.changed if path not in users and not (worktree / path).is_dir()]
    stored = await worktrees.hash_files(repo, worktree, changed)
    rewrote = {rewrite.path: rewrite for rewrite in opened.rewrote}  # by an earlier `setup`, and perhaps committed
    for path in changed:
        if before := repo.objects.entry(status.head, path):
            mode = "100755" if os.access(worktree / path, os.X_OK) else "100644"
            rewrote[path] = Rewrite(path, before, f"{mode} {stored[path]}" if path in stored else "")
    made = dict(opened.made) | {path: blob_id(worktree / path) for path in (*new, *changed)}
    return structs.replace(opened, made=tuple(made.items()), rewrote=tuple(rewrote.values()))
