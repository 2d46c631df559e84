"""`frontier revise` with a plain remote: merges, and feedback from a file."""

import subprocess
import sys

import pytest

from support.chaos import strike
from support.project import say
from support.scripts import steer
from support.second_day import LINES, SecondDay, answers, rulings
from support.shell_tests import RUNNER


@pytest.fixture
def day(project):
    return SecondDay(project)


def test_with_nothing_new_it_calls_no_agent_and_begins_no_run(day, project):
    day.build()
    result = day.revise()
    assert (result.code, day.new_roles()) == (0, []) and "Nothing is new on cart" in result.out, result
    assert len(list(project.root.glob(".git/frontier/runs/*"))) == 1


def test_a_clean_merge_of_the_base_is_one_merge_commit_and_keeps_the_verdict_at_no_cost(day, project):
    before = day.build().tip()
    theirs = day.colleague_pushes("main", {"shared.txt": LINES.replace("line 18", "theirs")})
    result = day.revise()
    assert (result.code, day.new_roles()) == (0, []), result
    assert project.git("log", "-1", "--format=%P %s", "cart") == f"{before} {theirs} Merge origin/main into cart"
    assert day.is_verified()
    assert project.git("rev-parse", "main") != theirs and project.git("ls-remote", "origin", "cart") == ""
    project.assert_tidy()


def test_the_base_branchs_edits_to_tickets_and_settings_come_in_whole(day, project):
    day.build()
    settings = "# Theirs.\n" + project.read("frontier.toml")
    ticket = project.read("feature/01-part.md").replace("Build it.", "Build it well.")
    day.colleague_pushes(
        "main", {"frontier.toml": settings, "feature/01-part.md": ticket, "feature/03-more.md": "# 03: More\n"}
    )
    assert day.revise().code == 0
    assert "# Theirs." in day.show("frontier.toml") and day.show("feature/03-more.md") == "# 03: More"
    assert "Build it well." in day.show("feature/01-part.md") and "**Status:** done" in day.show("feature/01-part.md")


def test_a_conflict_goes_to_the_resolver_and_its_resolution_is_reviewed(day):
    day.build().colleague_pushes("main", {"shared.txt": LINES.replace("line 1\n", "theirs\n"), "other.txt": "Other.\n"})
    result = day.revise()
    resolver, judge, reviewer = day.new_calls()
    assert (result.code, resolver["role"], judge["role"]) == (0, "resolver", "judge"), result
    assert "ours\ntheirs\n" in day.show("shared.txt") and day.is_verified()
    assert "+ours" in reviewer["prompt"] and "other.txt" not in reviewer["prompt"]


def test_a_merge_that_is_red_only_in_combination_is_mended_by_the_fix_worker(day, project):
    project.check("[ ! -e other.txt ] || [ ! -e t02.txt ] || [ -e both.txt ]")
    project.script(fixer="put both.txt; commit")
    day.build().colleague_pushes("main", {"other.txt": "Other.\n"})
    result = day.revise()
    assert (result.code, day.new_roles()) == (0, ["fixer", "judge", "reviewer"]), result
    assert project.files("cart") >= {"other.txt", "both.txt"}


def test_a_base_that_is_red_by_itself_is_waited_for_and_feedback_goes_on(day, project):
    project.check("! grep -q bad other.txt")
    day.build().colleague_pushes("main", {"other.txt": "bad\n"})
    result = day.revise(items=["Rename it"])
    assert (result.code, day.new_roles()) == (3, ["fixer", "judge", "reviewer"]) and "red by itself" in result.out, (
        result
    )
    day.colleague_pushes("main", {"other.txt": "good\n"})
    result = day.revise(items=["Rename it"])
    assert (result.code, day.new_roles(), day.show("other.txt")) == (0, [], "good"), result
    assert project.ledger("Ended")[-1]["complete"]


def test_a_resolution_that_drops_a_tickets_work_does_not_land(day, project):
    dropped = say(status="done", summary="Done.", deviations=["shared.txt: I took main's."])
    project.script(resolver=f"git checkout --theirs shared.txt; commit; {dropped}")
    day.build().colleague_pushes("main", {"shared.txt": LINES.replace("line 1\n", "theirs\n")})
    project.script(
        judge=f"grep -q ours shared.txt || {rulings('met', 'unmet')}", fixer="echo ours >> shared.txt; commit"
    )
    result = day.revise()
    assert (result.code, day.new_roles()[:4]) == (0, ["resolver", "judge", "fixer", "judge"]), result
    assert "ours" in day.show("shared.txt")


def test_a_resolution_that_drops_the_bases_side_is_judged_too(day, project):
    dropped = say(status="done", summary="Done.", deviations=["shared.txt: I kept ours."])
    project.script(resolver=f"git checkout --ours shared.txt; commit; {dropped}")
    day.build().colleague_pushes("main", {"shared.txt": LINES.replace("line 1\n", "theirs\n"), "check.sh": "true\n"})
    project.script(judge=f"grep -q theirs shared.txt || {rulings('unmet', 'met')}", fixer="echo theirs >> shared.txt")
    assert day.revise().code == 0
    resolver, judge, fixer, *_ = day.new_calls()
    assert "Thing 1 of 01 works" in resolver["prompt"] and "Thing 1 of 01 works" in judge["prompt"]
    assert fixer["role"] == "fixer" and "theirs" in day.show("shared.txt")
    assert not any(record["checks"] for record in project.ledger("ChangeMeasured"))  # check.sh is the base's change


def test_a_red_base_is_waited_for_even_with_no_baseline(day, project):
    project.check("[ ! -e bad.txt ]")
    day.build().colleague_pushes("main", {"bad.txt": "bad"})
    assert (day.revise("--skip-baseline").code, day.new_roles()) == (3, [])


def test_a_merge_that_waits_goes_on_to_the_newer_commit_and_keeps_its_resolution(day, project):
    project.check("[ ! -e bad.txt ] || grep -q mended bad.txt")
    day.build().colleague_pushes("main", {"shared.txt": LINES.replace("line 1\n", "theirs\n"), "bad.txt": "bad"})
    assert (day.revise().code, day.new_roles()) == (3, ["resolver"])
    day.colleague_pushes("main", {"bad.txt": "mended"})
    result = day.revise()
    assert (result.code, day.new_roles(), day.show("bad.txt")) == (0, ["judge", "reviewer"], "mended"), result
    project.assert_tidy()


@pytest.fixture
def tested_day(day, project):
    project.check(RUNNER)
    project.write("tests/old_test.sh", "one true\ntwo true\n")
    project.configure(results=["out/*.xml"])
    return day


def findings(project):
    return {each["kind"]: each["tests"] for record in project.ledger("TestsInspected") for each in record["findings"]}


def test_what_the_base_did_to_the_tests_is_no_finding(tested_day, project):
    tested_day.build().colleague_pushes("main", {"tests/old_test.sh": "one skip\nlazy true\n"})
    assert (tested_day.revise().code, tested_day.new_roles(), findings(project)) == (0, [], {})


@pytest.mark.parametrize(
    ("line", "kind"), [("theirs skip", "skipped"), ("", "gone"), ("theirs true", "broken")], ids=lambda text: text[-7:]
)
def test_what_a_merges_fix_worker_does_to_the_bases_new_test_is_a_finding(tested_day, project, line, kind):
    project.script(fixer=f"put tests/new_test.sh '{line}'; commit" if line else "git rm -q tests/new_test.sh; commit")
    tested_day.build().colleague_pushes(
        "main", {"tests/new_test.sh": "theirs test ! -e t02.txt\n", "other.txt": "Other.\n"}
    )
    if kind == "broken":
        project.script(fixer=f"put tests/new_test.sh '{line}'; put code.txt; commit")
    tested_day.revise()
    assert findings(project) == {kind: ["t::theirs"]}
    assert "t::theirs" in project.calls("judge")[-1]["prompt"]


def test_with_known_failures_a_test_that_begins_to_fail_on_the_base_becomes_one(tested_day, project):
    project.configure(known_failures=True)
    tested_day.build().colleague_pushes("main", {"tests/new_test.sh": "theirs false\n"})
    assert (tested_day.revise().code, tested_day.new_roles()) == (0, [])
    assert tested_day.revise(items=["Rename it"]).code == 0
    assert {"tests/new_test.sh", "fix.txt"} <= project.files("cart")


def test_a_merges_fix_worker_and_judge_are_told_of_the_failures_that_it_inherits(tested_day, project):
    project.configure(known_failures=True)
    tests = "theirs false\nboth [ ! -e t02.txt ] || [ -e fix.txt ]\n"
    tested_day.build().colleague_pushes("main", {"tests/new_test.sh": tests})
    assert tested_day.revise().code == 0
    fixer, judge, _ = tested_day.new_calls()
    assert "- t::theirs" in fixer["prompt"] and "- t::theirs" in judge["prompt"]


def test_a_known_failure_that_the_branch_has_mended_is_not_inherited_again(tested_day, project):
    project.configure(known_failures=True)
    project.write("tests/known_test.sh", "known [ -e t02.txt ] && { [ ! -e other.txt ] || [ -e fix.txt ]; }\n")
    tested_day.build().colleague_pushes("main", {"other.txt": "Other.\n"})
    result = tested_day.revise()
    assert (result.code, tested_day.new_roles()[0]) == (0, "fixer"), result


def test_what_others_pushed_to_the_branch_is_taken_in_as_it_is_and_reviewed(day, project):
    day.build()
    project.git("push", "-q", "origin", "cart")
    theirs = day.colleague_pushes("cart", {"polish.txt": "Polish.\n"})
    assert (day.revise().code, day.tip(), day.new_roles()) == (0, theirs, ["reviewer"])
    assert day.is_verified()


def test_commits_that_the_user_has_rebased_away_are_not_merged_back(day, project):
    day.build()
    project.git("push", "-q", "origin", "cart")
    project.git("switch", "-q", "cart")
    project.git("commit", "-q", "--amend", "-m", "Reworded")
    result = day.revise()
    assert result.code == 2 and "--force-with-lease" in result.err


def test_one_worker_gets_every_item_with_the_spec_and_each_is_paid_for_once(day):
    day.build()
    result = day.revise(items=["Rename the total", "Test an empty cart"])
    fixer, judge, _ = day.new_calls()
    assert result.code == 0 and day.is_verified(), result
    assert all(text in fixer["prompt"] for text in ("Rename the total", "Test an empty cart", "keep a cart for later"))
    assert "2. What is asked for in item 2 (Test an empty cart)" in judge["prompt"]
    assert (day.revise(items=["Rename  the total", "Test an empty cart"]).code, day.new_roles()) == (0, [])
    assert day.revise(items=["Rename the sum", "Test an empty cart"]).code == 0
    prompt = day.new_calls()[0]["prompt"]
    assert "Rename the sum" in prompt and "Test an empty cart" not in prompt


def test_the_judge_rules_on_an_answer_and_a_revision_may_need_no_change(day, project):
    project.script(fixer=answers(n1="It is rounded in `total`."))
    before = day.build().tip()
    result = day.revise(items=["Why is this not rounded?"])
    _, judge = day.new_calls()
    assert (result.code, day.tip()) == (0, before) and "is true: It is rounded in `total`." in judge["prompt"], result


@pytest.mark.parametrize("fault", ["red", "unmet"])
def test_a_revision_that_fails_does_not_land_and_is_not_paid_for_again_until_it_is_retried(day, project, fault):
    project.configure(follow_ups=0)
    project.check("! grep -q bad fix.txt")
    project.script(fixer=[f"put fix.txt {'bad' if fault == 'red' else 'half'}; commit", "put fix.txt good; commit"])
    project.script({"judge:": f"grep -q good fix.txt || {rulings('unmet')}"})
    before = day.build().tip()
    assert (day.revise(items=["Rename it"]).code, day.tip()) == (1, before)
    day.new_calls()
    again = day.revise(items=["Rename it"])
    assert day.new_roles() == [] and "retry --run 2 revision-1" in again.out, again
    steer(project, "retry", "--run", "2", "revision-1")
    assert (day.revise(items=["Rename it"]).code, day.show("fix.txt")) == (0, "good")


def test_an_item_that_contradicts_a_decision_becomes_a_question(day, project):
    asks = say(status="question", summary="1000 or 1024?")
    project.script({"worker:02": [asks, "put t02.txt; commit"], "fixer": [asks, answers(n1="It stays 1024.")]})
    project.commit()
    project.run("--branch", "cart")
    steer(project, "tell", "02", "A KB is 1024 bytes.")
    day.build()
    assert day.revise(items=["A KB should be 1000 bytes"]).code == 3
    assert "A KB is 1024 bytes." in day.new_calls()[0]["prompt"]
    assert (day.revise(items=["A KB should be 1000 bytes"]).code, day.new_roles()) == (3, [])
    steer(project, "tell", "revision-1", "Keep 1024.")
    assert (day.revise().code, day.new_roles()) == (0, ["fixer", "judge"])


def test_it_stops_at_a_cap_on_calls_and_carries_on(day):
    day.build()
    codes = [day.revise("--max-calls", "1", items=["Rename it"]).code for _ in range(3)]
    assert (codes, day.new_roles()) == ([3, 3, 0], ["fixer", "judge", "reviewer"])


@pytest.mark.slow
@pytest.mark.parametrize("line", range(3, 100, 6))
def test_after_a_kill_the_same_command_carries_on_and_pays_for_no_finished_call_again(day, project, line):
    theirs = day.build().colleague_pushes("main", {"shared.txt": LINES.replace("line 1\n", "theirs\n")})
    (project.stage / "notes.md").write_text("- Rename it\n")
    command = ("revise", "--from", str(project.stage / "notes.md"))
    strike(project, "SIGKILL", "after", line, command=command)
    result = project.frontier(*command)
    assert result.code == 0 and day.is_verified(), result
    assert len(project.ledger("AgentReplied")) == 5 and "ours\ntheirs\n" in day.show("shared.txt")
    assert project.merges("cart")[3:] == ["Merge ticket revision-1: Act on 1 item of feedback"]
    assert project.git("rev-parse", "cart^^2") == theirs
    project.assert_tidy()


def test_it_works_on_a_branch_that_frontier_did_not_build_and_with_no_remote(project):
    day = SecondDay(project)
    project.commit()
    project.git("switch", "-qc", "cart")
    project.write("mine.txt", "Mine.\n")
    project.commit()
    project.git("switch", "-q", "main")
    project.write("other.txt", "Other.\n")
    project.commit()
    project.git("switch", "-q", "cart")
    result = day.revise(items=["Rename it"])
    assert (result.code, [call["role"] for call in project.calls()]) == (0, ["fixer", "judge", "reviewer"]), result
    assert {"mine.txt", "other.txt", "fix.txt"} <= project.files("cart")
    assert "other.txt" not in project.calls("reviewer")[0]["prompt"]
    project.assert_tidy()


def test_in_a_fresh_clone_it_finds_the_feature_by_its_merges(day, project):
    day.build()
    (project.root / ".git/frontier").rename(project.stage / "gone")
    assert day.revise("--branch", "cart", items=["Rename it"]).code == 0
    assert "keep a cart for later" in day.new_calls()[0]["prompt"]


def test_the_branch_is_never_guessed_among_several(day, project):
    day.build()
    assert project.frontier("run", "--goal", "More", "--branch", "more", "--no-review").code == 0
    result = day.revise()
    assert result.code == 2 and "frontier revise --branch cart" in result.err and "--branch more" in result.err
    assert day.revise("feature").code == 0


def test_no_job_gets_a_forges_token(day, project, monkeypatch):
    project.check('env >> "$STAGE/seen"')
    project.script(fixer='env >> "$STAGE/seen"; put fix.txt; commit')
    day.build()
    for name in "GH_TOKEN", "GITHUB_TOKEN", "GITLAB_TOKEN":
        monkeypatch.setenv(name, "the-forges-token")
    assert day.revise(items=["Rename it"]).code == 0
    assert "the-forges-token" not in (project.stage / "seen").read_text()


def test_a_failed_revision_counts_until_it_is_retried(day, project):
    project.configure(follow_ups=0)
    project.check("! grep -q bad fix.txt")
    project.script(fixer=["put fix.txt bad; commit", "put more.txt; commit"])
    day.build()
    assert [day.revise(items=items).code for items in (["One"], ["One"], ["One", "Two"])] == [1, 1, 1]
    assert day.new_roles() == ["fixer", "fixer", "judge", "reviewer"] and "more.txt" in project.files("cart")
    assert "frontier retry --run 2 revision-1" in project.frontier("status").out


def test_a_failed_merge_is_not_paid_for_at_each_new_commit_and_ends_once_it_is_made_by_hand(day, project):
    project.configure(follow_ups=0)
    project.script(resolver="exit 0")
    day.build().colleague_pushes("main", {"shared.txt": LINES.replace("line 1\n", "theirs\n")})
    assert day.revise().code == 1 and day.new_roles()
    day.colleague_pushes("main", {"other.txt": "Other.\n"})
    assert (day.revise().code, day.new_roles()) == (1, [])
    project.git("switch", "-q", "cart")
    project.git("merge", "-Xours", "--no-edit", "origin/main")
    assert [day.revise().code for _ in range(2)] == [0, 0]
    assert "failed" not in project.frontier("status").out


def test_commits_that_a_colleague_has_taken_off_the_branch_do_not_come_back(day, project):
    day.build()
    project.git("push", "-q", "origin", "cart")
    day.colleague_pushes("cart", {"oops.txt": "Oops.\n"})
    assert day.revise().code == 0
    project.git("push", "-qf", "origin", "HEAD~:cart", cwd=day.clone)
    refused = day.revise()
    assert refused.code == 2 and "Somebody has rewritten origin/cart" in refused.err
    project.git(*refused.err.split("without them: git ")[1].split())
    assert day.revise().code == 0 and "oops.txt" not in project.files("cart")


def test_after_a_rebase_a_colleagues_later_commit_is_not_forced_away(day, project):
    day.build()
    project.git("push", "-q", "origin", "cart")
    project.git("switch", "-q", "cart")
    project.git("commit", "-q", "--amend", "-m", "Reworded")
    theirs = day.colleague_pushes("cart", {"other.txt": "Other.\n"})
    refused = day.revise()
    assert refused.code == 2 and f"first cherry-pick {theirs[:12]}." in refused.err


def test_a_branch_that_is_also_the_base_of_another_is_not_guessed_at(project):
    project.commit()
    project.git("switch", "-qc", "mine")
    assert project.frontier("run", "--goal", "Side job", "--branch", "side").code == 0
    refused = project.frontier("revise")
    assert refused.code == 2 and "--branch mine" in refused.err and "--branch side" in refused.err


def test_known_failures_are_remembered_from_the_features_run(tested_day, project):
    project.write("tests/known_test.sh", "known false\n")
    tested_day.build("--known-failures")
    for item in "Rename it", "Round it":
        result = tested_day.revise(items=[item])
        assert result.code == 0 and "fixer" in tested_day.new_roles(), result


def test_the_engine_is_not_loaded_to_find_that_all_has_been_dealt_with(day, project):
    assert day.build().revise(items=["Rename it"]).code == 0
    command = [sys.executable, "-X", "importtime", "-m", "frontier", "revise", "--from", "-"]
    done = subprocess.run(command, input="- Rename it\n", cwd=project.root, capture_output=True, text=True)
    assert "Nothing is new on cart" in done.stdout and "frontier.engine.loop" not in done.stderr
    assert day.revise("no-such-feature").code == 2
