"""What the command line gives to a command, and what it reads back afterwards."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from frontier.agents.protocol import Agent
from frontier.agents.registry import make_agent
from frontier.commands.invocation.terminal import Terminal
from frontier.config import Config
from frontier.engine.deadline import Deadline
from frontier.git.repo import Repo
from frontier.ledger.history import History
from frontier.model.reports import Role


@dataclass(frozen=True)
class Options:
    """The flags that apply to any command's run."""

    command: str  # as typed, to tell the user how to carry on
    branch: str = ""
    base: str = ""  # the branch into which `branch` is to be merged, if the command knows
    skip_baseline: bool = False
    review: bool = True
    budget: float | None = None
    asks_before_landing: bool = False
    max_calls: int | None = None
    deadline: Deadline = field(default_factory=Deadline)


@dataclass
class Invocation:
    """One invocation of a command: its inputs, and the state that is filled in as it goes."""

    repo: Repo
    config: Config
    options: Options
    terminal: Terminal
    why_no_fence: str = ""
    checkouts: list[Path] = field(default_factory=list)  # the repository's worktrees, at the start
    history: History | None = None  # set once the run has begun, however it ends
    signal: int = 0  # the signal that interrupted the invocation, if any
    is_ending: bool = False  # it is too late to interrupt

    def building_roles(self, reviews: bool) -> list[Role]:
        """Return the roles that are needed to build and land tickets and, with `reviews`, to review them."""
        roles = [Role.WORKER, Role.RESOLVER]
        if self.config.judge:
            roles.append(Role.JUDGE)
        if reviews:
            roles += [Role.REVIEWER, Role.LEAD, Role.FIXER]
        return roles

    def make_agents(self, roles: Iterable[str]) -> dict[str, Agent]:
        """Return these roles' agents and fallbacks by name. If none is chosen the name is "", and preflight refuses."""
        names = dict.fromkeys(
            name for role in roles for name in self.config.with_fallbacks(self.config.agent_for(role))
        )
        return {name: make_agent(name or "claude", self.config, self.repo.root) for name in names}
