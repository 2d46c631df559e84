"""The real OpenCode and Gemini CLI through the Agent Client Protocol, driven by `frontier run`, on a scripted model."""

import contextlib
import json
import re
import subprocess
import threading

import psutil
import pytest

from support import real_agents
from support.clock import JOB_TIMEOUT, frontier_with_a_clock
from support.model_server import Fail, Read, Say, Shell, Write, steps
from support.project import FRONTIER, Project

pytestmark = [pytest.mark.agents, pytest.mark.parametrize("name", ["opencode", "gemini"])]

DONE = Say('It is built.\n\n```json\n{"status": "done", "summary": "Built it; it retries on 429."}\n```')
MET = Say(json.dumps({"criteria": [{"n": 1, "verdict": "met", "evidence": "I ran it."}]}))
SHIP = Say(json.dumps({"verdict": "SHIP", "findings": []}))
# As docs/agents.md advises. By default OpenCode asks for nothing, and a refusal ends its turn.
OPENCODE = {"permission": {"edit": "ask", "bash": "ask"}, "experimental": {"continue_loop_on_deny": True}}


@pytest.fixture
def project(name, connect, tmp_path, monkeypatch):
    program, model = str(real_agents.require(name)), real_agents.MODELS[name]
    connect(name)
    monkeypatch.setenv("OPENCODE_CONFIG_CONTENT", json.dumps({"model": model, **OPENCODE}))
    argv = [program, "acp"] if name == "opencode" else [program, "--acp", "--model", model]
    project = Project(tmp_path, "a repo, with a comma")
    project.configure(agent="peer", agents={"peer": {"acp": argv}}, review={"lenses": ["bugs"]}, timeout="150s")
    project.ticket("01")
    return project


def run(project, server, *flags, frontier=FRONTIER):
    project.commit()
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    argv = [*frontier, "run", "feature", "--json", *flags]
    return project.finish(real_agents.start(server, argv, cwd=project.root, text=True, **pipes))


def role(turn):
    return re.search(r"You are (?:the|a) (worker|judge|reviewer)\b", turn.prompts[0])[1]


def endings(project):
    return [record["ending"] for record in project.ledger("AgentReplied")]


@pytest.mark.parametrize(("fence", "lines"), [(True, 15_000), (False, 3)])
def test_builds_follows_up_judges_and_reviews(name, project, server, fence, lines):
    if fence and not real_agents.works("bwrap", "--dev-bind", "/", "/"):
        pytest.skip("bubblewrap does not work here")
    project.configure(fence=fence)
    project.check("if grep draft part.txt; then echo the draft is still there; exit 1; fi")
    last, strays = {}, []

    def script(turn):
        who = role(turn) if len(turn.prompts) == 1 else "follow-up"
        last[who] = turn
        strays.extend(project.worktrees.glob("*/stray*"))
        diff_file = re.search(r"it is in the file (.*)\. Read all", turn.prompts[0])
        return {
            "worker": steps(Write("part.txt", "draft\n"), Shell("git add -A && git commit -m 'Draft it'"), DONE),
            "follow-up": steps(Shell(f"seq -f '@line %g' {lines} > part.txt && git commit -am 'Finish it'"), DONE),
            "judge": steps(Shell("echo slot $FRONTIER_SLOT; git log -1 --format=%s"), Write("stray", "x"), MET),
            "reviewer": steps(
                Read(diff_file[1] if diff_file else "part.txt"), Write("stray", "x"), Shell("touch stray2"), SHIP
            ),
        }[who](turn)

    server.script = script
    result = run(project, server)

    assert (result.code, result.outcomes) == (0, {"01": "accepted"}), result
    assert result.json["review"]["verdict"] == "SHIP"
    assert {"Draft it", "Finish it"} <= set(project.git("log", "--format=%s").splitlines())
    project.assert_tidy()
    assert endings(project) == ["finished"] * 4
    assert role(last["follow-up"]) == "worker"
    assert "the draft is still there" in last["follow-up"].prompts[1]
    assert re.search(r"slot \d+\s+Merge ticket 01", last["judge"].results[0])
    assert ("@line 2" if lines == 3 else "diff --git a/part.txt") in last["reviewer"].results[0]
    assert len(last["reviewer"].results) == 3
    assert not strays
    assert "Refused execute: touch stray2" in project.frontier("logs").out

    costs = [record["usage"]["cost_usd"] for record in project.ledger("AgentReplied")]
    if name == "gemini":
        assert result.json["cost_usd"] is None
    else:
        assert [cost / costs[0] * 3 for cost in costs] == pytest.approx([3, 2, 3, 4])  # the requests of each call


def test_an_old_report_is_not_taken_for_the_follow_ups(project, server):
    """Gemini CLI replays the first report just before the follow-up's reply, with nothing to tell the two apart."""
    project.configure(judge=False, follow_ups=1)
    project.check("if grep draft part.txt; then exit 1; fi")
    first = steps(Shell("echo draft > part.txt"), DONE)
    server.script = lambda turn: first(turn) if len(turn.prompts) == 1 else Say("I have nothing to add.")
    result = run(project, server, "--no-review")
    assert (result.code, result.outcomes) == (1, {"01": "failed"}), result
    before, after, afresh = project.ledger("AgentReplied")
    assert any(len(turn.prompts) == 2 for turn in server.turns)  # so the follow-up was in the same session
    assert before["report"] and afresh["report"] and not after.get("report")
    assert after["why"].endswith('gave no report and said "I have nothing to add.".')
    assert project.frontier("logs", "01", "--no-prompts").out.count("It is built.") == 2  # once for each report


def test_an_agent_that_is_killed_has_crashed_and_its_session_goes_on(name, project, server):
    project.configure(judge=False, follow_ups=1)
    work = steps(Shell("echo built > part.txt"), DONE)

    def script(turn):
        if project.ledger("AgentReplied") or not turn.results:
            return work(turn)
        for child in psutil.Process().children(recursive=True):  # this test's own
            with contextlib.suppress(psutil.NoSuchProcess):
                if any(f".tools/{name}/" in word for word in child.cmdline()[:3]):
                    child.kill()
        return Fail(400, {})

    server.script = script
    result = run(project, server, "--no-review")
    assert result.code == 0, result
    assert endings(project) == ["crashed", "finished"]
    killed, finished = project.ledger("AgentReplied")
    assert "was killed by signal 9 before it had answered" in killed["why"]
    assert killed["session"] == finished["session"]
    assert "You are the worker" in server.turns[-1].prompts[0]


def test_an_agent_that_hangs_times_out(project, server):
    project.configure(follow_ups=0, timeout=JOB_TIMEOUT)
    over = threading.Event()

    def hang(turn):
        project.signal("late")
        over.wait(real_agents.PATIENCE)
        return DONE

    server.script = hang
    try:
        result = run(project, server, "--no-review", frontier=frontier_with_a_clock(project))
    finally:
        over.set()
    assert (result.code, result.outcomes) == (1, {"01": "failed"}), result
    assert server.turns
    assert endings(project) == ["timed-out"]


def test_no_key_or_a_refused_one_stops_the_run_and_the_same_command_carries_on(name, project, server, monkeypatch):
    project.configure(judge=False, follow_ups=0)
    server.script = steps(Fail(401, {"error": {"code": 401, "type": "authentication_error", "message": "No."}}))
    with monkeypatch.context() as logged_out:
        logged_out.delenv("GEMINI_API_KEY" if name == "gemini" else "ANTHROPIC_API_KEY")
        without_key = run(project, server, "--no-review")
    assert not server.turns
    for result in without_key, run(project, server, "--no-review"):
        assert result.code == 3, result
        assert "peer is logged out or was refused" in result.json["reason"]

    server.script = steps(Shell("echo built > part.txt"), DONE)
    result = run(project, server, "--no-review")
    assert result.code == 0, result
    assert endings(project) == ["locked-out", "locked-out", "finished"]
