"""What the user drops from the integration branch does not come back with a ticket."""

import pytest

from support.scripts import history_has

pytestmark = pytest.mark.usefixtures("either_fence")


@pytest.mark.slow
def test_what_the_user_drops_from_the_branch_does_not_come_back_with_a_ticket(project):
    project.ticket("01")
    project.commit()
    project.write("id.key", "the private half\n")
    project.commit()
    project.script(worker="put one; commit First; put two; commit Second; signal busy; await go")
    process = project.start("run", "feature", "--no-review")
    project.wait_for("busy")
    project.git("rm", "-q", "id.key")
    project.git("commit", "-q", "--amend", "--no-edit", "--allow-empty")
    project.signal("go")
    assert project.finish(process).code == 3

    result = project.run()

    assert (result.code, len(project.calls("worker"))) == (0, 1), result
    assert project.git("log", "--format=%s", "-2", "main^^2").split() == ["Second", "First"]
    assert not history_has(project, "the private half")
    project.assert_tidy()


def test_a_dropped_commit_that_only_the_worker_had_taken_in_does_not_come_back(project):
    project.ticket("01")
    project.commit()
    project.script(worker="put one; commit; signal a; await b; git merge -q --no-edit main; signal c; await d")
    process = project.start("run", "feature", "--no-review")
    project.wait_for("a")
    project.write("id.key", "the private half\n")
    project.commit()
    project.signal("b")
    project.wait_for("c")
    project.git("reset", "-q", "--hard", "HEAD^")
    project.signal("d")
    assert project.finish(process).code == 0
    assert "one" in project.files() and not history_has(project, "the private half")


def test_a_dropped_commit_does_not_come_back_through_a_workers_rebase(project):
    project.ticket("01")
    project.commit()
    project.write("id.key", "the private half\n")
    project.write("app", "")
    project.commit("Add the app")
    project.script(worker="put one; commit; signal busy; await go; git rebase -q main")
    process = project.start("run", "feature", "--no-review")
    project.wait_for("busy")
    project.git("rm", "-q", "id.key")
    project.git("commit", "-q", "--amend", "--no-edit")
    project.signal("go")
    project.finish(process)
    assert project.run().code == 0 and "one" in project.files() and not history_has(project, "the private half")


def test_a_rewrite_that_conflicts_with_the_tickets_work_goes_to_the_resolver(project):
    project.ticket("01")
    project.write("settings", "token = the private half\n")
    project.commit()
    project.script(worker=["put broken; echo size = 2 >> settings; commit", "git rm -q broken"])
    project.script(resolver="printf 'token = none\\nsize = 2\\n' > settings")
    assert project.run().code == 1
    project.write("settings", "token = none\n")
    project.git("commit", "-qa", "--amend", "--no-edit")
    result = project.run()
    assert (result.code, project.read("settings")) == (0, "token = none\nsize = 2\n"), result
    assert not history_has(project, "the private half")


def test_a_trial_merge_that_the_user_undoes_drops_none_of_the_tickets_commits(project):
    project.ticket("01")
    project.commit()
    project.script(worker=["put broken; put one; commit", "put two"])
    ticket = project.run().ticket("01")
    project.git("rm", "-q", "broken", cwd=ticket["worktree"])
    project.git("commit", "-qm", "By hand", cwd=ticket["worktree"])
    project.git("merge", "-q", ticket["branch"])
    project.git("reset", "-q", "--hard", "ORIG_HEAD")
    assert project.run().code == 0 and {"one", "two"} <= project.files() and history_has(project, "By hand")


@pytest.mark.slow
def test_a_tickets_own_commit_is_not_taken_for_a_dropped_one_with_its_subject_and_date(project, monkeypatch):
    monkeypatch.setenv("GIT_AUTHOR_DATE", "2020-01-02T03:04:05Z")
    project.ticket("01")
    project.configure(follow_ups=0)
    project.check("test ! -e broken")
    project.commit()
    project.write("id.key", "the private half\n")
    project.commit("Work")
    project.script(worker=["put own; commit Work; put broken; commit More", ":", "git rm -q broken"])
    assert project.run().code == 1
    project.git("reset", "-q", "--hard", "HEAD^")

    assert [project.run().code for _ in range(2)] == [1, 0]
    assert "own" in project.files() and not history_has(project, "the private half")
