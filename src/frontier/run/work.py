"""A worker's job, for a ticket, the review's fixes or a leg of a relay: from a slot to a branch that may be merged."""

from frontier.errors import Refusal
from frontier.ledger import records
from frontier.model.reports import Ending, Role, Status
from frontier.model.tickets import State, Ticket
from frontier.run import calls
from frontier.run.assignment import Assignment
from frontier.run.catch_up import catch_up
from frontier.run.context import Rejection, Run
from frontier.run.jobs import Site
from frontier.run.leftovers import commit_leftovers
from frontier.run.vetting import vet
from frontier.run.workspace import open_worktree
from frontier.schedule.messages import Cause, Setback, Work, Worked
from frontier.text import listed, one_line
from frontier.tickets.feature import read_ticket

LONGEST_DOCUMENT = 12_000  # characters; a longer one is named, not quoted
_FRESH_AFTER = (Cause.CHECKPOINT, Cause.STALLED, Cause.FATAL)


async def work(run: Run, order: Work) -> Worked:
    assignment, ticket = run.assignments[order.ticket], run.history.tickets[order.ticket]
    cause, key = order.after.cause if order.after else None, work_key(assignment)
    is_new = not ticket.place and not run.remote_branches
    site = await open_worktree(run, assignment, order.slot, order.base)
    head = order.base if is_new else ""
    mid_work = key in ticket.unspent or cause in (Cause.CHECKPOINT, Cause.STALLED)
    if not is_new and (cause is Cause.CONFLICT or ticket.catching_up or not mid_work):
        try:
            head = await catch_up(run, site, order.base)
        except Rejection as rejection:
            if rejection.cause is not Cause.REFUSED or cause is Cause.CONFLICT:
                raise
    if cause is not Cause.CONFLICT or key not in ticket.unspent:
        head = await _call_worker(run, site, order, head or await run.repo.resolve("HEAD", site.path))
    declared = "\n".join(text for report in ticket.reports(assignment.role) for text in report.deviations)
    await vet(run, assignment, order.base, head, declared)
    return Worked(order.ticket, head)


def work_key(assignment: Assignment) -> str:
    return f"work:{assignment.digest}"


async def _call_worker(run: Run, site: Site, order: Work, head: str) -> str:
    assert site.about
    assignment, after = site.about, order.after
    if after and after.cause is Cause.CONFLICT:
        after = None
    resume = after and after.cause not in _FRESH_AFTER and assignment.role is not Role.RELAY
    question = calls.Question(
        role=assignment.role,
        key=work_key(assignment),
        prompt=_packet(run, site, after, begun=head != order.base),
        follow_up=run.prompts.render("follow_up", after=after) if resume else "",
        head=head,
    )
    called, replied = await calls.ask(run, site, question)
    report = replied.report
    try:
        head = await commit_leftovers(run, site)
    except Rejection:
        if report and report.status is Status.DONE:
            raise
        head = await run.repo.resolve("HEAD", site.path)  # the rest stays in the worktree for the next agent
    run.ledger.append(records.Committed(order.ticket, head))
    if replied.ending is Ending.OVERFLOW or (report and report.status is Status.CHECKPOINT):
        stalled = not run.repo.objects.changes(called.head, head)
        note = report.summary if report else "The last agent ran out of context and left no note."
        raise Rejection(Cause.STALLED if stalled else Cause.CHECKPOINT, "Its agent stopped at a checkpoint.", note)
    if not report:
        raise Rejection(Cause.VOID, f"The {assignment.role} gave no usable report. {replied.why}", replied.said)
    if report.status is Status.TRIAGE:
        reason = f"It needs triage: {one_line(report.summary, 300) or 'the worker did not say why.'}"
        raise Rejection(Cause.TRIAGE, reason, "\n".join([report.summary, *report.uncertain]))
    return head


def _packet(run: Run, site: Site, after: Setback | None, begun: bool) -> str:
    assert site.about
    assignment, relative = site.about, run.files.relative
    ticket = run.history.tickets[assignment.id]
    blockers = [run.assignments[id] for id in assignment.ticket.blocked_by] if assignment.ticket else []
    documents = run.feature.documents if run.feature else ()
    return run.prompts.render(
        assignment.role,
        assignment=assignment,
        file=relative(assignment.ticket.path) if assignment.ticket else "",
        tasks=[(relative(task.path), task) for task in assignment.tasks if _still_open(run, site, task)],
        done_word=run.feature.done_word if run.feature else "",
        documents=[(relative(path), run.documents[path][: LONGEST_DOCUMENT + 1]) for path in documents],
        longest_document=LONGEST_DOCUMENT,
        blockers=[(blocker, listed(sorted(run.changed.get(blocker.id, ())), 30)) for blocker in blockers],
        site=site,
        convention=run.convention,
        verify=run.commands(assignment),
        setup=run.config.setup,
        copies=run.files.copies,
        after=after,
        begun=begun or len(ticket.spans) > 1,
        status=run.briefing(),
    )


def _still_open(run: Run, site: Site, task: Ticket) -> bool:
    """A worker marks its own copy of each task done, for its successor."""
    try:
        return read_ticket(site.path / run.files.relative(task.path), run.config.statuses).state is not State.DONE
    except (Refusal, OSError):
        return True
