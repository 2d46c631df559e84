"""The time and the cost of some stretch of a run."""

import time
from collections.abc import Iterable

from frontier.ledger.history import History
from frontier.ledger.ticket_history import JobHistory, Span, cost
from frontier.model.facts import AgentCalled
from frontier.report.view import CostView


def latest(history: History) -> float:
    return history.last if history.ended else time.time()


def busy(history: History, stretches: Iterable[Span | JobHistory]) -> float:
    now = latest(history)
    return sum((stretch.ended or now) - stretch.began for stretch in stretches)


def cost_view(jobs: Iterable[JobHistory]) -> CostView:
    calls = [job for job in jobs if isinstance(job.start, AgentCalled) and job.ended is not None]
    usd, complete = cost(calls)
    return CostView(len(calls), usd, complete)
