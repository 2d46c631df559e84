"""What has landed of a feature already. git is believed, so this works with the ledger gone."""

from dataclasses import replace

from frontier.engine.plan import assigning
from frontier.engine.plan.plan import Plan
from frontier.git.repo import Repo
from frontier.ledger.history import History
from frontier.model.assignments import Assignment, join_decisions
from frontier.model.ids import TicketId
from frontier.model.tickets import TicketStatus
from frontier.presence import verdicts
from frontier.presence.survey import Survey
from frontier.steps.lane import commit_messages


async def find_review_base(repo: Repo, history: History, survey: Survey) -> str:
    """Return where the run began, once anything has landed; or where unreviewed work began; or else the tip."""
    tip = survey.ancestry.tip
    base = _recorded_base(history)
    if not repo.objects.has(base):
        base = await verdicts.find_unreviewed_base(repo, survey)
    if not repo.objects.has(base):
        return tip
    return await repo.merge_base(base, tip) or tip


def _recorded_base(history: History) -> str:
    """Return the review base of the run that is carried on, or "" if that run has landed nothing."""
    if not history.starts:
        return ""
    started = history.started
    has_landed = started.base != started.tip or any(ticket.landed for ticket in history.tickets.values())
    return started.base if has_landed else ""


async def load_landed_work(plan: Plan, survey: Survey) -> None:
    """Put in the plan what landed before this invocation and is still there. The ledger adds what needed no merge."""
    _load_decisions(plan, survey)
    since = await _merges_since(plan.project.repo, plan.project.review_base, survey)
    for delivery in reversed(survey.present):
        id, merge = delivery.ticket, delivery.merge
        if merge and merge.id in survey.checker.changes and id in plan.assignments:
            plan.last_merge_files[id] = frozenset(change.path for change in survey.checker.changes[merge.id])
            if merge.id in since:
                plan.add_accepted(landed_part(plan.assignments[id]), plan.last_merge_files[id], merge.id)
    for id, ticket in plan.history.tickets.items():
        if ticket.landed and ticket.landed.merge not in survey.absences and id in plan.assignments:
            plan.add_accepted(landed_part(plan.assignments[id]), frozenset())


def assign_revisions(plan: Plan) -> None:
    """Add the assignments of this run's earlier revisions, so that those which have landed are reviewed."""
    name = plan.history.started.name
    plan.assign(assigning.for_revision(name, planned, plan.project) for planned in plan.history.revisions.values())


def _load_decisions(plan: Plan, survey: Survey) -> None:
    """Put in the plan the user's decisions on the work that has landed: from its merges, and from earlier runs."""
    stored = plan.stored_decisions
    present = [delivery for delivery in survey.present if not delivery.is_replaced]
    for delivery in reversed(present):
        if delivery.merge and (decisions := commit_messages.parse_decisions(delivery.merge.message, delivery.ticket)):
            stored[delivery.ticket] = join_decisions(stored.get(delivery.ticket, ()), decisions)
    # A ticket that needed no merge has none to hold its decisions, and a hook may have had them left out.
    landed = {(delivery.ticket, delivery.onto) for delivery in present if delivery.ticket not in stored}
    for run in reversed(survey.runs):
        ids = {landing.ticket for landing in run.landings if (landing.ticket, landing.old) in landed}
        for decision in run.decisions:
            if decision.ticket in ids and run.directory != plan.history.directory:
                stored[decision.ticket] = join_decisions(stored.get(decision.ticket, ()), [decision])
    for id in stored:
        plan.refresh_decisions(id)


async def _merges_since(repo: Repo, base: str, survey: Survey) -> set[str]:
    """Return the merges made since `base`, and those whose work a squash or a rebase has brought since then."""
    if base == survey.ancestry.tip:
        return set()
    since = set((await repo.run_text("rev-list", "--merges", survey.ancestry.tip, f"^{base}", "--")).split())
    copied = (merge for merge in survey.checker.changes if merge not in survey.ancestry.commits)
    return since | {merge for merge in copied if survey.checker.would_change(merge, base)}


def merged_but_not_closed(plan: Plan, survey: Survey, id: TicketId) -> bool:
    """Return whether a ticket's merge can have landed without its file being marked done.

    Any other ticket that is open with its work on the branch was opened again by the user.
    """
    if plan.history.tickets[id].planned.file in plan.project.files.ignored:
        return True
    own = (landing for run in survey.runs for landing in reversed(run.landings) if landing.ticket == id)
    last = next(own, None)
    return last is not None and last.new == last.merge  # no tracker commit followed: its file had been renamed


def has_something_to_review(plan: Plan) -> bool:
    """Return whether work has been accepted, or a verdict stands against work that has all gone since.

    Without a new review, nothing could ever lift such a verdict.
    """
    last = plan.history.review
    return bool(plan.accepted) or (last is not None and not verdicts.is_pass(last))


async def has_something_to_prove(plan: Plan, survey: Survey) -> bool:
    """Return whether this run has landed anything, or the branch's last final check was red."""
    if any(ticket.landed for ticket in plan.history.tickets.values()):
        return True
    return await verdicts.was_last_proof_red(plan.project.repo, survey)


def landed_part(assignment: Assignment) -> Assignment:
    """Return an assignment without its unbuilt tasks, to which nobody else's work may be held."""
    if assignment.ticket and assignment.ticket.state.is_open:
        return replace(
            assignment, parts=tuple(task for task in assignment.ticket.tasks if task.state is TicketStatus.DONE)
        )
    return assignment
