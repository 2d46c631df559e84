"""A later job continues the run. These run the steps of action.yml and the GitLab example, against a local remote."""

import shutil

import pytest

from support.ci import (
    BRANCH,
    JOB_TOKEN,
    RETAINED,
    TOKEN,
    GitHub,
    GitLab,
    pull_body,
    pull_branches,
)
from support.clock import DEADLINE, with_a_clock
from support.project import finding, say


@pytest.mark.parametrize("kind", [GitHub, GitLab])
@pytest.mark.slow
def test_a_later_job_continues_and_open_findings_stay_open(project, serve, kind):
    project.ticket("01")
    project.ticket("02", "01")
    spy = 'env > "$STAGE/seen"; git config --list >> "$STAGE/seen"; cat ~/.git-credentials >> "$STAGE/seen" || :'
    objects = say(verdict="NEEDS_WORK", findings=[finding("half.txt", "It is only half.")])
    project.script({"worker:02": [f"{spy}; put half.txt; commit; exit 1", "test -f half.txt"]})
    project.script(reviewer=[objects, ":"], lead=[objects, ":"])  # asked again, they would let it pass
    ci = serve(kind)
    main = ci.git("rev-parse", "main")

    first = ci.run()

    assert first.code == 1, first
    assert ci.git("branch", "--format=%(refname:short)").split() == [BRANCH, RETAINED, "main"]
    assert "Merge ticket 01" in ci.git("log", BRANCH)
    assert all((first.artifacts / name).stat().st_size for name in ("report.html", "junit.xml"))
    assert pull_body(ci) == (first.artifacts / "summary.md").read_text().rstrip() + "\n"
    assert pull_branches(ci) == (BRANCH, "main")
    field = "body" if "body" in ci.pulls[0] else "description"
    ci.pulls[0][field] += "\n\nDeploy this on a weekday."
    seen = (project.stage / "seen").read_text() + first.log
    assert "FRONTIER_SLOT" in seen and TOKEN not in seen and JOB_TOKEN not in seen
    assert TOKEN not in (ci.checkout / ".git/config").read_text()
    assert not (ci.machine / "home/.git-credentials").exists()
    assert kind is GitLab or first.outputs == {"exit-code": "1", "branch": BRANCH, "pull-request": "pull/7"}

    second = ci.run()

    assert second.code == 1, second
    assert {"t01.txt", "half.txt"} <= set(ci.git("ls-tree", "--name-only", BRANCH).split())
    assert len(project.calls("worker:01")) == 1
    assert "t01.txt" in project.calls("reviewer")[0]["prompt"]  # the first job's work is reviewed too
    assert "It is only half" in pull_body(ci)

    assert (ci.run().code, len(project.calls("reviewer"))) == (1, 1)
    if kind is GitHub:
        shutil.rmtree(ci.cache)
        project.script(reviewer=objects, lead=objects)
        evicted = ci.run()
        assert (evicted.code, len(project.calls("reviewer")) > 1) == (1, True), evicted
    assert "It is only half" in pull_body(ci)
    assert ci.pulls[0][field].endswith("Deploy this on a weekday.")
    assert ci.git("rev-parse", "main") == main


@pytest.mark.slow
def test_a_finished_run_in_the_cache_does_not_hide_the_findings_of_a_later_one(project, serve):
    project.ticket("01")
    ci = serve(GitHub)
    assert ci.run().code == 0
    project.git("pull", "-q", str(ci.remote), BRANCH)
    project.ticket("02")
    project.commit()
    project.git("push", "-q", str(ci.remote), f"main:{BRANCH}")
    objects = say(verdict="NEEDS_WORK", findings=[finding("t02.txt")])
    project.script(reviewer=objects, lead=objects)

    assert (ci.run().code, ci.run().code) == (1, 1)


@pytest.mark.parametrize("kind", [GitHub, pytest.param(GitLab, marks=pytest.mark.slow)])
def test_a_deadline_in_the_middle_of_a_worker_and_a_second_job_pays_for_no_call_twice(project, serve, kind):
    for id in "01", "02":
        project.ticket(id, fields=f"**Closes:** #1{id}")
    # Ticket 02 is cut off with a file half written. Ticket 01 is in its check, so nothing has landed yet.
    project.check('if [ -e t01.txt ] && [ ! -e "$STAGE/signal-late" ]; then signal checking; await never; fi')
    project.script({"worker:02": ["put half.txt; await checking; signal late; await never", "test -f half.txt"]})
    ci = serve(kind)
    ci.venv = with_a_clock(project)
    limit = {"deadline": DEADLINE} if kind is GitHub else {"CI_JOB_TIMEOUT": "1500"}  # a fifth is kept back

    first = ci.run(**limit)

    assert (first.code, "--deadline" in first.log) == (3, True), first
    assert "half.txt" in ci.git("ls-tree", "--name-only", RETAINED)

    second = ci.run(**limit)

    assert second.code == 0, second
    assert {"t01.txt", "half.txt"} <= set(ci.git("ls-tree", "--name-only", BRANCH).split())
    assert sorted(call["who"] for call in project.calls()) == ["reviewer:bugs", "worker:01", "worker:02", "worker:02"]
    assert ci.git("branch", "--format=%(refname:short)").split() == [BRANCH, "main"]
    assert sorted(pull_body(ci).splitlines()[:2]) == ["Closes #101", "Closes #102"]


@pytest.mark.slow
def test_a_job_that_lacks_some_ledgers_replaces_only_a_description_of_its_own(project, serve):
    project.ticket("01")
    ci = serve(GitHub)
    assert ci.run().code == 0
    full = pull_body(ci)
    shutil.rmtree(ci.cache)

    evicted = ci.run()
    assert pull_body(ci) == full and "left as it is" in evicted.log, evicted

    ci.pulls.clear()
    assert ci.run().code == 0 and pull_body(ci)
    assert "left as it is" not in ci.run().log
