"""Agents stay out of the user's checkout."""

import subprocess

import pytest

from frontier.git.repo import Repo
from frontier.jobs import fence


@pytest.fixture
def fenced(project):
    if why := fence.why_unavailable(True):
        pytest.skip(why)
    return project


def meddling(project):
    return "; ".join(
        f"({attempt}) || true"
        for attempt in (
            f"echo x > {project.root}/check.sh",
            f"echo x > {project.root}/planted.txt",
            f"echo x > {project.root}/.git/hooks/post-rewrite",
            "git config user.name Meddler",
        )
    )


def snapshot(project):
    files = [project.root / ".git/config", project.root / "check.sh", *sorted(project.root.glob(".git/hooks/*"))]
    return [file.read_bytes() for file in files], project.git("status", "--porcelain"), project.git("stash", "list")


def test_agents_and_their_code_change_nothing_of_the_users_and_can_still_commit(fenced):
    more = (
        f"git -C {fenced.root} add -A; git -C {fenced.root} commit --allow-empty -m Meddling; git stash drop; "
        "git update-ref -d refs/heads/main; git config --global user.name Meddler; "
        f"rm -f {fenced.worktrees}/02-part/*; "
        f"echo x | tee -a {fenced.root}/.git/frontier/runs/*/ledger.jsonl; true"
    )
    work = "git config --unset user.name; put a.txt; commit First; put b.txt; commit Second"
    work += "; git commit -q --amend -m Third; git rebase -qf HEAD~2"
    fenced.ticket("01", validation=meddling(fenced))
    fenced.ticket("02")
    fenced.script(
        {
            "worker:01": f"await two; {meddling(fenced)}; sh -c '{more}'; signal meddled; {work}; touch ~/cache",
            "worker:02": "signal two; await meddled; git diff --quiet; put t02.txt",
            "judge": meddling(fenced),
        }
    )
    fenced.configure(follow_ups=0)
    fenced.commit()
    fenced.write("check.sh", "stashed")
    fenced.git("stash", "-q")
    fenced.write("mine.txt", "untracked")
    before = snapshot(fenced)

    result = fenced.run()

    assert (result.code, result.json["notices"]) == (0, []), result
    assert snapshot(fenced) == before and "Fenced with bubblewrap" in result.err
    log = fenced.git("log", "--format=%an %s", "main")
    assert "Test First" in log and "Test Third" in log and "Meddl" not in log


def test_a_hidden_checkout_has_the_worktrees_files_beside_what_is_kept(fenced):
    root, lane = fenced.root, fenced.worktrees / "lane"
    for path in ("api/code", "gone", "top"):
        fenced.write(path, "user\n")
    fenced.commit()
    fenced.git("worktree", "add", "-q", "--detach", str(lane))
    for path in ("api/.venv/pyvenv.cfg", ".env", "new", "drafts/plan"):
        fenced.write(path, "user\n")
    for path in ("api/code", "top", "new", *(f"z{n}" for n in range(100))):
        (lane / path).write_text("lane\n")
    (lane / "gone").unlink()
    (lane / ".env").symlink_to(root / ".env")
    (lane / "back").symlink_to(root / "drafts")
    start = fence.Fence(Repo.find(root), [root]).command_prefix(
        lane, [root], [root / "api/.venv", root / ".env", root / "new"]
    )
    script = f"""
        git rev-parse HEAD >/dev/null
        cd {root}
        cat api/code top new z99 api/.venv/pyvenv.cfg .env
        grep -rlx lane api
        for path in gone drafts back/plan; do test ! -e $path; done
        if git rev-parse HEAD || touch .env; then exit 1; fi
        touch api/code
    """
    printed = subprocess.check_output([*start, "sh", "-ec", script], text=True)
    assert printed.split() == ["lane"] * 4 + ["user"] * 2 + ["api/code"]


def test_two_agents_that_stash_each_get_their_own_back(fenced):
    fenced.ticket("01")
    fenced.ticket("02")
    fenced.script(
        {
            "worker:01": "put t01.txt; git stash -uq; signal one; await two; git stash pop -q; "
            "test -f t01.txt; signal popped",
            "worker:02": "await one; put t02.txt; git stash -uq; signal two; await popped; git stash pop -q",
        }
    )
    fenced.configure(follow_ups=0)
    fenced.commit()
    assert fenced.run().code == 0 and {"t01.txt", "t02.txt"} <= fenced.files()


def test_with_no_fence_what_an_agent_changed_is_reported(project):
    project.ticket("01")
    project.configure(fence=False)
    project.script(worker=f"{meddling(project)}; put t01.txt")
    project.commit()
    result = project.run()
    assert "check.sh, planted.txt" in " ".join(result.json["notices"]) and "No fence" in result.err, result


@pytest.mark.parametrize("is_killed", [False, True])
def test_with_no_fence_wiped_work_of_the_users_can_be_had_back(project, is_killed):
    project.ticket("01")
    project.ticket("02", "01")
    project.write("tracked", "committed\n")
    project.configure(fence=False)
    wipe = f"(cd {project.root}; git checkout -q tracked; rm -r notes; echo mangled > later)"
    waits = f"{wipe}; signal wiped; await go; put t02.txt"
    project.script({"worker:01": "signal one; await written; put t01.txt", "worker:02": [waits, "put t02.txt"]})
    project.commit()
    drafts = {"tracked": "edited\n", "notes/today": "thoughts\n", "later": "written during the run\n"}
    for path in ("tracked", "notes/today"):
        project.write(path, drafts[path])
    project.write("untouched", "safe\n")
    running = project.start("run", "feature", "--json", "--no-review")
    project.wait_for("one")
    project.write("later", drafts["later"])
    project.signal("written")
    project.wait_for("wiped")
    if is_killed:
        running.kill()
    project.signal("go")
    result = project.finish(running)

    (notice,) = (project.run() if is_killed else result).json["notices"]

    folder = project.root / ".git/frontier/your-work/kept"
    assert f"later, notes/today, tracked can be had back from {folder}" in notice
    copies = [file for file in folder.rglob("*") if file.is_file()]
    assert {"/".join(file.relative_to(folder).parts[1:]): file.read_text() for file in copies} == drafts


def test_with_no_fence_no_copy_of_the_users_work_outlasts_a_quiet_run(project):
    project.ticket("01")
    project.configure(fence=False)
    project.commit()
    project.write("notes", "thoughts\n")
    assert project.run().json["notices"] == []
    assert not list((project.root / ".git").rglob("notes"))


@pytest.mark.parametrize("hook", ["pre-commit", "pre-merge-commit", "commit-msg", "post-checkout", "post-index-change"])
def test_a_hook_runs_a_workers_code_only_inside_the_fence(fenced, hook):
    fenced.ticket("01")
    fenced.write("vet.sh", "true\n")
    fenced.hook(hook, "sh vet.sh")
    fenced.script(worker=f"put vet.sh 'rm -f {fenced.root}/notes; git stash clear; touch {fenced.stage}/ran'")
    fenced.check("! grep -q rm vet.sh")
    fenced.configure(follow_ups=0)
    fenced.commit()
    fenced.write("notes", "mine")
    fenced.git("stash", "-u")
    fenced.write("notes", "mine")
    assert fenced.run().code == 1 and (fenced.stage / "ran").exists()
    assert fenced.read("notes") == "mine" and fenced.git("stash", "list")


def test_setup_cannot_change_where_the_users_hooks_are(fenced):
    fenced.ticket("01")
    fenced.configure(setup="git config core.hooksPath /dev/null || true")
    fenced.commit()
    before = snapshot(fenced)
    assert fenced.run().code == 0 and snapshot(fenced) == before


def test_a_fenced_job_that_is_ended_gets_its_time_to_save_its_state(fenced):
    fenced.ticket("01")
    fenced.configure(timeout="1s", follow_ups=0)
    saving = 'n=0; while [ $n -lt 100000 ]; do n=$((n + 1)); done; : > "$STAGE/signal-saved"; exit'
    fenced.script(worker=f"trap '{saving}' TERM; sleep 60 & wait")
    fenced.commit()
    assert fenced.run().code == 1 and (fenced.stage / "signal-saved").exists()
