"""Running `setup` again as a part of a job, on a machine that lacks the installs of the job's worktree."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from frontier.cluster.copy_state import RemoteCopyState
from frontier.jobs.job import Emit, Job, JobResult, OutputChunk


def is_needed_by(job: Job, record: RemoteCopyState, script: str) -> bool:
    """Return whether the job counts on what `setup` has installed."""
    return bool(script) and record.is_set_up and not job.is_setup


def script_for(script: str, job: Job, record: RemoteCopyState) -> str:
    """Return the `setup` script to run before a job, or "" if the job needs none."""
    return script if is_needed_by(job, record, script) else ""


async def run_setup_and_job(
    setup: str, job: Job, run: Callable[[Job, Emit], Awaitable[JobResult]], emit: Emit
) -> tuple[JobResult, bool]:
    """Run `setup`, if any, and then the job. Return the result, and whether `setup` has yet to pass."""
    if not setup:
        return await run(job, emit), False
    setup_job = replace(job, argv=(), script=setup, stdin="", hide_checkouts=False, launcher=None)
    result = await run(setup_job, lambda printed: emit(OutputChunk(printed.data, is_stdout=False)))
    setup_failed = not result.exit.ok
    if setup_failed and not job.launcher:  # an agent still runs, since it may mend `setup`
        return result, setup_failed
    return await run(job, emit), setup_failed
