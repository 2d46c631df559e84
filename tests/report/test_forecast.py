"""`plan` says how many agent calls a run takes and, going by earlier runs, its likely time and cost."""

import importlib
import json
import shlex
from pathlib import Path

import pytest

from frontier.config import Config
from frontier.model.tickets import Ticket, TicketStatus
from frontier.report.plan import timing
from frontier.report.plan.timing import Effort, Pace

# As much of Claude Code as frontier needs, around the scripted agent, at a dollar a call.
PRICED = """
case "$1" in auth) echo '{"loggedIn": true}'; exit ;; esac
%s | python3 -ISc 'import json, sys
used = {"total_cost_usd": 1.0, "modelUsage": {"any": {"inputTokens": 1, "outputTokens": 1, "costUSD": 1.0}}}
print(json.dumps({"type": "result", "subtype": "success", "is_error": False, "result": sys.stdin.read()} | used))'
"""
PACE = Pace(1, 6, Effort(6, 1), Effort(2, 1), Effort(3, 1), Effort(0, 0), setup=2, check=2, tests=2, git=0, reds=0)


def forecast(frontier):
    return json.loads(frontier("plan", "feature", "--json"))["forecast"]


def test_the_least_calls_are_those_of_a_run_that_goes_well(project, frontier):
    project.ticket("01", fields="**Sensitive:** yes")
    project.ticket("02")
    project.ticket("02/01")
    project.ticket("02/02")
    project.ticket("03", status="needs-info")
    project.configure(judge=False, review={"lenses": ["bugs", "spec"]})
    project.commit()
    calls = {"worker": 2, "judge": 0, "reviewer": 3}

    assert forecast(frontier) == {"least_calls": 5, "calls_by_role": calls, "likely": None}
    project.run(review=True)

    assert {role: len(project.calls(role)) for role in calls} == calls and len(project.calls()) == 5
    assert forecast(frontier) is None  # nothing is left that can start
    project.ticket("03")
    project.configure(judge=True)
    assert forecast(frontier)["likely"]["unmeasured"] == ["judge"]
    text = frontier("plan", "feature")
    assert "cost unknown" in text and "2 tickets in 1 earlier run, which had no judge" in text


def test_the_cost_goes_by_this_agents_earlier_runs(project, frontier, install):
    install("claude", PRICED % shlex.join(project.settings["agents"]["scripted"]["command"]))
    project.configure(agent="claude", review={"lenses": ["bugs"]})
    project.ticket("01")
    project.check("[ ! -e broken ]")
    project.script(worker=["put broken; commit", "git rm -q broken; put mended; commit"])
    project.commit()
    assert project.run(review=True).json["cost_usd"] == 4
    project.ticket("02")
    project.ticket("03", "02")

    likely = forecast(frontier)["likely"]

    # Each has two workers and a judge. An eager run loses a judge to each red check, and one review.
    assert (likely["default"]["cost_usd"], likely["eager"]["cost_usd"]) == (7, 10)
    assert "$7.00\nWith --eager:" in frontier("plan", "feature")
    with (project.root / ".git/frontier/runs/0001/ledger.jsonl").open("a") as ledger:
        ledger.write("damage\n")
    assert forecast(frontier)["likely"] == likely
    project.configure(agent="scripted")
    assert forecast(frontier)["likely"] is None


@pytest.mark.parametrize("eager", [False, True])
@pytest.mark.parametrize("shape", ["four levels", "chain", "wide"])
def test_the_time_is_close_to_the_real_schedulers(monkeypatch, shape, eager):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    graphs, simulation = importlib.import_module("bench.graphs"), importlib.import_module("bench.proof_simulation")
    chain = [graphs.Ticket(ticket.id, ticket.blocked_by, 6) for ticket in graphs.chain(5)]
    graph = {"four levels": graphs.FOUR_LEVELS, "chain": chain, "wide": graphs.independent(20, 6)}[shape]
    tickets = [Ticket(each.id, Path(), "", "", "", TicketStatus.READY, blocked_by=each.blocked_by) for each in graph]

    seconds = timing.estimate_seconds(tickets, Config(setup="install", setup_inputs=("lock",)), PACE, eager)

    assert seconds == pytest.approx(simulation.Run(graph, graphs.Costs(), 0, eager).play().now, rel=0.1)
