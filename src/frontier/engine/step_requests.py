"""Builds each step's request: a frozen copy of what that step needs to know of the run."""

from dataclasses import replace

from frontier.engine.cleanup import worktree_of
from frontier.engine.plan.plan import Plan
from frontier.ledger.ticket_history import TicketHistory
from frontier.model.assignments import Assignment, MergedWork
from frontier.model.events import Cause
from frontier.model.facts import AgentCalled
from frontier.model.instructions import Advance, Compare, Resolve, RunReview, Work
from frontier.model.reports import Role
from frontier.steps.branch.replay import Lineage
from frontier.steps.branch.resolve import ResolveRequest
from frontier.steps.branch.work_request import WorkRequest, work_key
from frontier.steps.lane.blame import TrialRequest
from frontier.steps.lane.candidate_request import CandidateRequest
from frontier.steps.lane.land import LandRequest
from frontier.steps.lane.merge import MergeRequest
from frontier.steps.review.compare import CompareRequest
from frontier.steps.review.reviewers import Declared, collect_declared
from frontier.steps.review.run_review import LandedFixes, ReviewRequest
from frontier.steps.review.scope import ReviewScope


def work_request(order: Work, plan: Plan) -> WorkRequest:
    """Return the request for a worker's step."""
    assignment = plan.assignments[order.ticket]
    tickets = plan.history.tickets
    ticket = tickets[order.ticket]
    decisions = plan.decisions_for(assignment)
    ahead = tuple(plan.history.candidates[id].candidate for id in order.ahead)
    return WorkRequest(
        order=order,
        assignment=assignment,
        blockers=plan.blockers_of(assignment, ahead),
        blocker_summaries={id: _worker_summary(tickets[id]) for id in assignment.blocked_by if id in tickets},
        others=plan.still_to_build(assignment),
        accepted=tuple(plan.accepted.values()),
        worktree=worktree_of(ticket),
        catching_up=ticket.catching_up,
        lineage=Lineage() if assignment.incoming else Lineage(frozenset(ticket.bases), frozenset(ticket.heads)),
        ahead=ahead,
        interrupted=_was_interrupted(ticket),
        decisions=decisions,
        all_decisions=plan.all_decisions(),
        speculative_base=ticket.speculative_base,
        reported=order.as_is or plan.state.paid_answer(order.ticket, work_key(assignment, decisions)) is not None,
        deviations=tuple(text for report in ticket.reports(assignment.role) for text in report.deviations),
        left_out=ticket.left_out,
        relay_briefing=plan.relay_files.briefing() if plan.relay_files else "",
    )


def resolve_request(order: Resolve, plan: Plan) -> ResolveRequest:
    """Return the request for a resolver's step."""
    ticket = plan.history.tickets[order.ticket]
    worktree = worktree_of(ticket)
    conflict = ticket.catching_up
    assert worktree and conflict
    others = plan.accepted_assignments(conflict.others)
    assignment = plan.assignments[order.ticket]
    return ResolveRequest(order, assignment, worktree, conflict, others, plan.all_decisions())


def merge_request(order: Advance, plan: Plan) -> MergeRequest:
    """Return the request for the step that makes a candidate."""
    ticket = plan.history.tickets[order.ticket]
    unticked = tuple(ruling.n for ruling in ticket.criteria_for_a_person)
    under = _work_under(order, plan)
    return MergeRequest(order, plan.assignments[order.ticket], under, unticked, bool(ticket.conflicts))


def candidate_request(order: Advance, plan: Plan) -> CandidateRequest:
    """Return the request for a step that tests, judges, reviews or approves a candidate."""
    assert order.candidate is not None
    ticket = plan.history.tickets[order.ticket]
    candidate = plan.history.candidates[order.candidate].candidate
    touched = [other.assignment for other in _work_under(order, plan) if _must_pass_validation_of(other, order, plan)]
    sharing = _tickets_sharing_commands(plan.assignments[order.ticket], plan)
    inspected = ticket.candidates[order.candidate].tests
    others = (*ticket.conflicted_with, *(other.id for other in touched))
    return CandidateRequest(
        order=order,
        assignment=_with_answers(plan.assignments[order.ticket], ticket),
        candidate=candidate,
        touched=tuple(touched),
        shared_commands=frozenset(command for other in sharing for command in other.assignment.validation),
        conflicted=plan.accepted_assignments(ticket.conflicted_with),
        had_agent=bool(ticket.reports(ticket.planned.role, Role.RESOLVER)),
        conflicts=ticket.conflicts,
        resolver_edits=ticket.resolver_edits,
        leftovers=ticket.leftovers_in(candidate),
        left_out=ticket.left_out,
        checks=ticket.candidates[order.candidate].checks,
        test_findings=inspected.findings if inspected else (),
        declared=_declared(ticket),
        decisions=plan.all_decisions(),
        evidence={id: plan.history.tickets[id].criteria for id in others if id in plan.history.tickets},
        objections=tuple(setback.detail for setback in ticket.setbacks if setback.cause is Cause.OBJECTION),
    )


def _with_answers(assignment: Assignment, ticket: TicketHistory) -> Assignment:
    """Return a revision with its last worker's answers, on which the judge rules in place of a change."""
    reports = ticket.reports(assignment.role) if assignment.feedback else []
    return replace(assignment, answers=reports[-1].answers) if reports else assignment


def _must_pass_validation_of(other: MergedWork, order: Advance, plan: Plan) -> bool:
    """Return whether a candidate must pass another ticket's Validation too."""
    assert order.candidate is not None
    if other.is_touched_by(plan.history.candidates[order.candidate].candidate.changed):
        return True
    # A cold test takes the place of the final one, and fixes must turn all of that green.
    is_final = order.cold and (order.proves or plan.state.red_proof is not None)
    is_ahead = any(plan.history.candidates[id].candidate.ticket == other.assignment.id for id in order.ahead)
    return is_final and bool(other.assignment.validation) and (is_ahead or other.assignment.id in plan.landed_tickets())


def trial_request(order: Advance, plan: Plan) -> TrialRequest:
    """Return the request for a step that investigates a red: CONTROL or AS_BUILT."""
    assignment = plan.assignments[order.ticket]
    if order.candidate is None:
        return TrialRequest(order, assignment)
    candidate = plan.history.candidates[order.candidate].candidate
    sharing = _tickets_sharing_commands(assignment, plan)
    touched = [
        other for other in plan.accepted.values() if _must_pass_validation_of(other, order, plan) or other in sharing
    ]
    is_untried = (
        plan.history.baseline is not None and plan.history.baseline.reused and candidate.start != candidate.parent
    )
    closed = candidate.start if is_untried else ""
    return TrialRequest(order, assignment, tuple(touched), closed, plan.history.commands_passed_on(order.base))


def _tickets_sharing_commands(assignment: Assignment, plan: Plan) -> list[MergedWork]:
    """Return, for each of an assignment's Validation commands that an accepted ticket has too, one such ticket."""
    by_command = {}
    for command in assignment.validation:
        by_command[command] = next(
            (one for one in plan.accepted.values() if command in one.assignment.validation), None
        )
    return list(filter(None, by_command.values()))


def land_request(order: Advance, plan: Plan) -> LandRequest:
    """Return the request for the step that moves the integration branch."""
    assert order.candidate is not None
    assignment = plan.assignments[order.ticket]
    ticket = plan.history.tickets[order.ticket]
    evidence = plan.history.candidates[order.candidate]
    reports = ticket.reports(assignment.role)
    return LandRequest(
        order=order,
        assignment=assignment,
        candidate=evidence.candidate,
        rulings=evidence.criteria,
        summary=reports[-1].summary if reports else "",
        worktree=worktree_of(ticket),
        branch=ticket.branch,
        flaky=tuple(plan.history.flaky_commands(evidence.candidate.tree)),
    )


def review_request(order: RunReview, plan: Plan) -> ReviewRequest:
    """Return the request for the review of the whole change."""
    fixes = (
        LandedFixes(landing, _declared(plan.history.tickets[id])) for id, landing in plan.state.fixes.items() if landing
    )
    verdicts = (review for review in reversed(plan.state.reviews) if review.verdict and review.head == order.prior_head)
    return ReviewRequest(
        order=order,
        scope=_review_scope(plan),
        spec=plan.tickets_under_review,
        footprint=plan.fix_footprint,
        tickets=tuple(assignment for assignment in plan.assignments.values() if assignment.ticket),
        fixes=tuple(fixes),
        declared=tuple(
            item
            for id in plan.accepted
            if id in plan.history.tickets
            for item in _labelled_declarations(plan.history.tickets[id])
        ),
        decisions=plan.all_decisions(),
        last_verdict=next(verdicts, None),
        fixed_findings=tuple(plan.state.review.fixed_findings) if plan.state.review else (),
    )


def compare_request(order: Compare, plan: Plan) -> CompareRequest:
    """Return the request for the step that names the change under review."""
    fixes = (plan.history.tickets[id] for id, landing in plan.state.fixes.items() if landing)
    decisions = tuple(decision for round in fixes for decision in round.decisions)
    return CompareRequest(order, _review_scope(plan), plan.tickets_under_review, decisions)


def _review_scope(plan: Plan) -> ReviewScope:
    merges = tuple(merge for work in plan.accepted.values() for merge in work.merges)
    return replace(plan.review_scope or ReviewScope(plan.project.review_base), merges=merges)


def tickets_to_prove(plan: Plan) -> tuple[Assignment, ...]:
    """Return the tickets with a Validation that this run has landed."""
    return tuple(assignment for assignment in plan.accepted_assignments(plan.landed_tickets()) if assignment.validation)


def _work_under(order: Advance, plan: Plan) -> tuple[MergedWork, ...]:
    """Return the work that a candidate is merged onto: all that is accepted, and the candidates ahead."""
    ahead = (plan.history.candidates[id].candidate for id in order.ahead)
    unlanded = (
        MergedWork(plan.assignments[other.ticket], frozenset(other.changed)) for other in ahead if other.changed
    )
    return (*plan.accepted.values(), *unlanded)


def _was_interrupted(ticket: TicketHistory) -> bool:
    """Return whether the ticket's last worker was cut off."""
    for job in reversed(ticket.jobs):
        if isinstance(job.start, AgentCalled) and job.start.role is ticket.planned.role:
            return job.cut_off is not None
    return False


def _worker_summary(ticket: TicketHistory) -> str:
    """Return what a ticket's last worker said, with what its agents declared."""
    reports = ticket.reports(ticket.planned.role)
    declared = (f"{kind.capitalize()}: {text}" for kind, text in _declared(ticket))
    return "\n".join([reports[-1].summary, *declared]).strip() if reports else ""


def _labelled_declarations(ticket: TicketHistory) -> Declared:
    """Return what a ticket's agents have declared, each item labelled with the ticket's id."""
    return tuple((f"{ticket.planned.ticket}, {kind}", text) for kind, text in _declared(ticket))


def _declared(ticket: TicketHistory) -> Declared:
    """Return the deviations, doubts and new dependencies that a ticket's workers and resolvers have reported."""
    return collect_declared(ticket.reports(ticket.planned.role, Role.RESOLVER))
