"""The baseline's trials of whether the project's commands test the user's checkout in place of their worktree."""

import os
import tempfile
from collections.abc import Awaitable
from dataclasses import dataclass, replace
from pathlib import Path

from frontier import config
from frontier.errors import Problem, Refusal
from frontier.jobs import editable
from frontier.jobs.checkouts import Checkouts, PathKind
from frontier.jobs.environment import Environment
from frontier.model.events import Rejection
from frontier.model.facts import CommandPurpose
from frontier.model.instructions import Notice
from frontier.steps.effects import Effects, JobContext, checks_see_worktree, path_problem, run_check, run_setup
from frontier.steps.project import Project
from frontier.text import join_items, last_lines
from frontier.workspace.lanes import Lane

_NOT_RUN = ("*.md", "*.rst", config.FILE)  # the commands in these are looked at one by one
_REMEDY = "Have it use paths relative to the worktree, and name what is not committed in `setup` or `copy`."


@dataclass(frozen=True)
class MentionTrial:
    commit: str
    commands: tuple[str, ...]
    feature_files: list[Path]
    naming: list[str]  # the files that name the checkout


async def refuse_known_ways(project: Project, checks: list[str]) -> None:
    """Raise a Refusal if a command, a variable or a Python leads to the checkout's code, and cannot be redirected."""
    checkouts = Checkouts(project.repo)
    found = [path_problem(project, checkouts, project.config.setup, CommandPurpose.SETUP)]
    found += [path_problem(project, checkouts, script, CommandPurpose.CHECK) for script in checks]
    variables = Environment(checkouts, project.repo.env).unredirectable_names()
    if variables and _sees_real_checkout(project, checkouts):
        what = f"Your checkout's path is among other text in {join_items(variables)}, so a build could read your code."
        found.append(
            Problem(
                what,
                f"Make the path relative, or run `env -u {' -u '.join(variables)} frontier ...`.",
                code="variable-reaches-checkout",
            )
        )
    if not checkouts.can_be_hidden:
        found += await editable.find_problems(checkouts, await _environments_named(project, checkouts, checks))
    if any(found):
        raise Refusal(*filter(None, found))


async def check_out_of_reach(project: Project, effects: Effects, site: JobContext, script: str) -> None:
    """Run a check. Raises a Refusal if it passes only with the checkout in reach, and a Rejection if it is just red."""
    red = await _rejection(run_check(project, effects, site, script))
    if red is None:
        return
    if not await effects.hides_checkout(site):
        raise red
    if await _rejection(run_check(project, effects, replace(site, in_reach=True), script)):
        raise red
    if not await _rejection(run_check(project, effects, site, script)):
        raise red  # it needs what its own first run left
    what = "The check reads your checkout, so it would pass whatever a ticket broke. With the checkout out of reach, "
    raise Refusal(Problem(what + _evidence(red), _REMEDY, "baseline", code="check-reads-checkout"))


async def files_naming_checkout(project: Project, worktree: Path) -> list[str]:
    """The tracked and copied files that hold a path into the checkout."""
    checkouts = Checkouts(project.repo)
    if not _sees_real_checkout(project, checkouts):
        return []
    names = await _files_to_read(project, checkouts, worktree)
    return [name for name in names if any(spot.may_be_code for spot in checkouts.find_paths_in(_read(worktree / name)))]


async def try_elsewhere(trial: MentionTrial, project: Project, lane: Lane, effects: Effects) -> None:
    """Point the files that name the checkout at a stand-in, which lacks the project's code. Raises a Refusal.

    The control has the same edits, with a stand-in that is a link to the checkout. So a project that merely dislikes
    the edits, as a formatter or a checksum does, is not refused. Where checks see the worktree at the checkout's path,
    only `setup` meets the edits.
    """
    checkouts = Checkouts(project.repo)
    naming = trial.naming

    async def attempt(stand_in: Path, target: Path) -> None:
        stand_in.unlink(missing_ok=True)
        stand_in.symlink_to(target)
        await lane.reset(trial.commit)
        site = JobContext(lane.path, lane.slot)
        await lane.make_cold()
        await lane.copy_files(trial.feature_files)
        originals = {name: _read(lane.path / name) for name in naming}
        for name in naming:
            _point_at(checkouts, lane.path / name, stand_in)
        if project.config.setup:
            await run_setup(project, effects, site)
        if checks_see_worktree(project, checkouts):
            for name, text in originals.items():
                (lane.path / name).write_bytes(os.fsencode(text))
        for script in trial.commands:
            await run_check(project, effects, site, script)

    await lane.make_cold()  # nothing that is built from these edits may be kept
    # As long as the checkout's path where it can be, so that no line grows too long for a linter.
    with tempfile.TemporaryDirectory(prefix="", dir="/tmp" if os.access("/tmp", os.W_OK) else None) as directory:
        stand_in = Path(f"{directory}/x".ljust(len(str(project.repo.root)), "x"))
        hollow = await _hollow_copy(checkouts, Path(directory, "hollow"))
        red = await _rejection(attempt(stand_in, hollow))
        if red is None:
            return
        if await _rejection(attempt(stand_in, project.repo.root)) or not await _rejection(attempt(stand_in, hollow)):
            places = join_items(naming)
            what = f"Your checkout's path is in {places}, and a trial could not tell whether the check uses it."
            effects.record(Notice(f"{what} If it does, make the path relative.", code="check-may-read-checkout"))
            return
    what = f"The check reads your checkout, whose path is in {join_items(naming)}. With that path leading elsewhere, "
    remedy = "Make the path relative to the worktree, in which every command starts, and commit."
    raise Refusal(Problem(what + _evidence(red), remedy, "baseline", code="check-uses-checkout-path"))


def _sees_real_checkout(project: Project, checkouts: Checkouts) -> bool:
    """Return whether any of the project's commands finds the user's own files at the checkout's path."""
    return bool(project.config.setup) or not checks_see_worktree(project, checkouts)


async def _files_to_read(project: Project, checkouts: Checkouts, directory: Path) -> list[str]:
    """Return the tracked files that contain a checkout's path, and the copied files."""
    patterns = [argument for spelling in checkouts.spellings for argument in ("-e", spelling)]
    skipped = [f":(exclude){pattern}" for pattern in _NOT_RUN]
    tracked = await project.repo.run_or_empty("grep", "-zlIF", "--no-color", *patterns, "--", *skipped, cwd=directory)
    return [*tracked.split("\0")[:-1], *(name for name in project.files.copies if not name.endswith("/"))]


async def _environments_named(project: Project, checkouts: Checkouts, checks: list[str]) -> list[Path]:
    """Return the Python environments in the checkout to which a check, a variable or a file leads."""
    environments = checkouts.python_environments
    if not environments:
        return []
    root = project.repo.root
    files = [_read(root / name) for name in await _files_to_read(project, checkouts, root)]
    variables = [value for name, value in project.repo.env.items() if name not in ("_", "PWD", "OLDPWD")]
    paths = [spot.path for text in (*checks, *variables, *files) for spot in checkouts.find_paths_in(text)]
    return [place for place in environments if any(path.is_relative_to(place) for path in paths)]


async def _rejection(attempt: Awaitable[None]) -> Rejection | None:
    try:
        await attempt
    except Rejection as red:
        return red
    return None


def _evidence(red: Rejection) -> str:
    # Under a heading of "Traceback", the check's failure would read as a crash of frontier's.
    output = red.detail.replace("Traceback (most recent call last):\n", "")
    return f"{red.reason}\n{last_lines(output, 20)}\n"


def _read(file: Path) -> str:
    return "" if file.is_symlink() or not file.is_file() else os.fsdecode(file.read_bytes())


def _point_at(checkouts: Checkouts, file: Path, stand_in: Path) -> None:
    if text := _read(file):
        edited = checkouts.path_pattern.sub(
            lambda match: f"{stand_in}{match['rest'] or ''}" if checkouts.locate_match(match) else match[0], text
        )
        file.chmod(file.stat().st_mode | 0o200)  # a copy may be read-only
        file.write_bytes(os.fsencode(edited))


async def _hollow_copy(checkouts: Checkouts, directory: Path) -> Path:
    """Links to what is untracked in the checkout, build output aside."""
    repo = checkouts.repo
    for name in (".git", *await repo.run_fields("ls-files", "-z", "--others", "--directory")):
        spot = checkouts.locate(str(repo.root / name))
        if spot and spot.kind not in (PathKind.SOURCE, PathKind.BUILT):
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).symlink_to(repo.root / name)
    return directory
