"""Agents that fail to start, are cut off or do not exit. Only a call that did some work costs the ticket anything."""

import pytest

from frontier.model.events import Cause, Worked
from support.claude_wrapper import error_event, wrap_as_claude

CUT = "API Error: Stream idle timeout - partial response received"


@pytest.fixture(autouse=True)
def claude(project, monkeypatch):
    monkeypatch.setattr("frontier.pauses.AGENT_RETRY", 0.02)
    project.ticket("01")
    wrap_as_claude(project)


def endings(project):
    return [record["ending"] for record in project.ledger("AgentReplied")]


def test_an_agent_that_starts_after_a_few_errors_has_no_setback(project, invoke):
    project.script(worker=[error_event(result=CUT), error_event(result=CUT), "put part.txt"])
    assert isinstance(invoke().work(), Worked)
    assert (endings(project), len(project.ledger("AgentPaused"))) == (["not-started", "not-started", "finished"], 2)


def test_a_call_that_is_cut_after_work_is_one_setback_however_long_the_trouble_lasts(project, invoke):
    cut_after_work = "put half.txt; " + error_event(result=CUT, used_tool=True)
    project.script(worker=[cut_after_work, error_event(result=CUT), error_event(result=CUT), "test -f half.txt"])
    steps = invoke()

    cut = steps.work()

    assert cut.cause is Cause.VOID and isinstance(steps.send_back(cut), Worked)
    assert endings(project) == ["crashed", "not-started", "not-started", "finished"]
    assert ["You are the worker" in call["prompt"] for call in project.calls()] == [True, False, True, True]


def test_a_fallback_takes_over_from_an_agent_that_cannot_start(project, invoke, monkeypatch):
    monkeypatch.setattr("frontier.pauses.AGENT_RETRY", 60)  # longer than `max_wait`
    broken = {"use": "claude", "command": ["sh", "-c", "echo unknown option >&2; exit 2"], "fallback": "scripted"}
    project.configure(agent="first", agents={**project.settings["agents"], "first": broken}, max_wait="1s")
    assert isinstance(invoke().work(), Worked) and endings(project) == ["not-started", "finished"]
    assert [record["agent"] for record in project.ledger("AgentCalled")] == ["first", "scripted"]
    assert "unknown option" in project.ledger("AgentPaused")[0]["why"]


def test_an_agent_that_does_not_exit_after_its_result_is_ended_and_the_result_counts(project, invoke, monkeypatch):
    monkeypatch.setattr("frontier.agents.conversation.EXIT_TIMEOUT", 0.1)
    wrapper = project.stage / "claude.py"
    lingers = 'sys.stdout.flush(); os.system("sleep 600")\nsys.exit(event'
    wrapper.write_text(wrapper.read_text().replace("sys.exit(event", lingers))
    assert isinstance(invoke().work(), Worked)
    (reply,) = project.ledger("AgentReplied")
    assert reply["usage"]["cost_usd"] == 1
