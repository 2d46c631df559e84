"""Builds the view of a plan from a feature and the settings."""

from collections.abc import Callable

from frontier.config import Config
from frontier.model.tickets import Feature
from frontier.report.forecast.builder import forecast_view
from frontier.report.forecast.timing import Pace
from frontier.report.plan_view import PlanGraphView, PlanView
from frontier.report.plan_warnings import set_aside, warnings
from frontier.schedule import graph


def plan_view(feature: Feature, config: Config, find_pace: Callable[[], Pace | None] | None = None) -> PlanView:
    """With `find_pace`, it has a forecast."""
    shape = graph.shape(feature)
    order = [id for wave in shape.waves for id in wave]
    forecast = None
    if find_pace and shape.waves and not feature.problems:
        tickets = {ticket.id: ticket for ticket in feature.tickets}
        forecast = forecast_view([[tickets[id] for id in wave] for wave in shape.waves], config, find_pace())
    return PlanView(
        feature=feature.name,
        graph=plan_graph_view(feature),
        scope=feature.scope,
        task=feature.task,
        to_run=frozenset(order),
        frontier=shape.frontier,
        longest_chain=shape.longest_chain,
        useful_jobs=shape.useful_jobs,
        jobs=config.jobs,
        setup=config.setup,
        check=config.check,
        skipped=feature.skipped,
        problems=tuple(str(problem) for problem in feature.problems),
        warnings=warnings(feature, order),
        set_aside=set_aside(feature),
        forecast=forecast,
    )


def plan_graph_view(feature: Feature) -> PlanGraphView:
    """All that a flowchart needs. The rest of the view takes networkx, which is slow to import."""
    return PlanGraphView(feature.tickets, graph.waits(feature))
