"""Which tickets of a feature can be worked on, what the scheduler is told of each, and why the others cannot run."""

from dataclasses import replace

from frontier.engine.plan import landed
from frontier.engine.plan.plan import Plan
from frontier.engine.plan.reading import FeatureReading
from frontier.git.objects import Commit
from frontier.ledger.history import History
from frontier.model.assignments import TASK_TRAILER, TITLE_TRAILER, Assignment, short_title
from frontier.model.ids import TicketId
from frontier.model.instructions import FinishReason, FinishTicket, Outcome, TicketPlanned
from frontier.model.tickets import Feature, Ticket, TicketStatus
from frontier.schedule.graph import reasons_to_wait
from frontier.schedule.ticket import TicketSpec
from frontier.steps.lane import ticket_edits
from frontier.tickets.edit import set_status


def planned_record(plan: Plan, assignment: Assignment) -> TicketPlanned:
    """Return the ledger record which says that a ticket is part of this invocation."""
    assert assignment.ticket
    file = plan.project.files.relative(assignment.ticket.path)
    return TicketPlanned(assignment.id, assignment.title, tuple(assignment.blocked_by), file)


def split_runnable(feature: Feature, history: History) -> tuple[list[TicketId], list[FinishTicket]]:
    """Return the tickets in scope that can be worked on, and for each of the others the record that finishes it."""
    feature = replace(feature, tickets=tuple(_lift_triage(ticket, feature, history) for ticket in feature.tickets))
    tickets = {ticket.id: ticket for ticket in feature.tickets}
    reasons = reasons_to_wait(feature)
    runnable = []
    finished = []
    for id in map(TicketId, feature.scope):
        if outcome := _outcome_without_work(tickets[id], feature.task):
            finished.append(FinishTicket(id, outcome))
        elif id in reasons:
            finished.append(FinishTicket(id, Outcome.WAITING, FinishReason.HELD, text=reasons[id]))
        else:
            runnable.append(id)
    return runnable, finished


def ticket_spec(plan: Plan, reading: FeatureReading, id: TicketId) -> TicketSpec:
    """Return what the scheduler is told about a runnable ticket."""
    assignment = reading.assignments[id]
    has_worktree = plan.history.tickets[id].has_own_worktree
    return TicketSpec(
        id=id,
        blocked_by=tuple(other for other in assignment.blocked_by if reading.status_of(other) is not TicketStatus.DONE),
        steps=plan.lane_steps(reviewed=assignment.sensitive or plan.project.config.review.each_ticket),
        exclusive=assignment.exclusive,
        sensitive=assignment.sensitive,
        skips_worker=_is_built(plan, reading, assignment) and not has_worktree,
    )


def _lift_triage(ticket: Ticket, feature: Feature, history: History) -> Ticket:
    """Return a ticket as ready if frontier itself held it for triage, and the user has since told or retried it."""
    known = history.tickets.get(TicketId(ticket.id))
    if not known or not known.triage_lifted or ticket.state is not TicketStatus.HELD or ticket.problems:
        return ticket
    if set_status(ticket.text, feature.triage_word) != ticket.text:
        return ticket
    return replace(ticket, state=TicketStatus.READY, hold_reason="")


def _outcome_without_work(ticket: Ticket, chosen_task: str) -> Outcome | None:
    """Return DONE or DROPPED if the ticket, or the one task of it that was asked for, needs no work."""
    task = next((task for task in ticket.tasks if task.id == chosen_task), ticket)
    if TicketStatus.DROPPED in (ticket.state, task.state):
        return Outcome.DROPPED
    others_open = any(other.state.is_open for other in ticket.tasks)
    if ticket.state is TicketStatus.DONE or (task.state is TicketStatus.DONE and others_open):
        return Outcome.DONE
    return None


def _is_built(plan: Plan, reading: FeatureReading, assignment: Assignment) -> bool:
    """Return whether an open ticket's work is on the branch already, so that it is only to be tested and judged."""
    if len(assignment.parts) > 1 and not assignment.tasks:  # all its tasks are done
        return True
    if not landed.merged_but_not_closed(plan, reading.survey, assignment.id):
        return False
    merges = reading.merges.get(assignment.id, [])
    return (
        any(_is_whole_ticket(merge, assignment) for merge in merges) and ticket_edits.ACCEPTED not in assignment.brief
    )


def _is_whole_ticket(merge: Commit, assignment: Assignment) -> bool:
    """Return whether a merge brought all of this very ticket, and not only one task."""
    if merge.trailer(TASK_TRAILER):
        return False
    # Under another title, the same file may be asking for other work.
    return merge.trailer(TITLE_TRAILER) == short_title(assignment.title) or merge.message.startswith(assignment.subject)
