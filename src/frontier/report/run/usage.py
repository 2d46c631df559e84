"""The time and the cost of part of a run."""

import time
from collections.abc import Iterable

from frontier.ledger.history import History
from frontier.ledger.ticket_history import JobHistory, StepSpan, total_cost
from frontier.model.facts import AgentCalled
from frontier.report.view import CostView


def current_time(history: History) -> float:
    """Return the present time for a live run, or the time of the last record for a run that has ended."""
    return history.last_active if history.ended else time.time()


def busy_seconds(history: History, stretches: Iterable[StepSpan | JobHistory]) -> float:
    """Return the total length of the spans or jobs. An unfinished one counts up to the present."""
    now = current_time(history)
    return sum((stretch.ended or now) - stretch.began for stretch in stretches)


def build_cost_view(jobs: Iterable[JobHistory]) -> CostView:
    """Return the cost of the agent calls among the jobs that have ended."""
    calls = [job for job in jobs if isinstance(job.start, AgentCalled) and job.ended is not None]
    usd, complete = total_cost(calls)
    return CostView(len(calls), usd, complete)
