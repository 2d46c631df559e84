"""What the jobs of one invocation share."""

import itertools
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from frontier.agents.prompt import Prompts
from frontier.agents.protocol import Agent
from frontier.config import Config
from frontier.git.repo import Repo
from frontier.ledger.history import History
from frontier.ledger.records import Answered, Started
from frontier.ledger.storage import Ledger
from frontier.model.tickets import Feature
from frontier.process import child_environment
from frontier.run.assignment import Assignment
from frontier.run.fence import Fence
from frontier.run.files import Files
from frontier.run.secrets import Secrets
from frontier.schedule.messages import Cause


class Rejection(Exception):
    """Ends a job with a setback for its ticket."""

    def __init__(self, cause: Cause, reason: str, detail: str = "") -> None:
        super().__init__(reason)
        self.cause, self.reason, self.detail = cause, reason, detail


@dataclass(frozen=True)
class Approval:
    """A candidate that is ready to land, put to the user."""

    ticket: str
    diff: Callable[[], Awaitable[str]]
    dissent: str


@dataclass(frozen=True)
class Options:
    command: str  # as typed, to tell the user how to carry on
    branch: str = ""
    skip_baseline: bool = False
    review: bool = True
    budget: float | None = None
    approve: Callable[[History, Approval], Awaitable[Answered]] | None = None


@dataclass(frozen=True)
class Accepted:
    assignment: Assignment  # with only the parts that have landed
    files: frozenset[str]  # that its merges changed


@dataclass
class Lane:
    path: Path
    installed: tuple[str, ...] | None = None  # what `setup` made; None until it has run there
    trusted: bool = True  # nothing but accepted code has run there
    disturbed: bool = False  # an agent has changed what is installed there
    visited: bool = False  # an agent has been there since the last reset


@dataclass
class Run:
    repo: Repo
    config: Config
    options: Options
    ledger: Ledger
    started: Started
    agents: Mapping[str, Agent]  # by name
    prompts: Prompts
    files: Files
    secrets: Secrets
    fence: Fence | None
    environment: dict[str, str] = field(default_factory=child_environment)
    feature: Feature | None = None
    documents: Mapping[Path, str] = field(default_factory=dict)  # the feature's, as they were at the start
    assignments: dict[str, Assignment] = field(default_factory=dict)
    changed: dict[str, frozenset[str]] = field(default_factory=dict)  # by its latest merge or candidate
    accepted: dict[str, Accepted] = field(default_factory=dict)  # since the review base
    forks: dict[str, str] = field(default_factory=dict)
    lanes: dict[int, Lane] = field(default_factory=dict)
    convention: str = ""  # recent commit subjects
    remote_branches: Mapping[str, str] = field(default_factory=dict)  # pushed by an earlier run: name -> commit
    taken_branches: set[str] = field(default_factory=set)
    taken_paths: set[Path] = field(default_factory=set)
    briefing: Callable[[], str] = str  # what the next leg of a relay is told
    halted: str = ""  # why the scheduler stopped short
    waited: float = 0  # seconds, for rate limits

    def __post_init__(self) -> None:
        self.numbers = itertools.count(max(self.history.jobs, default=0) + 1)

    @property
    def history(self) -> History:
        return self.ledger.history

    @property
    def branch(self) -> str:
        """The integration branch."""
        return self.started.branch

    def slot(self, lane: int) -> int:
        return self.config.jobs + lane

    def scratch(self, slot: int) -> Path:
        path = self.history.directory / "scratch" / str(slot)
        path.mkdir(parents=True, exist_ok=True)
        return path

    def accept(self, assignment: Assignment, files: frozenset[str]) -> None:
        """A ticket may land more than once, a task at a time."""
        if earlier := self.accepted.get(assignment.id):
            parts = tuple(dict.fromkeys(assignment.parts + earlier.assignment.parts))
            assignment, files = replace(assignment, parts=parts), files | earlier.files
        self.accepted[assignment.id] = Accepted(assignment, files)

    async def fork(self, base: str, head: str) -> str:
        """Where a branch left the accepted commits. That stays so as they move on, and gets slow to find."""
        if head not in self.forks:
            self.forks[head] = await self.repo.merge_base(base, head)
        return self.forks[head]

    def commands(self, *assignments: Assignment) -> list[str]:
        """The check and their Validation, each distinct command once."""
        return list(
            dict.fromkeys([self.config.check, *(c for assignment in assignments for c in assignment.validation)])
        )

    def feature_files(self, *assignments: Assignment) -> list[Path]:
        """The files of the feature that a job on these needs."""
        documents = self.feature.documents if self.feature else ()
        return [*documents, *(file.path for assignment in assignments for file in assignment.files)]
