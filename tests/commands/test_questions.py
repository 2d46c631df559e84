"""A worker's question, and the answer that reaches everybody who needs it."""

import shutil

import pytest

from support.project import say, wait_until
from support.scripts import ASKS, BUILDS, OBJECTS_TO_01, kill, records_so_far, start_run, steer, wait_until_finished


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
    assert "kept for the next" in steer(asking, "tell", "1", "Use", "1024, as @team said in #7.")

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
    steer(asking, "tell", "feature/01-part.md", "Use 1024.")
    assert asking.run(path="feature/01-part.md").code == 0
    shutil.rmtree(asking.root / ".git/frontier")
    assert asking.run().code == 0
    assert "Use 1024." in asking.calls("worker:02")[0]["prompt"]


@pytest.mark.slow
def test_a_decision_reaches_a_later_run_as_it_was_typed(chain):
    answer = f"https://example.com/@acme/{'long-name/' * 10}#1"
    chain.script({"worker:01": [ASKS, BUILDS]})
    chain.commit()
    chain.run(path="feature/01-part.md")
    chain.frontier("tell", "01", answer)
    assert [chain.run(path=path).code for path in ("feature/01-part.md", "feature")] == [0, 0]
    assert answer in chain.calls("worker:02")[0]["prompt"]


@pytest.mark.parametrize("how", ["tell", "commit", "ignored"])
def test_an_answer_during_the_run_resumes_the_worker(asking, how):
    if how == "ignored":
        asking.git("rm", "-rq", "--cached", "feature")
        asking.write(".gitignore", "feature/\n")
        asking.commit()
    asking.script({"worker:03": f"await_landed 02; {BUILDS}"})
    running = start_run(asking, "--no-review")
    wait_until(lambda: asking.calls("worker:01"))
    wait_until_finished(asking, "01", "question")

    if how == "tell":
        steer(asking, "tell", "01", "A KB is 1024 bytes.")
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


def test_an_edit_that_came_before_a_question_is_shown_to_the_worker_and_is_no_answer(project):
    path = project.ticket("01")
    project.script(worker=[f"signal working; await edited; {ASKS}", ASKS])
    project.commit()
    running = start_run(project, "--no-review")
    project.wait_for("working")
    project.write(path, project.read(path).replace("Build it.", "Build it well."))
    project.commit()
    project.signal("edited")
    assert project.finish(running).code == 3 and not project.ledger("Told")
    assert "Build it well." in project.calls("worker")[1]["prompt"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "first, second", [("feature", "feature/01-part/01-part.md"), ("feature/01-part/01-part.md", "feature")]
)
def test_naming_a_task_is_no_answer_to_a_question(project, first, second):
    for id in "01", "01/01", "01/02":
        project.ticket(id)
    project.script(worker=[ASKS, BUILDS])
    project.commit()
    assert project.run(path=first).code == 3
    project.run(path=second)
    assert [told["text"] for told in records_so_far(project, "Told")] == []


def test_an_answer_during_the_review_is_built_and_reviewed_too(asking):
    asking.script(
        {"reviewer:bugs": "signal reviewing; await answered", "worker:01": [ASKS, f"signal answered; {BUILDS}"]}
    )
    running = start_run(asking)
    asking.wait_for("reviewing")
    steer(asking, "tell", "01", "1024")
    result = asking.finish(running)
    assert result.code == 0 and result.json["review"]["head"] == asking.git("rev-parse", "main"), result


def test_a_fix_worker_may_ask_too(project):
    project.ticket("01")
    objection = say(verdict="NEEDS_WORK", findings=[{"file": "t01.txt", "severity": "blocker", "text": "Wrong."}])
    project.script({"reviewer:bugs": objection}, lead=[objection, ":"], fixer=[ASKS, "put t01.txt fixed"])
    project.commit()
    assert project.run(review=True).code == 3
    assert (project.run(review=True).code, len(project.calls("fixer"))) == (3, 1)
    steer(project, "tell", "fixes-1", "1024")
    assert project.run(review=True).code == 0


def test_the_lead_hears_an_answer_that_calls_for_no_change(project):
    """The fix worker asks, and the user rules that the code is right as it is."""
    project.ticket("01")
    project.script({"reviewer:bugs": OBJECTS_TO_01}, lead=[OBJECTS_TO_01, ":"], fixer=[ASKS, ":"])
    project.commit()
    assert project.run(review=True).code == 3
    steer(project, "tell", "fixes-1", "It is meant so. Leave it.")
    result = project.run(review=True)
    assert any("It is meant so." in call["prompt"] for call in project.calls("lead")), result
    assert (result.code, len(project.calls("fixer")), len(project.calls("reviewer"))) == (0, 2, 4)


@pytest.mark.slow
def test_the_lead_hears_the_fix_workers_answer_after_a_kill(project):
    project.ticket("01")
    project.script(
        {"reviewer:bugs": OBJECTS_TO_01},
        lead=[OBJECTS_TO_01, "signal confirming; await never", ":"],
        fixer=[ASKS, "put t01.txt fixed"],
    )
    project.commit()
    assert project.run(review=True).code == 3
    steer(project, "tell", "fixes-1", "Count in kibibytes.")
    running = start_run(project)
    project.wait_for("confirming")
    kill(running)
    assert project.run(review=True).code == 0
    assert ["Count in kibibytes." in call["prompt"] for call in project.calls("lead")[1:]] == [True, True]


@pytest.mark.slow
def test_a_fix_workers_question_holds_nothing_up_once_its_finding_is_fixed(project):
    """02 is answered while the fix worker works, and mends the finding on its way."""
    project.ticket("01")
    project.ticket("02")
    project.script({"reviewer:bugs": [OBJECTS_TO_01, ":"], "worker:02": [ASKS, "put t01.txt fixed"]})
    project.script(lead=[OBJECTS_TO_01, ":"], fixer=f"signal fixing; await_landed 02; {ASKS}")
    project.commit()
    running = start_run(project)
    project.wait_for("fixing")
    steer(project, "tell", "02", "1024")
    result = project.finish(running)
    assert (result.json["review"]["verdict"], result.code) == ("SHIP", 0), result
