"""Joining a cluster for the length of one command. Dask is imported only if there is one."""

import contextlib
from collections.abc import AsyncIterator, Iterable
from typing import TYPE_CHECKING

from frontier.commands.invocation.state import Invocation
from frontier.errors import Halt, Problem, Refusal
from frontier.jobs import fence
from frontier.jobs.job import Executor
from frontier.model.facts import Recorder
from frontier.steps.project import Project
from frontier.text import join_items, pluralize

if TYPE_CHECKING:
    from frontier.cluster.pool import Pool


def make_pool(invocation: Invocation, agents: Iterable[str], branch: str, tip: str) -> "Pool":
    """Return the pool of the cluster's machines, not yet opened."""
    from frontier.agents.portable import AgentProbe
    from frontier.cluster.pool import Pool

    return Pool(invocation.repo, invocation.config, branch, tip, AgentProbe(tuple(agents), invocation.config))


@contextlib.asynccontextmanager
async def open_pool(
    invocation: Invocation, agents: Iterable[str], branch: str, tip: str
) -> AsyncIterator["Pool | None"]:
    """Yield the open pool, or None with no cluster. On the way out, every job on the cluster has ended.

    Raises a Refusal that names each machine that is not fit.
    """
    if not invocation.config.cluster:
        yield None
        return
    async with contextlib.aclosing(make_pool(invocation, agents, branch, tip)) as pool:
        if problems := await pool.open():
            raise Refusal(*problems)
        yield pool


async def make_executor(pool: "Pool", project: Project, local: Executor, is_fenced: bool, record: Recorder) -> Executor:
    """Return an executor for the cluster, once it has fetched any work that an earlier invocation left there."""
    from frontier.cluster.executor import ClusterExecutor
    from frontier.cluster.local_worktrees import LocalWorktrees

    files = project.files

    def is_copied(path: str) -> bool:
        return files.is_copy(path) or any(copy.startswith(f"{path}/") for copy in (*files.copies, *files.ignored))

    worktrees = LocalWorktrees(
        project.repo, lambda path: project.setup_in(path).script, project.config.caches, is_copied
    )
    executor = ClusterExecutor(pool, worktrees, local, is_fenced, record)
    try:
        await executor.recover_changes()
    except Halt as halt:
        raise Refusal(Problem(str(halt), "", code="cluster-work-stranded")) from None
    return executor


def describe(pool: "Pool") -> str:
    """Return the sentences about the fence and the machines, for a run's first lines."""
    machines = sorted(pool.machines, key=lambda machine: machine.name)
    unfenced = [f"{machine.name}: {machine.why_no_fence}" for machine in machines if machine.why_no_fence]
    slots = pluralize(sum(machine.slots for machine in machines), "slot")
    return f"{fence.describe('; '.join(unfenced))} Jobs run on {join_items([m.name for m in machines])}, in {slots}."
