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
from frontier.model.results import SuiteResult
from frontier.steps.effects import Effects, JobContext, checks_see_worktree, find_path_problem, run_check, run_setup
from frontier.steps.project import Project
from frontier.text import join_items, last_lines
from frontier.workspace.lanes import Lane

_NOT_RUN = ("*.md", "*.rst", config.FILE)  # the settings' commands are examined one by one
_REMEDY = "Have it use paths relative to the worktree, and name what is not committed in `setup` or `copy`."


@dataclass(frozen=True)
class MentionTrial:
    """The input of `try_redirected_paths`."""

    commit: str
    commands: tuple[str, ...]
    feature_files: list[Path]
    suspect_files: list[str]  # the files that name the checkout


async def refuse_paths_into_checkout(project: Project, checks: list[str]) -> None:
    """Raise a Refusal if a command, a variable or a Python leads to the checkout's code, and cannot be redirected."""
    checkouts = Checkouts(project.repo)
    problems = [find_path_problem(project, checkouts, project.config.setup, CommandPurpose.SETUP)]
    problems += [find_path_problem(project, checkouts, script, CommandPurpose.CHECK) for script in checks]
    variables = Environment(checkouts, project.repo.env).unredirectable_names()
    if variables and _sees_real_checkout(project, checkouts):
        what = f"Your checkout's path is among other text in {join_items(variables)}, so a build could read your code."
        problems.append(
            Problem(
                what,
                f"Make the path relative, or run `env -u {' -u '.join(variables)} frontier ...`.",
                code="variable-reaches-checkout",
            )
        )
    if not checkouts.can_be_hidden:
        problems += await editable.find_problems(checkouts, await _find_used_environments(project, checkouts, checks))
    if any(problems):
        raise Refusal(*filter(None, problems))


async def run_check_with_control(project: Project, effects: Effects, context: JobContext, script: str) -> SuiteResult:
    """Run a check, and if it is red, try it with the user's checkout visible.

    Raises a Refusal if the check passes only then, and a Rejection if it is simply red.
    """
    try:
        return await run_check(project, effects, context, script)
    except Rejection as rejection:
        red = rejection
    if not await effects.hides_checkout(context):
        raise red
    if await _catch_rejection(run_check(project, effects, replace(context, sees_checkouts=True), script)):
        raise red
    if not await _catch_rejection(run_check(project, effects, context, script)):
        raise red  # the check only needs what its own first run left
    what = "The check reads your checkout, so it would pass whatever a ticket broke. With the checkout out of reach, "
    raise Refusal(Problem(what + _describe_failure(red), _REMEDY, "baseline", code="check-reads-checkout"))


async def find_files_naming_checkout(project: Project, worktree: Path) -> list[str]:
    """Return the tracked and copied files that hold a path to code in the user's checkout."""
    checkouts = Checkouts(project.repo)
    if not _sees_real_checkout(project, checkouts):
        return []
    names = await _list_suspect_files(project, checkouts, worktree)
    return [
        name
        for name in names
        if any(location.may_be_code for location in checkouts.find_paths_in(_read_regular_file(worktree / name)))
    ]


async def try_redirected_paths(trial: MentionTrial, project: Project, lane: Lane, effects: Effects) -> None:
    """Point the files that name the checkout at a decoy with no code. Raises a Refusal if the check then fails.

    The control has the same edits, with a decoy that is a link to the checkout. So a project that merely dislikes the
    edits, as a formatter or a checksum does, is not refused. Where checks see the worktree at the checkout's path, only
    `setup` meets the edits.
    """
    checkouts = Checkouts(project.repo)
    suspect_files = trial.suspect_files

    async def attempt(decoy: Path, target: Path) -> None:
        """Run `setup` and the checks with the checkout's path replaced by `decoy`, a link to `target`."""
        decoy.unlink(missing_ok=True)
        decoy.symlink_to(target)
        await lane.reset(trial.commit)
        context = JobContext(lane.path, lane.slot, known_failures=project.test_results.known_now)
        await lane.make_cold()
        await lane.copy_files(trial.feature_files)
        originals = {name: _read_regular_file(lane.path / name) for name in suspect_files}
        for name in suspect_files:
            _redirect_paths(checkouts, lane.path / name, decoy)
        if project.config.setup:
            await run_setup(project, effects, context)
        if checks_see_worktree(project, checkouts):
            for name, text in originals.items():
                (lane.path / name).write_bytes(os.fsencode(text))
        for script in trial.commands:
            await run_check(project, effects, context, script)

    await lane.make_cold()  # nothing that is built from these edits may be kept
    listed = join_items(suspect_files)
    # The decoy's path is as long as the checkout's where possible, so that no line grows too long for a linter.
    with tempfile.TemporaryDirectory(prefix="", dir="/tmp" if os.access("/tmp", os.W_OK) else None) as directory:
        decoy = Path(f"{directory}/x".ljust(len(str(project.repo.root)), "x"))
        hollow = await _make_hollow_copy(checkouts, Path(directory, "hollow"))
        red = await _catch_rejection(attempt(decoy, hollow))
        if red is None:
            return
        if await _catch_rejection(attempt(decoy, project.repo.root)) or not await _catch_rejection(
            attempt(decoy, hollow)
        ):
            what = f"Your checkout's path is in {listed}, and a trial could not tell whether the check uses it."
            effects.record(Notice(f"{what} If it does, make the path relative.", code="check-may-read-checkout"))
            return
    what = f"The check reads your checkout, whose path is in {listed}. With that path leading elsewhere, "
    remedy = "Make the path relative to the worktree, in which every command starts, and commit."
    raise Refusal(Problem(what + _describe_failure(red), remedy, "baseline", code="check-uses-checkout-path"))


def _sees_real_checkout(project: Project, checkouts: Checkouts) -> bool:
    """Return whether any of the project's commands finds the user's own files at the checkout's path."""
    return bool(project.config.setup) or not checks_see_worktree(project, checkouts)


async def _list_suspect_files(project: Project, checkouts: Checkouts, directory: Path) -> list[str]:
    """Return the tracked files that contain a checkout's path, and the copied files."""
    patterns = [argument for spelling in checkouts.spellings for argument in ("-e", spelling)]
    skipped = [f":(exclude){pattern}" for pattern in _NOT_RUN]
    tracked = await project.repo.run_or_empty("grep", "-zlIF", "--no-color", *patterns, "--", *skipped, cwd=directory)
    return [*tracked.split("\0")[:-1], *(name for name in project.files.copies if not name.endswith("/"))]


async def _find_used_environments(project: Project, checkouts: Checkouts, checks: list[str]) -> list[Path]:
    """Return the Python environments in the checkout to which a check, a variable or a file leads."""
    environments = checkouts.python_environments
    if not environments:
        return []
    root = project.repo.root
    files = [_read_regular_file(root / name) for name in await _list_suspect_files(project, checkouts, root)]
    variables = [value for name, value in project.repo.env.items() if name not in ("_", "PWD", "OLDPWD")]
    paths = [location.path for text in (*checks, *variables, *files) for location in checkouts.find_paths_in(text)]
    return [environment for environment in environments if any(path.is_relative_to(environment) for path in paths)]


async def _catch_rejection(attempt: Awaitable[object]) -> Rejection | None:
    """Await an attempt, and return the Rejection that it raises, or None."""
    try:
        await attempt
    except Rejection as red:
        return red
    return None


def _describe_failure(red: Rejection) -> str:
    # Under a heading of "Traceback", the check's failure would read as a crash of frontier's.
    output = red.detail.replace("Traceback (most recent call last):\n", "")
    return f"{red.reason}\n{last_lines(output, 20)}\n"


def _read_regular_file(file: Path) -> str:
    return "" if file.is_symlink() or not file.is_file() else os.fsdecode(file.read_bytes())


def _redirect_paths(checkouts: Checkouts, file: Path, decoy: Path) -> None:
    """Rewrite a file so that its paths into the checkout lead to `decoy`."""
    if text := _read_regular_file(file):
        edited = checkouts.path_pattern.sub(
            lambda match: f"{decoy}{match['rest'] or ''}" if checkouts.locate_match(match) else match[0], text
        )
        file.chmod(file.stat().st_mode | 0o200)  # a copy may be read-only
        file.write_bytes(os.fsencode(edited))


async def _make_hollow_copy(checkouts: Checkouts, directory: Path) -> Path:
    """Fill a directory with links to what is untracked in the checkout, build output aside, and return it."""
    repo = checkouts.repo
    for name in (".git", *await repo.run_fields("ls-files", "-z", "--others", "--directory")):
        location = checkouts.locate(str(repo.root / name))
        if location and location.kind not in (PathKind.SOURCE, PathKind.BUILT):
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).symlink_to(repo.root / name)
    return directory
