"""One run over several invocations: tasks that land one at a time, reopened tickets, and what is remembered."""

import pytest

from support.project import finding, say

FIRST, SECOND, OTHER = "feature/01-part/01-part.md", "feature/01-part/02-part.md", "feature/02-part.md"


def objects(*findings):
    return say(verdict="NEEDS_WORK", findings=findings)


@pytest.fixture
def tasks(project):
    """Ticket 01 has two tasks. Ticket 02 has failed once, which keeps the run open."""
    project.ticket("01", boundary="`src/`")
    project.ticket("01/01", validation="grep -q good src/a")
    project.ticket("01/02", validation="test -f src/b")
    project.ticket("02")
    project.configure(follow_ups=0, max_wait="1s")
    project.script({"worker:01": ["put src/a good", "put src/b"], "worker:02": "exit 1"})
    project.commit()
    assert project.run(path=OTHER).code == 1
    return project


def test_clean_keeps_the_unmerged_commits_of_a_ticket_that_has_landed_before(tasks):
    tasks.script({"worker:01": ["put src/a good; put stray.txt", "rm stray.txt; put src/precious"]})
    assert tasks.run(path=FIRST).code == 0
    failed = tasks.run(path=SECOND).ticket("01")
    tasks.frontier("clean")
    assert (failed["outcome"], failed["merge"]) == ("failed", None)
    assert "src/precious" in tasks.files(failed["branch"])


def test_nobody_is_held_to_a_task_that_is_not_built_yet(tasks):
    tasks.script({"worker:02": "echo more >> src/a", "reviewer:bugs": objects(finding("src/a"))})
    tasks.script(lead=[objects(finding("src/a")), ":"], fixer=["exit 75", "echo fixed >> src/a"])
    assert tasks.run(path=FIRST, review=True).code == 3
    assert tasks.run(path=FIRST, review=True).code == 0
    assert tasks.run(path=OTHER).code == 0


def test_a_ticket_that_landed_in_two_merges_guards_the_files_of_both(tasks):
    tasks.write("feature/01-part.md", tasks.read("feature/01-part.md").replace("## Boundary\n\n`src/`", ""))
    tasks.commit()
    tasks.script({"worker:02": "put src/a bad"})
    assert [tasks.run(path=path).code for path in (FIRST, SECOND, OTHER)] == [0, 0, 1]
    assert tasks.read("src/a") == "good\n"


def test_a_ticket_that_is_released_later_gets_its_own_round_of_fixes(project):
    project.ticket("01")
    project.ticket("02", status="needs-triage")
    one, two = objects(finding("t01.txt")), objects(finding("t02.txt"))
    project.script({"reviewer:bugs": one}, lead=[one, ":"], fixer="date +%N >> fixes.txt")
    project.commit()
    assert project.run(review=True).code == 3
    project.ticket("02")
    project.script(reviewer=two)
    project.commit()
    assert (project.run(review=True).code, len(project.calls("fixer"))) == (0, 2)


def test_a_criterion_for_a_person_still_counts_when_the_run_ends_later(project):
    project.ticket("01")
    project.ticket("02", "01")
    project.configure(max_wait="1s")
    human = say(criteria=[{"n": 1, "verdict": "needs-human", "evidence": "Look at the printout."}])
    project.script({"judge:01": human, "worker:02": ["exit 75", "put t02.txt"]})
    project.commit()
    assert project.run().code == 3
    result = project.run()
    assert (result.code, result.outcomes["02"]) == (3, "accepted") and "a person must check" in result.json["reason"]


def test_a_judge_that_gave_no_report_does_not_cost_a_second_worker(project):
    project.ticket("01")
    project.script(judge=["exit 1"] * 3 + [":"])
    project.commit()
    assert ([project.run().code for _ in range(2)], len(project.calls("worker"))) == ([1, 0], 1)


def test_an_invocation_with_nothing_to_do_does_not_hide_the_run_that_did_it(project):
    project.ticket("01")
    project.commit()
    merge = project.run().ticket("01")["merge"]
    assert project.run().outcomes == {"01": "done"}
    assert project.frontier("report", "--json").ticket("01")["merge"] == merge
