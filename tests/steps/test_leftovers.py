"""Which of a worktree's files a worker's step commits, and which it leaves out."""

import json
import shutil

import pytest

pytestmark = pytest.mark.usefixtures("either_fence")

RENAMES_PROJECT = 'sed -i "s/^name = .*/name = ${PWD##*/}/" deps.lock'


def committed(project, worked, path):
    return project.git("show", f"{worked.head}:{path}")


def test_what_setup_writes_is_not_committed_with_what_the_worker_left(project, invoke):
    lock = "name = app\n\n\n\n\nleft-pad 1"
    project.write("deps.lock", f"{lock}\n")
    project.configure(setup=f'{RENAMES_PROJECT}; pwd > "a stamp [1]"; git add -u')
    project.ticket("01")
    project.script(worker="put t")

    worked = invoke().work()

    assert (worked.changed, committed(project, worked, "deps.lock")) == (("t",), lock)
    prompt = project.calls("worker")[0]["prompt"]
    assert "That wrote these files: a stamp [1]." in prompt and "put back: deps.lock." in prompt


@pytest.mark.parametrize("work", ["git add -f schema.gen deps.lock; commit Regenerate", ":"], ids=["commits", "cannot"])
def test_a_file_that_setup_writes_is_committed_when_the_work_needs_it(project, invoke, work):
    project.write("schema.gen", "stale\n")
    project.configure(setup="echo fresh > schema.gen; echo locked > deps.lock")
    path = project.ticket("01")
    if work == ":":
        project.write(path, project.read(path) + "- [ ] `schema.gen` and `deps.lock` are up to date\n")
    project.script(worker=f"put t; put schema.gen fresh; {work}")
    steps = invoke()
    steps.land(steps.work())
    assert (project.read("schema.gen"), project.read("deps.lock")) == ("fresh\n", "locked\n")


def test_setups_line_is_not_committed_next_to_the_workers(project, invoke):
    project.write("deps.lock", "name = app\nversion 1\n")
    project.configure(setup=f"{RENAMES_PROJECT}; echo 1 > stamp")
    project.ticket("01", fields="\nRaise the version in deps.lock.")
    project.script(worker="sed -i 's/version 1/version 2/' deps.lock; put t")
    worked = invoke().work()
    assert committed(project, worked, "deps.lock") == "name = app\nversion 2"
    assert "stamp" not in project.files(worked.head)


@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
def test_npm_does_not_rename_the_project_after_a_worktree(project, invoke):
    project.write("package.json", "{}")
    project.write("package-lock.json", json.dumps({"name": "repo", "lockfileVersion": 3, "packages": {}}, indent=2))
    project.configure(setup="npm install --offline --no-audit --no-update-notifier")
    project.ticket("01")
    assert json.loads(committed(project, invoke().work(), "package-lock.json"))["name"] == "repo"


def test_a_new_file_among_tracked_dependencies_is_committed(project, invoke):
    project.write("node_modules/.package-lock.json", "{}")
    project.ticket("01")
    project.script(worker="put node_modules/pad/index.js")
    assert invoke().work().changed == ("node_modules/pad/index.js",)


def test_a_file_that_is_left_out_is_named_to_the_next_worker(project, invoke):
    project.ticket("01")
    project.script(worker=["put page.html; printf '\\0' > logo.png", "git add logo.png"])
    steps = invoke()
    assert steps.work().changed == ("page.html",)
    assert steps.send_back_as_red().changed == ("logo.png", "page.html")
    assert "Commit those that the work needs: logo.png" in project.calls("worker")[1]["prompt"]


def test_as_is_takes_all_that_the_user_put_there(project, invoke):
    project.ticket("01")
    project.script(worker="put broken; commit")
    invoke().work()
    (project.worktrees / "01-part/broken").unlink()
    (project.worktrees / "01-part/logo.png").write_bytes(b"\0" * 2_000_000)
    assert invoke().work(as_is=True).changed == ("logo.png",)


def test_what_the_user_left_in_a_worktree_can_be_had_back_after_an_agent_wipes_it(project, invoke):
    project.ticket("01")
    project.script(worker=["put broken; commit", "git clean -fdq"])
    invoke().work()
    worktree = project.worktrees / "01-part"
    (worktree / "hint").write_text("binary, so not committed\0")

    invoke().send_back_as_red()

    assert not (worktree / "hint").exists()
    project.git("gc", "--prune=now")
    assert project.git("show", "SNAPSHOT_HEAD:hint", cwd=worktree) == "binary, so not committed\0"
    assert "hint" not in project.git("log", "--all", "--name-only", "--format=")  # so no push takes it
