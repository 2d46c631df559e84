"""Choosing what a run's review builds on: the base branch, and an earlier run's verdict."""

from collections.abc import Iterator
from dataclasses import replace

from frontier.engine.plan.plan import Plan
from frontier.git import branches
from frontier.model.instructions import Reviewed
from frontier.presence import ledgers, verdicts
from frontier.presence.ledgers import PastRun
from frontier.presence.survey import Survey
from frontier.steps.review.scope import ReviewScope, bring_up_to_date


async def find_review_scope(plan: Plan, survey: Survey) -> ReviewScope:
    """Return the scope of the review of a run's own work.

    If a pass covers the branch up to the run's start, the new verdict covers both changes, and only the new is read.
    """
    project, started = plan.project, plan.history.started
    base_branches = frozenset({started.base_branch, await branches.find_trunk(project.repo)} - {""})
    scope = ReviewScope(project.review_base, base_branches, builds_on_verdicts=True)
    if own := next(_passes_of_present_work(plan, survey), None):
        scope = replace(scope, is_follow_up=True)
    others = ledgers.read_runs_on_branch(project.repo.state_dir, started.branch)
    earlier = own or next(filter(None, (_last_pass(plan, run) for run in others)), None)
    if earlier is None:
        return scope
    # On a feature's own branch, the user's commits since its verdict are a part of the feature.
    if not (own and started.base_branch):
        covered = await bring_up_to_date(project.repo, scope, project.branch, earlier.head, project.review_base)
        if not project.files.has_same_code(covered, project.review_base):
            return scope
    return replace(scope, start=earlier.base, earlier=earlier)


def _passes_of_present_work(plan: Plan, survey: Survey) -> Iterator[Reviewed]:
    """Yield the passes of the feature's earlier runs whose work is all on the branch, latest first."""
    present = {delivery.merge.id for delivery in survey.present if delivery.merge}
    for run in survey.runs:
        merges = {landing.merge for landing in run.landings if landing.merge}
        is_here = merges <= present if merges else run.started.branch == plan.project.branch
        if is_here and (review := _last_pass(plan, run)):
            yield review


def _last_pass(plan: Plan, run: PastRun) -> Reviewed | None:
    """Return another run's last verdict, if that is a pass of commits which this clone has."""
    if run.directory == plan.history.directory or not run.reviews:
        return None
    review, objects = run.reviews[-1], plan.project.repo.objects
    is_usable = review.hash and verdicts.is_pass(review) and objects.has(review.base) and objects.has(review.head)
    return review if is_usable else None
