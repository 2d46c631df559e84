"""A job that is cut off keeps uncommitted work in its artifact, and the next job puts that work back."""

import pytest

from support.ci import (
    BRANCH,
    BUSY,
    RETAINED,
    GitHub,
    GitLab,
    pull_body,
    run_and_cancel,
    uncommitted_files,
)
from support.clock import DEADLINE, with_a_clock

DUMMY = "dummy0value1for2tests"


def test_a_job_that_is_cancelled_still_pushes(project, serve, monkeypatch):
    project.ticket("01")
    project.ticket("02", "01")
    work = f"put half.txt; commit; put loose.txt; put leak.txt $A_KEY; cp .env saved.txt; {BUSY}"
    project.script({"worker:02": work})
    project.write(".gitignore", ".env\n")
    project.configure(copy=[".env"])
    monkeypatch.setenv("A_KEY", DUMMY)
    ci = serve(GitHub)

    done = run_and_cancel(project, ci, settings=[["config", "--file", ".env", "private.token", "dummy-value-1"]])

    assert (done.code, done.outputs["exit-code"]) == (143, "143"), done
    assert "Merge ticket 01" in ci.git("log", BRANCH)
    assert "half.txt" in ci.git("ls-tree", "--name-only", RETAINED)
    assert "interrupted" in pull_body(ci).lower()
    assert uncommitted_files(project, ci, done, RETAINED) == ["loose.txt"]
    assert "leak.txt, saved.txt" in done.log and DUMMY not in done.log


@pytest.mark.parametrize("kind", [GitHub, GitLab])
@pytest.mark.slow
def test_the_next_job_puts_back_what_was_uncommitted_though_nothing_was_pushed(project, serve, kind):
    project.ticket("01")
    project.write("old.txt", "old")
    project.write("tool.sh", "true")
    project.configure(setup="echo made > made.txt")
    edits = "put new/half.txt; rm old.txt; chmod +x tool.sh; ln -s tool.sh link; put aside.txt; git add aside.txt"
    project.script(worker=[f"{edits}; git stash -q -- aside.txt; {BUSY}", "test -f made.txt"])
    ci = serve(kind)
    ci.venv = with_a_clock(project)
    if kind is GitHub:
        first = run_and_cancel(project, ci, args="--no-review")
    else:  # at the deadline, with a hook that rejects the work
        project.script(worker=[f"{edits}; git stash -q -- aside.txt; signal late; await never", "test -f made.txt"])
        (project.stage / "hooks").mkdir()
        (hook := project.stage / "hooks/pre-commit").write_text(f"test ! -e link || test -e {project.stage}/mended")
        hook.chmod(0o755)
        ci.gitconfig += f"[core]\nhooksPath = {hook.parent}\n"
        first = ci.run("--no-review", CI_JOB_TIMEOUT="1500")
        (project.stage / "mended").touch()
    assert ci.git("branch", "--format=%(refname:short)") == "main", first
    assert "refs/frontier/stash/" in project.git("ls-remote", str(first.artifacts / "uncommitted.bundle"))

    second = ci.run("--no-review")

    assert second.code == 0, second
    changes = ci.git("diff", "--name-status", "main", BRANCH, "--", ":!feature").split()
    assert changes == ["A", "link", "A", "new/half.txt", "D", "old.txt", "M", "tool.sh"]
    assert not list(ci.cache.glob("*.uncommitted"))


@pytest.mark.slow
def test_files_outside_the_boundary_and_a_half_resolved_conflict_are_in_the_artifact(project, serve):
    project.write("shared.txt", "old\n")
    project.ticket("01")
    project.ticket("02")
    project.ticket("03", boundary="- `inside/`")
    users_git = 'git --git-dir="$(git rev-parse --git-dir)/../.."'
    landed = f"until {users_git} log {BRANCH} --format=%s | grep -q '^Merge ticket 01'; do sleep 0.05; done"
    project.script(
        {
            "worker:01": "await begun; put shared.txt one; commit",
            "worker:02": f"signal begun; {landed}; put shared.txt two; commit",
            "worker:03": ["put inside/a.txt; put outside.txt; signal written; await never", "rm outside.txt"],
            "resolver": ["await written; put shared.txt half; signal late; await never", "put shared.txt both"],
        }
    )
    project.configure(jobs=3)
    ci = serve(GitHub)
    ci.venv = with_a_clock(project)

    first = ci.run("--no-review", deadline=DEADLINE)

    assert first.code == 3, first
    assert uncommitted_files(project, ci, first, "frontier/feature/03-part") == ["outside.txt"]
    assert "shared.txt" in uncommitted_files(project, ci, first, RETAINED)
    assert project.git("show", "FETCH_HEAD:shared.txt") == "half"
    second = ci.run("--no-review")
    assert (second.code, ci.git("show", f"{BRANCH}:shared.txt")) == (0, "both"), second


@pytest.mark.slow
def test_deleting_the_pushed_branches_starts_over_without_the_uncommitted_work(project, serve):
    project.ticket("01")
    project.script(worker=[f"put half.txt; commit; put loose.txt; {BUSY}", "put t01.txt"])
    ci = serve(GitHub)
    run_and_cancel(project, ci)
    ci.git("branch", "-D", "frontier/feature/01-part")

    assert ci.run("--no-review").code == 0
    assert not {"half.txt", "loose.txt"} & set(ci.git("ls-tree", "--name-only", BRANCH).split())
