"""Building the view of a plan from a feature and the settings."""

from frontier.config import Config
from frontier.model.tickets import Feature
from frontier.report.plan.view import PlanGraphView, PlanView
from frontier.report.plan.warnings import find_waived_blockers, find_warnings
from frontier.schedule import graph


def build_plan_view(feature: Feature, config: Config) -> PlanView:
    """Return the view of a plan, without a forecast."""
    shape = graph.measure_graph(feature)
    order = [id for wave in shape.waves for id in wave]
    return PlanView(
        feature=feature.name,
        graph=build_plan_graph(feature),
        scope=feature.scope,
        task=feature.task,
        to_run=tuple(order),
        frontier=shape.frontier,
        longest_chain=shape.longest_chain,
        useful_jobs=shape.useful_jobs,
        jobs=config.jobs,
        setup=config.setup,
        check=config.check,
        skipped=feature.skipped,
        problems=tuple(str(problem) for problem in feature.problems),
        warnings=find_warnings(feature, order),
        set_aside=find_waived_blockers(feature),
    )


def build_plan_graph(feature: Feature) -> PlanGraphView:
    """Return only what a flowchart needs. The rest of a plan's view takes networkx, which is slow to import."""
    return PlanGraphView(feature.tickets, graph.reasons_to_wait(feature))
