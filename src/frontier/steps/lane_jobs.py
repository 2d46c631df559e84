"""Preparing a lane for a commit, and running `setup` and the checks there."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path

from frontier.model.assignments import Assignment
from frontier.model.events import Cause
from frontier.model.results import SuiteResult
from frontier.steps.effects import CommandFailed, Effects, JobContext, NoTestPassed, run_check, run_setup
from frontier.steps.project import Project
from frontier.text import join_items
from frontier.workspace.lanes import Lane

RunCheck = Callable[[Project, Effects, JobContext, str], Awaitable[SuiteResult]]


def lane_context(lane: Lane, assignment: Assignment) -> JobContext:
    """Return the context for an assignment's job in a lane."""
    return JobContext(lane.path, lane.slot, assignment.ticket)


def context_on_commit(project: Project, lane: Lane, commit: str, assignment: Assignment | None = None) -> JobContext:
    """Return the context for commands that test a commit in a lane."""
    return JobContext(
        lane.path,
        lane.slot,
        assignment.ticket if assignment else None,
        tree=project.repo.objects.tree_id(commit),
        known_failures=project.test_results.known_now,
    )


async def gather_to_the_end(*jobs: Awaitable[object]) -> None:
    """Await jobs side by side. An error is raised only when every job has ended, and so has left its lane."""
    for outcome in await asyncio.gather(*jobs, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome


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


async def reset_cold(project: Project, lane: Lane, commit: str, assignment: Assignment | None = None) -> JobContext:
    """Make a lane like a fresh clone of a commit, and return the context for commands that test that commit."""
    await lane.reset(commit)
    await lane.make_cold()
    return context_on_commit(project, lane, commit, assignment)


async def run_checks_cold(
    project: Project, lane: Lane, effects: Effects, commit: str, *assignments: Assignment
) -> None:
    """Do as `run_checks` does on a commit, as if in a fresh clone. Raises a Rejection."""
    await run_checks(project, lane, effects, await reset_cold(project, lane, commit), *assignments)


async def run_checks(
    project: Project, lane: Lane, effects: Effects, context: JobContext, *assignments: Assignment
) -> None:
    """Run `setup`, the check and the assignments' Validation. Raises a Rejection."""
    await set_up_lane(project, lane, effects, context, project.feature_files(*assignments))
    await run_project_check(project, effects, context)
    for script in project.validation_for(*assignments):
        await run_check(project, effects, context, script)


async def run_project_check(
    project: Project, effects: Effects, context: JobContext, run_one: RunCheck = run_check
) -> SuiteResult:
    """Run every command of `check`, even after one has failed, and store and return their tests' results.

    Raises one Rejection for all that failed, or NoTestPassed.
    """
    results, failures = [], []
    for script in project.config.check:
        try:
            results.append(await run_one(project, effects, context, script))
        except CommandFailed as red:
            failures.append(red)
            if red.timed_out:  # the others may well hang too
                break
    if failures:
        raise _join_failures(failures)
    tests = SuiteResult.combine(results)
    if project.config.results and not tests.passed:
        raise _no_test_passed(project, tests)
    if project.config.results and context.tree:
        project.test_results.put(context.tree, tests)
    return tests


def _join_failures(failures: list[CommandFailed]) -> CommandFailed:
    """Return the first of these failures, with the reasons and the evidence of the others added."""
    first = failures[0]
    for other in failures[1:]:
        first.reason += f" {other.reason}"
        first.detail += f"\n\n{other.detail}"
        first.excerpt += f"\n{other.excerpt}"
        first.summary = first.summary or other.summary
        first.timed_out = other.timed_out
    return first


def _no_test_passed(project: Project, tests: SuiteResult) -> NoTestPassed:
    """Return the Rejection for a green check whose results prove nothing."""
    files = join_items(list(project.config.results))
    if tests.is_empty:
        return NoTestPassed(Cause.RED, f"The check ran no test: it exited 0, but reported none in {files}.")
    counts = f"{sum(tests.skipped.values())} skipped and {sum(tests.failed.values())} failed"
    return NoTestPassed(Cause.RED, f"The check passed no test: {files} has {counts}.")
