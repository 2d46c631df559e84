"""Reading a built-in agent's output, which is one JSON event a line."""

import json
import time
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, NoReturn

from frontier.agents.adapters.builtin import BuiltInAgent
from frontier.agents.failures import Failure, classify, explain, failed_reply, summarize_output
from frontier.agents.protocol import Call, Reply
from frontier.agents.usage import sum_usage
from frontier.model.reports import CallEnding, Usage
from frontier.process import Exit, Stop
from frontier.text import one_line

LONG_WAIT = 60.0  # seconds. A longer one is frontier's to sit out, with the slot free and the timeout not running.

Event = dict[str, Any]


def tool_line(name: str, arguments: Event) -> str:
    """Return a tool call as one line of activity."""
    keys = ("command", "pattern", "file_path", "filePath", "path", "dir_path", "url", "description")
    subject = next((arguments[key] for key in keys if arguments.get(key)), "")
    return one_line(f"{name} {subject}", 400)


class EventStream(ABC):
    """The reader of one call's output. A subclass reads the events, and this class decides how the call ended."""

    def __init__(self, agent: BuiltInAgent, call: Call) -> None:
        self.agent = agent
        self.call = call
        self.session = self.text = ""
        self.usage = Usage(cost_usd=0.0 if agent.reports_cost else None)
        self.started = self.finished = self.stopped = False
        self.used_tool = False
        self.gave_up = False  # the agent's final result is a failure
        self.failure: Failure | None = None  # the latest failure, unless the agent got past it
        self.retries = 0  # in a row
        self.refused: tuple[str, ...] = ()

    @property
    def concluded(self) -> bool:
        return self.finished or self.gave_up

    @abstractmethod
    def on_event(self, event: Event) -> str:
        """Take one JSON event, and return the activity to show, or ""."""

    def on_text(self, line: str) -> str:
        """Take a line that is not JSON, and return the activity to show, or ""."""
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

    def clear_failure(self) -> None:
        """Forget earlier errors and results, because the model has answered again."""
        self.failure = None
        self.retries = 0
        self.finished = False
        self.gave_up = False

    def record_failure(self, failure: Failure) -> str:
        """Keep a failure as the latest, and return the activity to show."""
        self.failure = failure
        self.finished = False
        return one_line(failure.message, 400)

    def abort(self, failure: Failure) -> NoReturn:
        """End the call now, with this failure."""
        self.record_failure(failure)
        self.stopped = True
        raise Stop

    def on_retry(self, failure: Failure, max_retries: int | None = None, *, stop_if_refused: bool = True) -> str:
        """Note that the agent will try again. End the call if that is hopeless, or after `max_retries` in a row."""
        self.retries += 1
        # Until the third retry, a token may be refreshing.
        refused = failure.ending is CallEnding.LOCKED_OUT and self.retries >= 3
        long = (failure.retry_at or 0) > time.time() + LONG_WAIT
        if (refused and stop_if_refused) or failure.no_credit or long or (max_retries and self.retries >= max_retries):
            self.abort(failure)
        return f"Retrying: {self.record_failure(failure)}"

    def add_usage(self, input_tokens: int, output_tokens: int, cost: float) -> None:
        """Add one request's usage. No cost for real tokens means that the agent has no price for the model."""
        total = sum_usage(self.usage, Usage(int(input_tokens), int(output_tokens), float(cost)))
        self.usage = replace(total, cost_usd=None) if total.input_tokens and not total.cost_usd else total

    def reply(self, exit: Exit) -> Reply:
        if self.finished and exit.ok:
            return Reply(CallEnding.FINISHED, self.text, session=self.session, usage=self.usage, refused=self.refused)
        failure = self.failure
        if exit.timed_out and not (failure and failure.ending is CallEnding.LIMITED):
            failure = Failure(CallEnding.TIMED_OUT, "")
        elif not failure and not self.started:  # with no events, the output is the program's own complaint
            output = summarize_output(exit.tail)
            ending = CallEnding.LOCKED_OUT if classify(output).ending is CallEnding.LOCKED_OUT else CallEnding.CRASHED
            failure = Failure(ending, f"it {exit}: {output}" if output else f"it {exit}")
        elif not failure:
            failure = Failure(CallEnding.CRASHED, f"it {exit}" + ("" if self.finished else " with no final message"))
        why = explain(failure, self.agent.title, f"Run {self.agent.login}.")
        reply = failed_reply(failure, why, self.session, self.usage, used_tool=self.used_tool)
        return replace(reply, refused=self.refused)
