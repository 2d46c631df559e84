"""Ticket graphs, and the least time in which each can be built. A graph lists blockers before their dependents."""

import random
from dataclasses import dataclass

JOBS = 4


@dataclass(frozen=True)
class Ticket:
    id: str
    blocked_by: tuple[str, ...] = ()
    agent: float = 0  # seconds
    acceptance: float = 0


Graph = list[Ticket]

DIAMOND = [
    Ticket("01", (), 2),
    Ticket("02", (), 6),
    Ticket("03", ("01",), 6),
    Ticket("04", ("02",), 2),
    Ticket("05", ("03", "04"), 2),
]


@dataclass(frozen=True)
class Costs:
    """In seconds: what surrounds the agents in a real project."""

    setup: float = 2
    check: float = 2
    judge: float = 2
    reviewer: float = 3


AGENT = 6  # seconds, beside those
FOUR_LEVELS = [
    Ticket("01", (), AGENT),
    *(Ticket(id, ("01",), AGENT) for id in ("02", "03")),
    Ticket("04", ("02", "03"), AGENT),
    *(Ticket(id, ("04",), AGENT) for id in ("05", "06")),
]
# The shape of a public feature of twelve tickets. The agents' times are drawn at random.
_TWELVE_BLOCKERS = ("", "01", "02", "02", "04", "03 04", "04", "02 05 06", "04", "02", "", "10 11")
TWELVE = [
    Ticket(f"{n:02}", tuple(blockers.split()), random.Random(n).randint(2, 12))
    for n, blockers in enumerate(_TWELVE_BLOCKERS, 1)
]


def floor(graph: Graph, costs: Costs, jobs: int = JOBS) -> float:
    """One setup, the agents, and the review: the least time, if all proof were free."""
    return costs.setup + bound([Ticket(t.id, t.blocked_by, t.agent) for t in graph], jobs) + costs.reviewer


def independent(count: int, agent: float = 0, acceptance: float = 0) -> Graph:
    return [Ticket(f"{n:02}", (), agent, acceptance) for n in range(1, count + 1)]


def chain(count: int) -> Graph:
    return [Ticket(f"{n:02}", (f"{n - 1:02}",) if n > 1 else ()) for n in range(1, count + 1)]


def layered(rng: random.Random, count: int, depth: int) -> Graph:
    """Tickets on `depth` levels. Each has a blocker on the level before its own, and up to two more on any before."""
    widths = [1] * depth
    for level in rng.choices(range(depth), k=count - depth):
        widths[level] += 1
    graph: Graph = []
    last: Graph = []
    for width in widths:
        earlier, level = graph[:], []
        for _ in range(width):
            blockers = [rng.choice(last), *rng.choices(earlier, k=rng.choice((0, 0, 1, 2)))] if last else []
            agent = rng.lognormvariate(0, 0.5)
            level.append(Ticket(f"{len(graph) + 1:02}", tuple(sorted({b.id for b in blockers})), agent, 0.6 * agent))
            graph.append(level[-1])
        last = level
    return graph


def real_shape(rng: random.Random) -> Graph:
    """6 to 80 tickets, 4 to 13 deep, and mostly small, as public features are."""
    while True:
        count, depth = int(6 * rng.paretovariate(1.9)), int(4 * rng.paretovariate(3))
        if count <= 80 and depth <= min(count, 13):
            return layered(rng, count, depth)


def any_shape(rng: random.Random) -> Graph:
    """The same ranges, with every size as likely as any other."""
    count = rng.randint(6, 80)
    return layered(rng, count, rng.randint(4, min(count, 13)))


def levels(graph: Graph) -> dict[str, int]:
    """Each ticket's wave, from 1."""
    level: dict[str, int] = {}
    for ticket in graph:
        level[ticket.id] = 1 + max((level[id] for id in ticket.blocked_by), default=0)
    return level


def longest_chain(graph: Graph) -> float:
    end: dict[str, float] = {}
    for ticket in graph:
        end[ticket.id] = max((end[id] for id in ticket.blocked_by), default=0) + ticket.agent + ticket.acceptance
    return max(end.values())


def bound(graph: Graph, jobs: int = JOBS) -> float:
    """No run is shorter than the longest chain, agent time over the slots, or acceptance time over as many lanes."""
    return max(longest_chain(graph), sum(t.agent for t in graph) / jobs, sum(t.acceptance for t in graph) / jobs)
