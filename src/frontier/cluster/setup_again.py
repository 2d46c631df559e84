"""`setup` as a part of another job, which has gone to a machine that lacks its worktree's installs."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from frontier.cluster.copy_state import RemoteCopyState
from frontier.jobs.job import Emit, Job, JobResult, Printed


def is_needed_by(job: Job, where: RemoteCopyState, script: str) -> bool:
    """Whether the job counts on what `setup` has installed."""
    return bool(script) and where.is_set_up and not job.is_setup


def script_for(script: str, job: Job, where: RemoteCopyState) -> str:
    """Return the `setup` script to run before a job, or "" if the job needs none."""
    return script if is_needed_by(job, where, script) else ""


async def run_after(
    setup: str, job: Job, run: Callable[[Job, Emit], Awaitable[JobResult]], emit: Emit
) -> tuple[JobResult, bool]:
    """Also returns whether `setup` is still owed, as it has failed or was cut short."""
    if not setup:
        return await run(job, emit), False
    first = replace(job, argv=(), script=setup, stdin="", out_of_reach=False, launcher=None)
    result = await run(first, lambda printed: emit(Printed(printed.data, is_stdout=False)))
    is_owed = not result.exit.ok
    if is_owed and not job.launcher:  # an agent may be the cure
        return result, is_owed
    return await run(job, emit), is_owed
