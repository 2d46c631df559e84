"""Rate limits, lock-outs, time-outs, sessions and cost."""

import json
import time
from types import SimpleNamespace

import pytest

from frontier.engine.deadline import Deadline
from frontier.engine.throttle import Throttle
from frontier.errors import Halt
from support.claude_wrapper import error_event, wrap_as_claude


@pytest.fixture
def priced(project):
    wrap_as_claude(project)
    return project


@pytest.mark.local_only("its agent reads the ledger")
def test_a_rate_limit_pauses_every_call_to_that_agent_and_uses_no_follow_up(project):
    project.ticket("01")
    project.ticket("02")
    project.configure(follow_ups=0)
    paused = 'until grep -q Paused "$STAGE/users-git"/frontier/runs/*/ledger.jsonl; do sleep 0.02; done'
    project.script(
        {"worker:01": ["await two; exit 75", "put t01.txt"], "worker:02": f"signal two; {paused}; put t02.txt"}
    )
    project.commit()

    assert project.run().code == 0

    (pause,) = project.ledger("AgentPaused")
    later = [call for call in project.ledger("AgentCalled") if call["at"] > pause["at"]]
    assert len(later) == 3 and all(call["at"] >= pause["until"] for call in later)


def test_past_max_wait_the_run_stops_and_can_be_resumed(project):
    project.ticket("01")
    project.configure(max_wait="1s")
    project.script(judge=["exit 75", ":"])
    project.commit()
    result = project.run()
    assert (result.code, result.outcomes) == (3, {"01": "waiting"}) and "max_wait" in result.json["reason"]
    assert (project.run().code, len(project.calls("worker"))) == (0, 1)


def test_a_pause_that_would_outlast_the_deadline_ends_the_run_at_once(priced):
    priced.ticket("01")
    limited = error_event(result=f"Claude AI usage limit reached|{int(time.time()) + 3600}")
    priced.script(worker=f"put half.txt; {limited}")
    priced.commit()

    result = priced.run("--deadline", "30m")

    assert (result.code, "too late for --deadline" in result.json["reason"]) == (3, True), result
    assert (len(priced.calls()), "half.txt" in priced.files("frontier/feature/01-part")) == (1, True)


def test_an_agent_and_a_command_that_hang_are_timed_out(project):
    project.ticket("01", validation="await never")
    project.ticket("02", validation="sleep 600")
    project.configure(timeout="3s", follow_ups=0)
    project.script({"worker:01": "sleep 600"})
    project.commit()
    result = project.run("--skip-baseline")
    assert result.outcomes == {"01": "failed", "02": "failed"}
    assert all("timed out" in ticket["reason"] for ticket in result.json["tickets"]), result


def test_a_follow_up_resumes_the_session_with_only_the_failure_and_is_counted_once(priced):
    priced.ticket("01", validation="test -f second.txt")
    priced.script(worker=["put first.txt", "put second.txt"])
    priced.commit()
    result = priced.run()
    assert (result.code, result.json["cost_usd"], result.ticket("01")["cost_usd"]) == (0, 3, 3), result
    assert sorted(path.read_text() for path in priced.stage.glob("s[0-9]*")) == ["judge ", "worker worker "]
    follow_up = priced.calls("worker")[1]["prompt"]
    assert "test -f second.txt" in follow_up and "Part 01" not in follow_up


def test_an_overflow_is_a_checkpoint(priced):
    priced.ticket("01")
    priced.configure(follow_ups=0)
    priced.script(worker=["put a.txt; " + error_event(terminal_reason="prompt_too_long"), "test -f a.txt"])
    priced.commit()
    result = priced.run()
    assert (result.code, result.ticket("01")["checkpoints"]) == (0, 1), result
    assert len(list(priced.stage.glob("s[0-9]*"))) == 3


def test_an_expired_login_stops_the_run_and_names_the_remedy(priced):
    priced.ticket("01")
    priced.ticket("02")
    priced.script(worker=[error_event(terminal_reason="api_error", api_error_status=401), "put t$FRONTIER_TICKET.txt"])
    priced.commit()
    result = priced.run("-j1")
    assert (result.code, len(priced.calls())) == (3, 1) and "login" in result.json["reason"], result


DISABLED = "This organization has been disabled"


@pytest.mark.parametrize("role", ["worker", "judge"])
def test_an_agent_that_cannot_start_stops_the_run_fails_no_ticket_and_the_same_command_carries_on(priced, role):
    priced.ticket("01")
    priced.ticket("02")
    priced.configure(follow_ups=0, max_wait="3s")
    priced.script({role: error_event(result=DISABLED, api_error_status=400)})
    priced.commit()

    result = priced.run()

    assert (result.code, result.outcomes) == (3, {"01": "waiting", "02": "waiting"}), result
    assert DISABLED in result.json["reason"] and "no ticket is at fault" in result.json["reason"]
    assert priced.ledger("AgentPaused") and not priced.ledger("SendBack")

    priced.script(worker="put t$FRONTIER_TICKET.txt", judge=":")
    result = priced.run()
    assert (result.code, result.outcomes) == (0, {"01": "accepted", "02": "accepted"}), result


def test_the_pauses_after_errors_grow_and_the_fifth_error_stops_the_run():
    pauses = []
    journal = SimpleNamespace(history=SimpleNamespace(pauses={}), record=pauses.append)
    throttle = Throttle(journal, 3600, None, None, Deadline())
    start = time.time()
    for errors_before in range(4):
        throttle.pause_after_error("claude", ["claude"], errors_before, DISABLED, "01")
    assert [pause.until - start for pause in pauses] == pytest.approx([2, 6, 18, 54], abs=1)
    with pytest.raises(Halt, match=f"claude failed 5 times .* {DISABLED}"):
        throttle.pause_after_error("claude", ["claude"], 4, DISABLED, "01")


def test_no_call_starts_once_the_budget_is_reached(priced):
    priced.ticket("01")
    priced.ticket("02", "01")
    priced.commit()
    result = priced.run("--budget", "3")
    assert (result.code, result.outcomes, result.json["cost_usd"]) == (3, {"01": "accepted", "02": "waiting"}, 3), (
        result
    )
    assert priced.run("--budget", "3").json["cost_usd"] == 3
    assert (priced.run("--budget", "4").code, len(priced.calls())) == (0, 4)


def test_roles_can_be_other_agents_and_an_unknown_cost_is_not_zero(project):
    project.ticket("01")
    stern = ["sh", "-c", """echo '{"criteria": [{"n": 1, "verdict": "met", "evidence": "Stern saw it."}]}'"""]
    project.configure(roles={"judge": "stern"}, agents=project.settings["agents"] | {"stern": {"command": stern}})
    project.commit()
    result = project.run()
    assert (result.ticket("01")["criteria"][0]["evidence"], result.json["cost_usd"]) == ("Stern saw it.", None)


@pytest.mark.parametrize("fallback", [True, False])
def test_while_an_agent_is_limited_its_calls_go_to_its_fallback_and_never_without_one(project, fallback):
    project.ticket("01")
    limited = {"command": ["sh", "-c", "exit 75"], **({"fallback": "scripted"} if fallback else {})}
    project.configure(agent="first", agents={**project.settings["agents"], "first": limited}, max_wait="1s")
    project.commit()

    result = project.run()

    agents = [record["agent"] for record in project.ledger("AgentCalled")]
    if not fallback:
        assert (result.code, set(agents)) == (3, {"first"}), result
        return
    assert (result.code, agents[:2], agents[-1]) == (0, ["first", "scripted"], "scripted"), result
    assert "cut off by a rate limit" in project.calls("worker")[0]["prompt"]
    assert "scripted" in project.frontier("report").out


@pytest.mark.slow
def test_max_wait_holds_for_a_judge_whose_agent_was_limited_as_a_fallback(priced):
    """The workers use `first` and then `scripted`. The judge has only `scripted`, which is limited for an hour."""
    priced.ticket("01")
    done = json.dumps({"status": "done", "summary": "Built."})
    once = f"[ -e {priced.stage}/once ] || {{ touch {priced.stage}/once; exit 75; }}; echo x > t01.txt; echo '{done}'"
    agents = {**priced.settings["agents"], "first": {"command": ["sh", "-c", once], "fallback": "scripted"}}
    priced.configure(agent="first", roles={"judge": "scripted"}, agents=agents, max_wait="5s")
    priced.script(worker=error_event(result=f"Claude AI usage limit reached|{int(time.time()) + 3600}"))
    priced.commit()
    result = priced.run()
    assert result.code == 3 and "too late for max_wait" in result.json["reason"], result


@pytest.mark.slow
def test_a_run_whose_budget_is_spent_does_not_wait_out_a_limit(priced):
    priced.ticket("01")
    priced.script(worker=error_event(result=f"Claude AI usage limit reached|{int(time.time()) + 3600}"))
    priced.commit()
    result = priced.run("--budget", "1")
    assert result.code == 3 and "Raise --budget" in result.json["reason"], result


def test_max_calls_stops_the_run_and_the_same_command_carries_on(project):
    for id in "01", "02", "03":
        project.ticket(id)
    project.commit()
    first = project.run("--max-calls", "4")
    assert (first.code, len(project.calls())) == (3, 4) and "--max-calls" in first.json["reason"], first
    assert (project.run("--max-calls", "4").code, len(project.calls())) == (0, 6)


@pytest.mark.slow
def test_calls_that_a_limit_refused_do_not_use_up_max_calls_before_the_fallback_is_tried(project):
    project.ticket("01")
    limited = {"command": ["sh", "-c", "exit 75"], "fallback": "scripted"}
    project.configure(agent="first", agents={**project.settings["agents"], "first": limited})
    project.commit()
    assert 0 in [project.run("--max-calls", "1").code for _ in range(3)], f"{len(project.calls())} calls got through"
