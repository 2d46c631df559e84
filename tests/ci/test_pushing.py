"""Pushing forces nothing, and a push that fails loses nobody's commits."""

import shutil

import pytest

from support.ci import (
    BRANCH,
    GitHub,
    GitLab,
    pull_body,
)


def test_inputs_stay_text_and_a_good_run_passes(project, serve):
    project.ticket("01")
    ci = serve(GitHub)
    branch = "a$(touch${IFS}pwned)\"'`;b"

    done = ci.run("--check 'test -f check.sh' --no-review", branch=branch)

    assert (done.code, done.outputs["exit-code"], done.outputs["branch"]) == (0, "0", branch), done
    assert "Merge ticket 01" in ci.git("log", branch)
    assert not (ci.checkout / "pwned").exists()


@pytest.mark.slow
def test_a_landed_tickets_branch_stays_if_somebody_has_pushed_to_it(project, serve):
    project.ticket("01")
    branch = "frontier/feature/01-part"
    ci = serve(GitHub)
    theirs = f"git --git-dir {ci.remote} -c user.name=A -c user.email=a@example.com"
    pushes = f"{theirs} branch -f {branch} $({theirs} commit-tree -m Theirs -p {branch} {branch}^{{tree}})"
    project.script(worker=["put half.txt; commit; exit 1", pushes])
    assert ci.run("--no-review").code == 1

    done = ci.run("--no-review")

    assert (done.code, ci.git("log", "-1", "--format=%s", branch), "stays" in done.log) == (0, "Theirs", True), done


@pytest.mark.slow
def test_a_worker_that_amends_what_was_pushed_keeps_its_work_and_forces_nothing(project, serve):
    project.ticket("01")
    amends = "put more.txt; git add .; git commit -q --amend -m Amended; exit 1"
    project.script(worker=["put half.txt; commit; exit 1", amends, "test -f more.txt"])
    ci = serve(GitHub)
    ci.run("--no-review")
    pushed = ci.git("rev-parse", "frontier/feature/01-part")
    assert "was not pushed" in ci.run("--no-review").log

    done = ci.run("--no-review")

    assert (done.code, ci.git("rev-parse", "frontier/feature/01-part")) == (0, pushed), done


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
@pytest.mark.slow
def test_lfs_files_outlast_a_rejected_push_and_reach_the_job_that_pushes_and_the_next_worker(project, serve):
    project.ticket("01")
    project.ticket("02", "01")
    project.write(".gitattributes", "*.bin filter=lfs\n")
    project.script({"worker:01": "put one.bin one; commit"})
    fails = "put two.bin two; commit; exit 1"
    project.script({"worker:02": [fails, fails, "grep -x one one.bin; grep -x two two.bin"]})
    ci = serve(GitLab)
    ci.gitconfig += '[filter "lfs"]\nprocess = git-lfs filter-process\nsmudge = git-lfs smudge %f\nrequired = true\n'

    rejected = ci.run("--no-review", in_publish={"FRONTIER_PUSH_TOKEN": "expired"})

    assert sorted(file.read_text() for file in rejected.artifacts.glob("lfs/objects/*/*/*")) == ["one\n", "two\n"]
    pushed = ci.run("--no-review")
    assert sorted(ci.large_files.values()) == [b"one\n", b"two\n"], pushed
    assert not list(ci.cache.glob("*.lfs"))
    done = ci.run("--no-review")
    assert done.code == 0, done


@pytest.mark.slow
def test_a_rejected_push_fails_the_job_and_loses_nobodys_commits(project, serve, tmp_path):
    project.ticket("01")
    ci = serve(GitHub)
    project.commit("Somebody else's work")
    project.script(worker=f"git -C {project.root} push -q {ci.remote} main:{BRANCH}; put t01.txt; commit")

    done = ci.run("--no-review")

    assert (done.code, done.outputs["exit-code"], ci.pulls) == (1, "0", []), done
    assert ci.git("log", "-1", "--format=%s", BRANCH) == "Somebody else's work"
    assert "Merge the two" in done.log
    project.git("fetch", "-q", str(done.artifacts / "work.bundle"), f"{BRANCH}:saved")
    assert "t01.txt" in project.files("saved")

    too_soon = ci.run("--no-review")

    assert (too_soon.code, "Download work.bundle" in too_soon.log) == (2, True), too_soon
    project.git("pull", "-q", "--no-rebase", "--no-edit", str(too_soon.artifacts / "work.bundle"), BRANCH)
    project.git("push", "-q", str(ci.remote), f"main:{BRANCH}")
    assert (ci.run("--no-review").code, len(project.calls()), len(ci.pulls)) == (0, 1, 1)


@pytest.mark.slow
def test_a_change_to_a_workflow_names_the_token_and_the_next_job_pays_for_nothing(project, serve):
    project.ticket("01", fields="**Closes:** #12")
    project.script(worker="put .github/workflows/test.yml; commit 'Closes #99'")
    ci = serve(GitHub)
    said = (
        "refusing to allow a GitHub App to create or update workflow `.github/workflows/test.yml` without `workflows`"
    )
    (hook := ci.remote / "hooks/pre-receive").write_text(f"#!/bin/sh\necho '{said} permission' >&2; exit 1\n")
    hook.chmod(0o755)

    rejected = ci.run()

    assert (rejected.code, "with the scope `workflow`" in rejected.log, ci.pulls) == (1, True, []), rejected
    assert all((rejected.artifacts / name).exists() for name in ("work.bundle", "ledgers.json"))
    hook.unlink()
    project.commit("Pass another token")
    project.git("push", "-q", str(ci.remote), "main")

    done = ci.run()

    assert (done.code, [call["role"] for call in project.calls()]) == (0, ["worker", "reviewer"]), done
    assert "Merge ticket 01" in ci.git("log", BRANCH)
    assert pull_body(ci).startswith("Closes #12\n\n1 ticket: 1 done.")
    assert ci.pulls[0]["title"] == "Part 01"
    assert not list(ci.cache.glob("*.bundle"))


@pytest.mark.slow
def test_a_token_that_has_expired_by_the_end_keeps_the_ledger_and_the_commits(project, serve):
    project.ticket("01")
    ci = serve(GitLab)

    rejected = ci.run("--no-review", in_publish={"FRONTIER_PUSH_TOKEN": "expired"})

    assert (rejected.code, "lasts one hour" in rejected.log) == (1, True), rejected
    assert (ci.run("--no-review").code, len(project.calls())) == (0, 1)
    assert "Merge ticket 01" in ci.git("log", BRANCH)
