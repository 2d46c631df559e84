"""Questions, and `tell`, `stop` and `retry`, during a run and between two."""

import shutil
import signal
from pathlib import Path

import psutil
import pytest

from support.project import FRONTIER, say, wait_until

ASKS = say(status="question", summary="Is a KB 1000 or 1024 bytes?")
BUILDS = "put t$FRONTIER_TICKET.txt; commit"
HOLDS_THE_RUN = f"signal holding; await finish; {BUILDS}"


def start(project, *flags):
    return project.start("run", "feature", "--json", *flags)


def settled(project, id, why):
    wait_until(
        lambda: any((r["ticket"], r["why"]) == (id, why) for r in project.ledger("FinishTicket")), f"{id}: {why}"
    )


def asked(project, *args):
    result = project.frontier(*args)
    assert result.code == 0, result
    return result.out


@pytest.fixture
def asking(project):
    """01 asks, 02 needs it, and 03 needs nothing."""
    project.ticket("01")
    project.ticket("02", "01")
    project.ticket("03")
    project.configure(follow_ups=0)
    project.script({"worker:01": [f"put half.txt; {ASKS}", BUILDS]})
    project.commit()
    return project


def test_a_question_holds_up_only_its_dependents_and_asking_again_pays_nobody(asking):
    first = asking.run(review=True)
    calls = len(asking.calls())
    again = asking.run(review=True)

    assert (first.code, first.outcomes) == (3, {"01": "waiting", "02": "waiting", "03": "accepted"}), first
    assert (again.code, len(asking.calls())) == (3, calls), again
    assert "1000 or 1024" in again.ticket("01")["reason"] and "question" in again.json["reason"]


def test_an_answer_reaches_everybody_who_needs_it_and_is_kept_in_git(asking):
    finding = {"file": "t01.txt", "line": 1, "severity": "blocker", "text": "Wrong."}
    asking.script(lead=[say(verdict="NEEDS_WORK", findings=[finding]), ":"], fixer="put t01.txt fixed")
    asking.script({"reviewer:bugs": say(verdict="NEEDS_WORK", findings=[finding])})
    asking.run()
    assert "kept for the next" in asked(asking, "tell", "1", "Use", "1024, as @team said in #7.")

    result = asking.run(review=True)

    assert result.code == 0 and "half.txt" in asking.files(), result
    for who in "worker:01", "judge:01", "worker:02", "judge:02", "reviewer", "lead", "fixer":
        prompt = asking.calls(who)[-1]["prompt"]
        assert "1000 or 1024" in prompt and "Use 1024, as @team" in prompt, who
    assert "Use 1024" not in asking.calls("worker:03")[-1]["prompt"]
    log = asking.git("log", "--format=%B")
    assert "The user decided:\n> Use 1024" in log and "@team" not in log


@pytest.mark.parametrize("ignored", [False, True])
@pytest.mark.slow
def test_a_later_run_with_no_ledger_still_gives_dependents_the_decision(asking, ignored):
    if ignored:
        asking.git("rm", "-rq", "--cached", "feature")
        asking.write(".gitignore", "feature/\n")
        asking.commit()
    asking.run(path="feature/01-part.md")
    asked(asking, "tell", "feature/01-part.md", "Use 1024.")
    assert asking.run(path="feature/01-part.md").code == 0
    shutil.rmtree(asking.root / ".git/frontier")
    assert asking.run().code == 0
    assert "Use 1024." in asking.calls("worker:02")[0]["prompt"]


@pytest.mark.parametrize("how", ["tell", "commit", "ignored"])
def test_an_answer_during_the_run_resumes_the_worker(asking, how):
    if how == "ignored":
        asking.git("rm", "-rq", "--cached", "feature")
        asking.write(".gitignore", "feature/\n")
        asking.commit()
    asking.script({"worker:03": f"await_landed 02; {BUILDS}"})
    running = start(asking, "--no-review")
    wait_until(lambda: asking.calls("worker:01"))
    settled(asking, "01", "question")

    if how == "tell":
        asked(asking, "tell", "01", "A KB is 1024 bytes.")
    else:
        asking.write("feature/01-part.md", asking.read("feature/01-part.md").replace("it.", "it.\nA KB is 1024 bytes."))
    if how == "commit":
        asking.commit()

    assert asking.finish(running).code == 0
    assert "A KB is 1024 bytes." in asking.calls("worker:02")[0]["prompt"]
    assert len(asking.calls("worker:01")) == 2
    assert how == "tell" or "A KB is 1024 bytes." in asking.read("feature/01-part.md")


def test_an_edit_between_runs_is_an_answer_unless_it_only_changes_the_status(asking):
    asking.run()
    text = asking.read("feature/01-part.md")
    asking.write("feature/01-part.md", text.replace("ready-for-agent", "open") + "\n")
    asking.commit()
    assert (asking.run().code, len(asking.calls("worker:01"))) == (3, 1)
    asking.write("feature/01-part.md", text.replace("it.", "it, with 1024."))
    asking.commit()
    assert asking.run().code == 0


def test_an_answer_during_the_review_is_built_and_reviewed_too(asking):
    asking.script(
        {"reviewer:bugs": "signal reviewing; await answered", "worker:01": [ASKS, f"signal answered; {BUILDS}"]}
    )
    running = start(asking)
    asking.wait_for("reviewing")
    asked(asking, "tell", "01", "1024")
    result = asking.finish(running)
    assert result.code == 0 and result.json["review"]["head"] == asking.git("rev-parse", "main"), result


def test_a_fix_worker_may_ask_too(project):
    project.ticket("01")
    objection = say(verdict="NEEDS_WORK", findings=[{"file": "t01.txt", "severity": "blocker", "text": "Wrong."}])
    project.script({"reviewer:bugs": objection}, lead=[objection, ":"], fixer=[ASKS, "put t01.txt fixed"])
    project.commit()
    assert project.run(review=True).code == 3
    assert (project.run(review=True).code, len(project.calls("fixer"))) == (3, 1)
    asked(project, "tell", "fixes-1", "1024")
    assert project.run(review=True).code == 0


@pytest.mark.both_executors
def test_tell_interrupts_a_worker_keeps_its_files_and_uses_no_follow_up(project):
    project.ticket("01")
    project.configure(follow_ups=0)
    project.script(worker=["put draft.txt; signal working; await never", f"test -e draft.txt; {BUILDS}"])
    project.commit()
    running = start(project, "--no-review")
    project.wait_for("working")
    asked(project, "tell", "01", "Keep it `$(short)`.")
    assert project.finish(running).code == 0
    assert "Keep it `$(short)`." in project.calls("worker")[1]["prompt"] and "draft.txt" in project.files()
    assert len(project.ledger("Told")) == 1 and not list(project.root.glob(".git/frontier/runs/*/inbox/*"))


def test_tell_takes_a_ticket_out_of_the_queue_and_reaches_one_that_has_not_started(project):
    project.ticket("01")
    project.ticket("02", "01")
    project.script({"worker:01": [BUILDS, "put more.txt"], "judge:01": ["signal judging; await never", ":"]})
    project.commit()
    running = start(project, "--no-review")
    project.wait_for("judging")
    asked(project, "tell", "02", "Mind the gap.")
    asked(project, "tell", "01", "Add more.")
    assert project.finish(running).code == 0 and "more.txt" in project.files()
    (second,) = project.calls("worker:02")
    assert "Mind the gap." in second["prompt"]


def test_after_stop_the_worktree_is_the_users_and_as_is_lands_what_they_made(project):
    project.ticket("01")
    project.ticket("02")
    project.script({"worker:01": "put draft.txt; signal working; await never"})
    project.script({"worker:02": f"await_landed 01; {BUILDS}"})
    project.commit()
    running = start(project, "--no-review")
    project.wait_for("working")

    worktree = Path(asked(project, "stop", "01").split("is yours: ")[1].split("\n")[0])
    assert not [process for process in psutil.process_iter(["cwd"]) if process.info["cwd"] == str(worktree)]
    (worktree / "draft.txt").write_text("mine\n")
    asked(project, "retry", "01", "--as-is")

    assert project.finish(running).code == 0 and project.read("draft.txt") == "mine\n"
    assert [len(project.calls(who)) for who in ("worker:01", "judge:01")] == [1, 1]


def test_a_stopped_ticket_stays_so_in_the_next_run_until_it_is_retried(project):
    project.ticket("01")
    project.script(worker=["signal working; await never", BUILDS])
    project.commit()
    running = start(project, "--no-review")
    project.wait_for("working")
    asked(project, "stop", "01")
    assert project.finish(running).code == 3
    assert (project.run().code, len(project.calls())) == (3, 1)
    asked(project, "retry", "01")
    assert project.run().code == 0


@pytest.mark.parametrize("failure", ["exit 1", say(status="needs-triage", summary="Unclear.")])
@pytest.mark.parametrize("request_", [("retry", "01"), ("tell", "01", "Try harder.")])
@pytest.mark.slow
def test_when_no_failed_ticket_is_left_dispatch_starts_again(project, failure, request_):
    for id, blockers in ("01", "None"), ("02", "None"), ("03", "01"), ("04", "None"):
        project.ticket(id, blockers)
    project.configure(jobs=2, follow_ups=0)
    project.script({"worker:01": [failure, BUILDS], "worker:02": f"await_landed 03; await_landed 04; {BUILDS}"})
    project.commit()
    running = start(project, "--no-review")
    wait_until(lambda: project.calls("worker:01"))
    settled(project, "03", "blocker-failed")
    asked(project, *request_)
    result = project.finish(running)
    assert (result.code, set(result.outcomes.values())) == (0, {"accepted"}), result


def test_a_hint_between_runs_releases_a_ticket_that_was_held_for_triage(project):
    project.ticket("01")
    project.script(worker=[say(status="needs-triage", summary="Unclear."), BUILDS])
    project.commit()
    assert [project.run().code, project.run().code] == [1, 3]
    asked(project, "tell", "01", "Do it the simple way.")
    assert project.run().code == 0 and "**Status:** done" in project.read("feature/01-part.md")


def test_fresh_starts_from_the_accepted_commit_and_keeps_the_old_branch(project):
    project.ticket("01")
    project.configure(follow_ups=0)
    project.script(worker=["put bad.txt; commit; exit 1", "exit 1", BUILDS])
    project.commit()
    old = project.run().ticket("01")["branch"]
    asked(project, "retry", "01", "--fresh")
    assert old in project.run().json["notices"][0]
    assert project.run().code == 0
    assert "bad.txt" not in project.files() and "bad.txt" in project.files(old)


def test_a_request_survives_a_kill_and_acts_once(asking):
    asking.script({"worker:03": [HOLDS_THE_RUN, BUILDS]})
    running = start(asking, "--no-review")
    asking.wait_for("holding")
    settled(asking, "01", "question")
    running.send_signal(signal.SIGSTOP)
    asked(asking, "tell", "01", "1024")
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


@pytest.mark.parametrize(
    ("request_", "fits"),
    [
        (("tell", "09", "Hello"), "Its tickets are 01, 02, 03"),
        (("tell", "03", "Hello"), "frontier undo 03"),
        (("tell", "01", " "), "The text is empty"),
        (("tell", "01", "x" * 20_001), "over 20,000"),
        (("stop", "01"), "frontier tell 01"),
        (("retry", "01"), "frontier tell 01"),
        (("retry", "02"), "has not been started"),
        (("retry", "02", "--as-is"), "no worktree"),
        (("retry", "01", "--as-is", "--fresh"), "Give one of them"),
    ],
)
@pytest.mark.slow
def test_a_request_that_does_not_fit_is_told_what_would(asking, request_, fits):
    asking.run()
    result = asking.frontier(*request_)
    assert result.code == 2 and fits in result.err, result
    assert not list(asking.root.glob(".git/frontier/runs/*/inbox/*"))


def test_the_reviewers_hear_what_workers_declare(project):
    project.ticket("01")
    project.script(worker=f"{BUILDS}; " + say(status="done", deviations=["Used floats."], dependencies=["leftpad"]))
    project.commit()
    assert project.run(review=True).code == 0
    assert all("Used floats." in call["prompt"] and "leftpad" in call["prompt"] for call in project.calls("reviewer"))


def test_an_edit_that_came_before_a_question_is_shown_to_the_worker_and_is_no_answer(project):
    path = project.ticket("01")
    project.script(worker=[f"signal working; await edited; {ASKS}", ASKS])
    project.commit()
    running = start(project, "--no-review")
    project.wait_for("working")
    project.write(path, project.read(path).replace("Build it.", "Build it well."))
    project.commit()
    project.signal("edited")
    assert project.finish(running).code == 3 and not project.ledger("Told")
    assert "Build it well." in project.calls("worker")[1]["prompt"]
