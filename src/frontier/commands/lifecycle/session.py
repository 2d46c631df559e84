"""What a command gives to a workflow, and what it gets back."""

import contextlib
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from frontier.agents.protocol import Agent
from frontier.agents.registry import make_agent
from frontier.config import Config
from frontier.engine.deadline import Deadline
from frontier.git.repo import Repo
from frontier.ledger.history import History
from frontier.ledger.storage import LiveLedger
from frontier.model.facts import ApprovalAnswered
from frontier.steps.lane.approve import Approval

Watcher = Callable[[LiveLedger], contextlib.AbstractContextManager[object]]


@dataclass(frozen=True)
class Options:
    command: str  # as typed, to tell the user how to carry on
    branch: str = ""
    skip_baseline: bool = False
    review: bool = True
    budget: float | None = None
    approve: Callable[[History, Approval], Awaitable[ApprovalAnswered]] | None = None
    max_calls: int | None = None
    deadline: Deadline = field(default_factory=Deadline)


@dataclass
class Session:
    repo: Repo
    config: Config
    options: Options
    watch: Watcher = contextlib.nullcontext
    why_no_fence: str = ""
    checkouts: list[Path] = field(default_factory=list)  # the repository's worktrees, at the start
    history: History | None = None  # once the run has begun, however it ends
    signal: int = 0  # the one that interrupted it
    ending: bool = False  # too late to interrupt

    def agents(self, roles: Iterable[str]) -> dict[str, Agent]:
        """By name, with their fallbacks. If none is chosen its name is "", which preflight refuses."""
        names = dict.fromkeys(
            name for role in roles for name in self.config.with_fallbacks(self.config.agent_for(role))
        )
        return {name: make_agent(name or "claude", self.config, self.repo.root) for name in names}
