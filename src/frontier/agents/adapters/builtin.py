"""What the built-in adapters share: the user's settings for one, and the checks before a run."""

import itertools
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from frontier.agents.program import Program
from frontier.agents.protocol import Call, Launch, Stream
from frontier.errors import Problem
from frontier.text import last_lines, one_line

_LONGEST_TIMER = 2_000_000_000  # milliseconds; in JavaScript, a much longer one fires at once


@dataclass(frozen=True)
class BuiltInAgent(ABC):
    """The base class of the built-in adapters."""

    program: Program
    model: str = ""
    args: tuple[str, ...] = ()

    title: ClassVar[str]
    package: ClassVar[str]  # on npm
    login: ClassVar[str]  # how to log in, to follow "Run "
    reports_cost: ClassVar[bool]
    can_resume: ClassVar[bool] = True
    reads_worktree_settings: ClassVar[bool] = True

    @abstractmethod
    def launch(self, call: Call) -> Launch: ...

    @abstractmethod
    def stream(self, call: Call) -> Stream: ...

    async def is_logged_out(self) -> bool:
        """Return whether the agent is surely logged out, so that no call can work."""
        return False

    async def find_problem(self) -> Problem | None:
        if missing := self.program.find_problem(
            f"Install it with `npm install -g {self.package}`, or use another agent."
        ):
            return missing
        if await self.is_logged_out():
            return Problem(f"{self.title} is not logged in.", f"Run {self.login}.", code="agent-logged-out")
        return None

    async def version(self) -> str:
        answer = await self.program.run("--version")
        return one_line(last_lines(answer.tail, 1), 80) if answer.ok else ""

    def has_flag(self, *flags: str) -> bool:
        """Return whether the user's own arguments hold one of these flags."""
        return any(arg.partition("=")[0] in flags for arg in (*self.program.argv[1:], *self.args))

    def flag_value(self, flag: str) -> str:
        """Return the last value that the user's own arguments give a flag, or ""."""
        value = ""
        for arg, following in itertools.pairwise((*self.program.argv[1:], *self.args, "")):
            name, equals, attached = arg.partition("=")
            if name == flag:
                value = attached if equals else following
        return value


def option(flag: str, value: str) -> list[str]:
    """Return a flag with its value, or nothing if the value is empty."""
    return [flag, value] if value else []


def time_limits(call: Call, *variables: str) -> dict[str, str]:
    """Return variables that let a command last as long as the call, in milliseconds. The user's own values stand."""
    limit = int(min(call.timeout * 1000, _LONGEST_TIMER))
    return {name: os.environ.get(name) or str(limit) for name in variables}
