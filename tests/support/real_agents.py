"""The real agent CLIs from `scripts/install-agents`, set up to talk to a `ModelServer` and to nothing else."""

import contextlib
import functools
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest

from frontier import process
from frontier.marks import MARK, Marks, end_marked

BIN = Path(__file__).resolve().parents[2] / ".tools" / "bin"
KEY = "dummy-key"
PATIENCE = 240  # seconds, after which a test gives up on a call
MODELS = {"pi": "anthropic/claude-sonnet-4-5", "opencode": "anthropic/claude-sonnet-4-5", "gemini": "gemini-2.5-pro"}

# Runs in a new network namespace: brings loopback up, hands a listening socket back, and becomes the command.
_ENTER = """
import fcntl, os, socket, struct, sys
with socket.socket(fileno=int(sys.argv[1])) as parent, socket.socket() as listener:
    fcntl.ioctl(listener, 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP
    listener.bind(("127.0.0.1", int(sys.argv[2])))
    listener.listen(64)
    socket.send_fds(parent, [b"!"], [listener.fileno()])
os.execvp(sys.argv[3], sys.argv[3:])
"""


def require(name):
    """The installed copy. PATH is never searched, since a copy there may be logged in to a real account."""
    if not (BIN / name).exists():
        required = name in os.environ.get("FRONTIER_REQUIRE_AGENTS", "").split()
        (pytest.fail if required else pytest.skip)(f"{name} is not in .tools/: run scripts/install-agents {name}")
    return BIN / name


def settings(name):
    """The table of frontier.toml that binds this name to the installed copy."""
    return {"command": [str(require(name))]} | ({"model": MODELS[name]} if name in MODELS else {})


def connect(name, home, url):
    """Write the CLI's settings under `home`, and return the variables that it needs."""
    (home / "tmp").mkdir(exist_ok=True)
    return {"TMPDIR": str(home / "tmp"), **_configure(name, home, url)}


def _configure(name, home, url):
    def write(path, text):
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_text(text if isinstance(text, str) else json.dumps(text))

    if name == "claude":
        quiet = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER")
        return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY, **dict.fromkeys(quiet, "1")}
    if name == "codex":
        write(
            ".codex/config.toml",
            'model_provider = "scripted"\ncheck_for_update_on_startup = false\nanalytics.enabled = false\n'
            "features.plugins = false\n"
            "sandbox_workspace_write.exclude_slash_tmp = true\n"  # or all of a test's files would be writable
            f'[model_providers.scripted]\nname = "scripted"\nbase_url = "{url}/v1"\nenv_key = "SCRIPTED_KEY"\n',
        )
        return {"SCRIPTED_KEY": KEY}
    if name == "pi":
        write(".pi/agent/models.json", {"providers": {"anthropic": {"baseUrl": url}}})
        write(".pi/agent/settings.json", {"retry": {"baseDelayMs": 50}})
        return {"ANTHROPIC_API_KEY": KEY, "PI_OFFLINE": "1", "PI_TELEMETRY": "0", "PI_SKIP_VERSION_CHECK": "1"}
    if name == "opencode":
        write(".config/opencode/opencode.json", {"provider": {"anthropic": {"options": {"baseURL": f"{url}/v1"}}}})
        quiet = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
        return {"ANTHROPIC_API_KEY": KEY, "npm_config_offline": "true", **{f"OPENCODE_DISABLE_{q}": "1" for q in quiet}}
    write(
        ".gemini/settings.json",
        {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
        },
    )
    return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY}


@functools.cache
def works(*argv):
    try:
        return subprocess.run([*argv, "true"], capture_output=True).returncode == 0
    except OSError:
        return False


def start(server, argv, **options):
    """`Popen`, in a network namespace that holds only the server, where this machine can make one."""
    if not works("unshare", "-rn"):
        return subprocess.Popen(argv, **options)
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            enter = ["unshare", "-rn", sys.executable, "-ISc", _ENTER, str(theirs.fileno()), str(server.port)]
            child = subprocess.Popen([*enter, *argv], pass_fds=[theirs.fileno()], **options)
        server.listen(socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0]))
    return child


def call(server, agent, call, prompt, env):
    """Make one call through an adapter. Returns the lines that it read, the exit and the reply."""
    launch, stream, lines = agent.launch(call), agent.stream(call), []
    mark = next(Marks().unused_job_marks)
    env = {**env, **launch.env, "PWD": str(call.cwd), MARK: str(mark)}
    timer = threading.Timer(PATIENCE, end_marked, [range(mark, mark + 1)])
    with tempfile.TemporaryFile("w+") as stdin, tempfile.TemporaryFile("w+") as stderr:
        stdin.write(prompt)
        stdin.seek(0)
        streams = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": stderr}
        with start(server, launch.argv, cwd=call.cwd, env=env, text=True, **streams) as child:
            timer.start()
            try:
                with contextlib.suppress(process.Stop):
                    for line in child.stdout:
                        lines.append(line.rstrip("\n"))
                        stream.feed(lines[-1])
                    child.wait()
            finally:
                timer.cancel()
                end_marked(range(mark, mark + 1))
        stderr.seek(0)
        exit = process.Exit(child.returncode, tail="\n".join([*lines, stderr.read()]))
    return lines, exit, stream.reply(exit)
