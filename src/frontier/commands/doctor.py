"""`frontier doctor`: a run's preflight and baseline, with no tickets."""

import asyncio
import contextlib

from frontier.agents.adapters.builtin import BuiltInAgent
from frontier.agents.protocol import Agent
from frontier.commands.invocation import cluster, preflight
from frontier.commands.invocation.command_run import CommandRun, RunSpec
from frontier.commands.invocation.endings import make_ended
from frontier.commands.invocation.invoke import invoke
from frontier.commands.invocation.state import Invocation
from frontier.commands.invocation.terminal import Diagnosis
from frontier.config import ROLES
from frontier.engine.baseline import Baseline
from frontier.engine.loop import Engine
from frontier.errors import Problem, Refusal
from frontier.git.branches import Target
from frontier.jobs import fence
from frontier.model.facts import CommandExited, CommandStarted, Ended, RunKind, RunOutcome
from frontier.model.results import SuiteSummary
from frontier.text import join_items, pluralize
from frontier.workspace.path_policy import PathPolicy


async def examine(invocation: Invocation) -> None:
    """Test git, the agents, the fence and the commands, and show each diagnosis as soon as it is known."""
    repo, config = invocation.repo, invocation.config
    show = invocation.terminal.show_diagnosis
    branch, tip = await repo.read_head()
    branch_problems = [] if tip else [preflight.no_commit_problem(repo)]
    identity = (await repo.run_or_empty("var", "GIT_AUTHOR_IDENT")).rsplit(" ", 2)[0]
    version = (await repo.run_text("version")).removeprefix("git ")
    git_problems = await preflight.git_problems(repo)
    show(Diagnosis("git", f"{version}, committing as {identity}", [*git_problems, *branch_problems]))
    agents = invocation.make_agents(ROLES)
    if not config.cluster:
        examinations = (_examine_agent(invocation, name, agent) for name, agent in agents.items())
        for diagnosis in await asyncio.gather(*examinations):
            show(diagnosis)
        why_no_fence = fence.why_unavailable(config.fence)
        show(Diagnosis("fence", fence.describe(why_no_fence), caution=bool(why_no_fence)))
    elif tip and not await _examine_cluster(invocation, agents, branch, tip):
        return
    if problems := [*preflight.check_problems(config), *await preflight.results_problems(repo, config, tip)]:
        show(Diagnosis("check", "", problems))
    elif tip:
        try:
            await _try_commands(invocation)
        except Refusal as refusal:
            show(Diagnosis("trial", "", refusal.problems))


async def _examine_cluster(invocation: Invocation, agents: dict[str, Agent], branch: str, tip: str) -> bool:
    """Show a diagnosis for each machine of the cluster, and return whether all are fit."""
    show = invocation.terminal.show_diagnosis
    problems = await preflight.agent_problems(invocation.config, agents, None)
    names = [name for name in agents if name]
    async with contextlib.aclosing(cluster.make_pool(invocation, names, branch, tip)) as pool:
        try:
            problems += await pool.open()
        except Refusal as refusal:
            problems += refusal.problems
        for machine in sorted(pool.machines, key=lambda machine: machine.name):
            has = join_items([pluralize(machine.slots, "slot"), "this frontier", machine.git, *names], 20)
            text = f"{machine.name} has {has}. {fence.describe(machine.why_no_fence)}"
            show(Diagnosis("worker", text, caution=bool(machine.why_no_fence)))
    if problems:
        show(Diagnosis("worker", "", problems))
    return not problems


async def _examine_agent(invocation: Invocation, name: str, agent: Agent) -> Diagnosis:
    if problems := await preflight.agent_problems(invocation.config, {name: agent}, None):
        return Diagnosis("agent", "", problems)
    version = await agent.version()
    if isinstance(agent, BuiltInAgent) and not version:
        remedy = f"Run `{agent.program.argv[0]} --version` to see why, or `npm install -g {agent.package}`."
        return Diagnosis("agent", "", [Problem(f"{agent.title} does not start.", remedy, code="agent-does-not-start")])
    roles = [role for role in ROLES if invocation.config.agent_for(role) == name]
    plays = "every role" if len(roles) == len(ROLES) else ", ".join(roles) or "a fallback"
    login = " No sign that it is logged out; no model was called." if isinstance(agent, BuiltInAgent) else ""
    who = f"{name}, {version}," if version else name
    return Diagnosis("agent", f"{who} plays {plays}.{login}")


class _TrialRun(CommandRun):
    """A run of nothing but `setup` and `check`, in a fresh worktree."""

    moves_branch = False
    is_trial = True

    async def prepare(self, target: Target) -> RunSpec:
        return RunSpec(RunKind.DOCTOR, "", "", target, PathPolicy(self.invocation.repo))

    async def run(self, engine: Engine) -> Ended:
        repo, show = self.invocation.repo, self.invocation.terminal.show_diagnosis
        if repo.worktrees_dir != repo.default_worktrees_dir:
            show(Diagnosis("place", f"Worktrees go in {repo.worktrees_dir}."))
        try:
            await engine.run_baseline(Baseline(reviews=True))
        finally:
            self._show_passes(engine)
        return make_ended(RunOutcome.DONE)

    def _show_passes(self, engine: Engine) -> None:
        """Show the first pass of `setup` and of each command of the check. Any later pass is only a trial."""
        history, show = engine.history, self.invocation.terminal.show_diagnosis
        flaky = {flake.green.n: flake for flake in history.flakes}
        shown = set()
        for job in history.jobs.values():
            started = job.start
            has_passed = isinstance(job.end, CommandExited) and job.end.ok
            if not (isinstance(started, CommandStarted) and has_passed and job.ended):
                continue
            if (started.purpose, started.command) in shown or not started.tree:  # a command with no tree is a control
                continue
            shown.add((started.purpose, started.command))
            passed = f"`{started.command}` passed in a fresh worktree, in {job.ended - job.began:.1f} s"
            if isinstance(job.end, CommandExited) and job.end.tests:
                passed += f": {_count_tests(job.end.tests)}"
            if started.n in flaky:
                show(Diagnosis(started.purpose, f"{passed}, but only on another try: it is flaky.", caution=True))
            else:
                show(Diagnosis(started.purpose, f"{passed}."))


def _count_tests(tests: SuiteSummary) -> str:
    """Return how many tests passed, were skipped and are known failures, in words."""
    counts = [f"{pluralize(tests.passed, 'test')} passed", f"{tests.skipped:,} skipped"]
    if tests.excused:
        counts.append(f"{pluralize(tests.excused, 'known failure')} excused")
    return ", ".join(counts)


async def _try_commands(invocation: Invocation) -> None:
    """Run `setup` and `check` in a fresh worktree. Raises a Refusal if they fail or are halted."""
    await invoke(_TrialRun(invocation))
    ended = invocation.history.ended if invocation.history else None
    if ended and ended.outcome is RunOutcome.WAITING:
        raise Refusal(Problem(ended.reason, "", code="doctor-halted"))
