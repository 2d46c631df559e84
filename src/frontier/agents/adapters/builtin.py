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
class BuiltIn(ABC):
    program: Program
    model: str = ""
    args: tuple[str, ...] = ()

    title: ClassVar[str]
    package: ClassVar[str]  # on npm
    login: ClassVar[str]  # how to log in, to follow "Run "
    reports_cost: ClassVar[bool]
    resumes: ClassVar[bool] = True
    obeys_tree: ClassVar[bool] = True

    @abstractmethod
    def launch(self, call: Call) -> Launch: ...

    @abstractmethod
    def stream(self, call: Call) -> Stream: ...

    async def logged_out(self) -> bool:
        """True only when no call can work."""
        return False

    async def problem(self) -> Problem | None:
        if missing := self.program.missing(f"Install it with `npm install -g {self.package}`, or use another agent."):
            return missing
        if await self.logged_out():
            return Problem(f"{self.title} is not logged in.", f"Run {self.login}.")
        return None

    async def version(self) -> str:
        answer = await self.program.ask("--version")
        return one_line(last_lines(answer.tail, 1), 80) if answer.ok else ""

    def given(self, *flags: str) -> bool:
        """Whether the user's own arguments hold one of these flags."""
        return any(arg.partition("=")[0] in flags for arg in (*self.program.argv[1:], *self.args))

    def value_of(self, flag: str) -> str:
        """The last that the user's own arguments give it, or ""."""
        value = ""
        for arg, following in itertools.pairwise((*self.program.argv[1:], *self.args, "")):
            name, equals, attached = arg.partition("=")
            if name == flag:
                value = attached if equals else following
        return value


def option(flag: str, value: str) -> list[str]:
    return [flag, value] if value else []


def time_limits(call: Call, *variables: str) -> dict[str, str]:
    """Variables that let a command last as long as the call, in milliseconds. The user's own values stand."""
    limit = int(min(call.timeout * 1000, _LONGEST_TIMER))
    return {name: os.environ.get(name) or str(limit) for name in variables}
