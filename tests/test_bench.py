"""The benchmark's bound and simulated times, on graphs small enough to work out on paper."""

import importlib
from pathlib import Path

import pytest

# Each ticket is (id, blockers, agent time, acceptance time).
DIAMOND = [("1", "", 2, 1), ("2", "", 6, 1), ("3", "1", 6, 1), ("4", "2", 2, 1), ("5", "34", 2, 1)]
BEHIND_A_SLOW_CHECK = [("1", "", 1, 5), ("2", "", 2, 1), ("3", "2", 4, 0)]
MORE_THAN_THE_SLOTS = [(id, "", 2, 1) for id in "12345678"]
MORE_THAN_THE_LANES = [(id, "", 1, 3) for id in "12345678"]


@pytest.mark.parametrize(
    ("tickets", "expected"),
    [
        (DIAMOND, {"bound": 13, "frontier": 13, "one lane": 14, "unqueued": 13, "waves": 17, "serial": 23}),
        (BEHIND_A_SLOW_CHECK, {"bound": 7, "frontier": 10, "one lane": 11, "unqueued": 7, "waves": 10, "serial": 13}),
        (MORE_THAN_THE_SLOTS, {"bound": 4, "frontier": 5, "one lane": 10, "unqueued": 5, "waves": 5, "serial": 24}),
        (MORE_THAN_THE_LANES, {"bound": 6, "frontier": 7, "one lane": 25, "unqueued": 5, "waves": 7, "serial": 32}),
    ],
)
def test_the_bound_and_the_baselines(monkeypatch, tickets, expected):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    graphs, simulation = importlib.import_module("bench.graphs"), importlib.import_module("bench.simulation")
    graph = [graphs.Ticket(id, tuple(blockers), *times) for id, blockers, *times in tickets]
    assert {
        "bound": graphs.bound(graph),
        "frontier": simulation.scheduled(graph),
        "one lane": simulation.scheduled(graph, lanes=1),
        "unqueued": simulation.unqueued(graph),
        "waves": simulation.waves(graph),
        "serial": simulation.one_at_a_time(graph),
    } == expected
