"""`acp = [...]`, with the real bridge and a scripted agent."""

import asyncio
import json
import os
import shlex
import signal
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import msgspec
import psutil
import pytest

from frontier import config
from frontier.agents.acp import agent as adapter
from frontier.agents.acp import wire
from frontier.agents.acp.stream import AcpStream
from frontier.agents.conversation import Transcript, run_call
from frontier.agents.protocol import Access, Call
from frontier.agents.registry import make_agent
from frontier.errors import Refusal
from frontier.git.repo import Repo
from frontier.jobs import fence
from frontier.jobs.job import Job
from frontier.jobs.local import LocalExecutor
from frontier.jobs.secrets import Secrets
from frontier.model.reports import CallEnding, Usage
from frontier.process import Exit
from support import acp_agent
from support.project import AGENT, replace_file, wait_until

DONE = json.dumps({"status": "done", "summary": "Built it."})
MET = json.dumps({"criteria": [{"n": 1, "verdict": "met", "evidence": "I ran it."}]})
ERROR_AS_TEXT = '{"type":"error","status":400,"error":{"message":"No such model."}}'
BUILD = [("shell", "echo built > part.txt"), ("say", DONE)]


class Peer:
    """The scripted agent, as the project's only one."""

    def __init__(self, project):
        self.project = project
        self.stage = project.stage / "acp"
        self.stage.mkdir()
        self.argv = [sys.executable, "-IS", acp_agent.__file__, str(self.stage)]
        self.script([("say", DONE)])
        project.configure(agent="peer", judge=False, agents={"peer": {"acp": self.argv}})
        project.ticket("01")
        project.commit()

    def script(self, *turns, **more):
        replace_file(self.stage / "script.json", json.dumps({"turns": turns, **more}).encode())

    def heard(self, method=None):
        """With no method, the answers to its own requests."""
        return [message for message in acp_agent.lines(self.stage / "heard.jsonl") if message.get("method") == method]

    @property
    def prompts(self):
        return [message["params"]["prompt"][0]["text"] for message in self.heard("session/prompt")]

    @property
    def agent(self):
        return make_agent("peer", config.load(self.project.root), self.project.root)

    @property
    def activity(self):
        return (self.stage / "activity").read_text()

    def call(self, access=Access.WRITE, prompt="the prompt", env=None, **more):
        root = self.project.root
        lane = self.project.lane()
        call = Call(access, lane, root / ".git/worktrees/lane", root / ".git", self.stage, **more)
        job = Job(1, (), str(lane), 60, env or {}, prompt)
        transcript = Transcript(*(self.stage / name for name in ("prompt", "activity", "raw")))
        executor = LocalExecutor(Repo.find(root))
        reply, _ = asyncio.run(run_call(executor, self.agent, call, job, transcript, Secrets([])))
        assert "Traceback" not in transcript.raw.read_text()
        return reply


@pytest.fixture
def peer(project, monkeypatch):
    monkeypatch.setenv("FRONTIER_PAUSE_AGENT_RETRY", "0.05")
    return Peer(project)


def endings(project):
    return [record["ending"] for record in project.ledger("AgentReplied")]


def test_builds_follows_up_in_the_same_session_and_judges(project, peer):
    project.configure(judge=True)
    project.check("if grep draft part.txt; then echo the draft is still there; exit 1; fi")
    project.commit()
    draft = [("shell", "echo draft > part.txt"), ("say", DONE), ("cost", 0.25)]
    peer.script(draft, [*BUILD, ("cost", 1.0)], [("say", MET), ("cost", 0.5)], sessions="resume")
    result = project.run()
    assert (result.code, result.outcomes) == (0, {"01": "accepted"}), result
    assert project.read("part.txt") == "built\n"
    worker, follow_up, judge = (message["params"]["sessionId"] for message in peer.heard("session/prompt"))
    assert worker == follow_up != judge
    assert "the draft is still there" in peer.prompts[1]
    assert "You are the worker" not in peer.prompts[1]
    assert not peer.heard("session/load")
    assert [record["usage"]["cost_usd"] for record in project.ledger("AgentReplied")] == [0.25, 0.75, 0.5]
    assert "execute: echo built > part.txt" in project.frontier("logs", "01").out
    project.assert_tidy()


@pytest.mark.parametrize("is_limited", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_judge_has_the_accepted_settings_and_what_it_edits_never_lands(project, peer, is_limited):
    """Its fallback is a script, which obeys no such file and so is shown the change's own."""
    for path in "AGENTS.md", ".gemini/settings.json":
        project.write(path, "accepted\n")
    own = {"command": [sys.executable, "-IS", str(AGENT), str(project.stage)]}
    agents = {"own": own, "peer": {"acp": peer.argv, "fallback": "own"}}
    project.configure(agent="own", judge=True, roles={"judge": "peer"}, agents=agents)
    project.commit()
    look = f"cat AGENTS.md 'a [b]/AGENTS.md' .gemini/settings.json >> {project.stage}/seen || true"
    plants = 'put AGENTS.md new; put "a [b]/AGENTS.md" deep; rm -r .gemini; put real/settings.json linked'
    project.script(worker=f"{plants}; ln -s real .gemini; put part.txt built; commit", judge=look)
    ends = ("fail", -32003, "Try again in 1h.") if is_limited else ("say", MET)
    peer.script([("shell", f"{look}; echo edited > part.txt"), ends])

    result = project.run()

    assert result.code == 0, result
    seen = (project.stage / "seen").read_text().split()
    assert seen == ["accepted", "accepted", *(["new", "deep", "linked"] if is_limited else [])]
    assert "- a [b]/AGENTS.md" in peer.prompts[0].partition("have been put back")[2]
    assert (project.read("AGENTS.md"), project.read("part.txt")) == ("new\n", "built\n")
    project.assert_tidy()


@pytest.mark.parametrize("sessions", ["load", "load-late"])
def test_a_replayed_report_is_not_taken_for_a_new_one(peer, sessions):
    peer.script([("say", DONE)], [], sessions=sessions)
    first = peer.call()
    assert first.text == DONE
    second = peer.call(session=first.session)
    assert peer.heard("session/load")
    assert (second.ending, second.text) == (CallEnding.NOT_STARTED, "")
    assert second.why.endswith("gave no report and said nothing.")
    assert peer.heard("session/prompt")[1]["params"]["sessionId"] == first.session
    assert peer.activity.count(DONE) == 1


@pytest.mark.parametrize(
    "how",
    [{"sessions": "none"}, {"answers": {"session/load": {"error": {"code": -32603, "message": "Server error"}}}}],
    ids=["no sessions", "lost session"],
)
@pytest.mark.slow
def test_without_its_session_a_follow_up_gets_the_whole_prompt(project, peer, how):
    project.configure(follow_ups=1)
    project.commit()
    peer.script([("shell", "true"), ("say", "No report.")], BUILD, **how)
    result = project.run()
    assert result.code == 0, result
    assert ["You are the worker" in prompt for prompt in peer.prompts] == [True, True]
    assert len(peer.heard("session/load")) == ("answers" in how)
    assert not project.ledger("AgentPaused")


def test_the_reply_is_the_last_message_of_its_own_session(peer, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", "hunter2-0123456789")
    peer.script(
        [
            ("say", DONE),
            ("shell", "true"),
            ("say", "The token is hunter2-0", "a"),
            ("say", "123456789.", "a"),
            ("print", "a line that is not JSON"),
            ("update", "a_kind_of_the_future", {}),
            ("say", "é" * 100_000, "b"),
            ("say", DONE, "c", "a subagent's session"),
            ("update", "agent_thought_chunk", {"content": {"type": "text", "text": DONE}}),
            ("say", " \ud83d end", "b"),
        ]
    )
    reply = peer.call(prompt="ü" * 300_000)
    assert (reply.ending, reply.text) == (CallEnding.FINISHED, "é" * 100_000 + " ? end")
    assert peer.prompts == ["ü" * 300_000]
    assert peer.activity.startswith(f"{DONE}\nexecute: true\nThe token is [secret].\n")
    assert "hunter2" not in (peer.stage / "raw").read_text()


def test_an_agent_that_dies_has_crashed_whatever_it_said(project, peer):
    peer.script([*BUILD, ("die",)], BUILD)
    result = project.run()
    assert result.code == 0, result
    assert endings(project) == ["crashed", "finished"]
    assert "was killed by signal 9 before it had answered: out of memory" in project.ledger("AgentReplied")[0]["why"]
    assert len(peer.heard("session/new")) == 1


def test_an_agent_that_hangs_times_out_whatever_it_said(project, peer):
    project.configure(timeout="5s", follow_ups=0)
    project.commit()
    peer.script([*BUILD, ("hang",)])
    result = project.run()
    assert (result.code, result.outcomes) == (1, {"01": "failed"}), result
    assert endings(project) == ["timed-out"]
    assert not [found for found in psutil.process_iter(["cmdline"]) if found.info["cmdline"] == peer.argv]


@pytest.mark.parametrize("fenced", [True, False])
@pytest.mark.slow
def test_an_ended_job_cancels_the_turn_and_keeps_the_session(project, peer, fenced):
    if fenced and (why_not := fence.why_unavailable(True)):
        pytest.skip(why_not)
    project.configure(fence=fenced)
    project.commit()
    peer.script([("await_cancel",), ("say", DONE), ("stop", "end_turn")])
    run = project.start("run", "feature")
    logs = project.root / ".git/frontier/runs"
    raw = wait_until(lambda: [log for log in logs.glob("*/logs/*.raw") if b"echo waiting" in log.read_bytes()])[0]
    run.send_signal(signal.SIGTERM)
    project.finish(run)
    (cancel,) = peer.heard("session/cancel")
    stream = AcpStream("peer")
    for line in raw.read_text().splitlines():
        stream.feed(line)
    reply = stream.reply(Exit(-signal.SIGTERM))
    assert (reply.ending, reply.why) == (CallEnding.CRASHED, "peer failed: it was told to stop.")
    assert reply.session == cancel["params"]["sessionId"]


@pytest.mark.slow
def test_a_log_out_stops_the_run_and_a_limit_only_pauses_it(project, peer):
    project.configure(follow_ups=0)
    project.commit()
    peer.script([], answers={"session/new": {"error": {"code": -32000, "message": "Authentication required"}}})
    result = project.run()
    assert result.code == 3, result
    assert "peer is logged out or was refused: Authentication required. Start it yourself" in result.json["reason"]

    peer.script([("fail", -32003, "Quota exceeded", {"details": "Try again in 100ms."})], BUILD, sessions="resume")
    result = project.run()
    assert result.code == 0, result
    assert endings(project) == ["locked-out", "limited", "finished"]


def test_an_internal_error_is_no_outage(peer):
    peer.script([("fail", -32603, "Internal error", {"details": "x is not a function"})])
    reply = peer.call()
    assert reply.ending is CallEnding.NOT_STARTED
    assert reply.why.endswith("failed: x is not a function.")


def test_an_error_given_as_a_message_stops_the_run_and_the_same_command_carries_on(project, peer, monkeypatch):
    monkeypatch.setenv("FRONTIER_PAUSE_AGENT_RETRY", "2")  # longer than `max_wait`
    project.configure(follow_ups=0, max_wait="1s")
    project.commit()
    peer.script([("say", ERROR_AS_TEXT)], BUILD)
    result = project.run()
    assert (result.code, result.outcomes) == (3, {"01": "waiting"}), result
    assert ERROR_AS_TEXT in result.json["reason"]
    assert project.run().outcomes == {"01": "accepted"}


def test_an_agent_that_forgets_its_report_after_real_work_is_reminded(project, peer):
    peer.script([("shell", "echo built > part.txt"), ("say", "It is built.")], [("say", DONE)])
    result = project.run()
    assert (result.code, endings(project)) == (0, ["finished", "finished"]), result
    assert len(peer.heard("session/new")) == 1


def test_an_agent_that_uses_no_tool_and_forgets_its_report_is_reminded(project, peer):
    peer.script([("say", "All is well.")], BUILD)
    assert project.run().code == 0
    assert ["gave no usable report" in prompt for prompt in peer.prompts] == [False, True]


def test_a_session_that_gives_only_errors_is_left_for_a_fresh_one_at_no_follow_up(project, peer):
    project.configure(follow_ups=1)
    project.commit()
    overflow = ("say", "It ran out of room in the model's context window.")
    peer.script([("shell", "true"), overflow], [overflow], BUILD)
    result = project.run()
    assert (result.code, endings(project)) == (0, ["finished", "not-started", "finished"]), result
    assert ["You are the worker" in prompt for prompt in peer.prompts] == [True, False, True]


def read(*events, **more):
    stream = AcpStream("peer", **more)
    for event in events:
        stream.feed(msgspec.json.encode(event).decode())
    return stream.reply(Exit(1))


@pytest.mark.parametrize(
    ("outcome", "ending"),
    [
        (wire.AcpStop("end_turn", "429: not logged in"), CallEnding.FINISHED),
        (wire.AcpStop("max_tokens", DONE), CallEnding.OVERFLOW),
        (wire.AcpStop("max_turn_requests", DONE), CallEnding.CRASHED),
        (wire.AcpStop("refusal", DONE), CallEnding.CRASHED),
        (wire.AcpStop("cancelled", DONE), CallEnding.CRASHED),
        (wire.AcpError(401, "No."), CallEnding.LOCKED_OUT),
        (wire.AcpError(429, "No."), CallEnding.LIMITED),
        (wire.AcpError(-32004, "No."), CallEnding.LIMITED),
        (wire.AcpError(-32603, "prompt is too long"), CallEnding.OVERFLOW),
        (wire.AcpError(-32603, "Your credit balance is too low"), CallEnding.LOCKED_OUT),
        (wire.AcpMessage(DONE), CallEnding.CRASHED),
    ],
)
def test_how_a_turn_ends(outcome, ending):
    reply = read(wire.AcpGreeting(""), wire.AcpSession("s"), wire.AcpTool("read", "a file"), outcome)
    assert (reply.ending, reply.session) == (ending, "s")
    assert bool(reply.text) == (ending is CallEnding.FINISHED)


@pytest.mark.parametrize(
    ("outcome", "ending"),
    [
        (wire.AcpStop("end_turn", DONE), CallEnding.FINISHED),
        (wire.AcpStop("end_turn", MET), CallEnding.FINISHED),
        (wire.AcpStop("end_turn", "429: not logged in"), CallEnding.NOT_STARTED),
        (wire.AcpStop("end_turn", ERROR_AS_TEXT), CallEnding.NOT_STARTED),
        (wire.AcpError(-32603, "No such model."), CallEnding.NOT_STARTED),
        (wire.AcpBreakdown("exited 1"), CallEnding.NOT_STARTED),
        (wire.AcpStop("max_tokens", DONE), CallEnding.OVERFLOW),
        (wire.AcpStop("max_turn_requests", DONE), CallEnding.CRASHED),
        (wire.AcpStop("refusal", DONE), CallEnding.CRASHED),
        (wire.AcpCancelled(), CallEnding.CRASHED),
        (wire.AcpError(401, "No."), CallEnding.LOCKED_OUT),
        (wire.AcpError(429, "No."), CallEnding.LIMITED),
    ],
)
def test_how_a_turn_that_used_no_tool_ends(outcome, ending):
    reply = read(wire.AcpGreeting(""), wire.AcpSession("s"), outcome)
    assert (reply.ending, reply.session) == (ending, "" if ending is CallEnding.NOT_STARTED else "s")


def test_a_session_that_there_was_no_time_to_open_is_not_lost():
    assert read(wire.AcpCancelled(), resumed="s").session == "s"


def test_usage_is_this_calls_part_of_the_sessions():
    spent = Usage(100, 10, 0.1 + 0.2)
    assert read(wire.AcpUsage(150, 30, 0.3), spent=spent).usage == Usage(50, 20, 0.0)
    assert read(wire.AcpUsage(50, 5, 0.125), spent=spent).usage == Usage(50, 5, 0.125)


def test_a_cost_in_another_currency_or_of_nothing_is_unknown(peer):
    peer.script([("cost", 100, "JPY"), ("cost", 0)])
    assert peer.call().usage.cost_usd is None


def test_tokens_and_cost_may_come_in_different_updates(peer):
    totals = {"totalTokens": 30, "inputTokens": 20, "outputTokens": 10}
    peer.script([("cost", 0.5), ("update", "usage_update", {"used": 1, "size": 9, "cumulativeUsage": totals})])
    assert peer.call().usage == Usage(20, 10, 0.5)


KINDS = ["read", "search", "execute", "edit", "delete", "move", "fetch", "think", "switch_mode", "other"]


@pytest.mark.parametrize(("access", "allowed"), [("write", KINDS), ("run", KINDS[:3]), ("read", KINDS[:2])])
def test_permissions_follow_the_role_and_are_never_for_always(peer, access, allowed):
    peer.script([*(("ask", kind) for kind in KINDS), ("ask", "read", acp_agent.OPTIONS[:1])])
    peer.call(Access(access))
    *answers, last = (message["result"]["outcome"] for message in peer.heard())
    assert [answer["optionId"] for answer in answers] == [
        "allow_once" if k in allowed else "reject_once" for k in KINDS
    ]
    assert last == {"outcome": "cancelled"}
    assert ("Refused edit: a tool to edit" in peer.activity) == (access != "write")


def test_the_projects_environment_reaches_the_agent_and_not_the_bridge(project, peer):
    for module in "acp", "pydantic", "frontier", "asyncio", "sitecustomize":
        project.write(f"{module}.py", "raise SystemExit('this is a module of the project')")
    env = {"PYTHONPATH": str(project.root), "PYTHONHOME": "/nowhere", "VIRTUAL_ENV": "/nowhere", "OWN": "é\n="}
    seen = {}
    for key in "acp", "command":
        record = f'env | grep -v ^FRONTIER_MARK= | sort > {shlex.quote(str(peer.stage / key))}; exec "$@"'
        argv = ["sh", "-c", record, "sh", *(peer.argv if key == "acp" else ["true"])]
        project.configure(agents={"peer": {key: argv}})
        assert peer.call(env=env).ending is CallEnding.FINISHED
        seen[key] = (peer.stage / key).read_text()
    assert "PYTHONHOME=/nowhere" in seen["acp"]
    assert seen["acp"] == seen["command"]


def test_the_program_is_the_one_on_the_users_path(project, peer, install):
    install("my-agent", f'exec {shlex.join(peer.argv[:-1])} "$1"')
    project.write("bin/my-agent", "#!/bin/sh\nexit 1\n")
    (project.root / "bin/my-agent").chmod(0o755)
    project.configure(agents={"peer": {"acp": ["my-agent"], "args": [str(peer.stage)]}})
    assert peer.call(env={"PATH": f"{project.root}/bin:{os.environ['PATH']}"}).ending is CallEnding.FINISHED


def test_a_file_that_frontier_wrote_for_the_call_is_attached(peer):
    for name in "the change #1.diff", "stale.diff":
        (peer.stage / name).touch()
    peer.call(prompt=f"Read {peer.stage}/the change #1.diff.")
    _, link = peer.heard("session/prompt")[0]["params"]["prompt"]
    assert (link["type"], link["uri"]) == ("resource_link", f"file://{peer.stage}/the change %231.diff")


def test_doctor_greets_the_agent_and_opens_no_session(project, peer):
    result = project.frontier("doctor")
    assert result.code == 0, result
    assert "peer, scripted 1.2.3, plays every role" in result.out
    assert not peer.heard("session/new")


@pytest.mark.parametrize(
    ("argv", "code", "detail"),
    [
        (["no-such-agent"], "agent-not-on-path", "agents.peer.acp"),
        (
            ["sh", "-c", "echo unknown flag >&2; exit 2"],
            "acp-handshake-failed",
            "exited 2 before it had answered: unknown flag",
        ),
        (
            ["sh", "-c", "echo Not logged in >&2; exit 1"],
            "agent-logged-out",
            "Not logged in. Start it yourself, and log in.",
        ),
        ({"protocolVersion": 2}, "acp-handshake-failed", "speaks version 2 of ACP, and not 1"),
        ([], "acp-handshake-failed", "InitializeResponse"),
    ],
    ids=["missing", "not ACP", "logged out", "newer", "garbled"],
)
def test_preflight_says_what_is_wrong_with_the_program(project, peer, argv, code, detail):
    if isinstance(argv, list) and argv:
        project.configure(agents={"peer": {"acp": argv}})
    peer.script([], answers={"initialize": {"result": argv}})
    problem = asyncio.run(peer.agent.find_problem())
    assert problem.code == code and detail in str(problem)


def test_without_the_sdk_preflight_says_how_to_install_it(project, peer, tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    packages = next(tmp_path.glob("bare/lib/*/site-packages"))
    for package in Path(msgspec.__file__).parents[1].iterdir():
        if package.name != "acp":
            (packages / package.name).symlink_to(package)
    command = [tmp_path / "bare/bin/python", "-m", "frontier", "run", "feature"]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
    assert done.returncode == 2, done.stderr
    extras = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert extras["optional-dependencies"]["acp"] == [adapter.SDK]
    assert f"{command[0]} -m pip install '{adapter.SDK}'" in done.stderr


@pytest.mark.parametrize(
    ("setting", "code", "detail"),
    [
        ('use = "claude"', "conflicting-agent-settings", "acp and use"),
        ('command = ["x"]', "conflicting-agent-settings", "acp and command"),
        ('model = "x"', "model-needs-built-in", "own flag"),
    ],
)
def test_settings_that_do_not_go_with_acp(tmp_path, setting, code, detail):
    (tmp_path / "frontier.toml").write_text(f'[agents.gemini]\nacp = ["gemini", "--acp"]\n{setting}\n')
    with pytest.raises(Refusal, match=detail) as refusal:
        config.load(tmp_path)
    assert [(problem.code, problem.where) for problem in refusal.value.problems] == [(code, "frontier.toml:3")]
