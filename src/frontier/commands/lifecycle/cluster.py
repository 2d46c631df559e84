"""Joining a cluster for the length of one command. Dask is imported only if there is one."""

import contextlib
from collections.abc import AsyncIterator, Iterable
from typing import TYPE_CHECKING

from frontier.commands.lifecycle.session import Session
from frontier.errors import Halt, Problem, Refusal
from frontier.jobs import fence
from frontier.jobs.job import Executor
from frontier.model.facts import Recorder
from frontier.steps.project import Project
from frontier.text import join_items, pluralize

if TYPE_CHECKING:
    from frontier.cluster.pool import Pool


def pool_for(session: Session, agents: Iterable[str], branch: str, tip: str) -> "Pool":
    from frontier.agents.portable import AgentProbe
    from frontier.cluster.pool import Pool

    return Pool(session.repo, session.config, branch, tip, AgentProbe(tuple(agents), session.config))


@contextlib.asynccontextmanager
async def joined(session: Session, agents: Iterable[str], branch: str, tip: str) -> AsyncIterator["Pool | None"]:
    """Raises a Refusal that names each machine that is not fit. On the way out, every job there has ended."""
    if not session.config.cluster:
        yield None
        return
    async with contextlib.aclosing(pool_for(session, agents, branch, tip)) as pool:
        if problems := await pool.open():
            raise Refusal(*problems)
        yield pool


async def executor_on(pool: "Pool", project: Project, local: Executor, is_fenced: bool, record: Recorder) -> Executor:
    from frontier.cluster.executor import ClusterExecutor
    from frontier.cluster.local_worktrees import LocalWorktrees

    files = project.files

    def is_copied(path: str) -> bool:
        return files.is_copy(path) or any(copy.startswith(f"{path}/") for copy in (*files.copies, *files.ignored))

    home = LocalWorktrees(project.repo, lambda path: project.setup_in(path).script, project.config.caches, is_copied)
    executor = ClusterExecutor(pool, home, local, is_fenced, record)
    try:
        await executor.recover_changes()
    except Halt as halt:
        raise Refusal(Problem(str(halt), "", code="cluster-work-stranded")) from None
    return executor


def describe(pool: "Pool") -> str:
    """For a run's first lines."""
    machines = sorted(pool.machines, key=lambda machine: machine.name)
    unfenced = [f"{machine.name}: {machine.why_no_fence}" for machine in machines if machine.why_no_fence]
    slots = pluralize(sum(machine.slots for machine in machines), "slot")
    return f"{fence.describe('; '.join(unfenced))} Jobs run on {join_items([m.name for m in machines])}, in {slots}."
