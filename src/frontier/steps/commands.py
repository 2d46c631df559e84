"""Running `setup` and the project's commands in a lane, on the commit that it holds."""

from collections.abc import Iterable
from pathlib import Path

from frontier.model.assignments import Assignment
from frontier.steps.effects import Effects, JobContext, run_check, run_setup
from frontier.steps.project import Project
from frontier.workspace.lanes import Lane


def site_on(project: Project, lane: Lane, commit: str, about: Assignment | None = None) -> JobContext:
    return JobContext(lane.path, lane.slot, about.ticket if about else None, tree=project.repo.objects.tree_id(commit))


async def set_up(
    project: Project, lane: Lane, effects: Effects, site: JobContext, feature_files: Iterable[Path]
) -> bool:
    """Make a lane ready for the project's commands, and return whether it has kept nothing from another commit."""

    async def start_again() -> None:
        """A fresh clone gets no help from what a failed try has left."""
        await lane.make_cold()
        await lane.copy_files(feature_files)

    return await lane.set_up(
        project.setup_in(lane.path), feature_files, lambda: run_setup(project, effects, site, start_again)
    )


async def run_cold(project: Project, lane: Lane, effects: Effects, commit: str, *held_to: Assignment) -> None:
    """Run `setup`, the check and their Validation on a commit, as in a fresh clone. Raises a Rejection."""
    await lane.reset(commit)
    await lane.make_cold()
    await run_all(project, lane, effects, site_on(project, lane, commit), *held_to)


async def run_all(project: Project, lane: Lane, effects: Effects, site: JobContext, *held_to: Assignment) -> None:
    """`setup`, the check and their Validation. Raises a Rejection."""
    await set_up(project, lane, effects, site, project.feature_files(*held_to))
    for script in project.commands(*held_to):
        await run_check(project, effects, site, script)
