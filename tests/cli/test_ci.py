"""The shell steps of action.yml and of the GitLab example, against a remote of our own."""

import contextlib
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import yaml

from support.ci import JOB_TOKEN, ROOT, TOKEN, GitHub, GitLab
from support.clock import DEADLINE, with_a_clock
from support.project import finding, say

BRANCH, RETAINED = "frontier-feature", "frontier/feature/02-part"
BUSY = "signal busy; await never"
DUMMY = "dummy0value1for2tests"


@pytest.fixture
def serve(project, tmp_path):
    with contextlib.ExitStack() as stack:

        def serve(kind):
            project.configure(follow_ups=0, judge=False, review={"lenses": ["bugs"], "fix_rounds": 0})
            project.commit("Something for a shallow clone to lack")
            project.commit()
            return stack.enter_context(contextlib.closing(kind(project, tmp_path)))

        yield serve


def cancelled(project, ci, **inputs):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(ci.run, **inputs)
        project.wait_for("busy")
        next(step for step in psutil.Process().children() if "frontier.cli.ci" in step.cmdline()).terminate()
    return running.result()


def uncommitted(project, ci, job, branch):
    """The files that the job's artifact has for this branch, which is left as FETCH_HEAD."""
    project.git("fetch", "-q", str(ci.remote), "refs/heads/*:refs/remotes/ci/*")
    project.git("fetch", "-q", str(job.artifacts / "uncommitted.bundle"), f"refs/frontier/uncommitted/{branch}")
    return project.git("diff", "--name-only", "FETCH_HEAD^", "FETCH_HEAD").split()


def body(ci):
    (pull,) = ci.pulls
    return pull.get("body") or pull["description"]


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
    assert body(ci) == (first.artifacts / "summary.md").read_text()
    assert {BRANCH, "main"} <= set(ci.pulls[0].values())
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
    assert "It is only half" in body(ci)

    assert (ci.run().code, len(project.calls("reviewer"))) == (1, 1)
    if kind is GitHub:
        shutil.rmtree(ci.cache)
        project.script(reviewer=objects, lead=objects)
        evicted = ci.run()
        assert (evicted.code, len(project.calls("reviewer")) > 1) == (1, True), evicted
    assert "It is only half" in body(ci)
    assert ci.git("rev-parse", "main") == main


def test_inputs_stay_text_and_a_good_run_passes(project, serve):
    project.ticket("01")
    ci = serve(GitHub)
    branch = "a$(touch${IFS}pwned)\"'`;b"

    done = ci.run("--check 'test -f check.sh' --no-review", branch=branch)

    assert (done.code, done.outputs["exit-code"], done.outputs["branch"]) == (0, "0", branch), done
    assert "Merge ticket 01" in ci.git("log", branch)
    assert not (ci.checkout / "pwned").exists()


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


def test_a_job_that_is_cancelled_still_pushes(project, serve, monkeypatch):
    project.ticket("01")
    project.ticket("02", "01")
    work = f"put half.txt; commit; put loose.txt; put leak.txt $A_KEY; cp .env saved.txt; {BUSY}"
    project.script({"worker:02": work})
    project.write(".gitignore", ".env\n")
    project.configure(copy=[".env"])
    monkeypatch.setenv("A_KEY", DUMMY)
    ci = serve(GitHub)

    done = cancelled(project, ci, settings=[["config", "--file", ".env", "private.token", "dummy-value-1"]])

    assert (done.code, done.outputs["exit-code"]) == (143, "143"), done
    assert "Merge ticket 01" in ci.git("log", BRANCH)
    assert "half.txt" in ci.git("ls-tree", "--name-only", RETAINED)
    assert "interrupted" in body(ci).lower()
    assert uncommitted(project, ci, done, RETAINED) == ["loose.txt"]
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
        first = cancelled(project, ci, args="--no-review")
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
    assert uncommitted(project, ci, first, "frontier/feature/03-part") == ["outside.txt"]
    assert "shared.txt" in uncommitted(project, ci, first, RETAINED)
    assert project.git("show", "FETCH_HEAD:shared.txt") == "half"
    second = ci.run("--no-review")
    assert (second.code, ci.git("show", f"{BRANCH}:shared.txt")) == (0, "both"), second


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


@pytest.mark.slow
def test_deleting_the_pushed_branches_starts_over_without_the_uncommitted_work(project, serve):
    project.ticket("01")
    project.script(worker=[f"put half.txt; commit; put loose.txt; {BUSY}", "put t01.txt"])
    ci = serve(GitHub)
    cancelled(project, ci)
    ci.git("branch", "-D", "frontier/feature/01-part")

    assert ci.run("--no-review").code == 0
    assert not {"half.txt", "loose.txt"} & set(ci.git("ls-tree", "--name-only", BRANCH).split())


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
    assert body(ci).startswith("Closes #12\n\n## ")
    assert not list(ci.cache.glob("*.bundle"))


@pytest.mark.slow
def test_a_token_that_has_expired_by_the_end_keeps_the_ledger_and_the_commits(project, serve):
    project.ticket("01")
    ci = serve(GitLab)

    rejected = ci.run("--no-review", in_publish={"FRONTIER_PUSH_TOKEN": "expired"})

    assert (rejected.code, "lasts one hour" in rejected.log) == (1, True), rejected
    assert (ci.run("--no-review").code, len(project.calls())) == (0, 1)
    assert "Merge ticket 01" in ci.git("log", BRANCH)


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
    assert sorted(body(ci).splitlines()[:2]) == ["Closes #101", "Closes #102"]


def test_a_branch_that_holds_a_copied_file_is_not_pushed(project, serve):
    project.ticket("01")
    project.write(".gitignore", ".env\n")
    project.configure(copy=[".env"])
    project.script(worker="put t01.txt; git add -f .env; commit")
    ci = serve(GitHub)

    done = ci.run(settings=[["config", "--file", ".env", "secret.key", "hunter2"]])

    assert (done.code, "is not handed on" in done.log) == (1, True), done
    assert ci.git("branch", "--format=%(refname:short)") == "main"
    assert not (done.artifacts / "work.bundle").exists()
    assert uncommitted(project, ci, done, "frontier/feature/01-part") == ["t01.txt"]
    assert project.git("rev-parse", "FETCH_HEAD^") == ci.git("rev-parse", "main")


@pytest.mark.parametrize(
    ("given", "remedy"),
    [
        ({"settings": [["config", "http.https://a.test/.extraheader", "AUTHORIZATION: basic x"]]}, "persist-cred"),
        ({"branch": "main"}, "a branch of its own"),
        ({"deadline": "300"}, "a time with its unit"),
        ({"token": "wrong"}, "has expired, or may not write here"),
        ({"token": JOB_TOKEN}, "has expired, or may not write here"),
        ({"token": ""}, "check the input `token`"),
    ],
)
def test_a_job_that_is_set_up_wrongly_runs_no_agent(project, serve, given, remedy):
    project.ticket("01")

    done = serve(GitHub).run(**given)

    assert (done.code, remedy in done.log, project.calls()) == (2, True, []), done


def test_the_action_installs_what_an_acp_agent_needs(tmp_path):
    steps = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]
    (script,) = (step["run"] for step in steps if step.get("id") == "install")
    (tmp_path / "frontier-venv/bin").mkdir(parents=True)
    (tmp_path / "frontier-venv/bin/pip").symlink_to(shutil.which("echo"))
    env = {"PYTHON": "true", "RUNNER_TEMP": str(tmp_path), "GITHUB_ACTION_PATH": "/actions/frontier"}

    asked = subprocess.check_output(["bash", "-ec", script], env=os.environ | env, text=True)

    assert asked.split()[-1] == "/actions/frontier[acp]"


def test_the_workflow_passes_actionlint(project, machine_env):
    actionlint = shutil.which("actionlint", path=os.pathsep.join([str(ROOT / ".tools/bin"), machine_env["PATH"]]))
    if not actionlint:
        pytest.skip("actionlint is neither on PATH nor in .tools/bin")
    workflow = (ROOT / "examples/github-workflow.yml").read_text()
    project.write(".github/workflows/example.yml", workflow)
    # As a local action, action.yml is read too, and the workflow's inputs are checked against it.
    project.write(".github/workflows/local.yml", workflow.replace("uses: OWNER/frontier@main", "uses: ./"))
    project.write("action.yml", (ROOT / "action.yml").read_text())

    done = subprocess.run([actionlint], cwd=project.root, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
