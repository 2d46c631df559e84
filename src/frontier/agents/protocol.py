"""What frontier needs from a coding agent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Protocol

from frontier.agents.accepted import AcceptedFiles
from frontier.agents.schemas import Schema
from frontier.errors import Problem
from frontier.model.reports import CallEnding, Usage
from frontier.process import Exit


class Access(StrEnum):
    """What a role may do in its worktree."""

    WRITE = "write"  # edit, run commands and commit
    RUN = "run"  # run the project's commands; nothing that it writes is kept
    READ = "read"


@dataclass(frozen=True)
class Call:
    """What an adapter needs to know of one call to an agent."""

    access: Access
    cwd: Path
    git_dir: Path  # of this worktree
    common_dir: Path
    scratch: Path  # this call's own directory, outside the worktree; the agent must be able to read it
    fenced: bool = False
    session: str = ""  # the session to resume
    spent: Usage = Usage()  # what earlier calls in that session used: some agents report running totals
    timeout: float = 3600  # seconds for the whole call, and so the most that one of its commands can need
    schema: Schema | None = None  # the form of the call's report
    accepted: AcceptedFiles = field(default_factory=AcceptedFiles)  # where the repository's protections are read


@dataclass(frozen=True)
class Launch:
    argv: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)  # added to the user's environment


@dataclass(frozen=True)
class Reply:
    ending: CallEnding
    text: str = ""  # the final message
    why: str = ""  # for any other ending: a sentence, with the command that mends a lock-out
    session: str = ""
    usage: Usage = Usage()  # of this call alone
    retry_at: float | None = None  # when a limit lifts, in seconds since the epoch, if the agent said
    refused: tuple[str, ...] = ()  # what the agent's permissions did not let it do, if it said


class Stream(Protocol):
    """Reads one call's output."""

    def feed(self, line: str) -> str:
        """Take a line of stdout and return what the agent did, for people, or "". May raise `process.Stop`."""

    @property
    def concluded(self) -> bool:
        """Whether the agent has given its final result, and has nothing left to do but exit."""

    @property
    def session(self) -> str:
        """The session that could be resumed if the call were interrupted now, or ""."""

    def reply(self, exit: Exit) -> Reply:
        """Return the call's reply, once the process has ended."""


class Agent(Protocol):
    @property
    def reports_cost(self) -> bool: ...

    @property
    def can_resume(self) -> bool:
        """Whether a follow-up can continue a session. If not, the agent gets the whole prompt again."""

    @property
    def reads_worktree_settings(self) -> bool:
        """Whether the agent takes settings or instructions from its worktree, even as a judge or reviewer."""

    def launch(self, call: Call) -> Launch:
        """Return the command line for a call. The prompt goes to its stdin."""

    def stream(self, call: Call) -> Stream:
        """Return a reader for a call's output."""

    async def find_problem(self) -> Problem | None:
        """Return why the agent cannot be used: it is missing or logged out. This makes no model request."""

    async def version(self) -> str:
        """Return the agent's version, or "" if it is not known."""
