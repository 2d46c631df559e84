"""Committing what an agent left uncommitted. Some agents cannot commit at all."""

import os
from collections.abc import Iterable
from pathlib import Path

from frontier.errors import GitError
from frontier.git import git_dirs, merge, snapshots, with_hooks, worktrees
from frontier.git.objects import entry_id, hash_file
from frontier.git.repo import Repo
from frontier.git.status import WorktreeStatus
from frontier.model import project_files
from frontier.model.assignments import UNCHECKED_TRAILER, Assignment
from frontier.model.events import Cause, Rejection
from frontier.model.facts import Leftovers, Recorder
from frontier.model.reports import Report
from frontier.steps.branch.vetting import footprint_rejection, nested_repository_rejection
from frontier.steps.project import Project
from frontier.text import join_items, mentions_path
from frontier.workspace.worktree import Worktree

_MAX_NEW_FILE_SIZE = 1 << 20  # bytes, of a new file that is committed unasked


async def commit_leftovers(
    project: Project,
    assignment: Assignment,
    worktree: Worktree,
    record: Recorder,
    report: Report | None = None,
    resolved: tuple[str, ...] = (),
    unchecked: bool = False,
    everything: bool = False,
    status: WorktreeStatus | None = None,
) -> str:
    """Commit what is uncommitted inside the footprint, and the `resolved` conflicts. Return the branch's head.

    With `unchecked` no hook sees the commit, and it says so. With `everything` the files are the user's, and none is
    left out for its size or its place. `status` is the worktree's, if that has just been read.
    """
    repo = project.repo
    worktrees.remove_stale_locks(repo, worktree.path, worktree.branch)
    status = status or await repo.status(worktree.path)
    await _return_to_branch(repo, worktree, status)
    if stuck := [path for path in status.unmerged if path not in resolved]:
        raise Rejection(
            Cause.REFUSED, f"A merge is unfinished in the worktree: {join_items(stuck)}. Finish or abort it."
        )
    inside = _select_paths(project, assignment, worktree, status, resolved, everything)
    new = set() if everything else set(inside).intersection(status.untracked)
    left_out = await _find_unintended_files(repo, assignment, worktree.path, new, report)
    inside = [path for path in inside if path not in left_out]
    # What git itself has staged for a merge is nobody's leftover.
    unstaged = [path for path in inside if path not in resolved and status.changed.get(path, "??")[1] != "."]
    leftovers = unstaged if merge.is_in_progress(worktree.path) else inside
    if leftovers or left_out:
        hide = project.secrets.hide
        record(Leftovers(assignment.id, tuple(map(hide, leftovers)), tuple(map(hide, sorted(left_out)))))
    if merge.is_in_progress(worktree.path):
        template = project.config.subjects.catch_up
    elif inside:
        template = project.config.subjects.work
        staged = [path for path, letters in status.changed.items() if letters[0] != "." and path not in inside]
        await repo.run_on_paths("restore", "--staged", paths=staged, cwd=worktree.path)
    else:
        return status.head
    message = assignment.subject_from(template)
    if unchecked:
        await _commit_paths(
            repo, worktree.path, status, inside, f"{message}\n\n{UNCHECKED_TRAILER}: yes", "--no-verify"
        )
    else:
        await _commit_paths(repo, worktree.path, status, inside, message)
    return await _amend_with_hook_edits(repo, worktree.path, inside)


def _select_paths(
    project: Project,
    assignment: Assignment,
    worktree: Worktree,
    status: WorktreeStatus,
    resolved: tuple[str, ...],
    everything: bool,
) -> list[str]:
    """Return the uncommitted paths that may be committed. Raises a Rejection for work that cannot land."""
    footprint = assignment.footprint
    inside, outside = [], []
    from_setup = (path for path in status.paths if path in worktree.generated_files and not project.files.is_copy(path))
    asked_for = filter(assignment.names_file, from_setup)
    for path in dict.fromkeys((*worktree.uncommitted_work(project.files, status), *asked_for)):
        if path in status.untracked and project.is_test_report(path):
            continue
        if everything or path in resolved or footprint.allows(path) or project.files.is_protected(path, footprint):
            inside.append(path)
        else:
            outside.append(path)
    if nested := [path for path in inside if path.endswith("/")]:
        raise nested_repository_rejection(nested)
    if edited := [path for path in status.edited_submodules if path in inside]:
        detail = "frontier lands changes to this repository only. Undo that, or report needs-triage."
        raise Rejection(Cause.REFUSED, f"It changed files inside the submodule {join_items(edited)}.", detail)
    if renamed := _find_half_renames(project.repo, worktree.path, status.head, inside, outside):
        raise footprint_rejection(assignment, renamed)
    return inside


async def _find_unintended_files(
    repo: Repo, assignment: Assignment, cwd: Path, new: set[str], report: Report | None
) -> set[str]:
    """Return the new files that are large, binary or links out of the worktree, unless declared or in LFS."""
    report_text = "\n".join([report.summary, *report.deviations]) if report else ""
    doubtful = set()
    for path in new:
        file = cwd / path
        if file.is_symlink():
            target = Path(os.path.normpath(Path(path).parent / os.readlink(file)))
            is_doubtful = (target.is_absolute() or target.parts[:1] == ("..",)) and not mentions_path(report_text, path)
        elif file.is_file():
            is_large = file.stat().st_size > _MAX_NEW_FILE_SIZE and not project_files.is_lock_file(path)
            is_doubtful = is_large or (_is_binary(file) and not mentions_path(report_text, path))
        else:
            continue
        if is_doubtful and not assignment.names_file(path):
            doubtful.add(path)
    if not doubtful:
        return doubtful
    listing = snapshots.join_with_nul(doubtful)
    fields = (await repo.run_text("check-attr", "-z", "--stdin", "filter", cwd=cwd, stdin=listing)).split("\0")[:-1]
    return doubtful - {path for path, value in zip(fields[::3], fields[2::3], strict=True) if value == "lfs"}


def _is_binary(file: Path) -> bool:
    with file.open("rb") as stream:
        return b"\0" in stream.read(8000)  # git's own test


async def _commit_paths(
    repo: Repo, cwd: Path, status: WorktreeStatus, paths: list[str], message: str, *flags: str
) -> None:
    """Stage and commit these paths, with the hooks. Raises a Rejection if that fails."""
    gone = {path for path in paths if status.changed.get(path, "..")[1] == "D"}
    await _stage(repo, cwd, "--force-remove", gone)  # first: a link or a file may stand where its directory was

    async def stage_and_commit() -> None:
        await _stage(repo, cwd, "--remove", set(paths) - gone)
        await with_hooks.commit(repo, cwd, message, "--allow-empty", *flags)

    try:
        await merge.commit_with_retry(stage_and_commit)
    except GitError as error:
        reason = "The uncommitted work could not be committed."
        raise Rejection(Cause.REFUSED, reason, error.output, by_hook=repo.has_hooks) from None


async def _amend_with_hook_edits(repo: Repo, cwd: Path, paths: list[str]) -> str:
    """Amend the last commit with what a hook has reformatted and left uncommitted, and return the head."""
    status = await repo.status(cwd)
    reformatted = [path for path in status.changed if path in paths]
    if not repo.has_hooks or not reformatted:
        return status.head
    await _stage(repo, cwd, "--remove", reformatted)
    await with_hooks.commit(
        repo, cwd, repo.objects.commit(status.head).message, "--amend", "--no-verify", "--allow-empty"
    )
    return await repo.resolve("HEAD", cwd)


async def _stage(repo: Repo, cwd: Path, how: str, paths: Iterable[str]) -> None:
    """Stage paths with plumbing, since `git add` refuses ignored paths and those outside a sparse checkout."""
    if listing := snapshots.join_with_nul(sorted(paths)):
        await repo.run("update-index", "--add", "--replace", how, "-z", "--stdin", cwd=cwd, stdin=listing)


def _find_half_renames(repo: Repo, cwd: Path, head: str, inside: list[str], outside: list[str]) -> list[str]:
    """Return the paths outside the footprint that are half of an uncommitted rename, which would lose the file."""
    if not inside or not outside:
        return []
    gone_inside, new_inside = _split_deleted_and_new(repo, cwd, head, inside)
    gone_outside, new_outside = _split_deleted_and_new(repo, cwd, head, outside)
    return [*_find_matching_files(gone_outside, new_inside), *_find_matching_files(new_outside, gone_inside)]


def _split_deleted_and_new(repo: Repo, cwd: Path, head: str, paths: list[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Return the deleted files and the new files among these paths, each with the id of its content."""
    gone, new = {}, {}
    for path in paths:
        committed = entry_id(repo.objects.entry(head, path))
        if committed and not os.path.lexists(cwd / path):
            gone[path] = committed
        elif not committed and (cwd / path).is_file():
            new[path] = hash_file(cwd / path)
    return gone, new


def _find_matching_files(files: dict[str, str], others: dict[str, str]) -> list[str]:
    """Return the `files` that have the content or the name of one of the `others`."""
    names = {Path(other).name for other in others}
    return [path for path, content in files.items() if content in others.values() or Path(path).name in names]


async def _return_to_branch(repo: Repo, worktree: Worktree, status: WorktreeStatus) -> None:
    """Put the worktree back on its branch if that loses no commit. Otherwise raise a Rejection."""
    branch = worktree.branch
    if status.branch == branch:
        return
    if (git_dirs.git_dir(worktree.path) / "rebase-merge").exists() or not status.head:
        raise Rejection(Cause.REFUSED, f"The worktree is not on {branch}. Finish any rebase, and check that out.")
    if not await repo.contains(status.head, await repo.branch_tip(branch)):
        raise Rejection(Cause.REFUSED, f"The worktree left {branch}. Check that out, and bring the work onto it.")
    await repo.run("checkout", "--quiet", "-B", branch, cwd=worktree.path)
