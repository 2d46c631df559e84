"""Undoing a catch-up merge that was cut off. What somebody has edited since is told by its content, and stays."""

import os
import re
from pathlib import Path

from frontier.git import additions, merge, worktrees
from frontier.git.objects import id_of
from frontier.git.repo import Repo
from frontier.model import project_files
from frontier.model.facts import CatchingUp, CaughtUp, Recorder
from frontier.workspace.worktree import Worktree

_MARKER = re.compile(rb"([<|=>])\1{6}( .*)?")
_BLOCK = 4096  # a write that was cut off ends at a multiple of this


async def take_back(repo: Repo, worktree: Worktree, intent: CatchingUp, record: Recorder) -> None:
    cwd = worktree.path
    worktrees.unlock(repo, cwd, worktree.branch)
    head = await repo.resolve("HEAD", cwd)
    if head == intent.head and not intent.conflicts:
        await repo.run("merge", "--quit", cwd=cwd)
        fork = await repo.merge_base(intent.base, head)
        # git may also have written in a file that this side had renamed.
        paths = {*repo.objects.paths(fork, intent.base), *(await repo.status(cwd)).unmerged}
        ids = await worktrees.hash_files(repo, cwd, paths)
        edited = {path for path in paths if not _is_gits(repo, cwd, path, ids.get(path, ""), (fork, head, intent.base))}
        await merge.take(repo, cwd, head, paths - edited)
        await repo.on_paths("reset", "--quiet", paths=edited, cwd=cwd)
    record(CaughtUp(intent.ticket))


def _is_gits(repo: Repo, cwd: Path, path: str, id: str, sides: tuple[str, str, str]) -> bool:
    """`id` is that of the file as git would store it. `sides` are the fork, ours and theirs."""
    objects = repo.objects
    file = cwd / path
    entries = [objects.entry(commit, path) for commit in sides]
    versions = [objects.content(entry) or b"" for entry in entries]
    if file.is_symlink():
        return os.readlink(bytes(file)) in versions
    if not file.is_file():
        return True
    merged = objects.merged_entry(*entries)
    if not merged and project_files.is_changelog(path):
        merged = additions.of_both(objects, *entries)
    if id in (id_of(entry) for entry in (*entries[1:], merged) if entry):
        return True
    content = file.read_bytes()
    if len(content) % _BLOCK == 0 and any(v.startswith(content) for v in (*versions, objects.content(merged) or b"")):
        return True
    lines = content.splitlines()
    known = {line for version in versions for line in version.splitlines()}
    strange = [line for line in lines if line not in known]
    return bool(strange) and all(map(_MARKER.fullmatch, strange))
