"""The adapter for Claude Code."""

import json
import os
import re
import time

from frontier.agents.adapters.builtin import BuiltInAgent, option, time_limits
from frontier.agents.adapters.claude_settings import build_settings
from frontier.agents.adapters.events import Event, EventStream, tool_line
from frontier.agents.failures import Failure, classify
from frontier.agents.protocol import Access, Call, Launch
from frontier.agents.settings import Table, merge_settings, parse_settings, read_file, write_settings
from frontier.agents.usage import sum_usage, usage_since
from frontier.config import FILE
from frontier.errors import Problem
from frontier.model.reports import CallEnding, Usage
from frontier.text import one_line

# Hooks and servers named in the tree under test would run whatever the tools are, so its settings do not count.
_ISOLATED = ("--permission-mode", "dontAsk", "--setting-sources", "user", "--strict-mcp-config")
_DISALLOWED_TOOLS = "AskUserQuestion,EnterPlanMode,EnterWorktree,ScheduleWakeup"  # these wait, or leave the worktree
_WORKER_TOOLS = "Bash,Read,WebFetch,WebSearch,Skill"  # edits and MCP tools are left to claude_approver.py
_MODES = {
    # bypassPermissions would allow more, and is refused to root.
    Access.WRITE: (
        "--permission-mode",
        "acceptEdits",
        "--allowedTools",
        _WORKER_TOOLS,
        "--disallowedTools",
        _DISALLOWED_TOOLS,
    ),
    Access.RUN: (*_ISOLATED, "--tools", "Read,Grep,Glob,Bash", "--allowedTools", "Bash"),
    Access.READ: (*_ISOLATED, "--tools", "Read,Grep,Glob"),
}
_FITS_A_FLAG = re.compile(r"[\w*-]+(\([^()\0]*\))?")  # a rule with more brackets would be split
_STATUSES = {"billing_error": 402, "rate_limit": 429, "server_error": 500}
_OVER_BUDGET = "Raise --max-budget-usd in this agent's `args` in frontier.toml, or spend as much again."


class Claude(BuiltInAgent):
    title = "Claude Code"
    package = "@anthropic-ai/claude-code"
    login = "`claude auth login`, or set ANTHROPIC_API_KEY"
    reports_cost = True
    reads_worktree_settings = False  # see _ISOLATED

    def launch(self, call: Call) -> Launch:
        argv = [*self.program.argv, "-p", "--output-format", "stream-json", *_MODES[call.access]]
        argv += ["--add-dir", str(call.scratch), "--verbose"]
        argv += [*option("--model", self.model), *option("--resume", call.session), *self.args]
        if call.schema and not self.has_flag("--json-schema"):
            argv += ["--json-schema", json.dumps(call.schema)]
        argv += self.settings_flags(call)
        env = {
            **time_limits(call, "BASH_DEFAULT_TIMEOUT_MS", "BASH_MAX_TIMEOUT_MS"),
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # one would keep the process alive after its result
            "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",  # worktrees share it, so a worker's notes would reach its judge
            "CLAUDE_CODE_MAX_RETRIES": os.environ.get("CLAUDE_CODE_MAX_RETRIES", "3"),
        }
        if not self.has_flag("--fallback-model"):
            env["CLAUDE_CODE_NO_MODEL_FALLBACK"] = "1"
        return Launch(argv, env)

    def stream(self, call: Call) -> EventStream:
        return ClaudeEvents(self, call)

    def settings_flags(self, call: Call) -> list[str]:
        """Write the call's settings file, and return the flags that pass it on."""
        settings = build_settings(call, self.program.root)
        path = call.scratch / "claude-settings.json"
        # Only the last --settings counts, so the user's own are merged in.
        write_settings(path, merge_settings(settings, self.read_user_settings() or {}))
        # One malformed hook makes Claude Code silently drop the whole file, so the denials go by flag as well.
        denied = filter(_FITS_A_FLAG.fullmatch, settings["permissions"]["deny"])
        return [*(f"--disallowedTools={rule}" for rule in denied), "--settings", str(path)]

    def read_user_settings(self) -> Table | None:
        """Return what the user gives with --settings, as JSON or as a file, or None if that is unreadable."""
        value = self.flag_value("--settings").strip()
        if not value:
            return {}
        content = value.encode() if value.startswith("{") else read_file(self.program.root / value)
        return parse_settings(content) or ({} if b"".join(content.split()) == b"{}" else None)

    async def find_problem(self) -> Problem | None:
        if self.read_user_settings() is None:
            remedy = "Give a JSON object, or the path of a file that holds one, from the root of the repository."
            return Problem(
                "The --settings of Claude Code cannot be read.", remedy, FILE, code="claude-settings-unreadable"
            )
        return await super().find_problem()

    async def is_logged_out(self) -> bool:
        if self.has_flag("--settings"):  # may hold a key helper
            return False
        return bool(re.search(r'"loggedIn": ?false', (await self.program.run("auth", "status")).tail))


class ClaudeEvents(EventStream):
    error_kind = ""  # of the latest API error
    resets_at: float | None = None
    last_message_id = ""
    text_since_tool = ""  # all that the agent has said since it last used a tool
    counted = Usage(cost_usd=0.0)  # up to the latest result

    def on_event(self, event: Event) -> str:
        match event["type"], event.get("subtype"):
            case "system", "init":
                self.session = str(event["session_id"])
            case "system", "api_retry":
                status = event.get("error_status")
                message = f"{event.get('error')} (HTTP {status})" if status else "connection failed"
                return self.on_retry(classify(message, status, time.time() + event["retry_delay_ms"] / 1000))
            case "system", "model_fallback":
                return str(event["content"])
            case "rate_limit_event", _:
                limit = event["rate_limit_info"]
                refused = limit["status"] == "rejected" and not limit.get("isUsingOverage")
                self.resets_at = float(limit["resetsAt"]) if refused else None
            case "assistant", _ if event.get("error"):
                self.error_kind = str(event["error"])
            case "assistant", _:
                return self.on_message(event["message"])
            case "result", _:
                return self.on_result(event)
        return ""

    def on_message(self, message: Event) -> str:
        self.clear_failure()
        self.error_kind = ""
        if message["id"] != self.last_message_id:  # these count if no result comes, and only a result has the cost
            used = message["usage"]
            self.last_message_id = message["id"]
            read = sum(used.get(f"{kind}input_tokens") or 0 for kind in ("", "cache_read_", "cache_creation_"))
            self.usage = Usage(self.usage.input_tokens + read, self.usage.output_tokens + used["output_tokens"])
        blocks = [block for block in message["content"] if block["type"] in ("text", "tool_use")]
        return "\n".join(map(self.on_block, blocks))

    def on_block(self, block: Event) -> str:
        if block["type"] == "text":
            self.text_since_tool += f"\n{block['text']}"
            return str(block["text"])
        self.used_tool = True
        self.text_since_tool = ""
        if block["name"] == "StructuredOutput":
            return json.dumps(block["input"], ensure_ascii=False)
        return tool_line(block["name"], block["input"])

    def on_result(self, result: Event) -> str:
        activity = ""
        text = str(result.get("result") or "; ".join(result.get("errors") or ()))
        reason = result.get("terminal_reason") or "completed"
        if not result["is_error"] and reason == "completed":
            self.clear_failure()
            self.finished = True
            self.text = text
            if result.get("structured_output"):
                self.text = json.dumps(result["structured_output"], ensure_ascii=False)
            elif self.call.schema:  # the agent may have written its report out, then answered the reminder
                self.text = self.text_since_tool.strip() or text
        elif reason == "budget_exhausted":  # a follow-up would spend what the user has ruled out
            activity = self.record_failure(Failure(CallEnding.LOCKED_OUT, text, remedy=_OVER_BUDGET))
        elif reason == "prompt_too_long":
            activity = self.record_failure(Failure(CallEnding.OVERFLOW, text))
        elif result.get("stop_reason") == "refusal":
            activity = self.record_failure(Failure(CallEnding.CRASHED, text, is_deliberate=True))
        elif result.get("api_error") == "long_context_credits_required":  # a 429 that no wait lifts
            activity = self.record_failure(Failure(CallEnding.LOCKED_OUT, text, no_credit=True))
        elif result["is_error"] and result["subtype"] == "success":  # this pair marks an API error
            activity = self.record_failure(
                classify(text, result.get("api_error_status") or _STATUSES.get(self.error_kind), self.resets_at)
            )
        else:
            activity = self.record_failure(
                Failure(CallEnding.CRASHED, text if result["is_error"] and text else str(reason))
            )
        self.gave_up = not self.finished
        self.count_usage(result)
        denied = (
            tool_line(denial["tool_name"], denial["tool_input"]) for denial in result.get("permission_denials", ())
        )
        lines = (one_line(line.replace(f"{self.call.cwd}/", ""), 100) for line in denied)
        self.refused = tuple(dict.fromkeys([*self.refused, *lines]))
        return activity

    def count_usage(self, result: Event) -> None:
        """Update the call's usage from a result, which has its own part or only the session's running total."""
        own = result.get("model_usage_since_last_result")
        models = (result["modelUsage"] if own is None else own).values()
        read = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
        used = Usage(
            sum(int(model.get(kind, 0)) for model in models for kind in read),
            sum(int(model["outputTokens"]) for model in models),
            sum(float(model["costUSD"]) for model in models),
        )
        if own is None:
            self.counted = usage_since(self.call.spent, used)
        else:
            self.counted = sum_usage(self.counted, used)
        self.usage = self.counted
