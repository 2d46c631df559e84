"""What a branch must not hold, found before it is merged. Each refusal goes back to the worker."""

import re
from collections.abc import Collection
from pathlib import Path

from frontier.git.objects import Change, Objects, is_submodule
from frontier.model.assignments import Assignment
from frontier.model.events import Cause, Rejection
from frontier.model.facts import CatchingUp
from frontier.steps.branch.leaks import refuse_leaks
from frontier.steps.project import Project
from frontier.text import listed

_KEEPS_MARKERS = "keeps markers: "
_MARKER = re.compile(rb"^(?:<{7}|>{7})(?: |\r?$)", re.MULTILINE)


async def fork_of(project: Project, base: str, head: str) -> str:
    """Where the branch left the accepted commits."""
    repo = project.repo
    # The worker may have taken in the branch's newer commits by itself, and those are not its changes.
    tip = await repo.tip(project.branch)
    if tip and await repo.contains(tip, base):
        base = tip
    fork = await repo.merge_base(base, head)
    if not fork:
        raise Rejection(Cause.FATAL, "Its branch no longer shares any history with the integration branch.")
    return fork


async def vet(project: Project, assignment: Assignment, fork: str, head: str, deviations: Collection[str]) -> list[str]:
    """Returns the paths that would land."""
    repo = project.repo
    await refuse_leaks(project, fork, head)
    changes, _ = project.files.split_changes(fork, head, assignment.footprint)
    if stray := [change.path for change in changes if not assignment.footprint.allows(change.path)]:
        raise outside_footprint(assignment, stray)
    if nested := [change.path for change in changes if _is_nested_repository(repo.objects, head, change)]:
        raise own_repository(nested)
    undeclared = [change.path for change in changes if _KEEPS_MARKERS + change.path not in deviations]
    if marked := [path for path in undeclared if _gained_markers(repo.objects, fork, head, path)]:
        detail = f'Resolve them. If a file is meant to hold markers, put "{_KEEPS_MARKERS}PATH" in "deviations".'
        raise Rejection(Cause.REFUSED, f"It has conflict markers in {listed(marked)}.", detail)
    return [change.path for change in changes]


def outside_footprint(assignment: Assignment, paths: list[str]) -> Rejection:
    detail = "\n".join(["Changed:", *paths[:100], "", "The footprint:", *assignment.footprint.entries])
    return Rejection(Cause.REFUSED, f"It changed files outside its footprint: {listed(paths, 4)}.", detail)


def own_repository(paths: list[str]) -> Rejection:
    detail = "git would keep only a pointer. Delete the .git in it and add its files, or delete it if it is not needed."
    return Rejection(Cause.REFUSED, f"It holds another git repository: {listed(paths)}.", detail)


def still_marked(objects: Objects, worktree: Path, conflict: CatchingUp) -> list[str]:
    """The files of a conflict that have markers left. A file may show some on purpose, as a manual for git does."""
    found = []
    for path in conflict.conflicts:
        on_purpose = max(_count_markers(objects.read(side, path)) for side in (conflict.head, conflict.base))
        if (worktree / path).is_file() and _count_markers((worktree / path).read_bytes()) > on_purpose:
            found.append(path)
    return found


def _count_markers(content: bytes | None) -> int:
    """The lines that open or close a conflict."""
    return len(_MARKER.findall(content or b""))


def _is_nested_repository(objects: Objects, head: str, change: Change) -> bool:
    if not is_submodule(change.new) or is_submodule(change.old):
        return False
    return change.path.encode(errors="replace") not in (objects.read(head, ".gitmodules") or b"")


def _gained_markers(objects: Objects, fork: str, head: str, path: str) -> bool:
    found = _count_markers(objects.read(head, path))
    return found > 1 and found > _count_markers(objects.read(fork, path))
