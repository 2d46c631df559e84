"""The adapter for OpenCode, which has no final event, and tells of its retries only in its log."""

import dataclasses
import fnmatch
import json
import os
import re
import tempfile
import time

from frontier.agents.adapters.builtin import BuiltInAgent, option, time_limits
from frontier.agents.adapters.events import Event, EventStream, tool_line
from frontier.agents.failures import Failure, classify, is_rate_limit
from frontier.agents.protocol import Access, Call, Launch, Reply
from frontier.agents.settings import Table, as_table, merge_settings
from frontier.model.reports import CallEnding
from frontier.process import Exit

_WITH_STDERR = ("/bin/sh", "-c", 'exec "$@" 2>&1', "sh")  # OpenCode's log goes to stderr
# The tools of MCP servers are named server_tool.
_DENIED_UNLESS_WRITING = ("edit", "task", "webfetch", "websearch", "*_*")
_DENIED = {Access.WRITE: (), Access.RUN: _DENIED_UNLESS_WRITING, Access.READ: (*_DENIED_UNLESS_WRITING, "bash")}
# --auto answers yes to what would be asked, and keeps what is denied. --pure loads no plugins.
_MODES = {Access.WRITE: ("--auto",), Access.RUN: ("--auto", "--pure"), Access.READ: ("--pure",)}
_SETTINGS = ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc")
_RETRY = re.compile(r'timestamp=\S+ .*?message="stream error" .*?session\.id=(\S+) small=false .*?error\.error=(".*")')


class OpenCode(BuiltInAgent):
    title = "OpenCode"
    package = "opencode-ai"
    login = "`opencode auth login`, or set the provider's API key"  # some models need neither, so none is required
    reports_cost = True

    def launch(self, call: Call) -> Launch:
        argv = [*_WITH_STDERR, *self.program.absolute_argv, "run", "--format", "json"]
        argv += ["--print-logs", "--log-level", "ERROR"]
        argv += ["--agent", "frontier", *_MODES[call.access], "--dir", str(call.cwd)]
        argv += ["--title", f"frontier {call.cwd.name}"]  # saves a request for one
        argv += [*option("--model", self.model), *option("--session", call.session), *self.args]
        outside = {"*": "deny", f"{call.scratch}/*": "allow", f"{tempfile.gettempdir()}/*": "allow"}
        ours = {**dict.fromkeys(_DENIED[call.access], "deny"), "external_directory": outside}
        # The last rule that matches counts.
        permission = {tool: rules for tool, rules in _accepted_denials(call).items() if tool not in ours} | ours
        env = time_limits(call, "OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS")
        settings = json.dumps(
            {
                "$schema": "https://opencode.ai/config.json",
                "share": "disabled",
                "snapshot": False,
                "experimental": {"continue_loop_on_deny": True},  # or a refusal ends the call, with no reply
                "agent": {"frontier": {"mode": "primary", "permission": permission}},
            }
        )
        if not os.environ.get("OPENCODE_CONFIG_CONTENT"):
            return Launch(argv, {**env, "OPENCODE_CONFIG_CONTENT": settings})
        (call.scratch / "opencode.json").write_text(settings)
        return Launch(argv, {**env, "OPENCODE_CONFIG": str(call.scratch / "opencode.json")})

    def stream(self, call: Call) -> EventStream:
        return OpenCodeEvents(self, call)


def _accepted_denials(call: Call) -> Table:
    """Return what the accepted settings deny, with their exceptions. The tree's own settings may deny less."""
    project: Table = {}
    for path in _SETTINGS:
        project = merge_settings(project, call.accepted.read_settings(path))
    turned_off = [tool for tool, is_on in as_table(project.get("tools")).items() if is_on is False]
    permission = {"edit" if tool in ("write", "patch") else tool: "deny" for tool in turned_off}
    stated = project.get("permission")
    permission |= {"*": stated} if isinstance(stated, str) else as_table(stated)
    kept: Table = {}
    for tool, rules in permission.items():
        for pattern, action in ({"*": rules} if isinstance(rules, str) else as_table(rules)).items():
            if action == "deny" or any(fnmatch.fnmatchcase(tool, denied) for denied in kept):
                kept.setdefault(tool, {})[pattern] = action
    return {tool: rules["*"] if list(rules) == ["*"] else rules for tool, rules in kept.items()}


class OpenCodeEvents(EventStream):
    overflows = 0  # since the last tool call
    saw_error = False

    @property
    def concluded(self) -> bool:
        """Always false: the summary that OpenCode writes to compact its context ends just as a final message does."""
        return False

    def on_event(self, event: Event) -> str:
        self.session = str(event.get("sessionID") or self.session)
        match event["type"]:
            case "step_start":
                self.finished = False
                self.text = ""
            case "text":
                self.text += event["part"]["text"]
                return str(event["part"]["text"])
            case "tool_use":
                self.clear_failure()
                self.used_tool = True
                self.overflows = 0
                return tool_line(event["part"]["tool"], event["part"]["state"]["input"])
            case "step_finish":
                return self.on_step(event["part"])
            case "error":
                self.saw_error = True
                return self.on_error(event["error"]["name"], event["error"].get("data", {}))
        return ""

    def on_step(self, step: Event) -> str:
        activity = ""
        if step["reason"] == "unknown":  # OpenCode would ask again for ever, with no pause
            activity = self.on_retry(Failure(CallEnding.LIMITED, "the model's stream ended early"), max_retries=5)
        elif step["reason"] == "length":
            activity = self.record_failure(Failure(CallEnding.OVERFLOW, "the reply was cut off at the model's limit"))
        else:
            self.clear_failure()
            self.finished = step["reason"] == "stop"
        used = step["tokens"]
        self.add_usage(used["input"] + sum(used["cache"].values()), used["output"] + used["reasoning"], step["cost"])
        return activity

    def on_error(self, name: str, data: Event) -> str:
        message = str(data.get("message") or name)
        if name == "ContextOverflowError":
            self.overflows += 1
            if self.overflows > 1:  # compacting did not help, and it would go round again
                self.abort(Failure(CallEnding.OVERFLOW, message))
            return self.record_failure(Failure(CallEnding.OVERFLOW, message))
        if name == "ContentFilterError":
            return self.record_failure(Failure(CallEnding.CRASHED, message, is_deliberate=True))
        wait = str((data.get("responseHeaders") or {}).get("retry-after"))
        status = 401 if name == "ProviderAuthError" else data.get("statusCode")
        return self.record_failure(classify(message, status, time.time() + int(wait) if wait.isdecimal() else None))

    def on_text(self, line: str) -> str:
        match = _RETRY.match(line)
        if not match:
            return ""
        self.session = self.session or match[1]
        failure = classify(json.JSONDecoder().raw_decode(match[2])[0].removeprefix("AI_APICallError: "))
        if is_rate_limit(failure) and not failure.retry_at:
            self.abort(failure)  # OpenCode is about to sleep as long as the server asked, and does not say how long
        return self.on_retry(failure, max_retries=4) if failure.ending is CallEnding.LIMITED else ""

    def reply(self, exit: Exit) -> Reply:
        recovered = self.finished and self.saw_error and exit.code == 1  # any error event makes OpenCode exit 1
        return super().reply(dataclasses.replace(exit, code=0) if recovered else exit)
