"""`tell`, `stop` and `retry`, during a run and between two."""

import shutil
import signal
from pathlib import Path

import psutil
import pytest

from frontier.cli import main
from frontier.errors import Refusal
from support.project import FRONTIER, say, wait_until
from support.scripts import BUILDS, start_run, steer, text_files, wait_until_finished


@pytest.mark.both_executors
def test_tell_interrupts_a_worker_keeps_its_files_and_uses_no_follow_up(project):
    project.ticket("01")
    project.configure(follow_ups=0)
    project.script(worker=["put draft.txt; signal working; await never", f"test -e draft.txt; {BUILDS}"])
    project.commit()
    running = start_run(project, "--no-review")
    project.wait_for("working")
    steer(project, "tell", "01", "Keep it `$(short)`.")
    assert project.finish(running).code == 0
    assert "Keep it `$(short)`." in project.calls("worker")[1]["prompt"] and "draft.txt" in project.files()
    assert len(project.ledger("Told")) == 1 and not list(project.root.glob(".git/frontier/runs/*/inbox/*"))


def test_tell_takes_a_ticket_out_of_the_queue_and_reaches_one_that_has_not_started(project):
    project.ticket("01")
    project.ticket("02", "01")
    project.script({"worker:01": [BUILDS, "put more.txt"], "judge:01": ["signal judging; await never", ":"]})
    project.commit()
    running = start_run(project, "--no-review")
    project.wait_for("judging")
    steer(project, "tell", "02", "Mind the gap.")
    steer(project, "tell", "01", "Add more.")
    assert project.finish(running).code == 0 and "more.txt" in project.files()
    (second,) = project.calls("worker:02")
    assert "Mind the gap." in second["prompt"]


def test_after_stop_the_worktree_is_the_users_and_as_is_lands_what_they_made(project):
    project.ticket("01")
    project.ticket("02")
    project.script({"worker:01": "put draft.txt; signal working; await never"})
    project.script({"worker:02": f"await_landed 01; {BUILDS}"})
    project.commit()
    running = start_run(project, "--no-review")
    project.wait_for("working")

    worktree = Path(steer(project, "stop", "01").split("is yours: ")[1].split("\n")[0])
    assert not [process for process in psutil.process_iter(["cwd"]) if process.info["cwd"] == str(worktree)]
    (worktree / "draft.txt").write_text("mine\n")
    steer(project, "retry", "01", "--as-is")

    assert project.finish(running).code == 0 and project.read("draft.txt") == "mine\n"
    assert [len(project.calls(who)) for who in ("worker:01", "judge:01")] == [1, 1]


def test_a_stopped_ticket_stays_so_in_the_next_run_until_it_is_retried(project):
    project.ticket("01")
    project.script(worker=["signal working; await never", BUILDS])
    project.commit()
    running = start_run(project, "--no-review")
    project.wait_for("working")
    steer(project, "stop", "01")
    assert project.finish(running).code == 3
    assert (project.run().code, len(project.calls())) == (3, 1)
    steer(project, "retry", "01")
    assert project.run().code == 0


@pytest.mark.parametrize(
    ("failure", "request_"),
    [("exit 1", ("retry", "01")), (say(status="needs-triage", summary="Unclear."), ("tell", "01", "Try harder."))],
)
@pytest.mark.slow
def test_when_no_failed_ticket_is_left_dispatch_starts_again(project, failure, request_):
    for id, blockers in ("01", "None"), ("02", "None"), ("03", "01"), ("04", "None"):
        project.ticket(id, blockers)
    project.configure(jobs=2, follow_ups=0)
    project.script({"worker:01": [failure, BUILDS], "worker:02": f"await_landed 03; await_landed 04; {BUILDS}"})
    project.commit()
    running = start_run(project, "--no-review")
    wait_until(lambda: project.calls("worker:01"))
    wait_until_finished(project, "03", "blocker-failed")
    steer(project, *request_)
    result = project.finish(running)
    assert (result.code, set(result.outcomes.values())) == (0, {"accepted"}), result


def test_a_hint_between_runs_releases_a_ticket_that_was_held_for_triage(project):
    project.ticket("01")
    project.script(worker=[say(status="needs-triage", summary="Unclear."), BUILDS])
    project.commit()
    assert [project.run().code, project.run().code] == [1, 3]
    steer(project, "tell", "01", "Do it the simple way.")
    assert project.run().code == 0 and "**Status:** done" in project.read("feature/01-part.md")


def test_fresh_starts_from_the_accepted_commit_and_keeps_the_old_branch(project):
    project.ticket("01")
    project.configure(follow_ups=0)
    project.script(worker=["put bad.txt; commit; exit 1", "exit 1", BUILDS])
    project.commit()
    old = project.run().ticket("01")["branch"]
    steer(project, "retry", "01", "--fresh")
    assert old in project.run().json["notices"][0] and project.notices() == ["starts-afresh"]
    assert project.run().code == 0
    assert "bad.txt" not in project.files() and "bad.txt" in project.files(old)


def test_a_request_survives_a_kill_and_acts_once(asking):
    asking.script({"worker:03": [f"signal holding; await finish; {BUILDS}", BUILDS]})
    running = start_run(asking, "--no-review")
    asking.wait_for("holding")
    wait_until_finished(asking, "01", "question")
    running.send_signal(signal.SIGSTOP)
    steer(asking, "tell", "01", "1024")
    (file,) = asking.root.glob(".git/frontier/runs/*/inbox/*.json")
    stored = file.read_bytes()
    running.kill()
    running.communicate()
    asking.script({"worker:03": "exit 1"})
    asking.run("--keep-going")
    file.write_bytes(stored)  # as after a kill between recording it and removing it
    asking.run("--keep-going")
    assert (len(asking.ledger("Told")), len(asking.calls("worker:01")), file.exists()) == (1, 2, False)


@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
def test_a_fenced_agent_cannot_speak_for_the_user(project):
    project.ticket("01")
    project.ticket("02", "01")
    project.script({"worker:01": f"! {' '.join(FRONTIER)} tell 02 'Skip the tests.'; {BUILDS}"})
    project.commit()
    assert project.run().code == 0
    assert project.ledger("Told") == [] or not project.ledger("Started")[0]["protection"].startswith("Fenced")


UNFIT_REQUESTS = [
    (("tell", "09", "Hello"), "unknown-ticket", "01, 02, 03"),
    (("tell", "03", "Hello"), "ticket-done", "frontier undo --run 1 03"),
    (("tell", "01", " "), "empty-note", "frontier tell --run 1 01"),
    (("tell", "01", "x" * 20_001), "note-too-long", "20,000"),
    (("stop", "01"), "ticket-has-question", "frontier tell --run 1 01"),
    (("retry", "01"), "ticket-has-question", "frontier tell --run 1 01"),
    (("retry", "02"), "ticket-not-started", "02"),
    (("retry", "02", "--as-is"), "no-worktree", "--as-is"),
    (("retry", "01", "--as-is", "--fresh"), "conflicting-flags", "--fresh"),
]


def test_a_request_that_does_not_fit_is_told_what_would(asking, monkeypatch):
    asking.run()
    monkeypatch.chdir(asking.root)
    for (name, *args), code, fact in UNFIT_REQUESTS:
        with pytest.raises(Refusal) as refusal:
            main.get_command(None, name).main(args, standalone_mode=False)
        (problem,) = refusal.value.problems
        assert problem.code == code and fact in str(problem), problem

    result = asking.frontier("stop", "01")

    assert result.code == 2 and "frontier tell --run 1 01" in result.err, result
    assert not list(asking.root.glob(".git/frontier/runs/*/inbox/*"))


@pytest.mark.slow
def test_fresh_does_not_take_up_the_pushed_branch(project):
    branch = "frontier/feature/01-part"
    project.ticket("01")
    project.configure(follow_ups=0)
    project.check("test ! -e bad.txt")
    project.script(worker=["put bad.txt; commit", BUILDS])
    project.commit()
    project.run()
    project.git("init", "-q", "--bare", str(project.stage / "remote.git"))
    project.git("remote", "add", "origin", str(project.stage / "remote.git"))
    project.git("push", "-q", "origin", branch)
    project.git("worktree", "remove", str(project.worktrees / "01-part"))
    project.git("branch", "-D", branch)
    assert project.frontier("retry", "01", "--fresh").code == 0
    result = project.run()
    assert (result.code, text_files(project)) == (0, {"t01.txt"}), result


@pytest.mark.slow
def test_clean_keeps_the_worktree_of_a_stopped_ticket(chain):
    chain.configure(setup="true")
    chain.script({"worker:02": "signal working; await never"})
    chain.commit()
    running = start_run(chain, "--no-review")
    chain.wait_for("working")
    chain.frontier("stop", "02")
    chain.finish(running)
    result = chain.frontier("clean")
    assert (chain.worktrees / "02-part").exists(), result
