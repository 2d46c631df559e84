"""Reading a built-in agent's output, which is one JSON event a line."""

import json
import time
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, NoReturn

from frontier.agents.adapters.builtin import BuiltIn
from frontier.agents.failures import Failure, classify, explain, failed_reply, last_words
from frontier.agents.protocol import Call, Reply
from frontier.agents.usage import plus
from frontier.model.reports import Ending, Usage
from frontier.process import Exit, Stop
from frontier.text import one_line

LONG_WAIT = 60.0  # seconds. A longer one is frontier's to sit out, with the slot free and the timeout not running.

Event = dict[str, Any]


def tool_line(name: str, arguments: Event) -> str:
    keys = ("command", "pattern", "file_path", "filePath", "path", "dir_path", "url", "description")
    subject = next((arguments[key] for key in keys if arguments.get(key)), "")
    return one_line(f"{name} {subject}", 400)


class Events(ABC):
    """One call's output. A subclass reads the events, and this decides how the call ended."""

    def __init__(self, agent: BuiltIn, call: Call) -> None:
        self.agent = agent
        self.call = call
        self.session = self.text = ""
        self.usage = Usage(cost_usd=0.0 if agent.reports_cost else None)
        self.started = self.finished = self.stopped = False
        self.used_tool = False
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

    def retrying(self, failure: Failure, most: int | None = None, *, stop_if_refused: bool = True) -> str:
        """The agent will try again by itself. Stop it if that is hopeless, or on the `most`th time in a row."""
        self.retries += 1
        refused = failure.ending is Ending.LOCKED_OUT and self.retries >= 3  # before that, a token may be refreshing
        long = (failure.retry_at or 0) > time.time() + LONG_WAIT
        if (refused and stop_if_refused) or failure.no_credit or long or (most and self.retries >= most):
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
        why = explain(failure, self.agent.title, f"Run {self.agent.login}.")
        reply = failed_reply(failure, why, self.session, self.usage, used_tool=self.used_tool)
        return replace(reply, refused=self.refused)
