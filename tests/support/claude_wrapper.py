"""The scripted agent made to look like Claude Code, so that its calls have sessions, costs and errors."""

import json
import sys

# Runs the scripted agent, and wraps its reply in Claude's events.
WRAPPER = """
import json, os, subprocess, sys
stage, *agent = WRAPPED
if "-p" not in sys.argv:
    sys.exit(print('{"loggedIn": true}'))
session = sys.argv[sys.argv.index("--resume") + 1] if "--resume" in sys.argv else f"s{os.getpid()}"
with open(f"{stage}/{session}", "a") as turns:
    turns.write(os.environ["FRONTIER_ROLE"] + " ")
total = len(open(f"{stage}/{session}").read().split())
text = subprocess.run(agent, stdout=subprocess.PIPE, text=True).stdout
event = {"type": "result", "subtype": "success", "is_error": False, "terminal_reason": "completed", "result": text}
event |= json.loads(text[6:]) if text.startswith("EVENT ") else {}
print(json.dumps({"type": "system", "subtype": "init", "session_id": session}))
if event.get("used_tool"):
    tool = {"type": "tool_use", "name": "Bash", "input": {}}
    print(json.dumps({"type": "assistant", "message": {"id": "m", "usage": {"output_tokens": 1}, "content": [tool]}}))
used = {"any": {"inputTokens": total, "outputTokens": total, "costUSD": total * 1.0}}
print(json.dumps(event | {"session_id": session, "total_cost_usd": total * 1.0, "modelUsage": used}))
sys.exit(event["is_error"])
"""


def wrap_as_claude(project):
    """Have every call cost a dollar, reported as its session's running total."""
    wrapped = [str(project.stage), *project.settings["agents"]["scripted"]["command"]]
    (project.stage / "claude.py").write_text(f"WRAPPED = {wrapped!r}{WRAPPER}")
    project.configure(
        agents={"scripted": {"use": "claude", "command": [sys.executable, str(project.stage / "claude.py")]}}
    )


def error_event(**event):
    """Return a snippet that ends the call with an error that has these fields."""
    return f"echo 'EVENT {json.dumps(event | {'is_error': True})}'; exit 0"
