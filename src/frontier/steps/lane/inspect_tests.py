"""The INSPECT step: what a green candidate has done to the tests, found by comparing their results."""

import asyncio
from collections import Counter
from dataclasses import dataclass, replace

from frontier.model.events import Abort, AbortReason, Passed
from frontier.model.facts import TestsInspected
from frontier.model.results import NewTests, SuiteFinding, SuiteFindingKind, SuiteResult
from frontier.results import compare, known_failures
from frontier.steps.command_results import MAX_NAMED_TESTS, short_id
from frontier.steps.effects import Effects
from frontier.steps.lane import cross_checks
from frontier.steps.lane.candidate_request import CandidateRequest
from frontier.steps.lane.judge import judge_before_last_finding
from frontier.steps.lane_jobs import gather_to_the_end
from frontier.steps.project import Project
from frontier.workspace.lanes import Lane


@dataclass(frozen=True)
class EarlyJudge:
    """Where and how the judge may be called while the new tests are tried on the old code."""

    lane: Lane  # the candidate's own
    effects: Effects


async def inspect_tests(
    request: CandidateRequest,
    project: Project,
    lane: Lane,
    effects: Effects,
    early_judge: EarlyJudge | None = None,
) -> Passed:
    """Record which tests a candidate has skipped, removed or broken, and whether its new ones need its code.

    The judge rules on those findings. Any command runs in `lane`, so the candidate's own lane stays as tested.
    """
    request = await cross_checks.narrow_to_agents_work(request, project)
    candidate = request.candidate
    if not candidate.changed:
        return request.passed()
    parent_tree = project.repo.objects.tree_id(candidate.parent)
    after = await cross_checks.get_commit_results(candidate.tree, request, project, lane, effects)
    before = await cross_checks.get_commit_results(parent_tree, request, project, lane, effects)
    known = project.test_results.known_after(parent_tree, request.assignment.incoming)
    if project.config.known_failures and known_failures.find_unexcused(after, known):
        # Its test began before the candidate ahead had mended that failure. Tested again, it will be red.
        raise Abort(AbortReason.NO_LONGER_EXCUSED, "A known failure that it still has is mended by the work ahead.")
    if request.assignment.incoming:  # each side's tests passed on that side
        meant_to_pass = {id: times for id, times in before.failed.items() if id not in known}
        failed = {id: times for id, times in before.failed.items() if id in known}
        before = replace(before, passed=dict(Counter(before.passed) + Counter(meant_to_pass)), failed=failed)
    found = {
        SuiteFindingKind.SKIPPED: compare.find_newly_skipped(before, after),
        SuiteFindingKind.GONE: compare.find_gone(before, after),
        SuiteFindingKind.BROKEN: await _find_broken_tests(request, project, lane, effects, before),
    }
    new_tests = NewTests()
    if not request.assignment.incoming:
        so_far = replace(request, test_findings=_to_findings(project, found))
        crossed = await _try_new_tests(so_far, project, lane, effects, early_judge)
        new_tests = compare.classify_new(before, after, crossed)
    if compare.is_idle(new_tests):
        found[SuiteFindingKind.IDLE] = compare.find_new(before, after)
    excused = sum(after.failed.values())
    effects.record(TestsInspected(candidate.id, _to_findings(project, found), new_tests, excused=excused))
    return request.passed()


def _to_findings(project: Project, found: dict[SuiteFindingKind, list[str]]) -> tuple[SuiteFinding, ...]:
    return tuple(
        SuiteFinding(kind, tuple(short_id(project, id) for id in sorted(ids)[:MAX_NAMED_TESTS]), len(ids))
        for kind, ids in found.items()
        if ids
    )


async def _try_new_tests(
    request: CandidateRequest, project: Project, lane: Lane, effects: Effects, early_judge: EarlyJudge | None
) -> SuiteResult:
    """Return what the candidate's test files do on its parent's code. The judge works meanwhile, if it may."""
    check = cross_checks.plan_new_tests_on_old_code(request, project)
    if check is None:
        return SuiteResult()
    trying = asyncio.create_task(cross_checks.get_results(check, request, project, lane, effects))
    if not early_judge or check.tree == request.candidate.tree:  # whose results are known
        return await trying
    judging = judge_before_last_finding(request, project, early_judge.lane, early_judge.effects)
    await gather_to_the_end(judging, trying)
    return trying.result()


async def _find_broken_tests(
    request: CandidateRequest, project: Project, lane: Lane, effects: Effects, before: SuiteResult
) -> list[str]:
    """Return the parent's tests that fail on the candidate's code, in two runs out of two.

    If neither run gets through the tests, nothing shows that they still hold, so their files are returned.
    """
    check = cross_checks.plan_old_tests_on_new_code(request, project)
    if check is None:
        return []
    first = await cross_checks.get_results(check, request, project, lane, effects)
    suspects = compare.find_broken(before, first)
    if not suspects and _is_complete(first):
        return []
    # The first run was narrowed, ran beside the check, and lacked any command that builds. This one is as the check is.
    again = await cross_checks.run_as_check(check.tree, request, project, lane, effects)
    confirmed = [id for id in compare.find_broken(before, again) if id in suspects or not _is_complete(first)]
    if confirmed or _is_complete(again) or not _is_complete(before):
        return confirmed
    return cross_checks.list_test_files(request, project)


def _is_complete(result: SuiteResult) -> bool:
    return not result.is_empty and not result.stopped_early
