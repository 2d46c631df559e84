"""Builds the view of a forecast from the tickets that will run, the settings and the pace of earlier runs."""

from collections.abc import Sequence

from frontier.config import Config
from frontier.model.tickets import Ticket
from frontier.report.forecast import timing
from frontier.report.forecast.timing import Pace
from frontier.report.plan_view import ForecastView, LikelyView, OutlayView


def forecast_view(waves: Sequence[Sequence[Ticket]], config: Config, pace: Pace | None) -> ForecastView:
    tickets = [ticket for wave in waves for ticket in wave]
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
        default=OutlayView(timing.seconds(waves, config, pace, eager=False), usd),
        eager=OutlayView(timing.seconds(waves, config, pace, eager=True), eager_usd),
        unmeasured=tuple(role for role, effort in needed.items() if not effort.measured),
        unpriced=tuple(role for role, effort in needed.items() if effort.measured and role not in prices),
    )
    return ForecastView(calls, config.eager, likely)
