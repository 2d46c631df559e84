"""Forecasting a run from its tickets, the settings and the pace of earlier runs."""

import dataclasses
from collections.abc import Sequence

from frontier.config import Config
from frontier.model.tickets import Ticket
from frontier.report.plan import timing
from frontier.report.plan.timing import Pace
from frontier.report.plan.view import EstimateView, ForecastView, LikelyView, PlanView


def add_forecast(plan: PlanView, config: Config, pace: Pace | None) -> PlanView:
    """Return the plan with a forecast. With no `pace`, the forecast has only the number of agent calls."""
    by_id = {ticket.id: ticket for ticket in plan.graph.tickets}
    return dataclasses.replace(plan, forecast=_build_forecast([by_id[id] for id in plan.to_run], config, pace))


def _build_forecast(tickets: Sequence[Ticket], config: Config, pace: Pace | None) -> ForecastView:
    calls = {
        "worker": len(tickets),
        "judge": len(tickets) if config.judge else 0,
        "reviewer": sum(timing.has_own_review(ticket, config) for ticket in tickets) + len(config.review.lenses),
    }
    if pace is None:
        return ForecastView(calls, config.eager, None)
    efforts = {"worker": pace.work, "judge": pace.judge, "reviewer": pace.reviewer}
    needed = {role: effort for role, effort in efforts.items() if calls[role]}
    prices = {role: effort.usd for role, effort in needed.items() if effort.usd is not None}
    usd = eager_usd = None
    if prices:
        usd = sum(calls[role] * price for role, price in prices.items()) + (pace.findings.usd or 0)
        # A red check throws away the judge beside it and, for the last ticket, the review.
        beside = calls["judge"] * prices.get("judge", 0) + len(config.review.lenses) * prices.get("reviewer", 0)
        eager_usd = usd + pace.reds * beside
    likely = LikelyView(
        runs=pace.runs,
        tickets=pace.tickets,
        default=EstimateView(timing.estimate_seconds(tickets, config, pace, eager=False), usd),
        eager=EstimateView(timing.estimate_seconds(tickets, config, pace, eager=True), eager_usd),
        unmeasured=tuple(role for role, effort in needed.items() if not effort.measured),
        unpriced=tuple(role for role, effort in needed.items() if effort.measured and role not in prices),
    )
    return ForecastView(calls, config.eager, likely)
