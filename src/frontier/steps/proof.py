"""The backstop for warm lanes: the check on the branch's last commit, with nothing left over from any other."""

from collections.abc import Sequence

from frontier.model.assignments import Assignment
from frontier.model.events import Proved, Rejection
from frontier.model.instructions import Prove
from frontier.steps import commands
from frontier.steps.effects import Effects
from frontier.steps.project import Project
from frontier.workspace.lanes import Lane


async def prove(order: Prove, landed: Sequence[Assignment], project: Project, lane: Lane, effects: Effects) -> Proved:
    """`landed` is what this commit landed, whose Validation has passed on it too."""
    for _ in range(2):  # nobody is paid to mend a flake
        await lane.reset(order.commit)
        await lane.make_cold()
        try:
            await commands.run_all(project, lane, effects, commands.site_on(project, lane, order.commit), *landed)
        except Rejection as rejection:
            red = rejection
        else:
            return Proved(order.order, order.commit)
    return Proved(order.order, order.commit, red.reason, red.detail)
