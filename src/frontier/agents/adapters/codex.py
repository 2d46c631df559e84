"""The adapter for Codex, the only built-in agent that confines its own commands."""

import contextlib
import functools
import json
import os
import re
import subprocess
from pathlib import Path

from frontier.agents.adapters.builtin import BuiltInAgent, option
from frontier.agents.adapters.events import Event, EventStream, tool_line
from frontier.agents.failures import classify, is_rate_limit
from frontier.agents.program import ANSWER_TIMEOUT
from frontier.agents.protocol import Access, Call, Launch
from frontier.agents.schemas import make_strict
from frontier.agents.settings import read_file
from frontier.agents.usage import usage_since
from frontier.errors import Problem
from frontier.model.reports import Usage
from frontier.text import last_lines, one_line

_CACHES = (
    *(".cache", "Library/Caches", ".npm", ".yarn/berry", ".local/share/pnpm", "Library/pnpm", ".bun/install/cache"),
    *(".local/share/uv", ".cargo", "go/pkg", ".m2", ".gradle", ".ivy2", ".nuget", ".dotnet", ".local/share/NuGet"),
    *(".gem", ".bundle", ".hex", ".pub-cache", ".ccache"),
)
_CACHE_VARIABLES = (
    *("XDG_CACHE_HOME", "UV_CACHE_DIR", "PIP_CACHE_DIR", "npm_config_cache", "CARGO_HOME", "CARGO_TARGET_DIR"),
    *("GOCACHE", "GOMODCACHE", "GRADLE_USER_HOME", "NUGET_PACKAGES"),
)
_RULES = ".codex/rules"
_SANDBOX_FLAGS = ("-s", "--sandbox", "--dangerously-bypass-approvals-and-sandbox", "--yolo")
_TOOL_ITEMS = ("command_execution", "file_change", "mcp_tool_call", "collab_tool_call", "web_search", "todo_list")
_NO_SANDBOX = re.compile("bwrap|bubblewrap|namespace", re.IGNORECASE)


class Codex(BuiltInAgent):
    title = "Codex"
    package = "@openai/codex"
    login = "`codex login`, or set CODEX_API_KEY (it does not send OPENAI_API_KEY)"
    reports_cost = False

    def launch(self, call: Call) -> Launch:
        # A login shell would replace PATH, and lose an active virtualenv.
        argv = [*self.program.argv, "exec", "--json", "-c", 'approval_policy="never"', "-c", "allow_login_shell=false"]
        if not self.has_flag(*_SANDBOX_FLAGS):
            nests = not call.fenced or _sandbox_works_in_fence(self.program.argv)
            mode = "read-only" if call.access is Access.READ else "workspace-write"
            argv += ["--sandbox", mode if nests else "danger-full-access"]
        if call.access is not Access.READ:
            argv += ["-c", "sandbox_workspace_write.network_access=true"]  # binding loopback needs it too
            argv += [arg for path in _writable_directories(call) for arg in ("--add-dir", str(path))]
        if call.schema and not self.has_flag("--output-schema"):
            (call.scratch / "report.json").write_text(json.dumps(make_strict(call.schema)))
            argv += ["--output-schema", str(call.scratch / "report.json")]
        if call.access is not Access.WRITE and call.cwd != self.program.root:
            _restore_rules(call)
        return Launch([*argv, *option("--model", self.model), *self.args, *option("resume", call.session), "-"])

    def stream(self, call: Call) -> EventStream:
        return CodexEvents(self, call)

    async def is_logged_out(self) -> bool:
        if self.args or any(os.environ.get(key) for key in ("CODEX_API_KEY", "OPENAI_BASE_URL")):
            return False
        home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
        for path in home / "config.toml", Path("/etc/codex/config.toml"):
            if os.access(path, os.R_OK) and re.search(b"model_provider|base_url", path.read_bytes()):
                return False
        return "Not logged in" in (await self.program.run("login", "status")).tail

    async def find_problem(self) -> Problem | None:
        problem = await super().find_problem()
        if problem or self.has_flag(*_SANDBOX_FLAGS):
            return problem
        trial = await self.program.run("sandbox", "--", "true")
        if trial.ok or not _NO_SANDBOX.search(trial.tail):
            return None
        return Problem(
            f"Codex's sandbox cannot start here, so it could run no command ({one_line(last_lines(trial.tail, 1))}).",
            "Allow user namespaces or, in a container that is sandbox enough, give this agent "
            'args = ["--sandbox", "danger-full-access"] in frontier.toml.',
            code="codex-sandbox-unavailable",
        )


@functools.cache
def _sandbox_works_in_fence(program: tuple[str, ...]) -> bool:
    """Return whether Codex's sandbox can start inside bubblewrap. If not, the fence is the only sandbox."""
    argv = ["bwrap", "--dev-bind", "/", "/", *program, "sandbox", "--", "true"]
    try:
        trial = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=ANSWER_TIMEOUT)
    except (OSError, subprocess.TimeoutExpired):
        return True
    return trial.returncode == 0 or not _NO_SANDBOX.search(trial.stderr.decode(errors="replace"))


def _restore_rules(call: Call) -> None:
    """Put accepted rules that the tree has changed beside the tree's own, since Codex reads rules only from there.

    Of the rules that match a command the strictest counts. The tree is a lane, which is cleaned before its next use.
    """
    folder = call.cwd / _RULES
    accepted = {name: call.accepted.read(f"{_RULES}/{name}") for name in call.accepted.names(_RULES)}
    lost = [text for name, text in accepted.items() if name.endswith(".rules") and text != read_file(folder / name)]
    if not lost:
        return
    for path in folder.parent, folder:
        if path.is_symlink() or path.is_file():  # a link could lead out of the lane
            path.unlink()
        path.mkdir(exist_ok=True)
    restored = folder / "frontier-accepted.rules"
    restored.unlink(missing_ok=True)
    restored.write_bytes(b"\n".join(lost))


def _writable_directories(call: Call) -> list[Path]:
    """Return the directories outside the worktree that a call may write in: tools' caches, and git's for a worker."""
    with contextlib.suppress(OSError):  # a tool could not make its cache from inside the sandbox
        for cache in ".cache", ".npm":
            (Path.home() / cache).mkdir(mode=0o700, exist_ok=True)
    paths = [Path.home() / cache for cache in _CACHES]
    paths += [Path(os.environ[name]) for name in _CACHE_VARIABLES if os.path.isabs(os.environ.get(name, ""))]
    if call.access is Access.WRITE:
        paths += [call.git_dir, call.common_dir / "objects"]  # its refs and the rest are in the first
    return [path for path in paths if os.path.isdir(path)]


class CodexEvents(EventStream):
    def on_event(self, event: Event) -> str:
        item_type = event.get("item", {}).get("type")
        if item_type in _TOOL_ITEMS:
            self.used_tool = True
        match event["type"], item_type:
            case "thread.started", _:
                self.session = str(event["thread_id"])
            case "item.started" | "item.completed", "command_execution":
                self.clear_failure()
                return tool_line("shell", event["item"]) if event["type"] == "item.started" else ""
            case "item.completed", "file_change":
                self.clear_failure()
                return "\n".join(tool_line(change["kind"], change) for change in event["item"]["changes"])
            case "item.completed", "agent_message":
                self.clear_failure()
                self.text = str(event["item"]["text"])
                return self.text
            case "error", _:
                return self.on_error(event["message"])
            case "turn.failed", _:
                self.gave_up = True
                return self.record_failure(classify(event["error"]["message"]))
            case "turn.completed", _:
                self.clear_failure()
                self.finished = True
                total = Usage(int(event["usage"]["input_tokens"]), int(event["usage"]["output_tokens"]))
                self.usage = usage_since(self.call.spent, total)
        return ""

    def on_error(self, message: str) -> str:
        match = re.match(r"Reconnecting\.\.\. (.*?) \((.*)\)$", message, re.DOTALL)
        if not match:
            return ""
        failure = classify(match[2])
        if is_rate_limit(failure) and not failure.retry_at:
            self.abort(failure)  # Codex is about to sleep as long as the server asked, and does not say how long
        if "/" in match[1]:  # numbered tries end by themselves, and HTTPS may work where WebSockets were refused
            return self.on_retry(failure, stop_if_refused=False)
        return self.on_retry(failure, max_retries=3)  # Codex would wait for the network for ever
