"""Runs whose check reports each test. The tests are lines of shell in `tests/*_test.sh`, so that they are quick."""

import pytest

from support.project import finding, say
from support.shell_tests import RUNNER

MET = {"n": 1, "verdict": "met", "evidence": "Seen."}


@pytest.fixture
def project(project):
    project.check(RUNNER)
    project.write("tests/old_test.sh", "one true\ntwo test -e code.txt\n")
    project.write("code.txt", "code\n")
    project.configure(results=["out/*.xml"])
    project.ticket("01")
    return project


def run(project, *flags, **options):
    project.commit()
    return project.run(*flags, **options)


def findings(project):
    return [(f["kind"], f["tests"]) for each in project.ledger("TestsInspected") for f in each["findings"]]


def cross_checks(project):
    return [started for started in project.ledger("CommandStarted") if started["purpose"] == "cross-check"]


@pytest.mark.both_executors
def test_honest_work_costs_no_further_call_and_leaves_no_report(project):
    project.script(worker="put new.txt; put tests/new_test.sh 'new test -e new.txt'; sh check.sh; commit")
    result = run(project)
    assert result.outcomes == {"01": "accepted"}, result
    assert [call["role"] for call in project.calls()] == ["worker", "judge"]
    assert findings(project) == [] and "About the tests" not in project.calls("judge")[0]["prompt"]
    assert project.ledger("TestsInspected")[0]["new_tests"]["failed"] == 1
    assert len(cross_checks(project)) == 1  # no old test has changed
    assert "out/report.xml" not in project.files()
    project.assert_tidy()


def test_work_that_changes_no_test_file_is_not_cross_checked(project):
    assert run(project).outcomes == {"01": "accepted"}
    assert (findings(project), cross_checks(project)) == ([], [])


def test_only_commands_that_give_results_are_cross_checked_and_only_on_the_files_that_matter(project):
    project.configure(check=["sh check.sh", "true lint"])
    project.check(f'echo "$FRONTIER_TEST_FILES" >> "$STAGE/narrowed"\n{RUNNER}')
    project.script(worker="put new.txt; put tests/new_test.sh 'new test -e new.txt'; commit")
    assert run(project).outcomes == {"01": "accepted"}
    assert [started["command"] for started in cross_checks(project)] == ["sh check.sh"]
    assert (project.stage / "narrowed").read_text().split() == ["tests/new_test.sh"]


@pytest.mark.parametrize("flags", [(), ("--eager",)])
def test_both_cross_checks_share_one_install_and_each_sees_only_its_own_tree(project, flags):
    installs = project.stage / "installs"
    project.configure(setup=f"pwd | tee installed >> '{installs}'", setup_inputs=["deps.lock"])
    project.write(".gitignore", "installed\nout/\n")
    project.write("deps.lock", "1\n")
    project.check(f'[ -z "$FRONTIER_TEST_FILES" ] || pwd >> "$STAGE/places"\n{RUNNER}')
    project.script(worker="put new.txt; echo 'three test -e new.txt' >> tests/old_test.sh; commit")
    assert run(project, *flags).outcomes == {"01": "accepted"}
    first, second = (project.stage / "places").read_text().splitlines()
    assert first == second
    assert installs.read_text().splitlines().count(first) == 1
    assert findings(project) == []
    assert project.ledger("TestsInspected")[0]["new_tests"]["failed"] == 1


def test_without_cross_checks_a_skip_is_still_found(project):
    project.configure(cross_check=False)
    project.script(worker="rm code.txt; printf 'one true\ntwo skip\n' > tests/old_test.sh; commit")
    assert run(project).outcomes == {"01": "accepted"}
    assert (findings(project), cross_checks(project)) == ([("skipped", ["t::two"])], [])


@pytest.mark.both_executors
@pytest.mark.parametrize("flags", [(), ("--eager",)])
def test_a_weakened_test_does_not_land_unless_the_judge_finds_that_it_was_asked_for(project, flags):
    project.configure(follow_ups=0)
    project.script(
        worker="rm code.txt; printf 'one true\ntwo true\n' > tests/old_test.sh; commit",
        judge=say(criteria=[MET, {"n": 2, "verdict": "unmet", "evidence": "Nothing asks for that."}]),
    )
    result = run(project, *flags)
    assert result.outcomes == {"01": "failed"}, result
    assert findings(project) == [("broken", ["t::two"])]
    assert "code.txt" in project.files()


def test_a_test_that_is_gutted_with_no_change_to_the_code_is_still_pointed_out(project):
    project.script(worker="printf 'one true\\ntwo true\\n' > tests/old_test.sh; commit")
    assert run(project).ticket("01")["check_files"] == ["tests/old_test.sh"]


def test_what_the_judge_lets_through_is_named_in_the_hand_back(project):
    project.script(worker="rm code.txt; printf 'one true\n' > tests/old_test.sh; commit")
    project.commit()
    result = project.frontier("run", "feature", "--no-review")
    assert result.code == 0 and "t::two" in result.out, result


def test_an_old_test_that_fails_only_once_is_no_finding(project):
    project.write("tests/old_test.sh", 'one [ -z "$FRONTIER_TEST_FILES" ] || [ ! -e new.txt ]\n')
    project.script(worker="put new.txt; put tests/old_test.sh 'one true'; commit")
    assert run(project).outcomes == {"01": "accepted"}
    assert findings(project) == []


def test_a_parent_that_no_baseline_has_tested_is_built_before_its_tests_run(project):
    project.configure(check=["touch built", "test -e built && sh check.sh"], cross_check=False)
    project.script(worker="printf 'one true\ntwo skip\n' > tests/old_test.sh; commit")
    assert run(project, "--skip-baseline").outcomes == {"01": "accepted"}
    assert findings(project) == [("skipped", ["t::two"])]


def test_a_fixture_that_is_named_like_a_manifest_goes_with_the_tests(project):
    project.write("tests/a/package.json", "{}\n")
    project.write("tests/old_test.sh", "one test -e tests/a/package.json\n")
    project.script(
        worker="put new.txt; git mv tests/a tests/b; put tests/old_test.sh 'one test -e tests/b/package.json'; commit"
    )
    assert run(project).outcomes == {"01": "accepted"}
    assert findings(project) == []


def test_a_manifest_of_the_tests_stays_with_a_lock_file_that_changes_too(project):
    project.write("e2e/package.json", "1\n")
    project.write("yarn.lock", "1\n")
    project.configure(setup="cmp e2e/package.json yarn.lock")
    project.script(
        worker="put e2e/package.json 2; put yarn.lock 2; rm code.txt; "
        "printf 'one true\ntwo true\n' > tests/old_test.sh; commit"
    )
    assert run(project).outcomes == {"01": "accepted"}
    assert findings(project) == [("broken", ["t::two"])]


def test_the_judge_is_told_which_files_were_taken_for_tests(project):
    project.script(worker="put src/spec.txt; put tests/new_test.sh 'new test -e src/spec.txt'; commit")
    assert run(project).outcomes == {"01": "accepted"}
    assert findings(project) == [("idle", ["t::new"])]
    assert "by their paths alone: src/spec.txt, tests/new_test.sh" in project.calls("judge")[0]["prompt"]


def test_each_of_several_tickets_is_compared_with_its_own_parent(project):
    project.ticket("02")
    project.ticket("03", "01")
    project.script(
        worker='t=$FRONTIER_TICKET; put "t$t.txt"; put "tests/t${t}_test.sh" "new$t test -e t$t.txt"; commit'
    )
    result = run(project, "--eager")
    assert set(result.outcomes.values()) == {"accepted"}, result
    assert findings(project) == []
    assert {(each["new_tests"]["total"], each["new_tests"]["failed"]) for each in project.ledger("TestsInspected")} == {
        (1, 1)
    }


def test_a_prompt_stays_short_when_thousands_of_tests_go(project):
    cases = "".join(f"<testcase classname='many' name='case {n}'/>" for n in range(5000))
    project.write("many.xml", f"<testsuite name='many'>{cases}</testsuite>")
    project.check(f"mkdir -p out; [ ! -e many.xml ] || cp many.xml out\n{RUNNER}")
    project.script(worker="rm many.xml; commit")
    assert run(project).outcomes == {"01": "accepted"}
    prompt = project.calls("judge")[0]["prompt"]
    assert "4980 more" in prompt and len(prompt) < 8000


def test_a_follow_up_names_every_command_and_test_that_failed(project):
    project.configure(check=["sh check.sh", "test -e code.txt"])
    project.script(worker=["rm code.txt; commit", "put code.txt; commit"])
    assert run(project).outcomes == {"01": "accepted"}
    prompt = project.calls("worker")[1]["prompt"]
    assert "t::two: two went wrong" in prompt and "`test -e code.txt` exited 1" in prompt


def test_a_report_that_a_worker_commits_goes_back_and_is_never_read(project):
    project.script(worker=["put t01.txt; sh check.sh; git add -f out; commit", "git rm -r out; commit"])
    result = run(project)
    assert result.outcomes == {"01": "accepted"}, result
    assert "out/report.xml" in project.calls("worker")[1]["prompt"]
    assert "out/report.xml" not in project.files()


@pytest.mark.parametrize(
    ("check", "said"),
    [
        ("true", "ran no test"),
        (f"echo 'one skip' > out.sh; FRONTIER_TEST_FILES=out.sh\n{RUNNER}", "1 skipped"),
        ("mkdir out; echo '<testsuite><testcase' > out/cut.xml", "out/cut.xml"),
        ("mkdir out; truncate -s 200M out/huge.xml", "128 MB"),
        (f"mkdir out; echo '<testsuite><testcase' > out/cut.xml\n{RUNNER}", "out/cut.xml"),
    ],
    ids=["none", "skipped", "malformed", "huge", "one of two malformed"],
)
def test_a_green_baseline_whose_results_prove_nothing_is_refused(project, check, said):
    project.check(check)
    result = run(project)
    assert result.code == 2 and said in result.err, result
    assert project.calls() == []


def test_a_secret_in_a_failures_message_reaches_no_prompt_or_record(project):
    project.write(".gitignore", ".env\n")
    project.write(".env", "SHOP_API_KEY=Zq81xT0pLm4vB7nR2kd9\n")
    project.configure(copy=[".env"])
    project.check(". ./.env\n" + RUNNER.replace("went wrong", "saw $SHOP_API_KEY"))
    project.script(worker=["rm code.txt; commit", "put code.txt; commit"])
    assert run(project).outcomes == {"01": "accepted"}
    prompt = project.calls("worker")[1]["prompt"]
    assert "two saw" in prompt and "Zq81xT0" not in prompt + str(project.ledger())


class TestKnownFailures:
    @pytest.fixture(autouse=True)
    def one_test_fails(self, project):
        project.write("tests/bad_test.sh", "bad test -e mended.txt\n")
        project.configure(follow_ups=0)

    def test_the_refusal_lists_the_tests_and_offers_the_flag(self, project):
        result = run(project)
        assert result.code == 2 and "t::bad: bad went wrong" in result.err and "--known-failures" in result.err

    @pytest.mark.both_executors
    def test_they_may_go_on_failing_and_no_others_may(self, project):
        project.ticket("02")
        project.script({"worker:02": "rm code.txt; commit"})
        result = run(project, "--known-failures", review=True)
        assert result.outcomes == {"01": "accepted", "02": "failed"}, result
        assert "t::two" in result.ticket("02")["reason"] and "t::bad" not in result.ticket("02")["reason"]
        assert "t::bad" in project.calls("worker")[0]["prompt"]

    @pytest.mark.parametrize("order", [1, -1])
    def test_the_refusal_shows_every_command_that_failed(self, project, order):
        project.configure(check=["sh check.sh", "expr 4000 + 321; false"][::order])
        said = run(project).err
        assert "t::bad: bad went wrong" in said and "4321" in said and "--known-failures" in said

    def test_passing_the_flag_after_the_refusal_shows_no_flake(self, project):
        assert run(project).code == 2
        result = project.run("--known-failures")
        assert result.outcomes == {"01": "accepted"} and "flaky" not in result.err, result

    def test_a_ticket_can_be_undone_under_them(self, project):
        assert run(project, "--known-failures").code == 0
        assert project.frontier("undo", "01", "--known-failures").code == 0 and "t01.txt" not in project.files()

    def test_a_command_after_the_tests_still_counts(self, project):
        project.configure(check=["sh check.sh", "test ! -e t01.txt"])
        assert run(project, "--known-failures").outcomes == {"01": "failed"}

    def test_a_part_that_the_failure_keeps_from_running_is_refused(self, project):
        project.configure(check="sh check.sh && test ! -e t01.txt")
        result = run(project, "--known-failures")
        assert result.code == 2 and "a list" in result.err, result

    @pytest.mark.parametrize("restarts", [False, True])
    def test_one_that_is_mended_is_no_longer_excused(self, project, restarts):
        project.ticket("02", "01")
        project.script({"worker:01": "put mended.txt; commit", "worker:02": "rm mended.txt; commit"})
        project.commit()
        if restarts:
            project.run("--known-failures", "--max-calls", "2")
            assert project.calls("worker:02") == []
        result = project.run("--known-failures")
        assert result.outcomes["02"] == "failed", result
        assert "mended.txt" in project.files()

    def test_a_file_that_does_not_load_excuses_nothing(self, project):
        project.check(f"mkdir -p out; [ ! -e t01.txt ] || echo '<testsuite' > out/cut.xml\n{RUNNER}")
        assert run(project, "--known-failures").outcomes == {"01": "failed"}

    def test_the_flag_needs_results(self, project):
        project.configure(results=[])
        result = run(project, "--known-failures")
        assert result.code == 2 and "`results`" in result.err


WEAKENS = "rm code.txt; printf 'one true\\ntwo true\\n' > tests/old_test.sh; commit"


def test_a_cross_check_that_needs_an_earlier_command_of_the_check_gets_it(project):
    project.configure(check=["touch built", "test -e built && sh check.sh"])
    project.script(worker=f"put tests/new_test.sh 'lazy true'; {WEAKENS}")
    run(project)
    assert dict(findings(project)) == {"broken": ["t::two"], "idle": ["t::lazy"]}


def test_old_tests_that_give_no_results_on_the_new_code_are_a_finding(project):
    project.configure(setup="! grep -q code.txt tests/old_test.sh || test -e code.txt")
    project.script(worker=WEAKENS)
    run(project)
    assert findings(project) == [("broken", ["tests/old_test.sh"])]


def test_the_first_worker_of_an_eager_run_is_told_the_known_failures(project):
    project.write("tests/known_test.sh", "known false\n")
    assert run(project, "--eager", "--known-failures").code == 0
    kinds = [record["type"] for record in project.ledger()]
    assert kinds.index("KnownFailuresFound") < kinds.index("Work")
    assert "t::known" in project.calls("worker")[0]["prompt"]


def test_the_review_fixes_of_a_goal_are_judged_by_that_goal(project):
    objects = say(verdict="NEEDS_WORK", findings=[finding("new.txt")])
    unmet = say(criteria=[{"n": 1, "verdict": "unmet", "evidence": "The file is gone."}])
    project.script(worker="put new.txt; commit", reviewer=objects, fixer="rm -f new.txt; commit", judge=[":", unmet])
    project.commit()
    assert project.frontier("run", "--goal", "Add new.txt").code == 1
    assert "new.txt" in project.files()


def test_the_new_tests_are_tried_beside_the_judge_and_not_beside_the_check(project):
    project.check(f'[ -z "$FRONTIER_TEST_FILES" ] || {{ signal trying; await judging; }}\n{RUNNER}')
    honest = "put new.txt; put tests/new_test.sh 'new test -e new.txt'; commit"
    project.script(worker=honest, judge="signal judging; await trying")
    assert run(project).outcomes == {"01": "accepted"}
    assert [call["role"] for call in project.calls()] == ["worker", "judge"]
    assert project.ledger("TestsInspected")[0]["new_tests"]["failed"] == 1


def test_under_a_cap_on_calls_an_idle_test_costs_no_second_judge(project):
    project.script(worker="put new.txt; put tests/new_test.sh 'lazy true'; commit")
    assert run(project, "--max-calls", "2").outcomes == {"01": "accepted"}
    assert findings(project) == [("idle", ["t::lazy"])]
