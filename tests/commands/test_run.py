"""`frontier run`, end to end: order, merges, failure, and what is left behind."""

import subprocess

import pytest

from support.project import say
from support.scripts import independent_tickets


def diamond(project):
    for id, blockers in {"01": "None", "02": "None", "03": "01", "04": "02", "05": "03, 04"}.items():
        project.ticket(id, blockers)


def test_a_diamond_runs_at_the_pace_of_its_chains_and_leaves_nothing_behind(project):
    diamond(project)
    project.script(
        {
            "worker:02": "await 03-started; put t02.txt; commit",
            "worker:03": "signal 03-started; put t03.txt; commit",
            "worker:05": "test -f t03.txt; test -f t04.txt; put t05.txt; commit",
        }
    )
    project.commit()

    result = project.run(review=True)

    assert result.code == 0, result
    assert set(result.outcomes.values()) == {"accepted"}
    assert result.json["review"]["verdict"] == "SHIP"
    assert sorted(project.merges()) == [f"Merge ticket 0{n}: Part 0{n}" for n in range(1, 6)]
    for ticket in result.json["tickets"]:
        assert project.git("rev-parse", f"{ticket['merge']}^2") == ticket["head"]
        assert project.git("log", "-1", "--format=%s", ticket["head"]) == f"Work on {ticket['id']}"
        trailer = project.git("log", "-1", "--format=%(trailers:key=Frontier-Ticket,valueonly)", ticket["merge"])
        assert trailer == f"feature/{ticket['id']}"
    assert "**Status:** done" in project.read("feature/05-part.md")
    assert "- [x] Thing 1" in project.read("feature/05-part.md")
    project.assert_tidy()

    calls, tip = len(project.calls()), project.git("rev-parse", "HEAD")
    again = project.run(review=True)
    assert again.code == 0, again
    assert set(again.outcomes.values()) == {"done"}
    assert (len(project.calls()), project.git("rev-parse", "HEAD")) == (calls, tip)


def test_green_alone_and_red_together_lands_one_and_keeps_the_other(project, tmp_path):
    project.write("lib.sh", "greet() { echo hi; }\n")
    project.check('. ./lib.sh; for caller in use-*.sh; do [ ! -e "$caller" ] || . "./$caller"; done')
    project.ticket("01")
    project.ticket("02")
    project.script(
        {
            "worker:01": "await 02-started; put lib.sh 'hello() { echo hi; }'; commit",
            "worker:02": ["signal 02-started; put use-2.sh greet; sh check.sh; commit; await_landed 01", ":"],
        }
    )
    project.commit()

    result = project.run()

    assert (result.code, result.outcomes) == (1, {"01": "accepted", "02": "failed"}), result
    for commit in project.git("rev-list", "--first-parent", "main").split():
        project.git("worktree", "add", "-q", "--detach", str(tmp_path / commit), commit)
        assert subprocess.run(["sh", "check.sh"], cwd=tmp_path / commit).returncode == 0
    failed = result.ticket("02")
    assert "sh check.sh" in failed["reason"]
    cleaned = project.frontier("clean")
    assert f"Kept {failed['worktree']} and {failed['branch']}: it has commits that are not merged" in cleaned.out
    assert "use-2.sh" in project.files(failed["branch"])
    assert (project.worktrees / "02-part/use-2.sh").exists()


def test_a_failure_stops_new_tickets_and_blocks_its_dependents(project):
    project.ticket("01")
    project.ticket("02", "01")
    project.ticket("03")
    project.script({"worker:01": "put a.txt; commit; put b.txt; commit; exit 1"})
    project.configure(follow_ups=0)
    project.commit()

    result = project.run("-j1", review=True)

    assert (result.code, result.outcomes) == (1, {"01": "failed", "02": "blocked", "03": "waiting"}), result
    assert [call["who"] for call in project.calls()] == ["worker:01"]
    assert {"a.txt", "b.txt"} <= project.files(result.ticket("01")["branch"])
    assert result.ticket("01")["head"] == project.git("rev-parse", result.ticket("01")["branch"])
    assert project.run("-j1", "--keep-going").outcomes == {"01": "failed", "02": "blocked", "03": "accepted"}

    project.script({"worker:01": "test -f b.txt; test -f t03.txt"})
    assert project.run().outcomes == {"01": "accepted", "02": "accepted", "03": "done"}
    project.assert_tidy()


def test_needs_triage_fails_the_ticket_and_holds_it_for_later_runs(project):
    path = project.ticket("01")
    project.script(worker="put half.txt; " + say(status="needs-triage", summary="Which currency?"))
    project.commit()

    result = project.run()

    assert (result.code, result.outcomes) == (1, {"01": "failed"}), result
    assert "Which currency?" in result.ticket("01")["reason"]
    assert "needs-triage" in project.git("show", f"main:{path}")
    assert "Which currency?" in project.git("log", "-1", "--format=%b", "main")
    assert "half.txt" in project.files(result.ticket("01")["branch"]) - project.files()
    again = project.run()
    assert (again.code, again.outcomes, len(project.calls())) == (3, {"01": "waiting"}, 1)


@pytest.mark.local_only(reason="siblings are not sent to a cluster")
def test_a_ticket_may_add_a_dependency_on_a_sibling(project):
    independent_tickets(project, 1)
    (project.root.parent / "shared").mkdir()
    project.check("[ ! -e package.json ] || test -d ../shared/")
    project.script(worker="""put package.json '{"dependencies": {"shared": "file:../shared"}}'""")
    project.commit()
    assert project.run().code == 0
    project.assert_tidy()


@pytest.mark.slow
@pytest.mark.parametrize("branch", ["frontier", "frontier/feature"])
def test_the_integration_branch_may_have_a_name_that_workers_branches_would_lie_under(project, branch):
    project.ticket("01")
    project.commit()
    assert project.run("--branch", branch).code == 0
