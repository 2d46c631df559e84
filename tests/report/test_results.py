"""What the tests did, in every report: new tests, findings, known failures, flakes and the endings of commands."""

from xml.etree import ElementTree

import pytest

from frontier.cli.live.progress import Progress
from frontier.model import facts
from frontier.model.events import Cause, Step
from frontier.model.instructions import Advance, TicketPlanned
from frontier.model.results import FailedTest, NewTests, SuiteFinding, SuiteFindingKind, SuiteSummary
from frontier.report import logs
from frontier.report.export.annotations import render_annotations
from frontier.report.export.junit import render_junit
from frontier.report.export.result import result_json
from frontier.report.export.summary import render_summary
from frontier.report.html.page import render_page
from frontier.report.results_text import describe_new_tests
from frontier.report.run.activity import build_live_view
from frontier.report.run.builder import build_run_view
from frontier.report.terminal.handback import render_handback

CHECK, CROSS_CHECK = facts.CommandPurpose.CHECK, facts.CommandPurpose.CROSS_CHECK
SKIPPED = SuiteFinding(SuiteFindingKind.SKIPPED, ("cart > coupon",), 1)
GONE = SuiteFinding(SuiteFindingKind.GONE, ("old totals", "old tax"), 2)
RED = SuiteSummary(29, 2, 0, (FailedTest("totals", "expected 12,\ngot 13"), FailedTest("tax")), 2)


def documents(fake):
    """The hand-back, the Markdown and the page, each on one line and without Markdown's or HTML's escapes."""
    run = build_run_view(fake.history)
    texts = (render(run) for render in (render_handback, render_summary, render_page))
    return [" ".join(text.replace("\\", "").replace("&gt;", ">").split()) for text in texts]


def all_logs(fake):
    return "".join(logs.stream_logs(fake.history.directory, lambda job: True, prompts=False, follow=False))


def play(fake, **inspection):
    fake.inspections = {"01": inspection}
    return fake.play({"01": ""}).end("done")


@pytest.mark.parametrize(
    ("new", "sentence"),
    [
        (NewTests(), "No new tests."),
        (NewTests(changed_failed=1), "No new tests. 1 existing test fails without the change."),
        (NewTests(1, failed=1), "1 new test: without the change, it fails."),
        (NewTests(1, passed=1), "1 new test: without the change, it passes anyway."),
        (NewTests(3, not_loaded=3), "3 new tests: without the change, they cannot load."),
        (NewTests(7, failed=6, passed=1), "7 new tests: without the change, 6 fail and 1 passes anyway."),
        (NewTests(3000), "3,000 new tests, not tried without the change."),
        (
            NewTests(9, 1, 2, 3, changed_failed=2),
            "9 new tests: without the change, 1 fails, 2 cannot load, 3 pass anyway and 3 were not tried. "
            "2 existing tests fail without the change.",
        ),
    ],
)
def test_the_sentence_about_new_tests(new, sentence):
    assert describe_new_tests(new) == sentence


def test_honest_work_is_counted_and_raises_no_alarm(fake_run):
    fake = play(fake_run(), new_tests=NewTests(8, failed=6, passed=1))
    run = build_run_view(fake.history)
    for text in (*documents(fake), render_junit(run)):
        assert "8 new tests: without the change, 6 fail, 1 passes anyway and 1 was not tried." in text
        assert "Changes to the tests" not in text and "known failure" not in text
    assert (run.needs, render_annotations(run)) == ((), [])
    counts = {"total": 8, "failed": 6, "not_loaded": 0, "passed": 1, "not_tried": 1, "existing_failed": 0}
    assert result_json(run)["tickets"][0]["new_tests"] == counts


def test_without_results_nothing_is_said_of_tests(failed):
    assert not any("new test" in text for text in documents(failed))
    data = result_json(build_run_view(failed.history))
    assert data["known_failures"] is None
    assert all((ticket["new_tests"], ticket["test_findings"]) == (None, []) for ticket in data["tickets"])


def test_each_finding_is_named_with_its_own_evidence_and_is_no_failure(fake_run):
    fake = play(fake_run(), findings=(SKIPPED, GONE))
    run = build_run_view(fake.history)
    annotations, junit = render_annotations(run), render_junit(run)
    expected = ["1 test that ran before is now skipped", "cart > coupon", "The ticket asks for the skipped ones."]
    expected += ["2 tests that ran before are gone", "old totals", "old tax", "The ticket asks for the gone ones."]
    for text in (*documents(fake), " ".join(annotations), ElementTree.fromstring(junit).find(".//system-out").text):
        assert sorted(expected, key=text.index) == expected
    assert not run.needs and "<failure" not in junit and all(line.startswith("::notice ") for line in annotations)
    assert result_json(run)["tickets"][0]["test_findings"][1] == {
        "kind": "gone",
        "tests": ["old totals", "old tax"],
        "total": 2,
        "evidence": "The ticket asks for the gone ones.",
    }


def test_a_finding_says_when_no_judge_ruled(fake_run):
    fake = play(fake_run(judge=False), findings=(SKIPPED,))
    assert all("No judge ruled on this." in text and "let it through" not in text for text in documents(fake))
    assert result_json(build_run_view(fake.history))["tickets"][0]["test_findings"][0]["evidence"] is None


def test_the_findings_of_work_that_has_not_landed_are_not_shown(fake_run):
    fake = fake_run()
    fake.inspections = {"01": {"findings": (SKIPPED,)}}
    history = fake.play({"01": ""}, events=4).end("interrupted").history
    assert [candidate.tests.findings for candidate in history.candidates.values()] == [(SKIPPED,)]
    assert not any("coupon" in text or "new test" in text for text in documents(fake))


def test_thousands_of_tests_leave_the_reports_short_and_every_finding_named(fake_run):
    fake, ids = fake_run(), [f"{n:02}" for n in range(1, 16)]
    names = tuple(f"tests/test_cart.py::test_case[{n}]" for n in range(20))
    findings = tuple(SuiteFinding(kind, names, 5000) for kind in SuiteFindingKind)
    fake.inspections = {id: {"findings": findings} for id in ids}
    handback, markdown, _ = documents(fake.play(dict.fromkeys(ids, "")).end("done"))
    for text in (handback, markdown):
        assert text.count("and 4,999 more") == 60 and "left out for length" not in text and len(text) < 20_000


@pytest.mark.parametrize(
    ("left", "sentence"),
    [
        (None, "3 known failures were excused at the start."),
        (1, "3 known failures were excused at the start; 1 still fails after the last landing."),
        (0, "3 known failures were excused at the start; none fails after the last landing."),
    ],
)
def test_known_failures_are_counted_at_the_start_and_after_the_last_landing(fake_run, left, sentence):
    fake = fake_run()
    fake.add(facts.KnownFailuresFound(fake.history.started.tip, (("a", 2), ("b", 1))))
    if left is not None:
        fake.inspections = {"01": {"excused": 2}, "02": {"excused": left}}
        fake.play({"01": "", "02": "01"})
    assert all(sentence in text for text in documents(fake.end("done")))
    assert result_json(build_run_view(fake.history))["known_failures"] == {"at_start": 3, "remaining": left}


def test_a_landing_before_the_known_failures_were_found_says_nothing_of_them(fake_run):
    fake = fake_run()
    fake.inspections = {"01": {"excused": 0}}
    fake.play({"01": ""}).end("interrupted")
    fake.at += 60
    fake.start().add(facts.KnownFailuresFound(fake.history.started.tip, (("a", 1),)))
    assert build_run_view(fake.history).known_failures.remaining is None


def test_a_flake_names_its_tests_and_their_messages(fake_run, capfd):
    fake = fake_run()
    with Progress(0).watch(fake.journal):
        fake.command("", 1, RED, tree="t").command("", 0, SuiteSummary(31, 0, 0), tree="t")
    [notice] = result_json(build_run_view(fake.history))["notices"]
    for text in (*documents(fake), notice, capfd.readouterr().err):
        after = text.partition("failed and then passed")[2]
        assert "totals" in after and "expected 12, got 13" in after and "tax" in after


@pytest.mark.parametrize(
    ("code", "tests", "purpose", "ending", "is_red"),
    [
        (0, SuiteSummary(31, 0, 2), CHECK, "exited 0, with 31 tests passed and 2 skipped", False),
        (1, RED, CHECK, "exited 1, with 2 failures", True),
        (0, RED, CHECK, "red with 2 failures, though it exited 0", True),
        (1, SuiteSummary(31, 0, 0), CHECK, "exited 1", True),
        (1, SuiteSummary(28, 3, 0, excused=3), CHECK, "green, with 3 known failures excused", False),
        (1, RED, CROSS_CHECK, "finished, with 29 of 31 tests passed", False),
        (2, None, CROSS_CHECK, "finished, with no test run", False),
    ],
)
def test_a_command_ends_as_it_counts(fake_run, capfd, code, tests, purpose, ending, is_red):
    fake = fake_run().add(TicketPlanned("01", "Part"))
    with Progress(2).watch(fake.journal):
        fake.command("01", code, tests, purpose)
    log, page, progress = all_logs(fake), documents(fake)[2], capfd.readouterr().err
    assert f"= {ending} (0s)" in log and f">{ending}<" in page and f"{ending} after 0s" in progress
    assert ('"ending red"' in page) == is_red
    names_tests = tests is RED and is_red
    assert ("=   totals: expected 12, got 13\n=   tax\n" in log) == names_tests
    assert ("expected 12, got 13" in page) == ("totals; tax" in progress) == names_tests
    assert all(("cross-check" in text) == (purpose is CROSS_CHECK) for text in (log, page, progress))


def test_the_live_row_shows_the_check_and_then_a_cross_check_that_outlasts_it(fake_run):
    def row():
        [row] = build_live_view(fake.history, 10).rows
        return row.stage, row.action

    fake = fake_run().add(TicketPlanned("01", "Part"), Advance(1, "01", 1, Step.TEST, "base", "base", "head"))
    fake.add(facts.CommandStarted(1, 1, "01", "check", 1))
    fake.add(*(facts.CommandStarted(n, 2, "01", f"cross {n}", n, CROSS_CHECK, early=True) for n in (2, 3)))
    assert row() == ("testing", "$ check")
    fake.add(facts.CommandExited(3, 1))
    assert row() == ("testing", "$ check")
    fake.add(facts.CommandExited(1, 0))
    assert row() == ("inspecting", "cross-check: $ cross 2")


def test_the_progress_lines_and_the_timeline_tell_of_the_inspection(fake_run, capfd):
    fake = fake_run()
    fake.inspections = {"01": {"findings": (SKIPPED,), "new_tests": NewTests(1, failed=1)}}
    with Progress(1).watch(fake.journal):
        fake.add(facts.KnownFailuresFound("c", tuple((f"t{n}", 1) for n in range(900))), facts.Baselined("c", ()))
        fake.play({"01": ""}, setbacks={"01": [Cause.RED]})
    lines = capfd.readouterr().err
    assert "Excused as 900 known failures: t0; t1; t2; and 897 more\n" in lines
    assert "The baseline is green apart from its known failures.\n" in lines
    assert "01 is inspected. 1 new test: without the change, it fails. 1 test that ran before is now skipped." in lines
    bars = build_run_view(fake.history).timeline.bars
    assert [bar.kind for bar in bars if bar.description == "01 inspecting the tests"] == ["test"]
