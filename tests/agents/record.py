"""Records the streams in streams/ from the real CLIs. The providers' errors are imitations.

The last line of each file is not the CLI's: it gives the time, the exit code and stderr.

Usage: PYTHONPATH=tests python tests/agents/record.py AGENT [CASE...]
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from frontier.agents.protocol import Access, Call
from frontier.agents.registry import make_agent
from frontier.config import AgentConfig, Config
from support import real_agents
from support.model_server import Fail, ModelServer, Say, Shell, steps

STREAMS = Path(__file__).parent / "streams"
UNKNOWN = "01234567-89ab-4def-8123-456789abcdef"
BULK = re.compile(
    r"sections|toolsAdded|messages|toolResults|subagent_stats|uuid|timestamp|written_at|metadata|server|date|time"
    r"|(ttft|duration|time_to|first_content|fast_mode|cacheCreationEph|tool_result_|tool_use_result).*"
)
RESET = int(time.time()) // 3600 * 3600 + 3 * 3600


def anthropic(status, kind, message, **headers):
    return Fail(status, {"type": "error", "error": {"type": kind, "message": message}}, headers)


def openai(status, code, message, headers=None, **more):
    return Fail(status, {"error": {"type": code, "code": code, "message": message, **more}}, headers or {})


def google(status, kind, message, *details):
    return Fail(status, {"error": {"code": status, "status": kind, "message": message, "details": details}})


RPC = "type.googleapis.com/google.rpc."
GOOGLE_QUOTA = "You exceeded your current quota, please check your plan and billing details."
UNIFIED = {"status": "rejected", "reset": RESET, "representative-claim": "five_hour"}
FAILURES = {
    "anthropic": {
        "401": anthropic(401, "authentication_error", "invalid x-api-key"),
        "429": anthropic(429, "rate_limit_error", "This request would exceed your rate limit."),
        "429-for-an-hour": anthropic(429, "rate_limit_error", "Rate limited.", **{"retry-after": 3600}),
        "usage-limit": anthropic(
            429,
            "rate_limit_error",
            "This request would exceed your account's rate limit.",
            **{f"anthropic-ratelimit-unified-{name}": value for name, value in UNIFIED.items()},
        ),
        "down": anthropic(529, "overloaded_error", "Overloaded"),
        "credit": anthropic(
            400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API."
        ),
        "overflow": anthropic(400, "invalid_request_error", "prompt is too long: 240129 tokens > 200000 maximum"),
        "bad-request": anthropic(400, "invalid_request_error", "messages.429.content: Field required"),
    },
    "openai": {
        "401": openai(401, "invalid_api_key", "Incorrect API key provided."),
        "429": openai(429, "rate_limit_exceeded", "Rate limit reached for requests."),
        "429-for-an-hour": openai(429, "rate_limit_exceeded", "Rate limit reached.", {"retry-after": 3600}),
        "usage-limit": openai(429, "usage_limit_reached", "The usage limit has been reached", resets_at=RESET),
        "down": openai(503, "server_error", "The server is unavailable."),
        "credit": openai(429, "insufficient_quota", "You exceeded your current quota, please check your plan."),
        "overflow": openai(200, "context_length_exceeded", "Your input exceeds the context window of this model."),
        "bad-request": openai(400, "invalid_request_error", "Missing required parameter: 'input[429].content'."),
    },
    "gemini": {
        "401": google(401, "UNAUTHENTICATED", "Request had invalid authentication credentials."),
        "429": google(429, "RESOURCE_EXHAUSTED", "Resource has been exhausted (e.g. check quota)."),
        "429-for-an-hour": google(
            429,
            "RESOURCE_EXHAUSTED",
            f"{GOOGLE_QUOTA} Please retry in 3600s.",
            {"@type": f"{RPC}RetryInfo", "retryDelay": "3600s"},
        ),
        "usage-limit": google(
            429,
            "RESOURCE_EXHAUSTED",
            GOOGLE_QUOTA,
            {"@type": f"{RPC}QuotaFailure", "violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]},
        ),
        "down": google(503, "UNAVAILABLE", "The model is overloaded. Please try again later."),
        "credit": google(429, "RESOURCE_EXHAUSTED", "Your prepayment credits are depleted."),
        "overflow": google(
            400, "INVALID_ARGUMENT", "The input token count (1240129) exceeds the maximum number of tokens allowed."
        ),
        "bad-request": google(400, "INVALID_ARGUMENT", "contents[429].parts must not be empty."),
    },
}
# Errors of the account that only Claude Code has words for.
CLAUDE_FAILURES = {
    "disabled": anthropic(400, "invalid_request_error", "This organization has been disabled."),
    "no-model": anthropic(404, "not_found_error", "model: claude-none"),
    "long-context": anthropic(429, "rate_limit_error", "Usage credits are required for long context requests."),
}
WORK = steps(
    Shell("echo 'api.py:429: 401 Unauthorized, rate limit, credit balance is too low, prompt is too long'"),
    Say("I made the client retry on 429 when it hits a rate limit."),
)
CASES = [
    "finished",
    "resumed",
    "unknown-session",
    "down-once",
    "overflow-once",
    "cut",
    "refusal",
    "no-key",
    "no-server",
    *FAILURES["anthropic"],
]


def script(case, server):
    def step(turn):
        failures = FAILURES[turn.protocol] | CLAUDE_FAILURES
        if case.endswith("-once") and len(server.turns) == 1:
            return failures[case.removesuffix("-once")]
        if case == "refusal":
            return Say("I will not.", refusal=True)
        return Say("I was ab", cut=True) if case == "cut" else failures.get(case) or WORK(turn)

    return step


def record(name, case, folder):
    home, work, scratch = (folder / part for part in ("home", "work", "scratch"))
    for path in home, work, scratch:
        path.mkdir()
    subprocess.run(["git", "init", "-q", work], check=True)
    server = ModelServer()
    server.script = script(case, server)
    server.reachable = case != "no-server"
    env = {"HOME": str(home), "PATH": "/usr/bin:/bin", "TZ": "UTC", **real_agents.connect(name, home, server.url)}
    if case == "no-key":
        env = {variable: value for variable, value in env.items() if value != real_agents.KEY}
    if name == "claude" and case in ("usage-limit", "long-context"):
        env["CLAUDE_CODE_OAUTH_TOKEN"] = env.pop("ANTHROPIC_API_KEY")
    os.environ.clear()
    os.environ.update(env)
    table = real_agents.settings(name)
    agent = make_agent(name, Config(agents={name: AgentConfig(**table | {"command": tuple(table["command"])})}), work)

    def run(session):
        call = Call(Access.WRITE, work, work / ".git", work / ".git", scratch, session=session)
        return real_agents.call(server, agent, call, "Do the work.", env)

    lines, exit, reply = run(UNKNOWN if case == "unknown-session" else "")
    if case == "resumed":
        lines, exit, reply = run(reply.session)
    server.close()
    print(name, case, len(server.turns), exit.code, reply)
    kept = [line for line in map(trim, lines) if line]
    stderr = exit.tail.removeprefix("\n".join(lines)).strip()
    ending = {"recorded_at": int(time.time()), "exit": exit.code, "stderr": stderr}
    text = "\n".join([*kept, json.dumps(ending)]).replace(str(folder), "/tmp/x")
    (STREAMS / name).mkdir(parents=True, exist_ok=True)
    (STREAMS / name / f"{case}.jsonl").write_text(text.replace(str(real_agents.BIN.parent), "/tools") + "\n")


def trim(line):
    """Drop the bulk that says nothing of how the call went: stack traces, prompts, lists of tools, timings."""
    if not line.startswith("{"):
        return "" if line.startswith((" ", "}")) else line.partition(" stack=")[0].partition(" cause=")[0]
    event = json.loads(line, object_hook=lambda fields: {k: v for k, v in fields.items() if not BULK.fullmatch(k)})
    if event["type"] in ("message_start", "message_update", "tool_execution_update"):
        return ""
    if event.get("subtype") == "init":
        event = {key: event[key] for key in ("type", "subtype", "session_id", "model")}
    return json.dumps(event, separators=(",", ":"))


if __name__ == "__main__":
    for case in sys.argv[2:] or [*CASES, *(CLAUDE_FAILURES if sys.argv[1] == "claude" else ())]:
        with tempfile.TemporaryDirectory() as folder:
            record(sys.argv[1], case, Path(folder))
