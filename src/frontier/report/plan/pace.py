"""Measuring how long earlier runs in this repository took, and what they cost."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from frontier.config import Config
from frontier.errors import Refusal
from frontier.ledger import storage
from frontier.ledger.history import History
from frontier.ledger.ticket_history import JobHistory, StepSpan, TicketHistory
from frontier.model.events import Cause, Step
from frontier.model.facts import AgentCalled, CommandPurpose, CommandStarted, RunKind
from frontier.model.instructions import FinishTicket, TicketPlanned
from frontier.model.reports import Role
from frontier.report.plan.timing import Effort, Pace

# The latest runs say most about the next, and `plan` must stay quick however much has run.
_MAX_RUNS_OPENED = 30
_MAX_RUNS = 5
_MAX_RECORDS = 2500


def measure_pace(store: Path, config: Config) -> Pace | None:
    """Return the pace of the latest runs, or None if no ticket has landed with the worker that the settings name."""
    runs = list(itertools.islice(_read_recent_runs(store, config), _MAX_RUNS))
    tickets = [ticket for history in runs for ticket in _measurable_tickets(history, config)]
    if not tickets:
        return None
    all_jobs = [job for history in runs for job in history.jobs.values() if job.end]
    jobs = [job for ticket in tickets for job in ticket.jobs if job.end]
    spans = [span for ticket in tickets for span in ticket.spans]
    commands = [(job, job.start) for job in all_jobs if isinstance(job.start, CommandStarted)]
    setups = [job for job, ran in commands if ran.purpose is CommandPurpose.SETUP]
    checks = [
        job for job in jobs if isinstance(job.start, CommandStarted) and job.start.purpose is CommandPurpose.CHECK
    ]
    reds = [setback for ticket in tickets for setback in ticket.setbacks if setback.cause in (Cause.RED, Cause.RACED)]
    reviewed = [history for history in runs if history.reviews]
    fixes = [job for run in reviewed for each in run.tickets.values() if each.planned.fix_round for job in each.jobs]
    leads = [job for run in reviewed for job in _agent_calls(run.whole_run.jobs, Role.LEAD)]
    reviewers = _agent_calls(all_jobs, Role.REVIEWER)
    return Pace(
        runs=len(runs),
        tickets=len(tickets),
        work=_mean_effort(_agent_calls(jobs, Role.WORKER, Role.RESOLVER), len(tickets)),
        judge=_mean_effort(
            _agent_calls(jobs, Role.JUDGE), sum(bool(_agent_calls(each.jobs, Role.JUDGE)) for each in tickets)
        ),
        reviewer=_mean_effort(reviewers, len(reviewers)),
        findings=_mean_effort([job for job in (*leads, *fixes) if job.end], len(reviewed)),
        setup=_total_seconds(setups) / max(len(setups), 1),
        check=_total_seconds(checks) / max(len(checks), 1) * max(len(config.check), 1),
        tests=_total_seconds([*checks, *(span for span in spans if span.stage is Step.INSPECT)]) / len(tickets),
        git=_total_seconds(span for span in spans if span.stage in (Step.MERGE, Step.LAND)) / len(tickets),
        reds=len(reds) / len(tickets),
    )


def _read_recent_runs(store: Path, config: Config) -> Iterator[History]:
    """Yield the runs that have tickets to measure, newest first.

    A long ledger counts as far as the limit, and a damaged one as far as it can be read.
    """
    left = _MAX_RECORDS
    with contextlib.suppress(Refusal, OSError):
        for directory, first in itertools.islice(storage.list_runs(store), _MAX_RUNS_OPENED):
            if first.kind is not RunKind.RUN:
                continue
            history = History(directory)
            with contextlib.suppress(Refusal, LookupError):
                for at, record in storage.Reader(directory).records():
                    history.apply(at, record)
                    left -= not isinstance(record, TicketPlanned | FinishTicket)  # a large feature opens with thousands
                    if left <= 0:
                        break
            if _measurable_tickets(history, config):
                yield history
            if left <= 0:
                return


def _measurable_tickets(history: History, config: Config) -> list[TicketHistory]:
    """Return the tickets that landed with the configured worker. Another agent's speed and price say nothing here."""
    worker = config.agent_for(Role.WORKER)
    tickets = []
    for ticket in history.tickets.values():
        agents = {
            job.start.agent for job in _agent_calls(ticket.jobs, Role.WORKER) if isinstance(job.start, AgentCalled)
        }
        if ticket.landed and agents and (not worker or worker in agents):
            tickets.append(ticket)
    return tickets


def _agent_calls(jobs: Iterable[JobHistory], *roles: Role) -> list[JobHistory]:
    """Return the calls of these roles, except calls that an eager run threw away."""
    return [
        job
        for job in jobs
        if isinstance(job.start, AgentCalled) and job.start.role in roles and (job.reused or not job.start.early)
    ]


def _mean_effort(jobs: Sequence[JobHistory], divisor: int) -> Effort:
    """Return the jobs' total time and cost, divided by `divisor`."""
    if not divisor:
        return Effort(0, None, measured=False)
    costs = [job.reply.usage.cost_usd for job in jobs if job.reply]
    known = [cost for cost in costs if cost is not None]
    # A call that failed may report nothing. It is taken to have cost as much as the others.
    usd = sum(known) * len(costs) / max(len(known), 1) / divisor
    return Effort(_total_seconds(jobs) / divisor, usd if known or not costs else None)


def _total_seconds(stretches: Iterable[StepSpan | JobHistory]) -> float:
    return sum(stretch.ended - stretch.began for stretch in stretches if stretch.ended)
