"""What a branch must not hold, found before it is merged. Each refusal goes back to the worker."""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from frontier.config import FILE, Setup
from frontier.disk import read_pieces
from frontier.git.objects import Change, Objects, entry_id, is_link, is_submodule
from frontier.git.repo import Repo
from frontier.jobs.checkouts import Checkouts
from frontier.model.assignments import Assignment
from frontier.model.events import Cause, Rejection
from frontier.model.facts import CatchingUp, CommandPurpose
from frontier.steps.branch.leaks import refuse_leaks
from frontier.steps.effects import find_path_problem
from frontier.steps.project import Project
from frontier.text import join_items, mentions_path
from frontier.workspace.path_policy import find_outside_footprint
from frontier.workspace.worktree import Worktree

_KEEPS_MARKERS = "keeps markers: "
_MARKER = re.compile(rb"^(?:<{7}|>{7})(?: |\r?$)", re.MULTILINE)


async def find_fork(project: Project, base: str, head: str) -> str:
    """Return the commit at which a branch left the accepted commits."""
    repo = project.repo
    # The worker may have taken in the branch's newer commits by itself, and those are not its changes.
    tip = await repo.branch_tip(project.branch)
    if tip and await repo.contains(tip, base):
        base = tip
    fork = await repo.merge_base(base, head)
    if not fork:
        raise Rejection(Cause.FATAL, "Its branch no longer shares any history with the integration branch.")
    return fork


async def vet(
    project: Project, assignment: Assignment, worktree: Worktree, fork: str, head: str, deviations: Collection[str]
) -> list[str]:
    """Raise a Rejection if the branch holds anything that must not land. Return the paths that would land."""
    repo = project.repo
    await refuse_leaks(project, fork, head)
    changes, _ = project.files.split_changes(fork, head, assignment.footprint)
    if setup := project.changed_setup(fork, head):
        _refuse_invalid_setup(project, setup, changes)
    if stray := find_outside_footprint((change.path for change in changes), assignment.footprint):
        raise footprint_rejection(assignment, stray)
    if nested := [change.path for change in changes if _is_nested_repository(repo.objects, head, change)]:
        raise nested_repository_rejection(nested)
    _refuse_dependencies(project, assignment, worktree, fork, changes, deviations)
    _refuse_test_reports(project, changes)
    _refuse_links(repo, changes)
    await _refuse_lost_submodule_commits(repo, worktree.path, changes)
    undeclared = [change for change in changes if _KEEPS_MARKERS + change.path not in deviations]
    if marked := [change.path for change in undeclared if _gained_markers(repo, change)]:
        detail = f'Resolve them. If a file is meant to hold markers, put "{_KEEPS_MARKERS}PATH" in "deviations".'
        raise Rejection(Cause.REFUSED, f"It has conflict markers in {join_items(marked)}.", detail)
    return [change.path for change in changes]


def _refuse_invalid_setup(project: Project, setup: Setup, changes: Iterable[Change]) -> None:
    """Raise a Rejection if a change to `setup` comes with other settings, or names the user's checkout."""
    if FILE not in (change.path for change in changes):
        detail = "A ticket may change only `setup` and `setup_inputs` there. Put the other settings back as they were."
        raise Rejection(Cause.REFUSED, f"It changed other settings in {FILE} besides `setup`.", detail)
    if problem := find_path_problem(project, Checkouts(project.repo), setup.script, CommandPurpose.SETUP):
        raise Rejection(Cause.REFUSED, "Its new `setup` reaches into the user's checkout.", str(problem))


def _refuse_dependencies(
    project: Project,
    assignment: Assignment,
    worktree: Worktree,
    fork: str,
    changes: list[Change],
    deviations: Collection[str],
) -> None:
    """Refuse a .venv or the like that the worker has installed itself, and that `git add -A` has swept up."""
    added = (change.path for change in changes if not change.old)
    directories = {project.files.installed_directory(worktree.path, fork, path) for path in added} - {""}
    declared = "\n".join(deviations)
    if undeclared := sorted(
        path for path in directories if not assignment.names_file(path) and not mentions_path(declared, path)
    ):
        detail = (
            f"Take them out of every commit: `git reset {fork[:12]}`, delete them or have git ignore them, and commit "
            'again. If they are meant to be tracked, give the directory\'s path in "deviations".'
        )
        raise Rejection(Cause.REFUSED, f"It commits installed dependencies: {join_items(undeclared)}.", detail)


def _refuse_test_reports(project: Project, changes: list[Change]) -> None:
    """Raise a Rejection if the branch adds a file that `results` names, which would then never be read again."""
    if reports := [change.path for change in changes if not change.old and project.is_test_report(change.path)]:
        detail = "The check writes these, and `results` in frontier.toml names them. Remove them with `git rm`."
        raise Rejection(Cause.REFUSED, f"It commits test reports: {join_items(reports)}.", detail)


def _refuse_links(repo: Repo, changes: list[Change]) -> None:
    """Refuse a link that only works on this machine, since it leads into the checkout or a worktree."""
    local_links = []
    for change in (change for change in changes if is_link(change.new)):
        target = Path(os.fsdecode(repo.objects.content(change.new) or b""))
        resolved = Path(os.path.normpath(repo.worktrees_dir / "any" / change.path / ".." / target))
        if target.is_absolute():
            is_local = any(map(resolved.is_relative_to, (repo.root, *repo.worktrees_dirs)))
        else:
            is_local = resolved.is_relative_to(repo.root) and not resolved.is_relative_to(repo.worktrees_dir)
        if is_local:
            local_links.append(change.path)
    if local_links:
        detail = "Remove the link with `git rm`, or make it a relative one that stays inside the repository."
        raise Rejection(
            Cause.REFUSED, f"It commits a link into the checkout or a worktree: {join_items(local_links)}.", detail
        )


async def _refuse_lost_submodule_commits(repo: Repo, worktree: Path, changes: list[Change]) -> None:
    """Refuse a pointer to a commit that only this worktree's clone of the submodule has."""
    for change in (change for change in changes if is_submodule(change.new)):
        id, own, users = entry_id(change.new), worktree / change.path, repo.root / change.path
        if not (own / ".git").exists() or not await repo.resolve(id, own):
            continue
        if await repo.run_or_empty(
            "for-each-ref", "--count=1", f"--contains={id}", "refs/remotes", "refs/tags", cwd=own
        ):
            continue
        if (users / ".git").exists() and await repo.resolve(id, users):
            continue
        reason = f"It points the submodule {change.path} at {id[:12]}, a commit that exists only in its worktree."
        detail = (
            "frontier lands changes to this repository only. Point the submodule at a commit that a fetched branch or "
            "tag of its remote has, or report needs-triage."
        )
        raise Rejection(Cause.REFUSED, reason, detail)


def footprint_rejection(assignment: Assignment, paths: list[str]) -> Rejection:
    """Return the Rejection for changes outside an assignment's footprint."""
    detail = "\n".join(["Changed:", *paths[:100], "", "The footprint:", *assignment.footprint.entries])
    return Rejection(Cause.REFUSED, f"It changed files outside its footprint: {join_items(paths, 4)}.", detail)


def nested_repository_rejection(paths: list[str]) -> Rejection:
    """Return the Rejection for directories that are git repositories of their own."""
    detail = "git would keep only a pointer. Delete the .git in it and add its files, or delete it if it is not needed."
    return Rejection(Cause.REFUSED, f"It holds another git repository: {join_items(paths)}.", detail)


def find_marked_files(repo: Repo, worktree: Path, conflict: CatchingUp) -> list[str]:
    """Return the conflicted files that have markers left. A file may show some on purpose, as a git manual does."""
    marked = []
    for path in (path for path in conflict.conflicts if (worktree / path).is_file()):
        sides = (repo.objects.entry(side, path) for side in (conflict.head, conflict.base))
        on_purpose = max(_count_markers(repo.read_chunks(entry)) for entry in sides)
        with (worktree / path).open("rb") as file:
            if _count_markers(read_pieces(file)) > on_purpose:
                marked.append(path)
    return marked


def _count_markers(pieces: Iterable[bytes]) -> int:
    """Count the lines that open or close a conflict."""
    suspects = (piece for piece in pieces if b"<<<<<<<" in piece or b">>>>>>>" in piece)  # far quicker than the pattern
    return sum(len(_MARKER.findall(piece)) for piece in suspects)


def _is_nested_repository(objects: Objects, head: str, change: Change) -> bool:
    """Return whether a change adds a pointer to a repository that .gitmodules does not name."""
    if not is_submodule(change.new) or is_submodule(change.old):
        return False
    return change.path.encode(errors="replace") not in (objects.read_file(head, ".gitmodules") or b"")


def _gained_markers(repo: Repo, change: Change) -> bool:
    """Return whether a change leaves a file with a pair of conflict markers, and more than it had."""
    count = _count_markers(repo.read_chunks(change.new))
    return count > 1 and count > _count_markers(repo.read_chunks(change.old))
