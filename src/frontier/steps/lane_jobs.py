"""Preparing a lane for a commit, and running `setup` and the checks there."""

from collections.abc import Iterable
from pathlib import Path

from frontier.model.assignments import Assignment
from frontier.steps.effects import Effects, JobContext, run_check, run_setup
from frontier.steps.project import Project
from frontier.workspace.lanes import Lane


def lane_context(lane: Lane, assignment: Assignment) -> JobContext:
    """Return the context for an assignment's job in a lane."""
    return JobContext(lane.path, lane.slot, assignment.ticket)


def context_on_commit(project: Project, lane: Lane, commit: str, assignment: Assignment | None = None) -> JobContext:
    """Return the context for commands that test a commit in a lane."""
    return JobContext(
        lane.path, lane.slot, assignment.ticket if assignment else None, tree=project.repo.objects.tree_id(commit)
    )


async def set_up_lane(
    project: Project, lane: Lane, effects: Effects, context: JobContext, feature_files: Iterable[Path]
) -> bool:
    """Make a lane ready for the project's commands, and return whether it has kept nothing from another commit."""

    async def start_again() -> None:
        """Empty the lane before a retry, since a fresh clone gets no help from what a failed try has left."""
        await lane.make_cold()
        await lane.copy_files(feature_files)

    return await lane.set_up(
        project.setup_in(lane.path), feature_files, lambda: run_setup(project, effects, context, start_again)
    )


async def reset_for_commit(project: Project, lane: Lane, effects: Effects, assignment: Assignment, commit: str) -> None:
    """Reset a lane to a commit, and run `setup` if there are hooks, which often need the tools that it installs."""
    await lane.reset(commit)
    if project.repo.has_hooks and project.setup_in(lane.path).script and not lane.is_set_up:
        await set_up_lane(project, lane, effects, context_on_commit(project, lane, commit, assignment), [])


async def run_checks_cold(
    project: Project, lane: Lane, effects: Effects, commit: str, *assignments: Assignment
) -> None:
    """Do as `run_checks` does on a commit, as if in a fresh clone. Raises a Rejection."""
    await lane.reset(commit)
    await lane.make_cold()
    await run_checks(project, lane, effects, context_on_commit(project, lane, commit), *assignments)


async def run_checks(
    project: Project, lane: Lane, effects: Effects, context: JobContext, *assignments: Assignment
) -> None:
    """Run `setup`, the check and the assignments' Validation. Raises a Rejection."""
    await set_up_lane(project, lane, effects, context, project.feature_files(*assignments))
    for script in project.checks_for(*assignments):
        await run_check(project, effects, context, script)
