"""The baseline's trials of whether the project's commands test the user's checkout in place of their worktree."""

import os
import tempfile
from collections.abc import Awaitable
from dataclasses import dataclass, replace
from pathlib import Path

from frontier import config
from frontier.errors import Problem, Refusal
from frontier.execute.checkouts import Checkouts, Content
from frontier.model.events import Rejection
from frontier.model.instructions import Notice
from frontier.steps.effects import Effects, Site, run_check, run_setup
from frontier.steps.project import Project
from frontier.text import last_lines, listed
from frontier.workspace.lanes import Lane

_NOT_RUN = ("*.md", "*.rst", config.FILE)  # the commands in these are redirected, if they are run at all
_REMEDY = (
    "Have it use paths relative to the worktree, and name what is not committed in `setup` or `copy`. After "
    "`pip install -e`, keep the inherited PYTHONPATH (PYTHONPATH=dir:$PYTHONPATH, and no -I, -E or `env -i`), or give "
    'each worktree its own environment: setup = "python3 -m venv .venv && .venv/bin/pip install -e ." with .venv/bin '
    "in `check`."
)


@dataclass(frozen=True)
class MentionTrial:
    commit: str
    commands: tuple[str, ...]
    feature_files: list[Path]
    naming: list[str]  # the files that name the checkout


async def check_out_of_reach(project: Project, effects: Effects, site: Site, script: str) -> None:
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
    raise Refusal(Problem(what + _evidence(red), _REMEDY, "baseline"))


async def files_naming_checkout(project: Project, worktree: Path) -> list[str]:
    """The tracked and copied files that hold a path into the checkout."""
    checkouts = Checkouts(project.repo)
    patterns = [argument for spelling in checkouts.spellings for argument in ("-e", spelling)]
    skipped = [f":(exclude){pattern}" for pattern in _NOT_RUN]
    tracked = await project.repo.ask("grep", "-zlIF", "--no-color", *patterns, "--", *skipped, cwd=worktree)
    copied = [name for name in project.files.copies if not name.endswith("/")]
    return [name for name in (*tracked.split("\0")[:-1], *copied) if _names_code(checkouts, worktree / name)]


async def try_elsewhere(trial: MentionTrial, project: Project, lane: Lane, effects: Effects) -> None:
    """Point the files that name the checkout at a stand-in, which lacks the project's code. Raises a Refusal.

    The control has the same edits, with a stand-in that is a link to the checkout. So a project that merely dislikes
    the edits, as a formatter or a checksum does, is not refused.
    """
    checkouts = Checkouts(project.repo)
    naming = trial.naming

    async def attempt(stand_in: Path, target: Path) -> None:
        stand_in.unlink(missing_ok=True)
        stand_in.symlink_to(target)
        await lane.reset(trial.commit)
        site = Site(lane.path, lane.slot)
        await lane.make_cold()
        await lane.bring(trial.feature_files)
        for name in naming:
            _point_at(checkouts, lane.path / name, stand_in)
        if project.config.setup:
            await run_setup(project, effects, site)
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
            what = f"Your checkout's path is in {listed(naming)}, and a trial could not tell whether the check uses it."
            effects.record(Notice(f"{what} If it does, make the path relative."))
            return
    what = f"The check reads your checkout, whose path is in {listed(naming)}. With that path leading elsewhere, "
    remedy = "Make the path relative to the worktree, in which every command starts, and commit."
    raise Refusal(Problem(what + _evidence(red), remedy, "baseline"))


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


def _names_code(checkouts: Checkouts, file: Path) -> bool:
    spots = map(checkouts.mentioned, checkouts.mention.finditer(_read(file)))
    return any(spot and spot.content in (Content.SOURCE, Content.BUILT, Content.MISSING) for spot in spots)


def _point_at(checkouts: Checkouts, file: Path, stand_in: Path) -> None:
    if text := _read(file):
        edited = checkouts.mention.sub(
            lambda match: f"{stand_in}{match['rest'] or ''}" if checkouts.mentioned(match) else match[0], text
        )
        file.chmod(file.stat().st_mode | 0o200)  # a copy may be read-only
        file.write_bytes(os.fsencode(edited))


async def _hollow_copy(checkouts: Checkouts, directory: Path) -> Path:
    """Links to what is untracked in the checkout, build output aside."""
    repo = checkouts.repo
    for name in (".git", *await repo.names("ls-files", "-z", "--others", "--directory")):
        spot = checkouts.locate(str(repo.root / name))
        if spot and spot.content not in (Content.SOURCE, Content.BUILT):
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).symlink_to(repo.root / name)
    return directory
