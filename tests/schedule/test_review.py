"""The rounds of a review: which findings a lead's report closes, and how many fix workers are sent."""

import json
from dataclasses import replace

import pytest

from frontier.agents import reports
from frontier.model.events import Compared, Diff, ReviewDone, Step
from frontier.model.facts import Landed, Landing
from frontier.model.instructions import Compare, RunReview, Work
from frontier.model.reports import Role, Severity, Verdict
from frontier.schedule.limits import ReviewPolicy
from support.project import finding
from support.scheduling import Run

A, OUTSIDE = finding("a/x.txt", "A is wrong."), finding("c/x.txt", "C is wrong.")


def ruled(verdict="fixed", evidence="a/x.txt:1 is right now.", n=1):
    return {"n": n, "verdict": verdict, "evidence": evidence}


def review(*replies, fix_rounds=1):
    """Give the lead's replies in turn, with a round of fixes between each two, and return the last verdict."""
    run = Run()
    state = run.scheduler.state
    run.scheduler.start_review(ReviewPolicy("base", fix_rounds))
    for n, reply in enumerate(replies):
        if n:
            land_fixes(run)
        (compare,) = run.running(Compare)
        run.handle(Compared(compare.order, Diff("base", compare.head, f"change {n}")))
        (order,) = run.running(RunReview)
        report = reports.parse(Role.LEAD, json.dumps(reply))
        report = replace(report, findings=tuple(map(placed, report.findings)))
        run.handle(ReviewDone(order.order, report, (), order.open_findings, after_fixes=n > 0))
    assert not run.scheduler.busy
    return state.review


def placed(found):
    """Return a finding as the review's step would: a fix worker may write only in a/."""
    return found if found.file.startswith("a/") else replace(found, belongs="It is outside the footprints.")


def land_fixes(run):
    (work,) = run.running(Work)
    run.finish_work(work.ticket)
    run.pass_until(work.ticket, Step.LAND)
    land = run.order_of(work.ticket)
    run.scheduler.state.apply(Landing(work.ticket, land.base, f"tip {work.ticket}", "", candidate=land.candidate))
    run.scheduler.state.apply(Landed(work.ticket))
    run.pass_step(work.ticket)


def objects(*findings):
    return {"verdict": "NEEDS_WORK", "findings": findings}


@pytest.mark.parametrize(
    ("confirmation", "fixed"),
    [
        ({"verdict": "SHIP"}, False),
        ({"verdict": "SHIP", "rulings": [ruled(evidence="")]}, False),
        ({"verdict": "SHIP", "rulings": [ruled(n=2)]}, False),
        ({"verdict": "SHIP", "rulings": [ruled(), ruled("open")]}, False),
        ({"verdict": "SHIP", "findings": [finding("a/x.txt", severity="minor", n=1)]}, False),
        ({"verdict": "NEEDS_WORK", "rulings": [ruled("open")]}, False),
        ({"verdict": "SHIP", "rulings": [ruled()]}, True),
    ],
)
def test_a_blocker_is_fixed_only_by_a_ruling_with_evidence(confirmation, fixed):
    last = review(objects(A), confirmation)
    assert [found.fixed for found in last.findings if found.severity is Severity.BLOCKER] == [fixed]
    assert last.verdict is (Verdict.SHIP if fixed else Verdict.NEEDS_WORK)


def test_a_finding_that_the_lead_does_not_confirm_stays_open_until_the_rounds_are_used():
    last = review(*[objects(A | {"n": 1})] * 3, fix_rounds=2)
    assert (last.verdict, last.round) == (Verdict.NEEDS_WORK, 3)
    assert [(found.file, found.fixed) for found in last.findings] == [("a/x.txt", False)]


def test_a_minor_finding_does_not_take_the_place_of_a_blocker_in_its_file():
    stale = finding("c/x.txt", "A comment is stale.", "minor")
    last = review(objects(A, OUTSIDE), {"verdict": "SHIP", "findings": [stale]})
    assert last.verdict is Verdict.NEEDS_WORK and "C is wrong." in [found.text for found in last.open_findings]


def test_an_objection_that_names_no_place_confirms_no_fix():
    last = review(objects(A), objects())
    assert last.verdict is Verdict.NEEDS_WORK and "A is wrong." in [found.text for found in last.open_findings]
