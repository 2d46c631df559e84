"""Calls in which a real CLI seems to have finished or failed, and then carries on."""

import subprocess
import time
from pathlib import Path

import pytest

from frontier.agents.conversation import EXIT_TIMEOUT
from support import real_agents
from support.model_server import Report, Shell, steps
from support.project import FRONTIER, Project

pytestmark = pytest.mark.agents

BUILD = Shell("echo built > part.txt")
DONE = Report({"status": "done", "summary": "Built it."})


def build_in_one_call(name, tmp_path, server):
    project = Project(tmp_path)
    agents = {name: real_agents.settings(name)}
    project.configure(agent=name, agents=agents, judge=False, follow_ups=0, timeout="150s")
    project.ticket("01")
    project.commit()
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    argv = [*FRONTIER, "run", "feature", "--no-review"]
    result = project.finish(real_agents.start(server, argv, cwd=project.root, text=True, **pipes))
    assert result.code == 0, result
    assert [record["ending"] for record in project.ledger("AgentReplied")] == ["finished"]
    assert project.read("part.txt") == "built\n"


def test_opencode_may_wait_for_its_provider_after_it_compacts_its_context(connect, tmp_path, server):
    connect("opencode")

    def script(turn):
        if len(server.turns) == 1:
            return Shell("true", context=2_000_000)
        if len(server.turns) == 2:
            time.sleep(EXIT_TIMEOUT + 2)  # the provider's slowness is what is tested
            return BUILD
        return DONE

    server.script = script
    build_in_one_call("opencode", tmp_path, server)
    assert "A summary." in str(server.turns[1].request["messages"])


def test_opencode_exits_by_itself_though_it_has_left_a_server_running(connect, tmp_path, server):
    connect("opencode")
    server.script = steps(Shell("sleep 600 > /dev/null 2>&1 &"), BUILD, DONE)
    build_in_one_call("opencode", tmp_path, server)


def test_codex_falls_back_to_http_behind_a_proxy_that_refuses_websockets(connect, tmp_path, server):
    connect("codex")
    with (Path.home() / ".codex/config.toml").open("a") as settings:
        settings.write("supports_websockets = true\n")
    server.script = steps(BUILD, DONE)
    build_in_one_call("codex", tmp_path, server)
    assert server.refused_upgrades > 3
