"""Builds the view of a plan from a feature and the settings."""

from frontier.config import Config
from frontier.model.tickets import Feature
from frontier.report.plan_view import PlanGraphView, PlanView
from frontier.report.plan_warnings import set_aside, warnings
from frontier.schedule import graph


def plan_view(feature: Feature, config: Config) -> PlanView:
    shape = graph.shape(feature)
    return PlanView(
        feature=feature.name,
        graph=plan_graph_view(feature),
        scope=feature.scope,
        task=feature.task,
        to_run=frozenset(id for wave in shape.waves for id in wave),
        frontier=shape.frontier,
        longest_chain=shape.longest_chain,
        useful_jobs=shape.useful_jobs,
        jobs=config.jobs,
        setup=config.setup,
        check=config.check,
        skipped=feature.skipped,
        problems=tuple(str(problem) for problem in feature.problems),
        warnings=warnings(feature, [id for wave in shape.waves for id in wave]),
        set_aside=set_aside(feature),
    )


def plan_graph_view(feature: Feature) -> PlanGraphView:
    """All that a flowchart needs. The rest of the view takes networkx, which is slow to import."""
    return PlanGraphView(feature.tickets, graph.waits(feature))
