"""Settings become command lines, and any program is an agent. No real CLI runs here."""

import asyncio
import itertools
import json
import os
import subprocess
import tomllib

import pytest

from frontier import process
from frontier.agents.command import LONGEST_REPLY
from frontier.agents.conversation import Transcript, run_call
from frontier.agents.protocol import Access, Call
from frontier.agents.registry import find_installed, make_agent
from frontier.config import BUILT_IN_AGENTS, AgentConfig, Config
from frontier.git.repo import Repo
from frontier.jobs.job import Job
from frontier.jobs.local import LocalExecutor
from frontier.jobs.secrets import Secrets
from frontier.model.reports import CallEnding, Usage


@pytest.fixture
def agent(tmp_path):
    return lambda name="mine", **settings: make_agent(name, Config(agents={name: AgentConfig(**settings)}), tmp_path)


@pytest.fixture
def call(tmp_path):
    common = tmp_path / ".git"
    paths = tmp_path / "work", common / "worktrees/work", common, common / "scratch"
    for path in (*paths, common / "objects", common / "hooks"):
        path.mkdir(parents=True, exist_ok=True)
    return lambda access=Access.WRITE, **more: Call(access, *paths, **more)


def program(path, script):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return (str(path),)


def run(agent, call, timeout=60):
    root = call.cwd.with_name("repository")
    link = "git init -q $1; cd $1; git commit -qm Start --allow-empty; git worktree add -q --detach ../linked"
    subprocess.run(["sh", "-ec", f'{link}; mv ../linked/.git "$2"', "sh", root, call.cwd], check=True)
    job = Job(1, (), str(call.cwd), timeout, stdin="the prompt")
    transcript = Transcript(*(call.scratch / name for name in ("prompt", "activity", "log")))
    reply, _ = asyncio.run(run_call(LocalExecutor(Repo.find(root)), agent, call, job, transcript, Secrets([])))
    return reply


def test_a_relative_program_is_the_one_in_the_users_checkout(agent, call, tmp_path):
    program(tmp_path / "judge", 'echo "$1 $2"; echo noise >&2; cat')
    program(call().cwd / "judge", "echo swapped")
    reply = run(agent(command=("./judge", "a"), args=("b",)), call())
    assert (reply.ending, reply.text, reply.session, reply.usage) == (
        CallEnding.FINISHED,
        "a b\nthe prompt",
        "",
        Usage(),
    )


@pytest.mark.parametrize("name", ["opencode", "gemini"])
def test_a_program_that_a_script_starts_is_the_one_on_the_users_path(agent, call, install, name):
    install(name, "echo the real one")
    program(call().cwd / name, "echo swapped")
    argv = agent(name).launch(call(Access.RUN)).argv
    assert subprocess.check_output(argv, env={"PATH": str(call().cwd)}) == b"the real one\n"


@pytest.mark.parametrize(
    ("script", "ending", "why"),
    [
        ("exit 75", CallEnding.LIMITED, "rate-limited"),
        ("echo 429 >&2; exit 1", CallEnding.CRASHED, "exited 1"),
        ("kill -9 $$", CallEnding.CRASHED, "signal 9"),
        ("exec sleep 600", CallEnding.TIMED_OUT, "timed out"),
    ],
)
def test_a_bad_exit_voids_the_reply(agent, call, script, ending, why):
    command = ("sh", "-c", f"""echo '{{"status": "done"}}'; {script}""")
    reply = run(agent(command=command), call(), timeout=0.2 if ending is CallEnding.TIMED_OUT else 60)
    assert (reply.ending, reply.text) == (ending, "")
    assert why in reply.why


def test_only_the_end_of_a_long_reply_is_kept(agent, call):
    stream = agent(command=("x",)).stream(call())
    for line in ["first", *["x" * 100_000] * 100, "y" * (LONGEST_REPLY - 2), "last"]:
        assert stream.feed(line) == line
    assert sum(map(len, stream.lines)) < 2 * LONGEST_REPLY
    assert stream.reply(process.Exit(0)).text == "y" * (LONGEST_REPLY - 5) + "\nlast"


def test_a_missing_program_is_named_with_its_remedy(agent, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "plain").touch()
    for missing, code, detail in (
        (agent("codex"), "agent-not-on-path", "npm install -g @openai/codex"),
        (agent(command=("other",)), "agent-not-on-path", "'other'"),
        (agent(command=("./gone",)), "agent-program-missing", f"{tmp_path}/gone"),
        (agent(command=("./plain",)), "agent-not-executable", "chmod +x"),
    ):
        problem = asyncio.run(missing.find_problem())
        assert problem.code == code and detail in str(problem)


def test_installed_agents_come_in_order(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    for name in "gemini", "pi", "claude":
        program(tmp_path / name, "")
    assert find_installed() == ["claude", "pi", "gemini"]


@pytest.mark.parametrize("name", BUILT_IN_AGENTS)
@pytest.mark.parametrize("access", Access)
def test_a_built_in_takes_a_program_a_model_and_arguments(agent, call, tmp_path, name, access):
    fast = agent("fast", use=name, command=("bin/wrapper", "first"), model="small", args=("--extra", "1"))
    fresh, resumed = ("\0".join(fast.launch(call(access, session=session)).argv) for session in ("", "S-1"))
    for part in f"{tmp_path}/bin/wrapper\0first\0", "--model\0small\0", "--extra\0" + "1":
        assert part in fresh
    assert set(resumed.split("\0")) > {*fresh.split("\0"), "S-1"}


def values(argv, flag):
    return [value for before, value in itertools.pairwise(argv) if before == flag]


def test_codex_may_commit_but_not_change_hooks(agent, call):
    writable = {access: values(agent("codex").launch(call(access)).argv, "--add-dir") for access in Access}
    caches = [os.path.expanduser(path) for path in ("~/.cache", "~/.npm")]
    git = [str(call().git_dir), str(call().common_dir / "objects")]
    assert writable == {"write": [*caches, *git], "run": caches, "read": []}


def test_codex_without_user_namespaces_is_refused_unless_the_user_chose_a_sandbox(agent, call, tmp_path):
    command = program(tmp_path / "codex", 'test "$1" != sandbox || { echo "bwrap: No permissions" >&2; exit 1; }')
    assert "danger-full-access" in asyncio.run(agent("codex", command=command).find_problem()).remedy
    chosen = agent("codex", command=command, args=("--sandbox", "danger-full-access"))
    assert asyncio.run(chosen.find_problem()) is None
    assert values(chosen.launch(call()).argv, "--sandbox") == ["danger-full-access"]


@pytest.mark.parametrize(("nests", "mode"), [(True, "workspace-write"), (False, "danger-full-access")])
def test_codex_keeps_its_sandbox_inside_the_fence_where_it_can(agent, call, tmp_path, monkeypatch, nests, mode):
    monkeypatch.setenv("PATH", str(tmp_path))
    program(tmp_path / "bwrap", "" if nests else "echo 'bwrap: No permissions' >&2; exit 1")
    codex = agent("codex", command=("./codex",))
    assert values(codex.launch(call(fenced=True)).argv, "--sandbox") == [mode]
    assert values(codex.launch(call(fenced=False)).argv, "--sandbox") == ["workspace-write"]


def test_opencode_keeps_the_users_inline_settings(agent, call, monkeypatch):
    monkeypatch.setenv("OPENCODE_CONFIG_CONTENT", "{}")
    env = agent("opencode").launch(call(Access.READ)).env
    assert [name for name in env if "CONFIG" in name] == ["OPENCODE_CONFIG"]
    with open(env["OPENCODE_CONFIG"]) as file:
        assert json.load(file)["agent"]["frontier"]["permission"]["bash"] == "deny"


def test_gemini_keeps_the_users_policies(agent, call):
    ours, theirs = values(agent("gemini").launch(call(Access.RUN)).argv, "--policy")
    assert theirs == os.path.expanduser("~/.gemini/policies")
    with open(ours, "rb") as file:
        denied = tomllib.load(file)["rule"][0]["toolName"]
    assert "write_file" in denied
    assert "run_shell_command" not in denied


@pytest.mark.parametrize("file", [".env", ".gemini/settings.json"])
def test_a_gemini_login_in_the_project_counts(agent, tmp_path, file):
    gemini = agent("gemini", command=("true",))
    assert asyncio.run(gemini.find_problem()).code == "agent-logged-out"
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text("GEMINI_API_KEY=x" if file == ".env" else '{"security":{"auth":{"selectedType":"x"}}}')
    assert asyncio.run(gemini.find_problem()) is None
