"""One round of review: every lens and then a lead, or the lead alone to confirm a round of fixes.

Once a change has a verdict, only what has landed since is read, and by one reviewer if that is small.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from frontier.model.assignments import Assignment, Decision, digest
from frontier.model.events import Rejection, ReviewDone
from frontier.model.facts import Landing
from frontier.model.footprint import Footprint
from frontier.model.instructions import Reviewed, RunReview
from frontier.model.reports import Finding, Report, Role, Verdict
from frontier.steps.effects import AgentQuery, Effects, JobContext
from frontier.steps.project import Project
from frontier.steps.review import reviewers
from frontier.steps.review.scope import ReviewScope, bring_up_to_date
from frontier.text import join_items
from frontier.workspace.lanes import Lane

MAX_LINES_FOR_ONE_REVIEWER = 400  # added and deleted
_ALL_LENSES = ""


@dataclass(frozen=True)
class LandedFixes:
    """A round of fixes that has landed, and what its agents declared."""

    landing: Landing
    declared: reviewers.Declared


@dataclass(frozen=True)
class ReviewRequest:
    """What a round of review is given."""

    order: RunReview
    scope: ReviewScope
    spec: Sequence[Assignment]  # what the change was meant to do
    footprint: Footprint  # where a fix worker may write
    tickets: Sequence[Assignment] = ()  # all the feature's tickets, to say whose a finding is
    fixes: Sequence[LandedFixes] = ()
    fixed_findings: Sequence[Finding] = ()  # the findings that earlier rounds have fixed
    declared: reviewers.Declared = ()  # what the workers have declared
    decisions: Sequence[Decision] = ()
    last_verdict: Reviewed | None = None  # of this run, on `order.prior_head`


async def run_review(request: ReviewRequest, project: Project, lanes: Sequence[Lane], effects: Effects) -> ReviewDone:
    """Review the change, or only confirm the last round of fixes. `lanes` has one lane for each lens."""
    order = request.order
    fixes = _find_sole_fixes(request, project)
    if fixes and order.may_confirm:
        report, void = await _confirm_fixes(request, project, lanes[0], effects, fixes)
    else:
        report, void = await _review_change(request, project, lanes, effects)
    if report:
        report = replace(report, findings=_mark_unfixable(request, project, report.findings))
    open_findings = _mark_unfixable(request, project, order.open_findings)
    return ReviewDone(order.order, report, tuple(void), open_findings, after_fixes=fixes is not None)


def _find_sole_fixes(request: ReviewRequest, project: Project) -> LandedFixes | None:
    """Return the round of fixes that is the only change since the last review, if there is one."""
    before = request.order.prior_head
    same_code = project.files.has_same_code
    for fixes in request.fixes:
        landing = fixes.landing
        is_known = project.repo.objects.has(before) and project.repo.objects.has(landing.new)
        if is_known and same_code(before, landing.old) and same_code(landing.new, request.order.diff.head):
            return fixes
    return None


async def _confirm_fixes(
    request: ReviewRequest, project: Project, lane: Lane, effects: Effects, fixes: LandedFixes
) -> tuple[Report | None, list[str]]:
    """Have the lead alone check a round of fixes. Return its report, or the reason why it gave none."""
    try:
        return await _ask_lead(request, project, lane, effects, {}, fixes.landing.old, fixes), []
    except Rejection as rejection:
        return None, [rejection.reason]


async def _review_change(
    request: ReviewRequest, project: Project, lanes: Sequence[Lane], effects: Effects
) -> tuple[Report | None, list[str]]:
    """Ask the reviewers and then the lead. Return the merged report, and why any of them gave none."""
    diff = request.order.diff
    since = await _find_reviewed_commit(request, project)
    if since and project.files.has_same_code(since, diff.head):  # only the base branch's work has come in
        return Report(verdict=Verdict.SHIP), []
    lenses = _choose_lenses(request, project, since)
    asked = [_ask_lens(request, project, lane, effects, lens, since) for lane, lens in zip(lanes, lenses, strict=False)]
    results = await asyncio.gather(*asked, return_exceptions=True)  # one that halts lets the others finish
    reports = {}
    void = []
    for lens, result in zip(lenses, results, strict=True):
        if isinstance(result, Report):
            reports[lens] = result
        elif isinstance(result, Rejection):
            void.append(result.reason)
        else:
            raise result
    if not reports:
        return None, void
    findings = [*request.order.open_findings, *(finding for report in reports.values() for finding in report.findings)]
    if not findings:
        return Report(verdict=Verdict.SHIP), void
    if lenses == [_ALL_LENSES] and not request.order.open_findings:  # there is nothing to merge or to rule on
        return reports[_ALL_LENSES], void
    try:
        return await _ask_lead(request, project, lanes[0], effects, reports, since, None), void
    except Rejection as rejection:
        return Report(findings=tuple(dict.fromkeys(findings))), [*void, rejection.reason]


async def _find_reviewed_commit(request: ReviewRequest, project: Project) -> str:
    """Return a commit with all that a verdict covers already, or "" if the whole change is to be read."""
    scope, last, diff = request.scope, request.last_verdict, request.order.diff

    async def as_reviewed(review: Reviewed) -> str:
        return await bring_up_to_date(project.repo, scope, project.branch, review.head, diff.head)

    if scope.builds_on_verdicts and last and _can_build_on(last, project):
        since = await as_reviewed(last)
        is_settled = last.spec == diff.spec and not request.order.open_findings
        if is_settled or not project.files.has_same_code(since, diff.head):
            return since
    return await as_reviewed(scope.earlier) if scope.earlier and not request.order.open_findings else ""


def _can_build_on(review: Reviewed, project: Project) -> bool:
    return not review.void and review.verdict is not Verdict.RETHINK and project.repo.objects.has(review.head)


def _choose_lenses(request: ReviewRequest, project: Project, since: str) -> list[str]:
    """Return a lens for each reviewer, or one for all: for a goal, or a small addition to a reviewed change."""
    scope, diff, objects = request.scope, request.order.diff, project.repo.objects
    if scope.has_one_reviewer:
        return [_ALL_LENSES]
    if scope.is_follow_up or (since and request.last_verdict):
        changes = (
            each for each in objects.changes(since or diff.base, diff.head) if not project.files.is_ticket(each.path)
        )
        if sum(sum(objects.line_counts(change)) for change in changes) <= MAX_LINES_FOR_ONE_REVIEWER:
            return [_ALL_LENSES]
    return list(project.config.review.lenses)


def _answer_key(request: ReviewRequest, *more: str) -> str:
    """Return the key for a paid answer, which holds for one change, one wording and one set of decisions."""
    diff = request.order.diff
    return digest(diff.hash, diff.spec, *more, *(decision.text for decision in request.decisions))


async def _ask_lens(
    request: ReviewRequest, project: Project, lane: Lane, effects: Effects, lens: str, since: str
) -> Report:
    diff, lenses = request.order.diff, project.config.review.lenses
    context = await _prepare_lane(request, project, lane)
    prompt = project.prompts.render(
        Role.REVIEWER,
        lens=lens,
        focus=lenses[lens] if lens else " ".join(lenses.values()),
        declared=request.declared,
        objections=[],
        **await reviewers.build_prompt_values(
            project,
            effects.scratch(lane.slot),
            since or diff.base,
            diff.head,
            request.spec,
            request.decisions,
            bool(since),
        ),
    )
    query = AgentQuery(Role.REVIEWER, f"lens:{_answer_key(request, lens)}", prompt, label=lens)
    return await reviewers.ask_for_findings(project, effects, context, query)


async def _ask_lead(
    request: ReviewRequest,
    project: Project,
    lane: Lane,
    effects: Effects,
    reports: dict[str, Report],
    since: str,
    confirming: LandedFixes | None,
) -> Report:
    """Have the lead check the lenses' `reports`, or the round of fixes that it is `confirming`."""
    diff = request.order.diff
    context = await _prepare_lane(request, project, lane)
    prompt = project.prompts.render(
        Role.LEAD,
        reports=[(lens, report.verdict, list(map(str, report.findings))) for lens, report in reports.items()],
        open_findings=list(map(str, request.order.open_findings)),
        decided=list(map(str, request.fixed_findings)) if confirming else [],
        declared=confirming.declared if confirming else request.declared,
        confirming=confirming is not None,
        **await reviewers.build_prompt_values(
            project,
            effects.scratch(lane.slot),
            since or diff.base,
            diff.head,
            request.spec,
            request.decisions,
            bool(since),
        ),
    )
    query = AgentQuery(Role.LEAD, f"lead:{_answer_key(request, since if confirming else '', *reports)}", prompt)
    return await reviewers.ask_for_findings(project, effects, context, query)


async def _prepare_lane(request: ReviewRequest, project: Project, lane: Lane) -> JobContext:
    """Check out the change under review in a lane, and return the context for an agent there."""
    await lane.reset(request.order.diff.head)
    await lane.copy_files(project.feature_files(*request.spec))
    return JobContext(lane.path, lane.slot, around_agent_call=lambda: lane.lend_to_agent(request.order.diff.head))


def _mark_unfixable(request: ReviewRequest, project: Project, findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """Return the findings, each with the reason why a fix worker may not mend it, if there is one."""
    return tuple(replace(finding, belongs=_why_unfixable(request, project, finding.file)) for finding in findings)


def _why_unfixable(request: ReviewRequest, project: Project, file: str) -> str:
    """Return why a fix worker may not mend a finding in this file, or ""."""
    footprint = request.footprint
    if not file:
        return "" if footprint.everywhere else "It names no file, so it cannot be placed in a footprint."
    if file.startswith(("/", "../")):
        return "It is outside the repository."
    if project.files.is_protected(file, footprint):
        return "It is in a ticket or in frontier's settings, which only you may change."
    if footprint.allows(file):
        return ""
    bounded = (ticket for ticket in request.tickets if not ticket.footprint.everywhere)
    owners: list[str] = [ticket.id for ticket in bounded if ticket.footprint.allows(file)]
    whose = f"It belongs to ticket {join_items(owners)}" if owners else "It needs a ticket of its own"
    return f"{whose}: it is outside the footprints of what this run merged."
