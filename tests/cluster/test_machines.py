"""What a cluster's machines are sent, how they are checked, and what happens when one goes."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import frontier
from support.cluster import can_hide
from support.project import FRONTIER, say, wait_until

pytestmark = pytest.mark.cluster

# A fake of Claude Code's executable. Like the real one, it keeps its sessions in the home directory.
CLAUDE = """
import json, os, subprocess, sys
if "-p" not in sys.argv:
    sys.exit(print('{"loggedIn": true}'))
resumes = "--resume" in sys.argv
session = sys.argv[sys.argv.index("--resume") + 1] if resumes else f"s{os.getpid()}"
open(os.path.expanduser(f"~/{session}"), "r" if resumes else "w")
os.environ["SETTINGS"], os.environ["RESUMES"] = sys.argv[sys.argv.index("--settings") + 1], str(resumes)
text = subprocess.run(AGENT, stdout=subprocess.PIPE, text=True).stdout
print(json.dumps({"type": "system", "subtype": "init", "session_id": session}))
print(json.dumps({"type": "result", "subtype": "success", "is_error": False, "result": text, "modelUsage": {}}))
"""


@pytest.fixture
def executor():
    return "cluster"


def as_claude(project):
    (project.stage / "claude.py").write_text(f"AGENT = {project.settings['agents']['scripted']['command']}\n{CLAUDE}")
    command = [sys.executable, str(project.stage / "claude.py")]
    project.configure(agents={"scripted": {"use": "claude", "command": command}})


def noted(project, name):
    return (project.stage / name).read_text().splitlines()


def test_without_a_cluster_dask_is_not_imported_and_a_flag_turns_the_setting_off(project):
    project.ticket("01")
    project.commit()
    argv = [sys.executable, "-X", "importtime", *FRONTIER[1:], "run", "feature", "--no-review", "--cluster", ""]
    done = subprocess.run(argv, cwd=project.root, capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "frontier.engine" in loaded
    assert not loaded & {"dask", "distributed", "frontier.cluster.pool", "frontier.cluster.executor"}


def test_a_repository_that_cannot_be_mirrored_is_refused(project):
    project.ticket("01")
    project.write(".gitattributes", "*.png filter=lfs\n")
    project.commit()
    result = project.run()
    assert (result.code, "Git LFS" in result.err, project.calls()) == (2, True, []), result


def test_a_job_has_the_machines_environment_the_copies_and_the_protections_and_resumes_its_session(
    project, monkeypatch
):
    monkeypatch.setenv("MY_TOKEN", "users-own-token-123456")
    monkeypatch.setenv("CLAUDE_CODE_MAX_RETRIES", "77")
    as_claude(project)
    project.write(".gitignore", ".env\n.claude/\nnode_modules/\n*.notes\n")
    project.write(".env", "COLOUR=blue\n")
    project.write(".claude/settings.local.json", '{"permissions": {"deny": ["WebFetch"]}, "env": {"MINE": "a-login"}}')
    project.configure(copy=[".env"], setup="mkdir -p node_modules; echo $MACHINE > node_modules/installed")
    project.check('test "$(cat node_modules/installed)" = $MACHINE; grep -q blue .env; echo "key $MACHINES_API_KEY"')
    project.ticket("01", validation="test -f second.txt")
    note = 'echo $MACHINE $RESUMES >> "$STAGE/turns"; sh check.sh >&2'
    first = f'{note}; env > "$STAGE/env"; cp "$SETTINGS" "$STAGE/settings"; put my.notes; put first.txt'
    project.script(worker=[first, f"{note}; test -f my.notes; put second.txt"])
    project.commit()

    result = project.run()

    assert result.code == 0, result
    machine = noted(project, "turns")[0].split()[0]
    assert noted(project, "turns") == [f"{machine} False", f"{machine} True"]
    env = dict(line.partition("=")[::2] for line in noted(project, "env"))
    assert not env.keys() & {"MY_TOKEN", "OMP_NUM_THREADS", "PYTHONHASHSEED"} and env["CLAUDE_CODE_MAX_RETRIES"] == "3"
    assert env["HOME"] != os.environ["HOME"] and env["FRONTIER_TICKET_FILE"].startswith(env["HOME"])
    assert "WebFetch" in noted(project, "settings")[0] and "a-login" not in noted(project, "settings")[0]
    assert [Path(path).name for path in result.ticket("01")["set_aside"]] == ["my.notes"]
    logs = project.frontier("logs").out
    assert "key [secret]" in logs and "0123456789abcdef" not in logs


def test_output_streams_and_stop_ends_the_job_and_brings_its_files_back(project):
    project.ticket("01")
    project.script(worker='put half.txt; echo $$ > "$STAGE/pid"; echo "Working in $PWD"; await never')
    project.commit()
    running = project.start("run", "feature", "--json", "--no-review")
    worktree = project.worktrees / "01-part"
    logs = project.root / ".git/frontier/runs"
    wait_until(
        lambda: any(f"Working in {worktree}\n".encode() in log.read_bytes() for log in logs.glob("*/logs/*.log"))
    )
    assert re.search(r"on (ada|bob): ", project.frontier("status").out)

    assert project.frontier("stop", "01").code == 0

    result = project.finish(running)
    assert (result.code, result.outcomes) == (3, {"01": "waiting"}), result
    assert (worktree / "half.txt").exists() and not psutil.pid_exists(int(noted(project, "pid")[0]))


def test_a_machines_secret_does_not_land_even_if_the_run_carries_on_without_the_cluster(project):
    project.ticket("01")
    project.configure(follow_ups=1)
    leak = 'put key.txt "$MACHINES_API_KEY"; put "$MACHINES_API_KEY.txt"; commit "Use $MACHINES_API_KEY"'
    mend = "git reset -q --hard main; put t01.txt"
    project.script(worker=[f"{leak}; {say(status='question', summary='Which?')}", "git rm -q key.txt", mend])
    project.commit()
    assert project.run().code == 3
    project.frontier("tell", "01", "Either.")

    result = project.run("--cluster", "")

    assert result.code == 0, result
    refusal = project.calls("worker")[2]["prompt"]
    assert all(place in refusal for place in ("key.txt", "the message of", "the name of [secret].txt"))
    assert "the value of MACHINES_API_KEY" in refusal
    assert "0123456789abcdef" not in project.git("log", "--patch", "main") + result.out + result.err
    stored = (file for file in (project.root / ".git/frontier").rglob("*") if file.is_file() and not file.is_symlink())
    assert not any(b"0123456789abcdef" in file.read_bytes() for file in stored)


@pytest.mark.slow
def test_when_a_sessions_machine_has_gone_a_fresh_agent_carries_on_where_setup_has_run_again(project, own_cluster):
    as_claude(project)
    project.write(".gitignore", "node_modules/\n")
    setup = "mkdir -p node_modules; echo $MACHINE > node_modules/installed"
    project.configure(cluster=own_cluster.start("ada").address, setup=setup, follow_ups=1)
    project.check("[ ! -e first.txt ] || { signal checking; await moved; }; test -f node_modules/installed")
    project.ticket("01", validation="test -f second.txt")
    note = 'echo $(cat node_modules/installed) $RESUMES >> "$STAGE/turns"'
    project.script(worker=[f"{note}; put first.txt", f"{note}; test -f first.txt; put second.txt"])
    project.commit()
    running = project.start("run", "feature", "--json", "--no-review")
    project.wait_for("checking")

    own_cluster.stop("ada")
    project.signal("moved")
    own_cluster.start("bob")

    result = project.finish(running)
    assert result.code == 0, result
    assert noted(project, "turns") == ["ada False", "bob False"]
    assert "Part 01" in project.calls("worker")[1]["prompt"]


@pytest.mark.slow
def test_preflight_and_doctor_name_each_machine_that_is_wrong(project, own_cluster):
    own_cluster.install("fit", "my-agent", "exit 0")
    own_cluster.install("old-git", "git", "echo git version 2.20.1")
    # A worker's own directory comes first on its import path.
    (own_cluster.home("old") / "git_frontier-0.0.1.dist-info").mkdir(parents=True)
    (own_cluster.home("old") / "git_frontier-0.0.1.dist-info/METADATA").write_text("Name: git-frontier\nVersion: 0.0.1")
    shutil.copytree(Path(frontier.__file__).parent, own_cluster.home("edited") / "frontier")
    (own_cluster.home("edited") / "frontier/more.py").write_text("pass\n")
    own_cluster.start("fit", "old-git", "old", "edited", "bare")
    project.configure(cluster=own_cluster.address, agents={"scripted": {"command": ["my-agent"]}})
    project.ticket("01")
    project.commit()

    run, doctor = project.run(), project.frontier("doctor")

    assert (run.code, doctor.code) == (2, 1), (run, doctor)
    for text in (" ".join(run.err.split()), doctor.out):
        assert "machine old-git: It has git version 2.20.1." in text
        assert "machine old: It has frontier 0.0.1" in text
        assert "machine edited: It has another build" in text
        assert "machine bare: The agent program 'my-agent' is not on PATH." in text
        assert "machine fit" not in text
    assert "fit has 2 slots" in doctor.out
    own_cluster.stop("old-git", "old", "edited", "bare")
    wait_until(lambda: project.frontier("doctor").code == 0, "doctor to pass")


@pytest.mark.slow
def test_a_scheduler_with_no_worker_and_one_that_has_gone_are_refused(project, own_cluster, monkeypatch):
    project.ticket("01")
    project.commit()
    address = own_cluster.start().address
    assert "has no worker" in project.run("--cluster", address).err
    own_cluster.stop()
    monkeypatch.setenv("FRONTIER_PAUSE_CONNECT", "0.5")
    result = project.run("--cluster", address)
    assert (result.code, "There is no connection" in result.err) == (2, True), result


@pytest.mark.slow
def test_when_the_scheduler_dies_its_jobs_end_and_the_run_waits(project, own_cluster, monkeypatch):
    monkeypatch.setenv("FRONTIER_PAUSE_NO_MACHINE", "3")  # so the run ends while Dask is still reconnecting
    project.configure(cluster=own_cluster.start("ada").address)
    project.ticket("01")
    project.script(worker='echo $$ > "$STAGE/pid"; signal working; sleep 600')
    project.commit()
    running = project.start("run", "feature", "--json", "--no-review")
    project.wait_for("working")

    own_cluster.stop("scheduler")

    result = project.finish(running)
    assert (result.code, "No machine" in result.json["reason"]) == (3, True), result
    wait_until(lambda: not psutil.pid_exists(int(noted(project, "pid")[0])), "the job to end")
    assert len(project.calls()) == 1


@pytest.mark.slow
def test_what_the_user_edits_during_a_job_is_not_written_over(project, cluster):
    project.ticket("01")
    project.script(worker="put both.txt agent; signal working; await edited")
    project.commit()
    running = project.start("run", "feature", "--json", "--no-review")
    project.wait_for("working")
    (project.worktrees / "01-part/both.txt").write_text("user\n")
    project.signal("edited")

    result = project.finish(running)

    assert (result.code, (project.worktrees / "01-part/both.txt").read_text()) == (3, "user\n"), result
    kept = result.json["reason"].partition("is kept in ")[2].split()[0]
    assert Path(kept, "both.txt").read_text() == "agent\n"


@pytest.mark.slow
def test_hooks_find_what_setup_installs_on_both_machines_and_a_new_submodule_stays_here(project):
    project.write(".gitignore", "node_modules/\n")
    project.configure(setup="mkdir -p node_modules; touch node_modules/lint")
    project.check("test -f node_modules/lint")
    project.ticket("01")
    project.script(worker="put a.txt; commit; touch .gitmodules")
    project.commit()
    project.hook("pre-commit", f'test -f node_modules/lint && echo "${{MACHINE:-here}}" >> {project.stage}/hooked')

    result = project.run()

    assert result.code == 0, result
    assert "here" in noted(project, "hooked") and {"ada", "bob"} & set(noted(project, "hooked"))
    assert project.ledger("JobPlaced")[-1]["machine"] == ""


@pytest.mark.slow
def test_a_frozen_worker_has_ended_its_job_before_that_starts_elsewhere(project, own_cluster, monkeypatch):
    own_cluster.variables = {"FRONTIER_PAUSE_LEASE": "8", "FRONTIER_PAUSE_PING": "0.5"}
    for name, seconds in own_cluster.variables.items():
        monkeypatch.setenv(name, seconds)
    project.configure(cluster=own_cluster.start("ada", "bob").address, follow_ups=0)
    project.ticket("01")
    first = 'echo $MACHINE > "$STAGE/machine"; echo $$ > "$STAGE/pid"; signal working; sleep 600'
    project.script(worker=[first, 'test ! -e "/proc/$(cat "$STAGE/pid")/cwd"; put t01.txt'])
    project.commit()
    running = project.start("run", "feature", "--json", "--no-review")
    project.wait_for("working")

    own_cluster.worker(noted(project, "machine")[0]).suspend()

    result = project.finish(running)
    assert (result.code, len(project.calls("worker"))) == (0, 2), result


@pytest.mark.slow
def test_a_job_that_loses_one_machine_after_another_stops_the_run(project, own_cluster):
    project.configure(cluster=own_cluster.start("ada").address)
    project.ticket("01")
    project.script(worker=[f"signal {n}; sleep 600" for n in range(3)])
    project.commit()
    running = project.start("run", "feature", "--json", "--no-review")

    for n in range(3):
        project.wait_for(n)
        own_cluster.worker("ada").kill()

    result = project.finish(running)
    assert (result.code, "3 machines in a row" in result.json["reason"]) == (3, True), result


@pytest.mark.slow
def test_a_file_that_a_prompt_names_goes_with_it(project):
    project.ticket("01")
    named = "$(tail -n 1 \"$STAGE/calls.jsonl\" | grep -o '/[^ `]*/change.diff')"
    project.script(worker="seq 1 50000 > x.txt", reviewer=f'grep -q "^+49999" {named}')
    project.configure(review={"lenses": ["bugs"]})
    project.commit()
    assert project.run(review=True).code == 0
    assert str(project.root) not in project.calls("reviewer")[0]["prompt"]


@pytest.mark.slow
@pytest.mark.skipif(not can_hide(), reason="needs bubblewrap")
def test_a_worker_on_the_users_machine_can_neither_write_in_the_checkout_nor_test_it(project):
    project.ticket("01")
    project.check(f'test ! -e "$(cat {project.stage}/root)/check.sh"')
    (project.stage / "root").write_text(str(project.root))
    project.script(worker=f"! touch {project.root}/stray; ! touch {project.root}/.git/stray; put t01.txt")
    project.commit()
    assert project.run().code == 0
    assert not list(project.root.rglob("stray"))


@pytest.mark.slow
def test_doctor_leaves_the_jobs_of_a_live_run_alone(project):
    project.ticket("01")
    project.script(worker="signal working; await examined; put t01.txt")
    project.commit()
    running = project.start("run", "feature", "--json", "--no-review")
    project.wait_for("working")

    doctor = project.frontier("doctor")

    project.signal("examined")
    result = project.finish(running)
    assert (result.code, len(project.calls("worker")), "machine-lost" in project.notices()) == (0, 1, False), result
    assert (doctor.code, "Another frontier" in doctor.out) == (1, True), doctor


@pytest.mark.slow
def test_a_mirror_forgets_the_branches_and_tags_that_have_gone(project):
    project.ticket("01")
    project.script(worker='test -z "$(git tag)"; put t01.txt')
    project.commit()
    project.git("checkout", "-qb", "cart")
    project.git("tag", "v1")
    assert project.frontier("doctor").code == 0
    project.git("branch", "-m", "cart/second")
    project.git("tag", "-d", "v1")
    result = project.run()
    assert result.code == 0, result


@pytest.mark.slow
def test_a_machines_secret_is_hidden_in_a_workers_notes(project):
    project.write(".gitignore", "feature/\n")
    ticket = project.ticket("01")
    project.script(worker='put t01.txt; printf "\\nI used %s.\\n" "$MACHINES_API_KEY" >> "$FRONTIER_TICKET_FILE"')
    project.commit()
    assert project.run().code == 0
    written = project.git("log", "main") + project.read(ticket)
    assert "I used [secret]." in written and "0123456789abcdef" not in written
