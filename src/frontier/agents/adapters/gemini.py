"""The adapter for Gemini CLI."""

import os
import re
import tempfile
from dataclasses import replace
from pathlib import Path

import tomli_w

from frontier.agents.adapters.builtin import BuiltInAgent, option
from frontier.agents.adapters.events import Event, EventStream, tool_line
from frontier.agents.adapters.gemini_home import prepare_home, users_home
from frontier.agents.failures import Failure, classify, summarize_output
from frontier.agents.protocol import Access, Call, Launch, Reply
from frontier.model.reports import CallEnding, Usage
from frontier.process import Exit

_START = Path(__file__).with_name("gemini_start.sh")
# Leaving plan mode approves everything, and a subagent has tools of its own.
_ESCAPE_TOOLS = ("enter_plan_mode", "exit_plan_mode", "invoke_agent")
_DENIED_UNLESS_WRITING = (*_ESCAPE_TOOLS, "write_file", "replace", "web_fetch", "google_web_search", "mcp_*")
_DENIED = {Access.RUN: _DENIED_UNLESS_WRITING, Access.READ: (*_DENIED_UNLESS_WRITING, "run_shell_command")}
_LOGINS = ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENAI_USE_", "GOOGLE_GEMINI_BASE_URL", "CLOUD_SHELL")
_LOGINS_ELSEWHERE = ("GEMINI_CLI_USE_COMPUTE_ADC", "GEMINI_CLI_SYSTEM_", "GEMINI_CLI_HOME")
_NO_LOGIN = 41  # Gemini CLI's exit code
_STATUSES = {status % 256: status for status in (401, 402, 403, 429, 500, 502, 503, 504)}  # by exit code


class Gemini(BuiltInAgent):
    title = "Gemini CLI"
    package = "@google/gemini-cli"
    login = "`gemini` and sign in with /auth, or set GEMINI_API_KEY"
    reports_cost = False

    def launch(self, call: Call) -> Launch:
        scratch = _without_commas(call.scratch)
        argv = ["/bin/sh", str(_START), str(prepare_home(call, self.program.root)), *self.program.absolute_argv]
        argv += ["--output-format", "stream-json", "--skip-trust", "--include-directories", str(scratch)]
        if call.access is not Access.WRITE:
            rule = {"toolName": _DENIED[call.access], "decision": "deny", "priority": 999}
            (scratch / "policy.toml").write_text(tomli_w.dumps({"rule": [rule]}))
            # The flag takes the place of the user's own policies, so they are named again.
            argv += ["--policy", str(scratch / "policy.toml"), "--policy", str(users_home() / ".gemini/policies")]
        argv += ["--approval-mode", "default" if call.access is Access.READ else "yolo"]
        return Launch([*argv, *option("--model", self.model), *option("--resume", call.session), *self.args])

    def stream(self, call: Call) -> EventStream:
        return GeminiEvents(self, call)

    async def is_logged_out(self) -> bool:
        """Return whether there is no sign of a login wherever Gemini CLI would look. It has no command for this."""
        if any(name.startswith(_LOGINS + _LOGINS_ELSEWHERE) for name in os.environ):
            return False
        folders = [users_home(), self.program.root, *self.program.root.parents]
        files = [folder / name for folder in folders for name in (".gemini/settings.json", ".gemini/.env", ".env")]
        for folder in "/etc/gemini-cli", "/Library/Application Support/GeminiCli":
            files += Path(folder).glob("*.json")
        sign = re.compile("|".join(["selected(Auth)?Type", *_LOGINS]).encode())
        return not any(os.path.isfile(f) and os.access(f, os.R_OK) and sign.search(f.read_bytes()) for f in files)


def _without_commas(folder: Path) -> Path:
    """Return a path to the folder that has no comma. Gemini CLI splits paths there, and would lose the policy."""
    if "," not in str(folder):
        return folder
    link = Path(tempfile.mkdtemp(prefix="frontier-")) / "scratch"
    link.symlink_to(folder)
    return link


class GeminiEvents(EventStream):
    error = ""  # the latest error event's message

    def on_event(self, event: Event) -> str:
        match event["type"]:
            case "init":
                self.session = str(event["session_id"])
            case "message" if event["role"] == "assistant":
                self.clear_failure()
                self.text += event["content"]
            case "tool_use":
                self.clear_failure()
                self.used_tool = True
                activity = self.text
                self.text = ""
                return f"{activity}\n{tool_line(event['tool_name'], event['parameters'])}".strip()
            case "error":
                self.error = str(event["message"])
                return self.error
            case "result":
                return self.on_result(event)
        return ""

    def on_result(self, result: Event) -> str:
        if result["status"] == "success":
            self.clear_failure()
            self.finished = True
            activity = self.text
        else:
            self.gave_up = True
            failure = classify(result.get("error", {}).get("message") or self.error or "no reason given")
            # Gemini CLI has no type for a refusal, which shows as a paid answer with no error from the service.
            was_refused = "error" not in result and bool(result.get("stats", {}).get("output_tokens"))
            activity = self.record_failure(replace(failure, is_deliberate=was_refused))
        self.usage = Usage(int(result["stats"]["input_tokens"]), int(result["stats"]["output_tokens"]))
        return activity

    def on_text(self, line: str) -> str:
        return self.on_retry(classify(line), max_retries=3) if re.match(r"Attempt \d+ failed", line) else ""

    def reply(self, exit: Exit) -> Reply:
        # The error event leaves out the HTTP status, which only the exit code gives.
        if self.failure and not self.stopped and exit.code in _STATUSES:
            self.failure = classify(self.failure.message, _STATUSES[exit.code])
        elif not self.started and exit.code == _NO_LOGIN:
            self.failure = Failure(CallEnding.LOCKED_OUT, summarize_output(exit.tail))
        return super().reply(exit)
