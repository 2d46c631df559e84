"""Reading a feature again once the user has edited it, and making of that one event for the scheduler."""

from dataclasses import replace

from frontier.engine.plan import identity, runnable
from frontier.engine.plan.feature_watcher import FeatureWatcher, is_wholly_ignored
from frontier.engine.plan.plan import Plan
from frontier.engine.plan.reading import FeatureReading, make_reading, path_policy_for
from frontier.errors import Refusal
from frontier.model.assignments import Assignment
from frontier.model.facts import TicketEdited
from frontier.model.ids import TicketId
from frontier.model.instructions import CLOSED, FinishReason, FinishTicket, Outcome
from frontier.model.tickets import Ticket, TicketStatus
from frontier.presence import survey
from frontier.schedule.ticket import TicketsEdited
from frontier.text import one_line
from frontier.workspace.committed_feature import read_in_checkout, read_in_commit


async def read_edits(plan: Plan, accepted: str, ticket: Assignment | None = None) -> TicketsEdited | None:
    """If the user has changed the feature, bring the plan up to date and return the event.

    With `ticket`, only that one's files outside git are looked at, and a change to them counts at once.
    """
    watcher = plan.feature_watcher
    if watcher is None:
        return None
    project = plan.project
    tip = await project.repo.branch_tip(project.branch)
    if not tip:
        return None
    is_committed = await watcher.has_new_commit(project, tip, accepted)
    if ticket:
        has_changed = is_committed or watcher.has_saved_ticket(project.files, ticket)
    else:
        has_changed = is_committed or watcher.has_new_release() or watcher.has_saved_files(project.files)
    if not has_changed:
        return None
    stamps = watcher.stamp_files(project.files)
    try:
        reading: FeatureReading | Refusal = await _read_again(plan, watcher, tip)
    except Refusal as refusal:
        reading = refusal
    watcher.mark_read(tip, stamps)
    edited = _hold_all(plan, reading) if isinstance(reading, Refusal) else _update_plan(plan, watcher, reading)
    return replace(edited, base=tip) if is_committed else edited


async def _read_again(plan: Plan, watcher: FeatureWatcher, tip: str) -> FeatureReading:
    """Read the feature, and give the plan's project its new files and documents.

    A tracked feature is read from the commit, as the user's checkout may hold what is not committed.
    """
    project = plan.project
    repo = project.repo
    before = watcher.reading.feature
    landings = await survey.survey_feature(repo, before, tip)
    tracked = frozenset(await repo.list_files(tip))
    if is_wholly_ignored(project.files):
        feature, documents = read_in_checkout(watcher.path, project.config.statuses, lenient=True)
    else:
        feature, documents = await read_in_commit(repo, tip, watcher.path, project.config.statuses, lenient=True)
    feature = replace(feature, name=before.name, root=before.root)
    now = path_policy_for(repo, feature, tip)
    # A ticket that has gone is still no worker's to write.
    files = replace(
        project.files,
        tickets=now.tickets | project.files.tickets,
        ignored=now.ignored | project.files.ignored,
        ticket_dirs=now.ticket_dirs,
    )
    plan.project = replace(project, files=files, documents=documents)
    return make_reading(repo, feature, landings, project.config, project.branch, tracked)


def _update_plan(plan: Plan, watcher: FeatureWatcher, reading: FeatureReading) -> TicketsEdited:
    """Record the new and the edited tickets, replace the assignments, and return which tickets can now run."""
    assignments = reading.assignments
    scope = tuple(id for id in reading.feature.scope if not _is_workers_proposal(plan, assignments[TicketId(id)]))
    renumbered = _renumbered_titles(plan, reading)
    tickets = tuple(
        _held_if_unrunnable(plan, assignments[TicketId(ticket.id)], renumbered, watcher.can_review)
        for ticket in reading.feature.tickets
    )
    for id in scope:
        _record_if_changed(plan, assignments[TicketId(id)])
    plan.assign(assignment for assignment in assignments.values() if not _has_anothers_work(plan, assignment))
    watcher.reading = reading
    to_do, finished = runnable.split_runnable(replace(reading.feature, scope=scope, tickets=tickets), plan.history)
    finished += (_hold(id, "Its file was removed during the run.") for id in _open_tickets(plan) if id not in scope)
    specs = tuple(runnable.ticket_spec(plan, reading, id) for id in to_do)
    return TicketsEdited(specs, tuple(_held_if_it_has_work(plan, finish) for finish in finished))


def _hold_all(plan: Plan, refusal: Refusal) -> TicketsEdited:
    """Return the event that holds every open ticket, for a feature that can no longer be read."""
    why = f"The feature was edited during the run, and cannot be read. {one_line(str(refusal), 600)}"
    return TicketsEdited((), tuple(_hold(id, why) for id in _open_tickets(plan)))


def _record_if_changed(plan: Plan, assignment: Assignment) -> None:
    """Record a ticket that is new to this invocation, or that has been edited."""
    planned = runnable.planned_record(plan, assignment)
    known = plan.history.tickets.get(assignment.id)
    if known is None or not known.in_scope:
        plan.record(planned)
        return
    is_edited = planned != known.planned or assignment.text != plan.assignments[assignment.id].text
    if is_edited and known.outcome is not Outcome.ACCEPTED and not _has_anothers_work(plan, assignment):
        plan.record(TicketEdited(planned))


def _held_if_unrunnable(plan: Plan, assignment: Assignment, renumbered: set[str], can_review: bool) -> Ticket:
    """Return an assignment's ticket, marked as held if the edit has made it one that this invocation cannot run."""
    ticket = assignment.ticket
    assert ticket
    if not ticket.state.is_open:
        return ticket
    if ticket.problems:
        why = f"It was edited during the run, and cannot be run. {ticket.problems[0]}"
    elif _has_anothers_work(plan, assignment) or assignment.title in renumbered:
        why = "Tickets were renumbered or replaced during the run. Run the same command to carry on."
    elif assignment.sensitive and not can_review:
        why = "It was made Sensitive during the run. Run the same command to have it reviewed."
    else:
        return ticket
    return replace(ticket, state=TicketStatus.HELD, hold_reason=why)


def _held_if_it_has_work(plan: Plan, finish: FinishTicket) -> FinishTicket:
    """Turn DONE or DROPPED into a hold that says so, if the ticket has work that has not landed."""
    ticket = plan.history.tickets[finish.ticket]
    if finish.why or ticket.landed or ticket.outcome is Outcome.FAILED or not (ticket.has_own_worktree or ticket.stage):
        return finish
    if ticket.outcome is finish.outcome:  # it was so when the run began
        return finish
    return _hold(finish.ticket, f"It was set to {finish.outcome} during the run. Its branch is kept.")


def _has_anothers_work(plan: Plan, assignment: Assignment) -> bool:
    """Return whether the work that is retained under this assignment's id was done for some other ticket."""
    known = plan.history.tickets.get(assignment.id)
    if known is None or not known.has_own_worktree or known.landed:
        return False
    return not identity.is_same_ticket(known.planned, assignment)


def _renumbered_titles(plan: Plan, reading: FeatureReading) -> set[str]:
    """Return the titles of the tickets whose work is retained under an id that is no longer theirs."""
    known = plan.history.tickets.values()
    retained = (
        ticket.planned for ticket in known if ticket.has_own_worktree and not ticket.landed and not ticket.abandoned
    )
    return {old.title for old in retained if not identity.is_same_ticket(old, reading.assignments.get(old.ticket))}


def _is_workers_proposal(plan: Plan, assignment: Assignment) -> bool:
    """Return whether a ticket was written by a worker and is still held, and so is no part of this run."""
    assert assignment.ticket
    if assignment.id in plan.history.tickets or assignment.ticket.state is TicketStatus.READY:
        return False
    file = plan.project.files.relative(assignment.ticket.path)
    return any(file in merged.files for merged in plan.accepted.values())


def _open_tickets(plan: Plan) -> list[TicketId]:
    return [ticket.planned.ticket for ticket in plan.history.scope if ticket.outcome not in CLOSED]


def _hold(id: TicketId, why: str) -> FinishTicket:
    """Return the record that leaves a ticket waiting, for this reason."""
    return FinishTicket(id, Outcome.WAITING, FinishReason.HELD, text=why)
