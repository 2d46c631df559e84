"""The backstop for warm lanes: the check on the branch's last commit, with nothing left over from any other."""

from collections.abc import Sequence

from frontier.model.assignments import Assignment
from frontier.model.events import Proved, Rejection
from frontier.model.instructions import Prove
from frontier.steps.effects import Effects, Site, run_check, run_setup
from frontier.steps.project import Project
from frontier.workspace.lanes import Lane


async def prove(order: Prove, landed: Sequence[Assignment], project: Project, lane: Lane, effects: Effects) -> Proved:
    """`landed` is what this commit landed, whose Validation has passed on it too."""
    await lane.reset(order.commit)
    await lane.make_cold()
    site = Site(lane.path, lane.slot)
    try:
        await lane.set_up(project.feature_files(*landed), lambda: run_setup(project, effects, site))
        for script in project.commands(*landed):
            await run_check(project, effects, site, script)
    except Rejection as red:
        return Proved(order.order, order.commit, red.reason, red.detail)
    return Proved(order.order, order.commit)
