"""The review of the whole run, and its one fix worker."""

import pytest

from support.project import finding, say
from support.scripts import BUILDS, OBJECTS_TO_01

A, B, OUTSIDE = (
    finding("a/x.txt", "A is wrong."),
    finding("./b/x.txt", "B is wrong."),
    finding("c/x.txt", "C is wrong."),
)


def objects(*findings, verdict="NEEDS_WORK"):
    return say(verdict=verdict, findings=findings)


@pytest.fixture
def two(project):
    project.ticket("01", boundary="`a/`", validation="test -s a/x.txt")
    project.ticket("02", boundary="`b/`")
    project.script({"worker:01": "put a/x.txt", "worker:02": "put b/x.txt"})
    project.script(fixer="put a/x.txt fixed; put b/x.txt fixed; commit 'Fix both'")
    project.commit()
    return project


def fates(result):
    return {found["file"]: found["fixed"] for found in result.json["review"]["findings"]}


def test_findings_in_two_tickets_go_to_one_fix_worker_and_one_outside_is_reported(two):
    two.script({"reviewer:bugs": objects(A, OUTSIDE), "reviewer:spec": objects(B)})
    two.script(lead=[objects(A, B, OUTSIDE), ":"])

    result = two.run(review=True)

    (fixer,) = two.calls("fixer")
    assert "A is wrong" in fixer["prompt"] and "B is wrong" in fixer["prompt"] and "C is wrong" not in fixer["prompt"]
    assert fates(result) == {"a/x.txt": True, "b/x.txt": True, "c/x.txt": False}
    assert (result.code, result.json["review"]["verdict"]) == (1, "NEEDS_WORK"), result
    assert two.merges()[-1] == "Merge review fixes" and two.read("a/x.txt") == "fixed\n"
    assert [len(two.calls(who)) for who in ("reviewer", "lead", "judge:01", "judge:02", "judge:")] == [4, 2, 1, 1, 1]
    assert all(f"Thing 1 of {id}" in two.calls("judge:")[0]["prompt"] for id in ("01", "02"))
    assert list(result.outcomes) == ["01", "02"]
    two.assert_tidy()

    calls = len(two.calls())
    assert (two.run(review=True).code, len(two.calls())) == (1, calls)


def test_lenses_run_side_by_side_see_the_whole_change_and_cannot_alter_it(two):
    meet = "signal $FRONTIER_SLOT; for slot in 5 6 7 8; do await $slot; done"
    two.script(reviewer=f"{meet}; put planted.txt; commit")
    result = two.run(review=True)
    assert (result.code, result.json["review"]["verdict"]) == (0, "SHIP"), result
    assert all(
        "+++ b/a/x.txt" in call["prompt"] and "+++ b/b/x.txt" in call["prompt"] for call in two.calls("reviewer")
    )
    assert "+++ b/feature" not in two.calls("reviewer")[0]["prompt"]
    assert not two.calls("lead") and "planted.txt" not in two.files()


@pytest.mark.local_only("its agent looks beside the ledger")
def test_a_large_diff_comes_as_a_file(two):
    two.script({"worker:01": "mkdir a; seq 1 50000 > a/x.txt"})
    two.script(reviewer='grep -q "^+49999" "$STAGE/users-git"/frontier/runs/*/scratch/$FRONTIER_SLOT/*')
    assert two.run(review=True).code == 0
    prompt = two.calls("reviewer")[0]["prompt"]
    assert "change.diff" in prompt and "50000 +" in prompt and "+49999" not in prompt


def test_a_limit_notice_is_no_verdict_and_a_rerun_asks_only_that_lens(two):
    two.script({"reviewer:spec": ["echo 'You have hit your limit'; exit 0"] * 3 + [":"]})

    result = two.run(review=True)

    assert (result.code, result.json["review"]["verdict"]) == (1, None), result
    assert "spec" in result.json["reason"]
    assert len(two.calls("reviewer")) == 3 + 3
    assert two.run(review=True).code == 0
    assert len(two.calls("reviewer")) == 3 + 4


def test_the_other_lenses_count_when_one_is_void(two):
    two.script({"reviewer:spec": "exit 1", "reviewer:bugs": [objects(A), ":"], "lead": [objects(A), ":"]})
    result = two.run(review=True)
    assert (result.code, fates(result), len(two.calls("fixer"))) == (1, {"a/x.txt": True}, 1), result


def test_a_fix_that_breaks_a_tickets_validation_does_not_land_and_the_finding_persists(two):
    two.script(reviewer=objects(A), lead=[objects(A), ":"], fixer=[": > a/x.txt"] * 3 + ["put a/x.txt fixed"])

    result = two.run(review=True)

    assert (result.code, fates(result), len(two.merges())) == (1, {"a/x.txt": False}, 2), result
    again = two.run(review=True)
    assert (again.code, fates(again), len(two.calls("reviewer"))) == (0, {"a/x.txt": True}, 4), again


def test_a_major_rethink_goes_to_the_user_unfixed_and_a_commit_gets_a_new_review(two):
    two.script({"reviewer:bugs": [objects(A, verdict="MAJOR_RETHINK"), ":"]})
    two.script(lead=[objects(A, verdict="MAJOR_RETHINK"), ":"])
    assert [two.run(review=True).code for _ in range(2)] == [3, 3]
    assert not two.calls("fixer")

    two.write("a/x.txt", "rethought\n")
    two.commit()
    result = two.run(review=True)
    assert (result.code, fates(result)) == (0, {"a/x.txt": True}), result
    assert "+++ b/b/x.txt" in two.calls("reviewer")[-1]["prompt"]
    assert "A is wrong" in two.calls("lead")[-1]["prompt"]


def test_the_review_covers_tickets_that_landed_before_a_failure(two):
    two.configure(follow_ups=0)
    two.script({"worker:02": ["await_landed 01; exit 1", "put b/x.txt"]})
    assert two.run(review=True).code == 1 and not two.calls("reviewer")
    assert two.run(review=True).code == 0
    assert "+++ b/a/x.txt" in two.calls("reviewer")[0]["prompt"]


def test_a_confirmation_that_was_void_is_asked_for_again(two):
    two.script(reviewer=objects(A), lead=[objects(A), *["exit 1"] * 3, ":"])
    assert two.run(review=True).code == 1
    result = two.run(review=True)
    assert (result.code, fates(result), result.json["review"]["round"]) == (0, {"a/x.txt": True}, 2), result
    assert [len(two.calls(role)) for role in ("reviewer", "fixer")] == [4, 1]


def test_findings_that_no_lead_has_seen_are_kept_until_one_has(two):
    two.script(reviewer=objects(A), lead=[*["exit 1"] * 3, ":"])
    result = two.run(review=True)
    assert (result.code, fates(result), two.calls("fixer")) == (1, {"a/x.txt": False}, []), result
    again = two.run(review=True)
    assert (again.code, fates(again), len(two.calls("reviewer"))) == (0, {}, 4), again


def test_a_blocker_in_a_ticket_is_cleared_by_editing_the_ticket(two):
    path = "feature/01-part.md"
    two.script({"reviewer:spec": [objects(finding(path)), ":"]}, lead=[objects(finding(path)), ":"])
    assert [two.run(review=True).code for _ in range(2)] == [1, 1]
    two.write(path, two.read(path).replace("Build it.", "Use euros."))
    two.commit()
    assert (two.run(review=True).code, two.calls("fixer")) == (0, [])


def test_a_password_that_is_a_common_word_garbles_no_finding(two):
    two.configure(copy=[".env"])
    two.write(".git/info/exclude", ".env\n")
    two.write(".env", "DB_PASSWORD=postgres\n")
    two.script(reviewer=objects(finding("a/postgres.py")), lead=[objects(finding("a/postgres.py")), ":"])
    assert fates(two.run(review=True)) == {"a/postgres.py": True}


def test_a_ship_with_no_ruling_does_not_fix_a_blocker(two):
    two.configure(review={"lenses": ["bugs"]}, judge=False)
    two.script(reviewer=objects(A), lead=[objects(A), say(verdict="SHIP")])
    result = two.run(review=True)
    assert (result.code, fates(result)) == (1, {"a/x.txt": False}), result


def test_the_reviewers_hear_what_workers_declare(project):
    project.ticket("01")
    project.script(worker=f"{BUILDS}; " + say(status="done", deviations=["Used floats."], dependencies=["leftpad"]))
    project.commit()
    assert project.run(review=True).code == 0
    assert all("Used floats." in call["prompt"] and "leftpad" in call["prompt"] for call in project.calls("reviewer"))


@pytest.mark.slow
def test_a_verdict_does_not_outlast_an_edit_under_a_heading_that_only_resembles_comments(project):
    path = project.ticket("01")
    project.write(path, project.read(path) + "\n## Comments API\n\nIt returns 200.\n")
    project.script({"reviewer:bugs": OBJECTS_TO_01}, lead=OBJECTS_TO_01)
    project.configure(review={"fix_rounds": 0})
    project.commit()
    assert project.run(review=True).code == 1
    project.write(path, project.read(path).replace("200", "404"))
    project.commit()
    project.run(review=True)
    assert len(project.calls("reviewer:bugs")) == 2


@pytest.mark.slow
@pytest.mark.parametrize("heading", ["## Comments:", "## Comentarios"])
def test_running_again_does_not_turn_a_verdict_into_a_pass(project, heading):
    project.write(".gitignore", "feature/\n")
    project.configure(review={"fix_rounds": 0})
    path = project.ticket("01")
    project.write(path, project.read(path) + f"\n{heading}\n\n- Hello.\n")
    project.script({"reviewer:bugs": [OBJECTS_TO_01, ":"]}, lead=[OBJECTS_TO_01, ":"])
    project.commit()
    first = project.run(review=True)
    assert first.code == 1, first
    calls = len(project.calls())
    assert (project.run(review=True).code, len(project.calls())) == (1, calls)
