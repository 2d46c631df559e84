"""What follows the building of a run's assignments: the review, the final check, and how the run has ended."""

from frontier.commands.invocation.endings import make_ended, why_review_fails, why_review_waits
from frontier.commands.invocation.state import Options
from frontier.engine.baseline import Baseline
from frontier.engine.loop import Engine
from frontier.engine.plan import landed
from frontier.engine.plan.plan import Plan
from frontier.ledger.history import History
from frontier.model.facts import Ended, RunOutcome
from frontier.model.instructions import Outcome
from frontier.presence.survey import Survey
from frontier.schedule.limits import ReviewPolicy
from frontier.text import join_items


def baseline_for_nothing(plan: Plan, options: Options) -> Baseline | None:
    """Return the baseline of a run with nothing to build. Its final check and its fixes need the known failures."""
    return Baseline(skip_commands=True, reviews=options.review) if plan.project.config.known_failures else None


async def review_and_prove(engine: Engine, survey: Survey, reviews: bool) -> None:
    """Run the review and the proof, and repeat them if the user has set a ticket going meanwhile."""
    plan = engine.plan
    while not engine.cut_short:
        if reviews and landed.has_something_to_review(plan):
            policy = ReviewPolicy(plan.project.review_base, plan.project.config.review.fix_rounds, plan.lane_steps())
            await engine.review(policy, prove=True)
        elif await landed.has_something_to_prove(plan, survey):
            await engine.prove()
        else:
            return
        if not engine.has_new_work:
            return


def decide_ending(engine: Engine, reviewed: bool, complete: bool = True) -> Ended:
    """Return how a run has ended: the worst of what its tickets, its proof and its review say.

    Unless it is `complete`, the next invocation carries it on even if all went well.
    """
    history = engine.history
    if failed := _join_ids(history, Outcome.FAILED):
        return make_ended(RunOutcome.FAILED, f"Ticket {failed} failed.")
    if engine.halted:
        return make_ended(RunOutcome.WAITING, engine.halted)
    if proof := history.state.red_proof:
        what = f"{engine.plan.project.branch} is red in a fresh worktree: {proof.red}"
        return make_ended(RunOutcome.FAILED, f"{what} Mend that and commit, then run the same command.\n{proof.detail}")
    if reviewed and (reason := why_review_waits(history)):
        return make_ended(RunOutcome.WAITING, reason)
    if reviewed and (reason := why_review_fails(history)):
        return make_ended(RunOutcome.FAILED, reason)
    if asking := [ticket.planned.ticket for ticket in history.scope if ticket.question]:
        return make_ended(RunOutcome.WAITING, f"Ticket {join_items(asking)} has a question for you.")
    if waiting := _join_ids(history, Outcome.WAITING, Outcome.BLOCKED):
        return make_ended(RunOutcome.WAITING, f"Ticket {waiting} must wait.")
    unchecked: list[str] = [
        ticket.planned.ticket for ticket in history.scope if ticket.landed and ticket.criteria_for_a_person
    ]
    if unchecked:
        reason = f"Ticket {join_items(unchecked)} landed with criteria that a person must check."
        return make_ended(RunOutcome.WAITING, reason, complete)
    return make_ended(RunOutcome.DONE, complete=complete)


def has_retained_work(plan: Plan) -> bool:
    """Return whether any open work, which may be outside the scope, has a branch that only this run knows of."""
    revisions = plan.history.revisions.values()
    # A merge is overtaken by a later one from the same branch.
    latest = {each.source or each.ticket: each.ticket for each in revisions}.values()
    open_ids = {*latest, *(id for id, each in plan.assignments.items() if each.ticket and each.ticket.state.is_open)}
    return any(
        id in open_ids and each.has_own_worktree and not each.landed and each.outcome is not Outcome.DROPPED
        for id, each in plan.history.tickets.items()
    )


def _join_ids(history: History, *outcomes: Outcome) -> str:
    """Return the ids of the tickets in scope that have one of these outcomes, as text."""
    return join_items([ticket.planned.ticket for ticket in history.scope if ticket.outcome in outcomes])
