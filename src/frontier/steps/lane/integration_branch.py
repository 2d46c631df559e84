"""The one path by which the integration branch moves."""

import time
from pathlib import Path

from msgspec import structs

from frontier.errors import GitError, Halt
from frontier.git import fast_forward
from frontier.git.repo import Repo
from frontier.model.events import Abort, AbortReason
from frontier.model.facts import Landed, Landing, Recorder, Undone
from frontier.steps.effects import Effects
from frontier.steps.lane import ticket_edits
from frontier.steps.project import Project


async def read_tip(project: Project, expected: str) -> str:
    """Return the branch's tip. Raises Halt unless that is `expected` or a descendant of it."""
    tip, _ = await fast_forward.locate_branch(project.repo, project.branch)
    await _halt_if_rewritten(project, expected, tip)
    return tip


def moved_error(project: Project, tip: str) -> Abort:
    """Return the Abort for a branch that has gained commits."""
    return Abort(AbortReason.BRANCH_MOVED, f"{project.branch} has new commits.", tip)


def rewritten_error(project: Project) -> Halt:
    """Return the Halt for a branch that has lost commits."""
    what = f"{project.branch} was reset or rewritten during the run."
    return Halt(f"{what} Run the same command to carry on from there.")


async def advance(project: Project, landing: Landing, effects: Effects) -> None:
    """Record a landing, then fast-forward the branch in whichever checkout has it now."""
    repo = project.repo
    tip, checkout = await fast_forward.locate_branch(repo, project.branch)  # again: hooks may have taken minutes
    if tip != landing.old:
        await _halt_if_rewritten(project, landing.old, tip)
        raise moved_error(project, tip)
    if checkout:
        await fast_forward.halt_if_user_deleted_files(repo, checkout, landing.old, landing.new)
        landing = structs.replace(landing, checkout=str(checkout))
    effects.record(landing)
    began = time.time()
    await effects.sync()
    failure = None
    try:
        if landing.new != landing.old:
            await fast_forward.move_branch(repo, project.branch, checkout, landing.old, landing.new)
    except GitError as error:
        failure = error
    tip = await repo.branch_tip(project.branch)
    if await repo.contains(tip, landing.new):
        complete_landing(repo.root, landing, effects.record)
        return
    if failure and fast_forward.was_refused(failure):
        effects.record(Undone(landing.ticket))
    else:
        await undo_landing(repo, landing, began, effects.record)
    await _halt_if_rewritten(project, landing.old, tip)
    if tip != landing.old or not failure:  # the user committed, or switched branch, at that very moment
        raise moved_error(project, tip)
    raise fast_forward.explain_failure(failure, checkout)


def complete_landing(root: Path, landing: Landing, record: Recorder) -> None:
    """Edit the git-ignored tickets in the checkout `root`, and record that the branch has moved."""
    for edit in landing.edits:
        ticket_edits.apply_edit(root, edit)
    record(Landed(landing.ticket))


async def undo_landing(repo: Repo, landing: Landing, began: float, record: Recorder) -> None:
    """Roll back any files that git wrote for a landing that did not move the branch, and record that."""
    checkout = Path(landing.checkout)
    may_be_written = repo.objects.has(landing.new) and checkout in await repo.list_worktrees()
    if may_be_written and await repo.resolve("HEAD", checkout) == landing.old:
        await fast_forward.roll_back(repo, checkout, landing.old, landing.new, began)
    record(Undone(landing.ticket))


async def _halt_if_rewritten(project: Project, expected: str, tip: str) -> None:
    """Raise Halt unless `tip` is `expected` or a descendant of it."""
    if tip != expected and not await project.repo.contains(tip, expected):
        raise rewritten_error(project)
