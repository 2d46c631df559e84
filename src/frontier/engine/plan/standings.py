"""Which tickets of a reading can be worked on, and why the others cannot."""

from dataclasses import replace

from frontier.engine.engine import Engine
from frontier.engine.plan import landed
from frontier.engine.plan.snapshot import Snapshot
from frontier.git.objects import Commit
from frontier.ledger.history import History
from frontier.model.assignments import TASK_TRAILER, TITLE_TRAILER, Assignment, short_title
from frontier.model.ids import TicketId
from frontier.model.instructions import FinishReason, FinishTicket, Outcome, TicketPlanned
from frontier.model.tickets import Feature, Ticket, TicketStatus
from frontier.schedule.graph import waits
from frontier.schedule.nodes import TicketSpec
from frontier.steps.lane import tracker
from frontier.tickets.edit import set_status


def planned(engine: Engine, assignment: Assignment) -> TicketPlanned:
    assert assignment.ticket
    file = engine.project.files.relative(assignment.ticket.path)
    return TicketPlanned(assignment.id, assignment.title, tuple(assignment.blocked_by), file)


def sort_out(feature: Feature, history: History) -> tuple[list[TicketId], list[FinishTicket]]:
    """Of the tickets in scope: those to work on, and what is to be said of the others."""
    feature = replace(feature, tickets=tuple(_released(ticket, feature, history) for ticket in feature.tickets))
    tickets = {ticket.id: ticket for ticket in feature.tickets}
    reasons = waits(feature)
    to_do = []
    settles = []
    for id in map(TicketId, feature.scope):
        if outcome := _closed_as(tickets[id], feature.task):
            settles.append(FinishTicket(id, outcome))
        elif id in reasons:
            settles.append(FinishTicket(id, Outcome.WAITING, FinishReason.HELD, text=reasons[id]))
        else:
            to_do.append(id)
    return to_do, settles


def node(engine: Engine, reading: Snapshot, id: TicketId) -> TicketSpec:
    assignment = reading.assignments[id]
    has_worktree = engine.history.tickets[id].has_work
    return TicketSpec(
        id=id,
        blocked_by=tuple(other for other in assignment.blocked_by if reading.state(other) is not TicketStatus.DONE),
        steps=engine.steps(reviewed=assignment.sensitive or engine.project.config.review.each_ticket),
        exclusive=assignment.exclusive,
        sensitive=assignment.sensitive,
        built=_is_built(engine, reading, assignment) and not has_worktree,
    )


def _released(ticket: Ticket, feature: Feature, history: History) -> Ticket:
    """`tell` and `retry` lift the status that frontier itself has written, and no other."""
    known = history.tickets.get(TicketId(ticket.id))
    if not known or not known.released or ticket.state is not TicketStatus.HELD or ticket.problems:
        return ticket
    if set_status(ticket.text, feature.triage_word) != ticket.text:
        return ticket
    return replace(ticket, state=TicketStatus.READY, why="")


def _closed_as(ticket: Ticket, chosen_task: str) -> Outcome | None:
    """Whether the ticket, or the one task of it that was asked for, needs no work."""
    task = next((task for task in ticket.tasks if task.id == chosen_task), ticket)
    if TicketStatus.DROPPED in (ticket.state, task.state):
        return Outcome.DROPPED
    others_open = any(other.state.open for other in ticket.tasks)
    if ticket.state is TicketStatus.DONE or (task.state is TicketStatus.DONE and others_open):
        return Outcome.DONE
    return None


def _is_built(engine: Engine, reading: Snapshot, assignment: Assignment) -> bool:
    """If so it is judged as it stands, and not built a second time."""
    if len(assignment.parts) > 1 and not assignment.tasks:  # all its tasks are done
        return True
    if not landed.merged_but_not_closed(engine, reading.found, assignment.id):
        return False
    merges = reading.merges.get(assignment.id, [])
    return any(_closes(merge, assignment) for merge in merges) and tracker.ACCEPTED not in assignment.brief


def _closes(merge: Commit, assignment: Assignment) -> bool:
    if merge.trailer(TASK_TRAILER):
        return False
    # Under another title, the same file may be asking for other work.
    return merge.trailer(TITLE_TRAILER) == short_title(assignment.title) or merge.message.startswith(assignment.subject)
