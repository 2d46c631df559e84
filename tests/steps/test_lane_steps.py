"""A candidate's steps, and the review of the whole."""

import asyncio
from dataclasses import replace

from msgspec import structs

from frontier.model.events import AbortReason, Cause, Passed, Step
from frontier.model.facts import ChangeMeasured, FileStat, Judged, Landed, Landing
from frontier.model.footprint import EVERYWHERE
from frontier.model.instructions import Compare, RunReview
from frontier.model.reports import CriterionResult, Ruling, Verdict
from frontier.steps.lane import test as testing
from frontier.steps.lane.judge import judge
from frontier.steps.lane.land import LandRequest, land
from frontier.steps.lane.review import review
from frontier.steps.review.compare import CompareRequest, compare
from frontier.steps.review.run_review import ReviewRequest, run_review
from frontier.steps.review.scope import ReviewScope
from support.project import finding


def test_a_merge_gives_a_candidate_and_moves_no_branch(bench, project):
    bench = bench()
    candidate = bench.merged({"a.txt": "a\n"}).candidate
    assert (candidate.id, candidate.changed, candidate.wording) == (2, ("a.txt",), bench.assignment.digest)
    assert project.git("log", "-1", "--format=%T %P", candidate.commit).split() == [
        candidate.tree,
        candidate.start,
        candidate.head,
    ]
    assert project.git("diff", "--name-only", bench.base, candidate.start) == "feature/01-part.md"
    assert project.git("rev-parse", "main") == bench.base


def test_the_commands_run_in_the_lane_until_one_is_red(bench, project):
    project.ticket("02", validation="never reached")
    bench = bench()
    request = replace(bench.merged({"a.txt": "a\n"}), touched=(bench.assignments[1],))
    bench.executor.will(say="fine")
    bench.executor.will(code=2, say="No such file.")

    event = bench.do(testing.test, request)

    check, validation = bench.executor.jobs[1:]
    assert "sh check.sh" in check.script and "test -f a.txt" in validation.script
    assert (check.worktree, check.branch) == (str(bench.lane.path), "")
    assert (event.cause, event.job) == (Cause.RED, validation.id) and event.detail.endswith("No such file.")
    assert bench.recorded(ChangeMeasured) == [ChangeMeasured(2, (FileStat("a.txt", 1, 0),))]


def test_the_judge_is_reminded_of_its_report_and_its_evidence_hangs_on_the_candidate(bench):
    bench = bench()
    request = bench.merged({"a.txt": "a\n"})
    bench.executor.will(say="Looks fine.")
    bench.executor.will(criteria=[{"n": 1, "verdict": "unmet", "evidence": "It is empty."}])
    assert bench.do(judge, request).cause is Cause.UNMET
    assert bench.recorded(Judged) == [
        Judged(2, (Ruling(1, CriterionResult.UNMET, "It is empty.", "Thing 1 of 01 works"),))
    ]


def test_a_reviewers_objection_names_files_from_the_root(bench):
    bench = bench()
    request = bench.merged({"a.txt": "a\n"})
    bench.executor.will(verdict="NEEDS_WORK", findings=[finding(f"{bench.lane.path}/a.txt")])
    event = bench.do(review, request)
    assert (event.cause, event.detail) == (Cause.OBJECTION, "[blocker] a.txt:1: It is wrong.")


def to_land(examined):
    return LandRequest(structs.replace(examined.order, step=Step.LAND), examined.assignment, examined.candidate)


def test_a_landing_is_recorded_before_the_branch_moves(bench, project):
    bench = bench()
    request = to_land(bench.merged({"a.txt": "a\n"}))
    tips = []
    bench.record = lambda fact: tips.append((type(fact), project.git("rev-parse", "main")))
    event = bench.do(land, request)
    assert isinstance(event, Passed) and tips == [(Landing, bench.base), (Landed, event.commit)]


def test_a_commit_of_the_users_stops_a_landing_and_gives_the_new_tip(bench, project):
    bench = bench()
    request = to_land(bench.merged({"a.txt": "a\n"}))
    project.write("mine.txt", "mine\n")
    tip = project.commit()
    event = bench.do(land, request)
    assert (event.why, event.tip, bench.recorded(Landing)) == (AbortReason.BRANCH_MOVED, tip, [])


def test_a_review_asks_each_lens_in_a_lane_of_its_own_and_then_the_lead(bench):
    bench = bench()
    head = bench.merged({"a.txt": "a\n"}).candidate.commit
    for _ in range(5):
        bench.executor.will(verdict="NEEDS_WORK", findings=[finding("a.txt"), finding("feature/01-part.md")])

    async def play():
        scope = ReviewScope(bench.project.review_base)
        diff = (await compare(CompareRequest(Compare(3, head), scope, bench.assignments, ()), bench.project)).diff
        request = ReviewRequest(RunReview(4, diff), scope, bench.assignments, EVERYWHERE)
        return await run_review(request, bench.project, bench.lanes, bench)

    heard = asyncio.run(play())

    *lenses, lead = bench.executor.jobs[1:]
    assert len({job.worktree for job in lenses}) == 4 and lead.env["FRONTIER_ROLE"] == "lead"
    assert heard.report.verdict is Verdict.NEEDS_WORK
    assert [bool(found.belongs) for found in heard.report.findings] == [False, True]
