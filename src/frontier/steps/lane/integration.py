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
from frontier.steps.lane import tracker
from frontier.steps.project import Project


async def tip_since(project: Project, expected: str) -> str:
    """The branch's tip, which must be `expected` or come after it."""
    tip, _ = await fast_forward.locate_branch(project.repo, project.branch)
    await _refuse_rewrite(project, expected, tip)
    return tip


def moved(project: Project, tip: str) -> Abort:
    return Abort(AbortReason.BRANCH_MOVED, f"{project.branch} has new commits.", tip)


def rewritten(project: Project) -> Halt:
    what = f"{project.branch} was reset or rewritten during the run."
    return Halt(f"{what} Run the same command to carry on from there.")


async def move(project: Project, landing: Landing, effects: Effects) -> None:
    """Fast-forward the branch, in whichever checkout has it now."""
    repo = project.repo
    tip, checkout = await fast_forward.locate_branch(repo, project.branch)  # again: hooks may have taken minutes
    if tip != landing.old:
        await _refuse_rewrite(project, landing.old, tip)
        raise moved(project, tip)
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
        complete(repo.root, landing, effects.record)
        return
    if failure and fast_forward.was_refused(failure):
        effects.record(Undone(landing.ticket))
    else:
        await undo(repo, landing, began, effects.record)
    await _refuse_rewrite(project, landing.old, tip)
    if tip != landing.old or not failure:  # the user committed, or switched branch, at that very moment
        raise moved(project, tip)
    raise fast_forward.explain_failure(failure, checkout)


def complete(root: Path, landing: Landing, record: Recorder) -> None:
    """Once git says that the branch has moved. `root` is the checkout that has the git-ignored tickets."""
    for edit in landing.edits:
        tracker.apply(root, edit)
    record(Landed(landing.ticket))


async def undo(repo: Repo, landing: Landing, began: float, record: Recorder) -> None:
    """For a landing that did not move the branch, though git may have begun to write its files."""
    checkout = Path(landing.checkout)
    may_be_written = repo.objects.has(landing.new) and checkout in await repo.list_worktrees()
    if may_be_written and await repo.resolve("HEAD", checkout) == landing.old:
        await fast_forward.roll_back(repo, checkout, landing.old, landing.new, began)
    record(Undone(landing.ticket))


async def _refuse_rewrite(project: Project, expected: str, tip: str) -> None:
    if tip != expected and not await project.repo.contains(tip, expected):
        raise rewritten(project)
