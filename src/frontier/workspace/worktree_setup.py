"""Setting up a ticket's worktree, and noting what in it is nobody's work."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from frontier.errors import Halt
from frontier.git.objects import hash_file
from frontier.model.events import Abort, Rejection
from frontier.model.facts import Recorder, WorktreeSetUp
from frontier.workspace import copies, uncommitted_files
from frontier.workspace.path_policy import PathPolicy
from frontier.workspace.worktree import Worktree


async def set_up(
    worktree: Worktree,
    files: PathPolicy,
    feature_files: list[Path],
    run_setup: Callable[[], Awaitable[None]] | None,
    record: Recorder,
) -> tuple[Worktree, Rejection | None]:
    """Bring the copies and, unless `setup` has passed in this worktree, run it and record the files it makes.

    The tracked files that `setup` changes are put back, so that any change to those is somebody's work. Return the
    updated worktree, and the failure of `setup` if any. After a failure the worktree is retained like any other, as the
    user may try things in it.
    """
    opened = worktree.setup or WorktreeSetUp(worktree.planned.ticket, ready=False)
    renewed = await copies.refresh(
        files, worktree.path, feature_files, opened.time_ns, worktree.is_unchanged_since_setup
    )
    opened = _with_ticket_copies(opened, files, worktree.path, feature_files)
    renewed = [path for path in renewed if not files.is_ignored(path)]
    if opened.ready and not renewed:  # `setup` may have added to a copy that has now been renewed
        if opened != worktree.setup:
            record(structs.replace(opened, ticket=worktree.planned.ticket))
        return replace(worktree, setup=opened), None
    brought = tuple(dict.fromkeys(opened.brought + copies.list_paths(files, feature_files)))
    opened = structs.replace(opened, ticket=worktree.planned.ticket, brought=brought, ready=False)
    failure = None
    if run_setup:
        before = await _read_state(files, worktree)
        try:
            await run_setup()
        except Rejection as rejection:
            failure = rejection
        except (Halt, Abort):  # the user is told of this worktree, so it no longer counts as one that is half made
            opened = await _collect_setup_output(opened, files, worktree.path, before)
            record(opened if worktree.setup else structs.replace(opened, time_ns=time.time_ns()))
            raise
        opened = await _collect_setup_output(opened, files, worktree.path, before)
    made = dict(opened.made) | {path: hash_file(worktree.path / path) for path in renewed}
    first_time = opened.time_ns if worktree.setup else time.time_ns()
    opened = structs.replace(opened, ready=failure is None, made=tuple(made.items()), time_ns=first_time)
    record(opened)
    return replace(worktree, setup=opened), failure


def _with_ticket_copies(
    opened: WorktreeSetUp, files: PathPolicy, worktree: Path, feature_files: list[Path]
) -> WorktreeSetUp:
    """Return the record with the unedited copies of the feature's ignored files listed as nobody's work.

    They stay nobody's work while they are as they were brought, though the originals change as tickets land.
    """
    ignored = (path for path in map(files.relative, feature_files) if files.is_ignored(path))
    ids = {path: hash_file(worktree / path) for path in ignored}
    untouched = {path: id for path, id in ids.items() if id and id == hash_file(files.repo.root / path)}
    return structs.replace(opened, made=tuple((dict(opened.made) | untouched).items()))


@dataclass(frozen=True)
class _StateBeforeSetup:
    """What a worktree held before `setup` ran."""

    work: set[str]  # the uncommitted paths that were somebody's
    stamps: uncommitted_files.Stamps


async def _read_state(files: PathPolicy, worktree: Worktree) -> _StateBeforeSetup:
    if not worktree.setup:  # it is new, and holds only copies
        return _StateBeforeSetup(set(), {})
    repo, root = files.repo, worktree.path
    status, entries = await asyncio.gather(repo.status(root), uncommitted_files.list_entries(repo, root))
    work = {path for path in (*status.paths, *entries) if not worktree.is_unchanged_since_setup(path)}
    return _StateBeforeSetup(work, await asyncio.to_thread(uncommitted_files.read_stamps, root, entries))


async def _collect_setup_output(
    opened: WorktreeSetUp, files: PathPolicy, worktree: Path, before: _StateBeforeSetup
) -> WorktreeSetUp:
    """Undo what `setup` did to tracked files, and return the record with the files that `setup` made."""
    status = await files.repo.status(worktree)
    if staged := [path for path, letters in status.changed.items() if letters[0] != "." and path not in before.work]:
        await files.repo.run_on_paths("restore", "--staged", paths=staged, cwd=worktree)
        status = await files.repo.status(worktree)
    entries = await uncommitted_files.list_entries(files.repo, worktree)
    stamps = await asyncio.to_thread(uncommitted_files.read_stamps, worktree, entries)
    uncommitted_files.record_setup_output(worktree, before.stamps, stamps)
    # Ignored files too, such as a .env, but not whole directories of them.
    untracked = dict.fromkeys((*status.untracked, *(path for path in entries if not path.endswith("/"))))
    installed_in = {path: files.installed_directory(worktree, status.head, path) for path in untracked}
    new = [path for path in untracked if not installed_in[path] and not files.is_copy(path)]
    made = dict(opened.made) | {path: hash_file(worktree / path) for path in new if path not in before.work}
    # No exclude pattern keeps a tracked file out of `git add -A`.
    changed = (path for path, letters in status.changed.items() if letters[1] != "." and path not in before.work)
    rewritten = [path for path in changed if not (worktree / path).is_dir()]
    await files.repo.run_on_paths("restore", paths=rewritten, cwd=worktree)
    installed = {*opened.installed, *(f"{directory}/" for directory in installed_in.values() if directory)}
    return structs.replace(
        opened, made=tuple(made.items()), installed=tuple(sorted(installed)), put_back=tuple(rewritten)
    )
