"""`frontier doctor`: a run's preflight and baseline, with no tickets."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from frontier.agents.adapters.builtin import BuiltIn
from frontier.agents.protocol import Agent
from frontier.config import ROLES
from frontier.errors import Problem, Refusal
from frontier.ledger import records
from frontier.ledger.storage import Ledger
from frontier.run import fence, preflight, recover
from frontier.run.baseline import baseline
from frontier.run.files import Files
from frontier.run.session import Session, Start, end


@dataclass(frozen=True)
class Result:
    topic: str
    text: str  # what is so, if there are no problems
    problems: Sequence[Problem] = ()
    caution: bool = False


async def examine(session: Session, tell: Callable[[Result], None]) -> None:
    """Tell each result as soon as it is known."""
    repo, config = session.repo, session.config
    branch, tip = await session.where()
    unborn = await preflight.branch_problems(repo, branch or "HEAD", tip, "")
    identity = (await repo.ask("var", "GIT_AUTHOR_IDENT")).rsplit(" ", 2)[0]
    version = (await repo.text("version")).removeprefix("git ")
    tell(Result("git", f"{version}, committing as {identity}", [*await preflight.git_problems(repo), *unborn]))
    agents = session.agents(ROLES)
    for result in await asyncio.gather(*(_agent(session, name, agent) for name, agent in agents.items())):
        tell(result)
    why_no_fence = fence.unavailable(config.fence)
    tell(Result("fence", fence.describe(why_no_fence), caution=bool(why_no_fence)))
    if problems := preflight.check_problems(repo, config):
        tell(Result("check", "", problems))
    elif tip:
        try:
            await _try_commands(session, Start("doctor", "", "", branch, tip, tip), tell)
        except Refusal as refusal:
            tell(Result("trial", "", refusal.problems))


async def _agent(session: Session, name: str, agent: Agent) -> Result:
    if problems := await preflight.agent_problems(session.config, {name: agent}, None):
        return Result("agent", "", problems)
    version = await agent.version()
    if isinstance(agent, BuiltIn) and not version:
        remedy = f"Run `{agent.program.argv[0]} --version` to see why, or `npm install -g {agent.package}`."
        return Result("agent", "", [Problem(f"{agent.title} does not start.", remedy)])
    roles = [role for role in ROLES if session.config.agent_for(role) == name]
    plays = "every role" if len(roles) == len(ROLES) else ", ".join(roles)
    login = " No sign that it is logged out; no model was called." if isinstance(agent, BuiltIn) else ""
    return Result("agent", f"{name}{f', {version},' if version else ''} plays {plays}.{login}")


async def _try_commands(session: Session, start: Start, tell: Callable[[Result], None]) -> None:
    repo, config = session.repo, session.config

    async def body() -> records.Ended:
        await baseline(run, start.tip, [], [])
        return end("done")

    async with recover.locked(repo):
        await recover.discard_trial(repo)  # of a doctor that was killed
        try:
            run = await session.begin(Ledger(repo.store / recover.TRIAL), {}, Files(repo), start)
            try:
                await session.carry_out(run, [], body)
            finally:
                topics = ["setup", "check"] if config.setup else ["check"]
                for topic, job in zip(topics, run.history.jobs.values(), strict=False):
                    if isinstance(job.end, records.Exited) and not job.end.code and not job.end.timed_out:
                        seconds = (job.ended or job.began) - job.began
                        command = run.secrets.hide(getattr(config, topic))
                        tell(Result(topic, f"`{command}` passed in a fresh worktree, in {seconds:.1f} s."))
        finally:
            await recover.discard_trial(repo)
    if run.history.ended and run.history.ended.outcome == "waiting":
        raise Refusal(Problem(run.history.ended.reason, ""))
