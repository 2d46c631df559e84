"""A feature as git has it: a done ticket whose work is not on the branch is held, so its dependents wait."""

from collections.abc import Sequence
from dataclasses import replace

from frontier.model.assignments import DONE_TRAILER
from frontier.model.ids import TicketId
from frontier.model.tickets import Feature, Ticket, TicketStatus
from frontier.presence.checker import Absence
from frontier.presence.survey import Delivery, Survey
from frontier.text import join_items


def hold_missing(feature: Feature, survey: Survey, branch: str) -> Feature:
    """Return the feature with each ticket held whose work the survey found missing."""
    return replace(feature, tickets=tuple(_correct_ticket(ticket, survey, branch) for ticket in feature.tickets))


def _correct_ticket(ticket: Ticket, survey: Survey, branch: str) -> Ticket:
    """Return a ticket with its status, and those of its tasks, corrected for work that is missing."""
    missing = survey.missing.get(TicketId(ticket.id))
    if not missing:
        return ticket
    if ticket.state is TicketStatus.DONE:
        return replace(ticket, state=TicketStatus.HELD, hold_reason=explain_held_ticket(missing, survey, branch))
    if ticket.state is not TicketStatus.READY:
        return ticket
    present = [delivery for delivery in survey.present if delivery.ticket == ticket.id]
    lost = _find_lost_tasks(ticket, missing, present)
    if not lost:
        return ticket
    if any(not delivery.task for delivery in (*missing, *present)):
        # The ticket was closed once, so the user has opened it again. That opens its lost tasks too.
        return replace(ticket, tasks=_with_state(ticket.tasks, lost, TicketStatus.READY))
    why = explain_held_ticket([delivery for delivery in missing if delivery.task in lost], survey, branch, closed=False)
    return replace(
        ticket, state=TicketStatus.HELD, hold_reason=why, tasks=_with_state(ticket.tasks, lost, TicketStatus.HELD)
    )


def _find_lost_tasks(ticket: Ticket, missing: list[Delivery], present: list[Delivery]) -> set[str]:
    """Return the ids of a ticket's done tasks whose work is missing.

    The merge that closes a ticket has the work of each task that had no merge of its own.
    """
    done = {task.id for task in ticket.tasks if task.state is TicketStatus.DONE}
    lost = {delivery.task for delivery in missing}
    if "" in lost:
        return done - {delivery.task for delivery in present}
    return done & lost


def _with_state(tasks: tuple[Ticket, ...], ids: set[str], state: TicketStatus) -> tuple[Ticket, ...]:
    return tuple(replace(task, state=state) if task.id in ids else task for task in tasks)


def explain_held_ticket(missing: Sequence[Delivery], survey: Survey, branch: str, closed: bool = True) -> str:
    """Return the message that says why a ticket is held, and how to go on."""
    tasks = sorted({delivery.task for delivery in missing})
    whose = f"The work of its task {join_items(tasks)}" if all(tasks) else "Its work"
    status = "the ticket's status" if closed else "that task's status"
    remedy = f"Bring that back, or set {status} to ready-for-agent to have it built again, or to wontfix to do without."
    absences = [survey.absences[delivery.merge.id] for delivery in missing if delivery.merge]
    return f"{whose} {_describe_absences(absences, branch)} {remedy} {_describe_override(absences)}"


def explain_held_relay(absence: Absence, branch: str) -> str:
    """Return the message that says why a relay is held, and how to go on."""
    remedy = "Bring that back or, to have it built again, make any change to its charter and approve that."
    return f"Its work {_describe_absences([absence], branch)} {remedy} {_describe_override([absence])}"


def _describe_absences(absences: list[Absence], branch: str) -> str:
    causes = []
    if reverts := list(dict.fromkeys(absence.revert[:12] for absence in absences if absence.revert)):
        causes.append(f"commit {join_items(reverts, 3)} reverted it")
    if merges := [absence.merge[:12] for absence in absences if not absence.revert]:
        causes.append(f"{branch or 'HEAD'} lacks what merge {join_items(merges, 3)} brought")
    return f"is not on the branch: {', and '.join(causes)}."


def _describe_override(absences: list[Absence]) -> str:
    """Return the sentence with the command that counts the merges as done.

    The command's `--only` keeps staged changes out of the commit.
    """
    trailer = f"{DONE_TRAILER}: {' '.join(absence.merge[:12] for absence in absences)}"
    return f"If it is done anyway, run `git commit --allow-empty --only -m 'chore: count as done' -m '{trailer}'`"
