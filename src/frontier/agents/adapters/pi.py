"""The adapter for pi, which has no permissions, so that the list of tools is the only limit."""

import os
from pathlib import Path

from frontier.agents.adapters.builtin import BuiltInAgent, option
from frontier.agents.adapters.events import Event, EventStream, tool_line
from frontier.agents.failures import Failure, classify
from frontier.agents.protocol import Access, Call, Launch
from frontier.agents.settings import parse_settings, read_file
from frontier.model.reports import CallEnding

_ISOLATED = ("--no-approve", "--no-mcp")  # no extensions from the tree under test; --tools leaves MCP tools on
_MODES = {
    Access.WRITE: (),
    Access.RUN: (*_ISOLATED, "--tools", "read,grep,find,ls,bash"),
    Access.READ: (*_ISOLATED, "--tools", "read,grep,find,ls"),
}


class Pi(BuiltInAgent):
    title = "pi"
    package = "@earendil-works/pi-coding-agent"
    login = "`pi auth login PROVIDER`, or set the provider's API key"
    reports_cost = True

    def launch(self, call: Call) -> Launch:
        argv = [*self.program.argv, "-p", "--mode", "json", *_MODES[call.access], *self.trust_flags(call)]
        return Launch([*argv, *option("--model", self.model), *option("--session", call.session), *self.args])

    def trust_flags(self, call: Call) -> list[str]:
        """Return the flags that carry the user's trust in the checkout over to a worktree. pi trusts by directory."""
        if self.has_flag("--no-approve", "-na"):
            return []
        is_trusted = self.has_flag("--approve", "-a") or _is_trusted(self.program.root)
        if call.access is Access.WRITE:
            return [] if is_trusted is None else ["--approve" if is_trusted else "--no-approve"]
        if not is_trusted or self.has_flag("--no-extensions", "-ne"):
            return []
        # An extension is how a project forbids things. These are the user's copies, which no worker has edited.
        return [arg for path in _extensions(self.program.root) for arg in ("--extension", str(path))]

    def stream(self, call: Call) -> EventStream:
        return PiEvents(self, call)

    async def is_logged_out(self) -> bool:
        return not self.args and "No models available" in (await self.program.run("--list-models")).tail


def _is_trusted(checkout: Path) -> bool | None:
    """Return whether the user has told pi to trust the checkout, or None if the user has not decided."""
    home = Path(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser()
    decisions = parse_settings(read_file(home / "trust.json"))
    for folder in checkout.resolve(), *checkout.resolve().parents:
        if isinstance(decision := decisions.get(str(folder)), bool):
            return decision
    return True if parse_settings(read_file(home / "settings.json")).get("defaultProjectTrust") == "always" else None


def _extensions(checkout: Path) -> list[Path]:
    patterns = ("*.[jt]s", "*/index.[jt]s")
    return sorted(path for pattern in patterns for path in (checkout / ".pi/extensions").glob(pattern))


class PiEvents(EventStream):
    def on_event(self, event: Event) -> str:
        match event["type"]:
            case "session":
                self.session = str(event["id"])
                self.started = False  # pi has yet to look for a key
            case "tool_execution_start":
                self.used_tool = True
                return tool_line(event["toolName"], event["args"])
            case "auto_retry_start":
                return self.on_retry(classify(event["errorMessage"]))
            case "message_end" if event["message"]["role"] == "assistant":
                return self.on_message(event["message"])
        return ""

    def on_message(self, message: Event) -> str:
        reason = message["stopReason"]
        if reason in ("stop", "toolUse"):
            self.clear_failure()
            self.finished = reason == "stop"
            activity = self.text = "\n".join(block["text"] for block in message["content"] if block["type"] == "text")
        elif reason == "length":
            activity = self.record_failure(Failure(CallEnding.OVERFLOW, "the reply was cut off at the model's limit"))
        elif message.get("rawStopReason") == "refusal":
            activity = self.record_failure(
                Failure(CallEnding.CRASHED, message.get("errorMessage") or reason, is_deliberate=True)
            )
        else:
            activity = self.record_failure(classify(message.get("errorMessage") or reason))
        used = message["usage"]
        self.add_usage(used["input"] + used["cacheRead"] + used["cacheWrite"], used["output"], used["cost"]["total"])
        return activity
