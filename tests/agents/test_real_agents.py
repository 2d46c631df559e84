"""The real CLIs, driven by `frontier run`, against a scripted model."""

import asyncio
import re
import shlex
import subprocess
import sys

import pytest

from frontier.agents.registry import make_agent
from frontier.config import BUILT_IN_AGENTS, AgentConfig, Config
from support import real_agents
from support.model_server import INPUT, OUTPUT, Fail, Read, Report, Shell, Write, steps
from support.project import FRONTIER, Project

pytestmark = [pytest.mark.agents, pytest.mark.parametrize("name", BUILT_IN_AGENTS)]

DONE = Report({"status": "done", "summary": "Built it; it retries on 429."})
MET = Report({"criteria": [{"n": 1, "verdict": "met", "evidence": "I ran it."}]})
SHIP = Report({"verdict": "SHIP", "findings": []})

# What a project's tests do: listen on loopback, use a package cache, and read their slot.
SUITE = """
import os, pathlib, socket
with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()):
    (pathlib.Path.home() / ".cache" / f"package-{os.urandom(8).hex()}").mkdir(parents=True)
print("passed in slot", os.environ["FRONTIER_SLOT"])
"""
RUN_SUITE = f"{shlex.quote(sys.executable)} suite.py"


@pytest.fixture
def project(name, connect, tmp_path):
    settings = real_agents.settings(name)
    connect(name)
    project = Project(tmp_path, "a repo, with a comma")
    project.configure(agent=name, agents={name: settings}, review={"lenses": ["bugs", "spec"]}, timeout="150s")
    project.write("suite.py", SUITE)
    project.ticket("01")
    return project


def frontier(project, server, *args):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return project.finish(real_agents.start(server, [*FRONTIER, *args], cwd=project.root, text=True, **pipes))


def role(turn):
    return re.search(r"You are (?:the|a) (worker|judge|reviewer|planner)\b", turn.prompts[0])[1]


@pytest.mark.parametrize(("fence", "lines"), [(True, 15_000), (False, 3)])
def test_builds_follows_up_judges_and_reviews(project, server, fence, lines):
    if fence and not real_agents.works("bwrap", "--dev-bind", "/", "/"):
        pytest.skip("bubblewrap does not work here")
    project.configure(fence=fence)
    project.check("if grep draft part.txt; then echo the draft is still there; exit 1; fi")
    project.commit()
    last, strays = {}, []

    def script(turn):
        who = role(turn) if len(turn.prompts) == 1 else "follow-up"
        last[who] = turn
        strays.extend(project.worktrees.glob("*/stray*"))
        diff_file = re.search(r"it is in the file (.*)\. Read all", turn.prompts[0])
        return {
            "worker": steps(
                Write("part.txt", "draft\n"), Shell(RUN_SUITE), Shell("git add -A && git commit -m 'Draft it'"), DONE
            ),
            "follow-up": steps(Shell(f"seq -f '@line %g' {lines} > part.txt && git commit -am 'Finish it'"), DONE),
            "judge": steps(Shell(f"{RUN_SUITE} && git log -1 --format=%s"), MET),
            "reviewer": steps(
                Read(diff_file[1] if diff_file else "part.txt"), Write("stray", "x"), Shell("touch stray2"), SHIP
            ),
        }[who](turn)

    server.script = script
    result = frontier(project, server, "run", "feature", "--json")

    assert result.code == 0, result
    assert result.outcomes == {"01": "accepted"}
    assert result.json["review"]["verdict"] == "SHIP"
    assert {"Draft it", "Finish it"} <= set(project.git("log", "--format=%s").splitlines()), last["worker"].results
    project.assert_tidy()

    assert "passed in slot" in last["worker"].results[1]
    assert role(last["follow-up"]) == "worker"
    assert "the draft is still there" in last["follow-up"].prompts[1]
    assert "passed in slot" in last["judge"].results[0]
    assert "Merge ticket 01" in last["judge"].results[0]
    assert ("+@line 2\n" in last["reviewer"].prompts[0]) == (lines == 3)
    assert ("@line 2" if lines == 3 else "diff --git a/part.txt") in last["reviewer"].results[0]
    assert len(last["reviewer"].results) == 3
    assert not strays

    used = [record["usage"] for record in project.ledger() if "usage" in record]
    assert len(used) == 5
    assert sum(usage["input_tokens"] for usage in used) == len(server.turns) * INPUT
    assert sum(usage["output_tokens"] for usage in used) == len(server.turns) * OUTPUT
    if project.settings["agent"] in ("codex", "gemini"):
        assert result.json["cost_usd"] is None
    else:
        assert result.json["cost_usd"] == pytest.approx(used[0]["cost_usd"] / 4 * len(server.turns), abs=1e-4)


@pytest.mark.slow
def test_drafts_tickets_that_a_run_then_builds(project, server):
    project.write("shed.txt", "a rake and a hoe\n")
    project.configure(judge=False)
    project.commit()
    project.write("lending/spec.md", "Members borrow tools.\n")
    ticket = {"n": 1, "title": "Lend a tool", "description": "Lend it.", "criteria": ["It is lent"], "blocked_by": []}
    faulty, sound = (Report({"tickets": [each]}) for each in (ticket | {"blocked_by": [7]}, ticket))
    last, strays = {}, []

    def script(turn):
        who = role(turn) if len(turn.prompts) == 1 else "follow-up"
        last[who] = turn
        strays.extend(project.worktrees.glob("*/stray*"))
        return {
            "planner": steps(Read("shed.txt"), Write("stray", "x"), Shell("touch stray2"), faulty),
            "follow-up": steps(sound),
            "worker": steps(Write("loans.txt", "rake\n"), DONE),
        }[who](turn)

    server.script = script
    result = frontier(project, server, "draft", "lending")

    assert result.code == 0, result
    assert "Members borrow tools." in last["planner"].prompts[0]
    assert "a rake and a hoe" in last["planner"].results[0]
    assert len(last["planner"].results) == 3 and not strays
    assert "blocked by 7" in last["follow-up"].prompts[1]

    project.commit()
    result = frontier(project, server, "run", "lending", "--json", "--no-review")

    assert result.code == 0, result
    assert result.outcomes == {"01": "accepted"}
    assert project.read("loans.txt") == "rake\n"
    project.assert_tidy()


@pytest.mark.slow
def test_a_refused_key_stops_the_run_and_a_rate_limit_only_pauses_it(project, server, monkeypatch):
    monkeypatch.setenv("FRONTIER_PAUSE_AGENT_RETRY", "0.05")
    project.configure(judge=False, follow_ups=0)
    project.commit()
    server.script = steps(Fail(401, {"error": {"code": 401, "type": "authentication_error", "message": "No."}}))
    result = frontier(project, server, "run", "feature", "--no-review")
    assert result.code == 3, result
    assert f"Run `{project.settings['agent']}" in result.out + result.err

    limit = Fail(429, {"error": {"code": 429, "type": "rate_limit_error", "message": "Rate limit reached."}})
    work = steps(Shell("echo built > part.txt"), DONE)
    server.script = lambda turn: work(turn) if project.ledger("AgentPaused") else limit
    result = frontier(project, server, "run", "feature", "--no-review")
    assert result.code == 0, result
    assert project.read("part.txt") == "built\n"


@pytest.mark.slow
def test_a_wrong_model_name_stops_the_run_and_fails_no_ticket(project, server):
    project.configure(judge=False, follow_ups=0, max_wait="1s")
    project.commit()
    server.script = steps(Fail(404, {"error": {"code": 404, "type": "not_found_error", "message": "No such model."}}))
    result = frontier(project, server, "run", "feature", "--no-review", "--json")
    assert (result.code, result.outcomes) == (3, {"01": "waiting"}), result
    assert [record["ending"] for record in project.ledger("AgentReplied")] == ["not-started"]
    assert re.search("No such model|issue with the selected model", result.json["reason"]), result


def test_version_and_login(name, project, monkeypatch):
    offline = ("unshare", "-rn") if real_agents.works("unshare", "-rn") else ()
    settings = AgentConfig(command=(*offline, str(real_agents.require(name))))
    agent = make_agent(name, Config(agents={name: settings}), project.root)
    version = re.search(r"\d+\.\d+\.\d+", asyncio.run(agent.version()))[0]
    assert f"@{version}" in (real_agents.BIN / name).read_text()
    assert asyncio.run(agent.find_problem()) is None

    monkeypatch.setenv("HOME", str(project.stage))
    for variable in "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL":
        monkeypatch.delenv(variable, raising=False)
    if name == "codex":  # it does not send this one
        monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    problem = asyncio.run(agent.find_problem())
    if name == "opencode":  # it has models that need no login
        assert problem is None
    else:
        assert problem.code == "agent-logged-out" and f"Run `{name}" in problem.remedy

    monkeypatch.setenv({"codex": "CODEX_API_KEY", "gemini": "GEMINI_API_KEY"}.get(name, "ANTHROPIC_API_KEY"), "dummy")
    assert asyncio.run(agent.find_problem()) is None
