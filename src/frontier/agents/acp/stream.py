"""Reading the bridge's events: what the agent did, and how its call ended."""

from frontier.agents.acp import wire
from frontier.agents.failures import Failure, classify, explain, failed_reply, summarize_output
from frontier.agents.protocol import Reply
from frontier.agents.reports import holds_report
from frontier.agents.usage import usage_since
from frontier.model.reports import CallEnding, Usage
from frontier.process import Exit
from frontier.text import one_line

# The protocol's codes for "authentication required", "quota exceeded" and "overloaded", as HTTP has them.
_STATUSES = {-32000: 401, -32003: 429, -32004: 503}
_FAILURES_BY_STOP_REASON = {
    "max_tokens": Failure(CallEnding.OVERFLOW, "it reached the model's limit on tokens"),
    "max_turn_requests": Failure(
        CallEnding.CRASHED, "it reached its own limit on requests in one turn", is_deliberate=True
    ),
    "refusal": Failure(CallEnding.CRASHED, "the model refused to go on", is_deliberate=True),
}


class AcpStream:
    def __init__(self, title: str, resumed: str = "", spent: Usage = Usage()) -> None:
        """`resumed` is the session that the call carries on, and `spent` is what that has used so far."""
        self.greeting: wire.AcpGreeting | None = None
        self._title = title
        self._resumed = resumed
        self._spent = spent
        self._session: wire.AcpSession | None = None
        self._usage = Usage()
        self._used_tool = False
        self._outcome: wire.AcpOutcome | None = None

    @property
    def concluded(self) -> bool:
        return isinstance(self._outcome, wire.AcpStop) and self._outcome.reason == "end_turn"

    @property
    def session(self) -> str:
        if self._session:
            return self._session.id
        # The agent had no time to open the session, which does not mean that the session is lost.
        return self._resumed if isinstance(self._outcome, wire.AcpCancelled) else ""

    def feed(self, line: str) -> str:
        match event := wire.read_event(line):
            case wire.AcpGreeting():
                self.greeting = wire.AcpGreeting(one_line(event.version, 80))
            case wire.AcpSession():
                self._session = event
            case wire.AcpUsage():
                self._usage = usage_since(self._spent, Usage(event.input_tokens, event.output_tokens, event.cost_usd))
            case wire.AcpMessage():
                return event.text
            case wire.AcpTool():
                self._used_tool = True
                return _tool_line(event)
            case wire.AcpStop():
                self._outcome = event
                return event.text
            case wire.AcpError() | wire.AcpBreakdown() | wire.AcpCancelled():
                self._outcome = event
        return ""

    def reply(self, exit: Exit) -> Reply:
        match self._outcome:
            # Some agents give an error as an ordinary message, so a turn with no tool and no report has failed.
            case wire.AcpStop(reason="end_turn", text=text) if self._used_tool or holds_report(text):
                return Reply(CallEnding.FINISHED, text, session=self.session, usage=self._usage)
        failure = self._find_failure(exit)
        why = explain(failure, self._title, "Start it yourself, and log in.")
        return failed_reply(failure, why, self.session, self._usage, used_tool=self._used_tool)

    def _find_failure(self, exit: Exit) -> Failure:
        if exit.timed_out:
            return Failure(CallEnding.TIMED_OUT, "")
        match self._outcome:
            case wire.AcpStop(reason="end_turn", text=text):
                output = f'said "{one_line(text, 220)}"' if text.strip() else "said nothing"
                return Failure(CallEnding.CRASHED, f"it used no tool, gave no report and {output}")
            case wire.AcpStop(reason=reason):
                return _FAILURES_BY_STOP_REASON.get(reason, Failure(CallEnding.CRASHED, f"its turn ended as {reason}"))
            case wire.AcpCancelled():
                return Failure(CallEnding.CRASHED, "it was told to stop", is_deliberate=True)
            case wire.AcpError(code=code, message=message):
                # Gemini CLI passes the provider's HTTP status on as the code.
                failure = classify(message, code if 400 <= code < 600 else _STATUSES.get(code))
                if self._resumed and not self._session and failure.ending is not CallEnding.LOCKED_OUT:
                    # Agents have no common error for a lost session. A fresh one will meet any real limit again.
                    return Failure(CallEnding.CRASHED, f"it could not open its session again: {message}")
                return failure
            case wire.AcpBreakdown(what=what):
                return self._breakdown_failure(f"it {what}", exit)
            case None:
                return self._breakdown_failure(f"frontier's bridge to it {exit}", exit)

    def _breakdown_failure(self, what: str, exit: Exit) -> Failure:
        """Return the failure of an agent that gave no answer, with the end of its output."""
        output = summarize_output(exit.tail)
        # Before the handshake, stderr is the program's own complaint. Afterwards it may be any tool's output.
        is_locked_out = not self.greeting and classify(output).ending is CallEnding.LOCKED_OUT
        return Failure(
            CallEnding.LOCKED_OUT if is_locked_out else CallEnding.CRASHED, f"{what}: {output}" if output else what
        )


def _tool_line(tool: wire.AcpTool) -> str:
    path = "" if tool.path.rpartition("/")[2] in tool.title else tool.path
    line = f"{tool.kind}: {tool.title} {path}" if tool.title or path else tool.kind
    return one_line(f"Refused {line}" if tool.refused else line, 400)
