"""What the built-in adapters share: their settings, and reading one JSON event a line."""

import itertools
import json
import os
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NoReturn

from frontier.agents.adapters.failures import Failure, classify
from frontier.agents.program import Program
from frontier.agents.protocol import Call, Launch, Reply
from frontier.errors import Problem
from frontier.model.reports import Ending, Usage
from frontier.process import Exit, Stop
from frontier.text import last_lines, one_line

LONG_WAIT = 60.0  # seconds. A longer one is frontier's to sit out, with the slot free and the timeout not running.
WITH_STDERR = ("/bin/sh", "-c", 'exec "$@" 2>&1', "sh")  # for programs that tell of their retries only there
_LONGEST_TIMER = 2_000_000_000  # milliseconds; in JavaScript, a much longer one fires at once

Event = dict[str, Any]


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

    @abstractmethod
    def launch(self, call: Call) -> Launch: ...

    @abstractmethod
    def stream(self, call: Call) -> "Events": ...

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


def tool_line(name: str, arguments: Event) -> str:
    keys = ("command", "pattern", "file_path", "filePath", "path", "dir_path", "url", "description")
    subject = next((arguments[key] for key in keys if arguments.get(key)), "")
    return one_line(f"{name} {subject}", 400)


def last_words(output: str) -> str:
    """The end of a complaint, where its point is, less events and stack traces."""
    lines = [line for line in last_lines(output, 40).split("\n") if not line.startswith(("{", " "))]
    words = one_line(" ".join(lines), len(output))
    return words if len(words) <= 250 else "…" + words[-250:].partition(" ")[2]


def plus(a: Usage, b: Usage) -> Usage:
    cost = (a.cost_usd or 0.0) + (b.cost_usd or 0.0)
    return Usage(a.input_tokens + b.input_tokens, a.output_tokens + b.output_tokens, cost)


def since(spent: Usage, total: Usage) -> Usage:
    """This call's part of a session's running total. A total that went down started again from nothing."""
    if total.input_tokens < spent.input_tokens:
        return total
    cost = None if total.cost_usd is None else max(total.cost_usd - (spent.cost_usd or 0), 0)
    return Usage(total.input_tokens - spent.input_tokens, max(total.output_tokens - spent.output_tokens, 0), cost)


class Events(ABC):
    """One call's output. A subclass reads the events, and this decides how the call ended."""

    def __init__(self, agent: BuiltIn, call: Call) -> None:
        self.agent = agent
        self.call = call
        self.session = self.text = ""
        self.usage = Usage(cost_usd=0.0 if agent.reports_cost else None)
        self.started = self.finished = self.stopped = False
        self.gave_up = False  # its final result is a failure
        self.failure: Failure | None = None  # the latest, unless the agent got past it
        self.retries = 0  # in a row
        self.refused: tuple[str, ...] = ()

    @property
    def concluded(self) -> bool:
        return self.finished or self.gave_up

    @abstractmethod
    def on_event(self, event: Event) -> str: ...

    def on_text(self, line: str) -> str:
        """A line that is not JSON."""
        return ""

    def feed(self, line: str) -> str:
        if self.stopped:
            return ""
        try:
            if not line.startswith("{"):
                return self.on_text(line)
            event = json.loads(line, parse_constant=lambda _: None)  # NaN is no price
            self.started = True
            return self.on_event(event)
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
            return ""  # a torn line, or an event in a shape that this version does not know

    def progress(self) -> None:
        """The model answered, so earlier errors are over."""
        self.failure = None
        self.retries = 0
        self.finished = False
        self.gave_up = False

    def fail(self, failure: Failure) -> str:
        self.failure = failure
        self.finished = False
        return one_line(failure.message, 400)

    def stop(self, failure: Failure) -> NoReturn:
        self.fail(failure)
        self.stopped = True
        raise Stop

    def retrying(self, failure: Failure, most: int | None = None) -> str:
        """The agent will try again by itself. Stop it if that is hopeless, or on the `most`th time in a row."""
        self.retries += 1
        refused = failure.ending is Ending.LOCKED_OUT and self.retries >= 3  # before that, a token may be refreshing
        long = (failure.retry_at or 0) > time.time() + LONG_WAIT
        if refused or failure.no_credit or long or (most and self.retries >= most):
            self.stop(failure)
        return f"Retrying: {self.fail(failure)}"

    def add_usage(self, input_tokens: int, output_tokens: int, cost: float) -> None:
        """A price of nothing for real tokens means that the agent has no price for the model."""
        total = plus(self.usage, Usage(int(input_tokens), int(output_tokens), float(cost)))
        self.usage = replace(total, cost_usd=None) if total.input_tokens and not total.cost_usd else total

    def reply(self, exit: Exit) -> Reply:
        if self.finished and exit.ok:
            return Reply(Ending.FINISHED, self.text, session=self.session, usage=self.usage, refused=self.refused)
        failure = self.failure
        if exit.timed_out and not (failure and failure.ending is Ending.LIMITED):
            failure = Failure(Ending.TIMED_OUT, "")
        elif not failure and not self.started:  # with no events, the output is the program's own complaint
            said = last_words(exit.tail)
            ending = Ending.LOCKED_OUT if classify(said).ending is Ending.LOCKED_OUT else Ending.CRASHED
            failure = Failure(ending, f"it {exit}: {said}" if said else f"it {exit}")
        elif not failure:
            failure = Failure(Ending.CRASHED, f"it {exit}" + ("" if self.finished else " with no final message"))
        return Reply(failure.ending, "", self.why(failure), self.session, self.usage, failure.retry_at, self.refused)

    def why(self, failure: Failure) -> str:
        title = self.agent.title
        login = self.agent.login
        said = one_line(failure.message, 280).rstrip(".")
        if failure.remedy:
            return f"{title} stopped: {said}. {failure.remedy}"
        if failure.no_credit:
            return f"{title} is out of credit: {said}. Add credit. To use another account, run {login}."
        return {
            Ending.LOCKED_OUT: f"{title} is logged out or was refused: {said}. Run {login}.",
            Ending.LIMITED: f"{title} is rate-limited or cannot reach its model: {said}.",
            Ending.OVERFLOW: f"{title} ran out of context: {said}.",
            Ending.TIMED_OUT: f"{title} timed out.",
        }.get(failure.ending, f"{title} failed: {said}.")
