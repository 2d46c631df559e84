"""A feature as git has it: a done ticket whose work is not on the branch is held, so its dependents wait."""

from collections.abc import Sequence
from dataclasses import replace

from frontier.git.repo import Repo
from frontier.model.ids import TicketId
from frontier.model.tickets import Feature, State, Ticket
from frontier.text import listed
from frontier.workflows.presence import survey
from frontier.workflows.presence.survey import Delivery, Survey


async def as_checked_out(repo: Repo, feature: Feature) -> Feature:
    branch, tip = await repo.checked_out()
    if not tip or not feature.root.is_relative_to(repo.root):
        return feature
    return corrected(feature, await survey.of_feature(repo, feature, tip), branch)


def corrected(feature: Feature, found: Survey, branch: str) -> Feature:
    return replace(feature, tickets=tuple(_corrected(ticket, found, branch) for ticket in feature.tickets))


def _corrected(ticket: Ticket, found: Survey, branch: str) -> Ticket:
    missing = found.missing.get(TicketId(ticket.id))
    if not missing:
        return ticket
    if ticket.state is State.DONE:
        return replace(ticket, state=State.HELD, why=why_ticket_waits(missing, branch))
    if ticket.state is not State.READY:
        return ticket
    present = [delivery for delivery in found.present if delivery.ticket == ticket.id]
    lost = _lost_tasks(ticket, missing, present)
    if not lost:
        return ticket
    if any(not delivery.task for delivery in (*missing, *present)):
        # It was closed once, so the user has opened it again. That speaks for its tasks too.
        return replace(ticket, tasks=_with_state(ticket.tasks, lost, State.READY))
    why = why_ticket_waits([delivery for delivery in missing if delivery.task in lost], branch, closed=False)
    return replace(ticket, state=State.HELD, why=why, tasks=_with_state(ticket.tasks, lost, State.HELD))


def _lost_tasks(ticket: Ticket, missing: list[Delivery], present: list[Delivery]) -> set[str]:
    """The merge that closes a ticket has the work of each task that had no merge of its own."""
    done = {task.id for task in ticket.tasks if task.state is State.DONE}
    lost = {delivery.task for delivery in missing}
    if "" in lost:
        return done - {delivery.task for delivery in present}
    return done & lost


def _with_state(tasks: tuple[Ticket, ...], ids: set[str], state: State) -> tuple[Ticket, ...]:
    return tuple(replace(task, state=state) if task.id in ids else task for task in tasks)


def why_ticket_waits(missing: Sequence[Delivery], branch: str, closed: bool = True) -> str:
    tasks = sorted({delivery.task for delivery in missing})
    whose = f"The work of its task {listed(tasks)}" if all(tasks) else "Its work"
    status = "the ticket's status" if closed else "that task's status"
    remedy = f"Bring that back, or set {status} to ready-for-agent to have it built again, or to wontfix to do without."
    return f"{whose} {_is_missing([d.merge.id for d in missing if d.merge], branch)} {remedy}"


def why_relay_waits(merge: str, branch: str) -> str:
    remedy = "Bring that back or, to have it built again, make any change to its charter and approve that."
    return f"Its work {_is_missing([merge], branch)} {remedy}"


def _is_missing(merges: list[str], branch: str) -> str:
    names = listed([merge[:12] for merge in merges], 3)
    return f"is not on the branch: {branch or 'HEAD'} has nothing of what merge {names} brought."
