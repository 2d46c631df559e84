"""The backstop for lanes that keep files: testing the branch's last commit with nothing left from any other."""

from collections.abc import Sequence

from msgspec import structs

from frontier.errors import Halt
from frontier.model.assignments import Assignment
from frontier.model.events import Proved, Rejection
from frontier.model.instructions import Prove
from frontier.steps.effects import Effects
from frontier.steps.lane_jobs import run_checks_cold
from frontier.steps.project import Project
from frontier.workspace.lanes import Lane


async def prove(
    order: Prove, landed: Sequence[Assignment], earlier: Proved | None, project: Project, lane: Lane, effects: Effects
) -> Proved:
    """Test a commit in a cold lane, with the Validation of the tickets that have `landed`.

    `earlier` is the last proof, if that was red.
    """
    if project.repo.objects.has(order.control) and (
        red := await _find_failure(order.control, (), project, lane, effects)
    ):
        what = f"The final check is red, and so is {order.control[:7]}, which was green before: {red.reason}"
        raise Halt(f"{what} Mend that on the machine, then run the same command.\n{red.detail}")
    if earlier and earlier.commit == order.commit and earlier.timed_out:  # a hang is not waited out twice
        return structs.replace(earlier, order=order.order)
    if red := await _find_failure(order.commit, landed, project, lane, effects):
        return Proved(order.order, order.commit, red.reason, red.detail, red.timed_out)
    return Proved(order.order, order.commit)


async def _find_failure(
    commit: str, landed: Sequence[Assignment], project: Project, lane: Lane, effects: Effects
) -> Rejection | None:
    """Run the checks cold on a commit, and return their failure, or None."""
    try:
        await run_checks_cold(project, lane, effects, commit, *landed)
    except Rejection as red:
        return red
    return None
