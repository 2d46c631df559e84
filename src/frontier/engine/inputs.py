"""From an order to its step's request: a frozen copy of what that step needs to know of the run."""

from frontier.engine.board import Board
from frontier.engine.cleanup import worktree_of
from frontier.ledger.history import History
from frontier.ledger.ticket_history import TicketHistory
from frontier.model.assignments import Assignment, Decision, Merged
from frontier.model.events import Cause
from frontier.model.facts import AgentCalled
from frontier.model.ids import TicketId
from frontier.model.instructions import Advance, Resolve, RunReview, Work
from frontier.model.reports import Role
from frontier.schedule.state import RunState
from frontier.steps.branch.briefing import WorkRequest, work_key
from frontier.steps.branch.replay import Lineage
from frontier.steps.branch.resolve import ResolveRequest
from frontier.steps.lane.blame import TrialRequest
from frontier.steps.lane.commit_messages import LandRequest
from frontier.steps.lane.common import CandidateRequest
from frontier.steps.lane.merge import MergeRequest
from frontier.steps.review.material import Declared, declared_in
from frontier.steps.review.run_review import LandedFixes, ReviewRequest


def to_work(order: Work, board: Board, history: History, state: RunState) -> WorkRequest:
    assignment = board.assignments[order.ticket]
    ticket = history.tickets[order.ticket]
    decisions = board.decisions_for(assignment)
    return WorkRequest(
        order=order,
        assignment=assignment,
        blockers=board.blockers(assignment),
        said={id: _summary(history.tickets[id]) for id in assignment.blocked_by if id in history.tickets},
        others=board.still_to_build(assignment),
        accepted=tuple(board.accepted.values()),
        worktree=worktree_of(ticket),
        catching_up=ticket.catching_up,
        lineage=Lineage(frozenset(ticket.bases), frozenset(ticket.heads), frozenset(ticket.replayed_onto)),
        offered=tuple(board.assignments[offer.ticket] for offer in order.rests_on),
        interrupted=_was_interrupted(ticket),
        decisions=decisions,
        groundwork=ticket.groundwork,
        reported=order.as_is or state.paid(order.ticket, work_key(assignment, decisions)) is not None,
        deviations=tuple(text for report in ticket.reports(assignment.role) for text in report.deviations),
        left_out=ticket.left_out,
        briefing=board.briefing() if board.briefing else "",
    )


def to_resolve(order: Resolve, board: Board, history: History) -> ResolveRequest:
    ticket = history.tickets[order.ticket]
    worktree = worktree_of(ticket)
    conflict = ticket.catching_up
    assert worktree and conflict
    others = board.among_accepted(conflict.others)
    assignment = board.assignments[order.ticket]
    return ResolveRequest(order, assignment, worktree, conflict, others, board.decisions_for(assignment, *others))


def to_merge(order: Advance, board: Board, history: History) -> MergeRequest:
    ticket = history.tickets[order.ticket]
    unticked = tuple(ruling.n for ruling in ticket.for_a_person)
    under = _under(order, board, history)
    return MergeRequest(order, board.assignments[order.ticket], under, unticked, bool(ticket.conflicts))


def to_examine(order: Advance, board: Board, history: History, state: RunState) -> CandidateRequest:
    assert order.candidate is not None
    ticket = history.tickets[order.ticket]
    candidate = history.candidates[order.candidate].candidate
    touched = [other.assignment for other in _under(order, board, history) if _is_held_to(other, order, history, state)]
    sharing = _sharing_commands(board.assignments[order.ticket], board)
    others = (*ticket.conflicted_with, *(other.id for other in touched))
    return CandidateRequest(
        order=order,
        assignment=board.assignments[order.ticket],
        candidate=candidate,
        touched=tuple(touched),
        proven=frozenset(command for other in sharing for command in other.assignment.validation),
        conflicted=board.among_accepted(ticket.conflicted_with),
        conflicts=ticket.conflicts,
        resolver_edits=ticket.resolver_edits,
        leftovers=ticket.leftovers_in(candidate),
        left_out=ticket.left_out,
        checks=ticket.candidates[order.candidate].checks,
        declared=_declared(ticket),
        decisions=board.decisions_for(board.assignments[order.ticket], *board.among_accepted(ticket.conflicted_with)),
        evidence={id: history.tickets[id].criteria for id in others if id in history.tickets},
        objections=tuple(setback.detail for setback in ticket.setbacks if setback.cause is Cause.OBJECTION),
    )


def _is_held_to(other: Merged, order: Advance, history: History, state: RunState) -> bool:
    """Return whether a candidate must pass another ticket's Validation too."""
    assert order.candidate is not None
    if other.is_touched_by(history.candidates[order.candidate].candidate.changed):
        return True
    # A cold test stands in for the final one, and fixes must turn all of that green.
    is_final = order.cold and (order.proves or state.red_proof is not None)
    is_ahead = any(history.candidates[id].candidate.ticket == other.assignment.id for id in order.ahead)
    return is_final and bool(other.assignment.validation) and (is_ahead or other.assignment.id in _landed(history))


def _landed(history: History) -> list[TicketId]:
    return [id for id, ticket in history.tickets.items() if ticket.landed]


def to_try(order: Advance, board: Board, history: History, state: RunState) -> TrialRequest:
    assignment = board.assignments[order.ticket]
    if order.candidate is None:
        return TrialRequest(order, assignment)
    candidate = history.candidates[order.candidate].candidate
    sharing = _sharing_commands(assignment, board)
    touched = [
        other for other in board.accepted.values() if _is_held_to(other, order, history, state) or other in sharing
    ]
    is_untried = history.baseline is not None and history.baseline.reused and candidate.start != candidate.parent
    closed = candidate.start if is_untried else ""
    return TrialRequest(order, assignment, tuple(touched), closed, history.commands_passed_on(order.base))


def _sharing_commands(assignment: Assignment, board: Board) -> list[Merged]:
    """For each of its own commands that an accepted ticket has too, one such ticket."""
    found = {}
    for command in assignment.validation:
        found[command] = next((one for one in board.accepted.values() if command in one.assignment.validation), None)
    return list(filter(None, found.values()))


def to_land(order: Advance, board: Board, history: History) -> LandRequest:
    assert order.candidate is not None
    assignment = board.assignments[order.ticket]
    ticket = history.tickets[order.ticket]
    evidence = history.candidates[order.candidate]
    reports = ticket.reports(assignment.role)
    return LandRequest(
        order=order,
        assignment=assignment,
        candidate=evidence.candidate,
        rulings=evidence.criteria,
        summary=reports[-1].summary if reports else "",
        worktree=worktree_of(ticket),
        branch=ticket.branch,
        flaky=tuple(history.flaky_commands(evidence.candidate.tree)),
    )


def to_review(order: RunReview, board: Board, history: History, state: RunState) -> ReviewRequest:
    assert board.scope
    fixes = (LandedFixes(landing, _declared(history.tickets[id])) for id, landing in state.fixes.items() if landing)
    decisions = board.decisions_for(*board.among_accepted(board.accepted))
    return ReviewRequest(
        order=order,
        spec=board.scope.spec,
        footprint=board.scope.footprint,
        tickets=tuple(assignment for assignment in board.assignments.values() if assignment.ticket),
        fixes=tuple(fixes),
        declared=tuple(said for id in board.accepted if id in history.tickets for said in _said(history.tickets[id])),
        decisions=tuple(dict.fromkeys((*decisions, *decided_on_fixes(history, state)))),
        settled=tuple(state.review.fixed_findings) if state.review else (),
    )


def decided_on_fixes(history: History, state: RunState) -> tuple[Decision, ...]:
    """By the user, on the rounds that have landed."""
    landed = (history.tickets[id] for id, landing in state.fixes.items() if landing)
    return tuple(decision for fixes in landed for decision in fixes.decisions)


def to_prove(board: Board, history: History) -> tuple[Assignment, ...]:
    """Return the tickets with a Validation that this run has landed."""
    return tuple(assignment for assignment in board.among_accepted(_landed(history)) if assignment.validation)


def _under(order: Advance, board: Board, history: History) -> tuple[Merged, ...]:
    ahead = (history.candidates[id].candidate for id in order.ahead)
    unlanded = (Merged(board.assignments[other.ticket], frozenset(other.changed)) for other in ahead if other.changed)
    return (*board.accepted.values(), *unlanded)


def _was_interrupted(ticket: TicketHistory) -> bool:
    for job in reversed(ticket.jobs):
        if isinstance(job.start, AgentCalled) and job.start.role is ticket.plan.role:
            return job.cut_off is not None
    return False


def _summary(ticket: TicketHistory) -> str:
    reports = ticket.reports(ticket.plan.role)
    declared = (f"{kind.capitalize()}: {text}" for kind, text in _declared(ticket))
    return "\n".join([reports[-1].summary, *declared]).strip() if reports else ""


def _said(ticket: TicketHistory) -> Declared:
    """For a review of many tickets."""
    return tuple((f"{ticket.plan.ticket}, {kind}", text) for kind, text in _declared(ticket))


def _declared(ticket: TicketHistory) -> Declared:
    return declared_in(ticket.reports(ticket.plan.role, Role.RESOLVER))
