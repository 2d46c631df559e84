"""Kill it at any moment; the same command carries on."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from support import chaos
from support.chaos import LITTER, has_orphans, strike
from support.project import wait_until
from support.scripts import BUILDS, kill, records_so_far, start_run

RUN = ("run", "feature", "--json", "--no-review")


@pytest.fixture
def one(project):
    project.ticket("01")
    project.commit()
    return project


@pytest.mark.parametrize("seed", [17, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (52, 88, 131))])
def test_a_slice_of_chaos(project, seed):
    struck = chaos.scenario(project, seed, kills=3)
    assert any(struck[how] for how in chaos.DISASTERS)


@pytest.mark.parametrize(
    ("when", "record", "ignored"),
    [
        ("after", "WorktreePlanned", False),
        ("after", "AgentReplied", False),
        ("during", "Judged", False),
        ("after", "Landing", False),
        ("before", "Landed", False),
        ("before", "Landed", True),
        ("after", "WorktreeRemoving", False),
    ],
)
def test_finished_work_is_neither_paid_for_nor_merged_twice(project, when, record, ignored):
    project.ticket("01")
    project.write(".gitignore", "feature/\n" * ignored)
    project.commit()
    assert strike(project, "SIGKILL", when, record, command=RUN)[0]

    result = project.run()

    assert result.code == 0, result
    assert [call["role"] for call in project.calls()] == ["worker", "judge"]
    assert (len(project.merges()), project.closings("01")) == (1, 1)
    project.assert_tidy()


def test_a_review_that_was_cut_off_is_not_a_pass(one):
    start = one.git("rev-parse", "HEAD")
    assert strike(one, "SIGKILL", "after", "RunReview")[0]
    result = one.run(review=True)
    assert (result.code, result.json["review"]["base"], len(one.calls("reviewer"))) == (0, start, 4), result


@pytest.mark.local_only("a repository with a filter is refused")
def test_a_reboot_in_the_middle_of_the_fast_forward_is_undone_and_keeps_the_users_edits(project, tmp_path):
    project.write(".gitattributes", "m.txt filter=slow\n")
    for name in ("a.txt", "m.txt", "z.txt", "mine.txt"):
        project.write(name, "old\n")
    project.ticket("01")
    project.script(worker="for name in a b m z; do put $name.txt new; done")
    project.commit()
    stall = f'if [ "$PWD" = {project.root} ] && mkdir {project.stage}/signal-mid; then sleep 600; fi; cat'
    project.git("config", "filter.slow.smudge", stall)
    project.write("mine.txt", "edited\n")
    (temporary := tmp_path / "tmp").mkdir()
    process = project.start(*RUN, env=os.environ | {"TMPDIR": str(temporary)})
    project.wait_for("mid")
    for member in [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):  # some end by themselves once their parent has gone
            member.kill()
    project.finish(process)
    shutil.rmtree(temporary)
    assert (project.root / ".git/index.lock").exists() and project.read("a.txt") == "new\n"

    assert project.run().code == 0

    assert project.git("status", "--porcelain") == " M mine.txt"
    assert [project.read(name) for name in ("a.txt", "m.txt", "z.txt", "mine.txt")] == ["new\n"] * 3 + ["edited\n"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_agents_and_says_how_to_carry_on(one, number):
    one.script(worker=[f"{LITTER} put half.txt; signal working; await never", "test -f half.txt"])
    process = one.start("run", "feature", start_new_session=True)
    one.wait_for("working")
    os.killpg(process.pid, number)

    result = one.finish(process)

    assert result.code == 128 + number and "frontier run feature" in result.out, result
    assert not has_orphans(one)
    assert [path.name for path in one.worktrees.iterdir()] == ["01-part"]
    assert one.run().code == 0 and "half.txt" in one.files()


@pytest.mark.local_only("a repository with a filter is refused")
def test_ctrl_c_does_not_reach_git_in_the_users_checkout(one):
    one.write(".gitattributes", "t01.txt filter=slow\n")
    one.commit()
    wait = f"touch {one.stage}/signal-mid; until [ -e {one.stage}/signal-go ]; do sleep 0.02; done"
    one.git("config", "filter.slow.smudge", f'if [ "$PWD" = {one.root} ]; then {wait}; fi; cat')
    process = one.start(*RUN, start_new_session=True)
    one.wait_for("mid")
    os.killpg(process.pid, signal.SIGINT)
    assert one.finish(process).json["outcome"] == "interrupted"
    one.signal("go")
    wait_until(one.merges, "git to finish")
    assert (one.run().code, len(one.calls())) == (0, 2)
    one.assert_tidy()


@pytest.mark.parametrize("fence", [True, False])
@pytest.mark.slow
def test_what_a_job_starts_ends_with_it_however_it_hides(one, fence, monkeypatch):
    monkeypatch.setenv("FRONTIER_PAUSE_GRACE", "0.5")
    lock = 'flock -s "$STAGE/alive" sh -c'
    hidden = f"(setsid env -i {lock} \"trap '' TERM; touch $STAGE/signal-$$; exec sleep 600\" &); await $$"
    one.configure(fence=fence)
    one.script(worker=f"{hidden}; put t01.txt", judge='flock -n "$STAGE/alive" true')
    bystander = subprocess.Popen(["sleep", "600"])
    try:
        result = one.run()
        assert result.code == 0, result
        assert not has_orphans(one) and bystander.poll() is None
    finally:
        bystander.kill()
        bystander.wait()


def test_the_next_start_ends_what_a_killed_run_left_and_takes_over_its_lock(one):
    one.configure(fence=False)
    one.script(worker=[f"{LITTER} signal working; await never", "put t01.txt"])
    process = one.start(*RUN)
    one.wait_for("working")
    refused = one.frontier(*RUN)
    assert refused.code == 2 and "Another frontier" in refused.err
    wait_until(lambda: has_orphans(one))
    process.kill()
    one.finish(process)
    assert has_orphans(one)

    assert one.run().code == 0 and not has_orphans(one)


def test_a_start_that_is_interrupted_at_once_still_ends_what_a_killed_run_left(one):
    one.configure(fence=False)
    one.script(worker=f"{LITTER} await never")
    process = one.start(*RUN)
    wait_until(lambda: has_orphans(one))
    process.kill()
    one.finish(process)

    struck, result = strike(one, "SIGTERM", "git", 1)

    assert struck and result.code == 128 + signal.SIGTERM, result
    assert not has_orphans(one)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak from /proc")
def test_a_flood_of_output_fills_neither_memory_nor_the_disk(one):
    one.script(worker="head -c 300000000 /dev/zero; echo; put t01.txt", judge="signal judging; await measured")
    process = one.start(*RUN)
    one.wait_for("judging")
    # Not from getrusage: its peak starts at that of the parent, which is pytest.
    peak = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())
    one.signal("measured")
    logs = one.root / ".git/frontier/runs/0001/logs"
    assert one.finish(process).code == 0 and int(peak[1]) < 200_000
    assert 20 << 20 < max(log.stat().st_size for log in logs.iterdir()) < 21 << 20
    shutil.rmtree(logs)


def test_a_fresh_clone_carries_on_from_git_alone(project, tmp_path):
    project.ticket("01")
    project.ticket("02", "01")
    project.configure(follow_ups=0)
    project.script({"worker:02": ["put half.txt; commit; exit 1", "test -f half.txt"]})
    start = project.commit()
    assert project.run(review=True).code == 1
    project.git("clone", "-q", ".", str(tmp_path / "clone"))

    result = project.frontier("run", "feature", "--json", cwd=tmp_path / "clone")

    assert (result.code, result.outcomes) == (0, {"01": "done", "02": "accepted"}), result
    assert (result.json["review"]["base"], len(project.calls("worker:01"))) == (start, 1)


def test_a_ticket_edited_between_runs_keeps_its_branch_and_one_done_by_hand_is_not_merged(project):
    edited, by_hand = project.ticket("01"), project.ticket("02")
    project.script({"worker:01": ["await 02; put first.txt", "test -f first.txt; put second.txt"]})
    project.script({"worker:02": "put stale.txt; commit; signal 02; await never"})
    project.commit()
    assert strike(project, "SIGKILL", "after", "Worked", command=RUN)[0]
    project.write(edited, project.read(edited) + "- [ ] And a second thing\n")
    project.write(by_hand, project.read(by_hand).replace("ready-for-agent", "done"))
    project.commit()

    assert project.run().outcomes == {"01": "accepted", "02": "done"}

    assert {"first.txt", "second.txt", "stale.txt"} & project.files() == {"first.txt", "second.txt"}
    assert "stale.txt" in project.files("frontier/feature/02-part")


def test_a_retained_branch_is_taken_up_after_its_worktree_was_deleted_or_another_ticket_ran(project):
    project.ticket("01")
    project.ticket("02")
    project.configure(follow_ups=0)
    project.script({"worker:01": ["put half.txt; exit 1", "test -f half.txt"]})
    project.commit()
    assert project.run(path="feature/01-part.md").code == 1
    shutil.rmtree(project.worktrees)
    assert project.run(path="feature/02-part.md").code == 0
    assert project.run().code == 0 and "half.txt" in project.files()
    project.assert_tidy()


def test_a_status_that_cannot_be_written_stops_the_run_and_is_written_later(project):
    project.write(".gitignore", "feature/\n")
    path = project.root / project.ticket("01")
    project.ticket("02", "01")
    project.commit()
    project.hook("post-merge", f'[ "$PWD" != {project.root} ] || {{ mv {path} {project.stage}/away; mkdir {path}; }}')
    result = project.run()
    assert (result.code, len(project.calls("worker"))) == (3, 1) and "01-part.md" in result.json["reason"], result
    (project.root / ".git/hooks/post-merge").unlink()
    path.rmdir()
    (project.stage / "away").rename(path)
    assert project.run().outcomes == {"01": "done", "02": "accepted"}


def test_a_ledger_of_a_newer_format_is_refused(one):
    assert one.run().code == 0
    ledger = one.root / ".git/frontier/runs/0001/ledger.jsonl"
    ledger.write_text(json.dumps({"type": "Begun", "format": 99}) + "\n")
    for command in (RUN, ("clean",), ("status",)):
        result = one.frontier(*command)
        assert result.code == 2 and "format 99" in result.err and "Upgrade" in result.err


@pytest.mark.slow
@pytest.mark.parametrize("jobs", ["1", "4"])
def test_a_verdict_that_was_paid_for_before_a_kill_is_not_lost_to_another_order_of_landing(project, jobs):
    for id in "01", "02", "03":
        project.ticket(id)
    project.script(
        {
            "worker:01": f"await judging-02; {BUILDS}",
            "worker:02": f"await judging-03; {BUILDS}",
            "judge": "signal judging-$FRONTIER_TICKET",
            "judge:03": ["signal judging-03; await never", ":"],
        }
    )
    project.commit()
    running = start_run(project, "--no-review")
    wait_until(lambda: len(records_so_far(project, "Judged")) == 2)
    kill(running)
    assert project.run("--jobs", jobs).code == 0
    assert [len(project.calls(f"judge:{id}")) for id in ("01", "02")] == [1, 1]


@pytest.mark.slow
def test_a_fix_worker_is_not_paid_again_after_a_kill_because_a_red_proof_prints_its_time(project):
    project.ticket("01")
    project.write(".gitignore", "cache/\n")
    project.configure(caches=["cache"])
    project.check(
        "if [ -e fixed.txt ]; then signal testing; await go; "
        "elif [ ! -e t01.txt ]; then put cache/x built; "
        'elif [ ! -e cache/x ]; then echo "1 failed in 0.$(date +%N)s"; exit 1; fi'
    )
    project.script(fixer="put fixed.txt; commit")
    project.commit()
    running = start_run(project)
    project.wait_for("testing")
    kill(running)
    project.signal("go")
    result = project.run(review=True)
    assert (result.code, len(project.calls("fixer"))) == (0, 1), result


@pytest.mark.slow
def test_a_lock_that_git_left_after_it_had_moved_the_branch_is_removed(project):
    project.ticket("01")
    project.ticket("02", "01")
    project.configure(follow_ups=0)
    project.script({"worker:02": ["signal working; await never", BUILDS]})
    project.commit()
    running = start_run(project, "--no-review")
    project.wait_for("working")
    kill(running)
    project.write(".git/HEAD.lock", "")
    assert project.run().code == 0
