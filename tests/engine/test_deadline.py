"""`--deadline` ends whatever is under way, blames nobody, and keeps what has been written or paid for."""

import subprocess

import pytest

from support.clock import DEADLINE, with_a_clock

HANG = "signal late; await never"
BRANCH = "frontier/feature/01-part"


@pytest.fixture
def until_late(project):
    """Runs a command that is out of time at `signal late`."""
    project.configure(follow_ups=0, review={"lenses": ["bugs", "tests"]})

    def until_late(*args):
        command = [with_a_clock(project) / "bin/python", "-m", "frontier", *args, "--json", "--deadline", DEADLINE]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        result = project.finish(subprocess.Popen(command, cwd=project.root, **pipes))
        assert (result.code, "--deadline" in result.json["reason"]) == (3, True), result
        assert not project.ledger("SendBack")
        return result

    return until_late


def test_it_ends_a_baseline_and_commits_what_an_eager_worker_wrote_beside_it(project, until_late):
    project.ticket("01")
    project.check(f"await written; {HANG}")
    project.script(worker="put half.txt; signal written; await never")
    start = project.commit()

    result = until_late("run", "feature", "--eager", "--branch", "new")

    assert result.outcomes == {"01": "waiting"}
    assert "half.txt" in project.files(BRANCH)
    assert (len(project.ledger("JobCutOff")), project.ledger("Baselined")) == (2, [])
    assert project.git("rev-parse", "HEAD") == start


def test_it_ends_a_check_and_an_early_judge_and_nothing_lands(project, until_late):
    project.ticket("01")
    project.check(f'if [ -e t01.txt ] && [ ! -e "$STAGE/signal-late" ]; then await judging; {HANG}; fi')
    project.script(judge=["signal judging; await never", ":"])
    project.commit()

    until_late("run", "feature", "--eager", "--no-review")

    assert (len(project.ledger("JobCutOff")), project.merges()) == (2, [])
    assert (project.run().code, len(project.calls("worker"))) == (0, 1)


def test_it_ends_a_proof_and_a_review_whose_finished_lens_is_not_paid_again(project, until_late):
    project.ticket("01")
    ledger = f"{project.root}/.git/frontier/runs/*/ledger.jsonl"
    project.configure(judge=False, fence=False, caches=["target/"])
    project.write(".gitignore", "target/\n")  # the baseline leaves its lane warm, so a proof is needed
    is_first_proof = '[ -e t01.txt ] && [ ! -e target ] && [ ! -e "$STAGE/signal-late" ]'
    project.check(f"if {is_first_proof}; then signal proving; await never; fi; put target/all x")
    others_paid = f"""until [ "$(grep -c '"AgentReplied"' {ledger})" = 2 ]; do sleep 0.02; done"""
    project.script({"reviewer:tests": [f"await proving; {others_paid}; {HANG}", ":"]})
    project.commit()

    until_late("run", "feature")

    assert (len(project.ledger("JobCutOff")), project.ledger("Proved"), project.ledger("Reviewed")) == (2, [], [])
    assert project.run(review=True).code == 0
    assert [len(project.calls(who)) for who in ("worker", "reviewer:bugs", "reviewer:tests")] == [1, 1, 2]


def test_review_has_it(project, until_late):
    project.script(reviewer=HANG)
    project.commit()
    project.git("switch", "-qc", "change")
    project.write("new.txt", "new")
    project.commit()

    until_late("review")


def test_a_relay_has_it_and_work_that_a_hook_rejects_is_named(project, until_late):
    project.script(relay=f"put half.txt; {HANG}")
    project.commit()
    project.hook("pre-commit", "test ! -e half.txt")
    project.frontier("relay", "new", "goal", "--goal", "Reach it")

    result = until_late("relay", "run", "goal", "--yes")

    assert project.notices() == ["unfinished-work-uncommitted"] and "Unfinished work on goal" in result.err
    assert list(project.worktrees.glob("*/half.txt"))


def test_a_hook_that_hangs_does_not_keep_it_from_exiting(project, until_late):
    project.ticket("01")
    project.script(worker=f"put half.txt; {HANG}")
    project.commit()
    project.hook("pre-commit", f"if [ -e half.txt ]; then touch {project.stage}/signal-too-late; sleep 600; fi")

    until_late("run", "feature")

    (project.root / ".git/hooks/pre-commit").unlink()
    project.script(worker="test -e half.txt")
    assert (project.run().code, "half.txt" in project.files()) == (0, True)


def test_a_time_needs_its_unit(project):
    result = project.run("--deadline", "300")

    assert (result.code, "a time with its unit" in result.err) == (2, True), result
