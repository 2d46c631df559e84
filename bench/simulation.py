"""How long a graph takes in simulated time: under the real scheduler, and under others to compare it with."""

import heapq
from dataclasses import replace

from bench.graphs import JOBS, Graph, levels
from frontier.model.events import Candidate, Passed, Step, Worked
from frontier.model.instructions import Advance, FinishTicket, Outcome, Work
from frontier.schedule.limits import Limits
from frontier.schedule.scheduler import Scheduler
from frontier.schedule.state import RunState
from frontier.schedule.ticket import TicketSpec


def scheduled(graph: Graph, jobs: int = JOBS, lanes: int = 0) -> float:
    """The real scheduler. Acceptance is spent in the test step; merging, judging and landing take no time."""
    tickets = {ticket.id: ticket for ticket in graph}
    scheduler = Scheduler(RunState(), "base", Limits(jobs, lanes or jobs))
    now, running, accepted = 0.0, [], 0
    instructions = scheduler.add(TicketSpec(ticket.id, ticket.blocked_by) for ticket in graph)
    while True:
        for instruction in instructions:
            match instruction:
                case Work(order=order, ticket=id):
                    heapq.heappush(running, (now + tickets[id].agent, order, Worked(order, id, f"work on {id}")))
                case Advance(order=order, ticket=id, step=step):
                    end = now + (tickets[id].acceptance if step is Step.TEST else 0)
                    commit = f"{step} of {id}"
                    candidate = Candidate(order, id, instruction.onto, instruction.head, commit)
                    passed = Passed(order, id, step, commit, candidate if step is Step.MERGE else None)
                    heapq.heappush(running, (end, order, passed))
                case FinishTicket(outcome=Outcome.ACCEPTED):
                    accepted += 1
        if not running:
            assert accepted == len(graph)
            return now
        now, _, event = heapq.heappop(running)
        instructions = scheduler.handle(event)


def one_at_a_time(graph: Graph) -> float:
    return sum(ticket.agent + ticket.acceptance for ticket in graph)


def waves(graph: Graph, jobs: int = JOBS) -> float:
    """A level starts when the one before has landed. Within a level, it has the same slots and lanes."""
    level = levels(graph)
    return sum(
        scheduled([replace(ticket, blocked_by=()) for ticket in graph if level[ticket.id] == wave], jobs)
        for wave in set(level.values())
    )


def unqueued(graph: Graph, jobs: int = JOBS) -> float:
    """The same slots and order of dispatch, but a ticket waits neither for a lane nor for a candidate ahead."""
    waiting, landed, free = list(graph), set(), jobs
    now, running = 0.0, []
    while True:
        for ticket in [ticket for ticket in waiting if landed.issuperset(ticket.blocked_by)][:free]:
            waiting.remove(ticket)
            free -= 1
            heapq.heappush(running, (now + ticket.agent, "worked", ticket.id))
            heapq.heappush(running, (now + ticket.agent + ticket.acceptance, "landed", ticket.id))
        if not running:
            return now
        now, what, id = heapq.heappop(running)
        if what == "worked":
            free += 1
        else:
            landed.add(id)


def longest_first(graph: Graph) -> Graph:
    """In critical-path order, as if every time were known beforehand."""
    after = dict.fromkeys((ticket.id for ticket in graph), 0.0)
    for ticket in reversed(graph):
        after[ticket.id] += ticket.agent + ticket.acceptance
        for id in ticket.blocked_by:
            after[id] = max(after[id], after[ticket.id])
    return sorted(graph, key=lambda ticket: -after[ticket.id])


def even_acceptance(graph: Graph) -> Graph:
    """The same acceptance time in all, shared equally, as when one check is most of it."""
    mean = sum(ticket.acceptance for ticket in graph) / len(graph)
    return [replace(ticket, acceptance=mean) for ticket in graph]
