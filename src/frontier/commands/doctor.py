"""`frontier doctor`: a run's preflight and baseline, with no tickets."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from frontier.agents.adapters.builtin import BuiltInAgent
from frontier.agents.protocol import Agent
from frontier.commands.lifecycle import cluster, preflight
from frontier.commands.lifecycle.assembly import Start
from frontier.commands.lifecycle.session import Session
from frontier.commands.lifecycle.workflow import Workflow, ending, invoke
from frontier.config import ROLES
from frontier.engine.baseline import Baseline
from frontier.engine.loop import Engine
from frontier.errors import Problem, Refusal
from frontier.jobs import fence
from frontier.model.facts import CommandExited, CommandStarted, Ended, RunKind, RunOutcome
from frontier.text import join_items, pluralize
from frontier.workspace.path_policy import PathPolicy


@dataclass(frozen=True)
class Result:
    topic: str
    text: str  # what is so, if there are no problems
    problems: Sequence[Problem] = ()
    caution: bool = False


async def examine(session: Session, tell: Callable[[Result], None]) -> None:
    """Tell each result as soon as it is known."""
    repo, config = session.repo, session.config
    branch, tip = await repo.read_head()
    unborn = await preflight.branch_problems(repo, branch or "HEAD", tip, "")
    identity = (await repo.run_or_empty("var", "GIT_AUTHOR_IDENT")).rsplit(" ", 2)[0]
    version = (await repo.run_text("version")).removeprefix("git ")
    tell(Result("git", f"{version}, committing as {identity}", [*await preflight.git_problems(repo), *unborn]))
    agents = session.agents(ROLES)
    if not config.cluster:
        for result in await asyncio.gather(*(_agent(session, name, agent) for name, agent in agents.items())):
            tell(result)
        why_no_fence = fence.why_unavailable(config.fence)
        tell(Result("fence", fence.describe(why_no_fence), caution=bool(why_no_fence)))
    elif tip and not await _machines_are_fit(session, agents, branch, tip, tell):
        return
    if problems := preflight.check_problems(config):
        tell(Result("check", "", problems))
    elif tip:
        try:
            await _try_commands(session, tell)
        except Refusal as refusal:
            tell(Result("trial", "", refusal.problems))


async def _machines_are_fit(
    session: Session, agents: dict[str, Agent], branch: str, tip: str, tell: Callable[[Result], None]
) -> bool:
    problems = await preflight.agent_problems(session.config, agents, None)
    names = [name for name in agents if name]
    async with contextlib.aclosing(cluster.pool_for(session, names, branch, tip)) as pool:
        try:
            problems += await pool.open()
        except Refusal as refusal:
            problems += refusal.problems
        for machine in sorted(pool.machines, key=lambda machine: machine.name):
            has = join_items([pluralize(machine.slots, "slot"), "this frontier", machine.git, *names], 20)
            text = f"{machine.name} has {has}. {fence.describe(machine.why_no_fence)}"
            tell(Result("worker", text, caution=bool(machine.why_no_fence)))
    if problems:
        tell(Result("worker", "", problems))
    return not problems


async def _agent(session: Session, name: str, agent: Agent) -> Result:
    if problems := await preflight.agent_problems(session.config, {name: agent}, None):
        return Result("agent", "", problems)
    version = await agent.version()
    if isinstance(agent, BuiltInAgent) and not version:
        remedy = f"Run `{agent.program.argv[0]} --version` to see why, or `npm install -g {agent.package}`."
        return Result("agent", "", [Problem(f"{agent.title} does not start.", remedy, code="agent-does-not-start")])
    roles = [role for role in ROLES if session.config.agent_for(role) == name]
    plays = "every role" if len(roles) == len(ROLES) else ", ".join(roles) or "a fallback"
    login = " No sign that it is logged out; no model was called." if isinstance(agent, BuiltInAgent) else ""
    who = f"{name}, {version}," if version else name
    return Result("agent", f"{who} plays {plays}.{login}")


class _Trial(Workflow):
    """`setup` and `check`, in a fresh worktree."""

    is_trial = True

    def __init__(self, session: Session, tell: Callable[[Result], None]) -> None:
        super().__init__(session)
        self._tell = tell

    async def prepare(self) -> Start:
        branch, tip = await self.session.repo.read_head()
        return Start(RunKind.DOCTOR, "", "", branch, tip, PathPolicy(self.session.repo))

    async def run(self, engine: Engine) -> Ended:
        repo = self.session.repo
        if repo.worktrees_dir != repo.default_worktrees_dir:
            self._tell(Result("place", f"Worktrees go in {repo.worktrees_dir}."))
        try:
            await engine.run_baseline(Baseline(reviews=True))
        finally:
            self._tell_passes(engine)
        return ending(RunOutcome.DONE)

    def _tell_passes(self, engine: Engine) -> None:
        """A command that is run again after it has passed is a trial, and no news."""
        history = engine.history
        flaky = {flake.green.n: flake for flake in history.flakes}
        told = set()
        for job in history.jobs.values():
            ran = job.start
            if not (
                isinstance(ran, CommandStarted) and isinstance(job.end, CommandExited) and job.end.ok and job.ended
            ):
                continue
            if ran.purpose in told or not ran.tree:  # with no tree it is a control
                continue
            told.add(ran.purpose)
            passed = f"`{ran.command}` passed in a fresh worktree, in {job.ended - job.began:.1f} s"
            if ran.n in flaky:
                self._tell(Result(ran.purpose, f"{passed}, but only on another try: it is flaky.", caution=True))
            else:
                self._tell(Result(ran.purpose, f"{passed}."))


async def _try_commands(session: Session, tell: Callable[[Result], None]) -> None:
    await invoke(_Trial(session, tell))
    ended = session.history.ended if session.history else None
    if ended and ended.outcome is RunOutcome.WAITING:
        raise Refusal(Problem(ended.reason, "", code="doctor-halted"))
