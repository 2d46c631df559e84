"""The backstop for warm lanes: the check on the branch's last commit, with nothing left over from any other."""

from frontier.model.events import Proved, Rejection
from frontier.model.instructions import Prove
from frontier.steps.effects import Effects, Site, run_check, run_setup
from frontier.steps.project import Project
from frontier.workspace.lanes import Lane


async def prove(order: Prove, project: Project, lane: Lane, effects: Effects) -> Proved:
    await lane.reset(order.commit)
    await lane.make_cold()
    site = Site(lane.path, lane.slot)
    try:
        await lane.set_up(project.feature_files(), lambda: run_setup(project, effects, site))
        await run_check(project, effects, site, project.config.check)
    except Rejection as red:
        return Proved(order.order, order.commit, red.reason, red.detail)
    return Proved(order.order, order.commit)
