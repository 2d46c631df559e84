"""Where features meet, nothing is paid for twice, and a ticket pays only for its own faults."""

import pytest

from support.project import finding, say, wait_until

BUILDS = "put t$FRONTIER_TICKET.txt; commit"
ASKS = say(status="question", summary="Is a KB 1000 or 1024 bytes?")
UNMET = say(criteria=[{"n": 1, "verdict": "unmet", "evidence": "Wrong name."}])
OBJECTS = say(verdict="NEEDS_WORK", findings=[finding("t01.txt")])


@pytest.fixture
def chain(project):
    project.ticket("01")
    project.ticket("02", "01")
    return project


def start(project, *flags):
    return project.start("run", "feature", "--json", *flags)


def kill(process):
    process.kill()
    process.communicate()


def ask(project, *args):
    result = project.frontier(*args)
    assert result.code == 0, result


def records(project, kind, ticket=None):
    if not list(project.root.glob(".git/frontier/runs/*/ledger.jsonl")):
        return []
    return [record for record in project.ledger(kind) if ticket in (None, record.get("ticket"))]


@pytest.mark.slow
def test_undo_reverts_every_task_of_a_ticket_when_eager_is_set(project):
    for id in "01", "01/01", "01/02":
        project.ticket(id)
    project.configure(eager=True)
    project.script(worker=["put a.txt", "put b.txt"])
    project.commit()
    for task in "01", "02":
        assert project.run(path=f"feature/01-part/{task}-part.md").code == 0
    result = project.frontier("undo", "01")
    assert (result.code, {"a.txt", "b.txt"} & project.files()) == (0, set()), result


def test_a_judge_that_leaves_out_a_criterion_is_asked_again_and_no_worker_is(project):
    project.ticket("01", boxes=2)
    project.script(judge=[say(criteria=[{"n": 1, "verdict": "met", "evidence": "Saw it."}]), ":"])
    project.commit()
    result = project.run()
    assert (result.code, len(project.calls("worker"))) == (0, 1)


@pytest.mark.slow
def test_an_eager_commit_keeps_its_author_and_date(chain):
    chain.check("[ ! -e t01.txt ] || await built")
    commits = "git add -A; git commit -qm Mine --author 'Worker <worker@example.com>' --date '2020-01-02T03:04:05Z'"
    chain.script({"worker:02": f"put t02.txt; {commits}; signal built"})
    chain.commit()
    assert chain.run("--eager").code == 0
    assert chain.git("log", "--format=%an %at", "--grep=^Mine$", "main") == "Worker 1577934245"


@pytest.mark.slow
def test_a_dependent_that_only_the_judge_finds_broken_by_the_mending_uses_no_follow_up(chain):
    chain.configure(follow_ups=1)
    chain.script(
        {
            "worker:01": ["put name old", "put name new"],
            "judge:01": [f"await built; {UNMET}", ":"],
            "worker:02": ["exit 1", "cp name uses; commit; signal built", "cp name uses"],
            "judge:02": f"cmp -s name uses || {UNMET}",
        }
    )
    chain.commit()
    result = chain.run("--eager")
    assert result.outcomes == {"01": "accepted", "02": "accepted"}, result


@pytest.mark.slow
def test_a_dependent_does_not_pay_for_a_blocker_that_the_user_has_mended(chain):
    chain.configure(follow_ups=0)
    chain.check("if [ -e bad.txt ]; then await built; exit 1; fi; [ ! -e uses ] || cmp name uses")
    chain.script({"worker:01": "put name old; put bad.txt", "worker:02": "cp name uses; commit; signal built"})
    chain.commit()
    assert chain.run("--eager").outcomes == {"01": "failed", "02": "blocked"}
    (chain.worktrees / "01-part/bad.txt").unlink()
    (chain.worktrees / "01-part/name").write_text("new\n")
    ask(chain, "retry", "01", "--as-is")
    result = chain.run("--eager")
    assert result.outcomes == {"01": "accepted", "02": "accepted"}, result


@pytest.mark.slow
def test_a_worker_is_not_started_on_work_that_its_blocker_has_replaced(chain):
    """02 asks. 01 is mended, and is being judged when the answer comes."""
    chain.script(
        {
            "worker:01": ["put name old", "put name new"],
            "judge:01": [f"await asked; {UNMET}", "signal mended; await answered"],
            "worker:02": [f"signal asked; {ASKS}", 'cp name uses; cp name "$STAGE/seen"; signal answered'],
        }
    )
    chain.commit()
    running = start(chain, "--eager", "--no-review")
    chain.wait_for("mended")
    ask(chain, "tell", "02", "1024")
    wait_until(lambda: records(chain, "Told"))
    chain.signal("answered")
    result = chain.finish(running)
    assert (result.code, (chain.stage / "seen").read_text()) == (0, "new\n")


@pytest.mark.slow
def test_a_checkpoint_does_not_make_a_dependent_pay_for_its_blockers_mending(chain):
    chain.configure(follow_ups=1)
    chain.check("if [ -e bad.txt ]; then await begun; exit 1; fi; [ ! -e uses ] || cmp name uses")
    checkpoint = say(status="checkpoint", summary="Half done.")
    chain.script(
        {
            "worker:01": ["put name old; put bad.txt", "put name new; rm bad.txt; put again.txt"],
            "judge:01": "[ ! -e again.txt ] || { signal mended; await checkpointed; }",
            "worker:02": [
                "exit 1",
                f"put half.txt; signal begun; await mended; {checkpoint}",
                "cp name uses; commit; signal built",
            ],
        }
    )
    chain.commit()
    running = start(chain, "--eager", "--no-review")
    wait_until(lambda: any(record["cause"] == "checkpoint" for record in records(chain, "Setback")))
    chain.signal("checkpointed")
    result = chain.finish(running)
    assert result.outcomes == {"01": "accepted", "02": "accepted"}, result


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
    running = start(project, "--no-review")
    wait_until(lambda: len(records(project, "Judged")) == 2)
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
    running = start(project)
    project.wait_for("testing")
    kill(running)
    project.signal("go")
    result = project.run(review=True)
    assert (result.code, len(project.calls("fixer"))) == (0, 1), result


@pytest.mark.slow
def test_review_fix_waits_with_exit_3_when_its_fix_worker_asks(project):
    project.commit()
    project.git("switch", "-qc", "topic")
    project.write("t01.txt", "wrong\n")
    project.commit()
    project.script({"reviewer:bugs": OBJECTS}, lead=[OBJECTS, ":"], fixer=[ASKS, "put t01.txt fixed"])
    result = project.frontier("review", "--fix")
    ask(project, "tell", "fixes-1", "1024")
    assert project.frontier("review", "--fix").code == 0
    assert result.code == 3, result


@pytest.mark.slow
def test_calls_that_a_limit_refused_do_not_use_up_max_calls_before_the_fallback_is_tried(project):
    project.ticket("01")
    limited = {"command": ["sh", "-c", "exit 75"], "fallback": "scripted"}
    project.configure(agent="first", agents={**project.settings["agents"], "first": limited})
    project.commit()
    assert 0 in [project.run("--max-calls", "1").code for _ in range(3)], f"{len(project.calls())} calls got through"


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
    assert [told["text"] for told in records(project, "Told")] == []


def test_the_lead_hears_an_answer_that_calls_for_no_change(project):
    """The fix worker asks, and the user rules that the code is right as it is."""
    project.ticket("01")
    project.script({"reviewer:bugs": OBJECTS}, lead=[OBJECTS, ":"], fixer=[ASKS, ":"])
    project.commit()
    assert project.run(review=True).code == 3
    ask(project, "tell", "fixes-1", "It is meant so. Leave it.")
    result = project.run(review=True)
    assert any("It is meant so." in call["prompt"] for call in project.calls("lead")), result
    assert (result.code, len(project.calls("fixer")), len(project.calls("reviewer"))) == (0, 2, 4)


@pytest.mark.slow
def test_the_lead_hears_the_fix_workers_answer_after_a_kill(project):
    project.ticket("01")
    project.script(
        {"reviewer:bugs": OBJECTS},
        lead=[OBJECTS, "signal confirming; await never", ":"],
        fixer=[ASKS, "put t01.txt fixed"],
    )
    project.commit()
    assert project.run(review=True).code == 3
    ask(project, "tell", "fixes-1", "Count in kibibytes.")
    running = start(project)
    project.wait_for("confirming")
    kill(running)
    assert project.run(review=True).code == 0
    assert ["Count in kibibytes." in call["prompt"] for call in project.calls("lead")[1:]] == [True, True]


@pytest.mark.slow
def test_a_fix_workers_question_holds_nothing_up_once_its_finding_is_fixed(project):
    """02 is answered while the fix worker works, and mends the finding on its way."""
    project.ticket("01")
    project.ticket("02")
    project.script({"reviewer:bugs": [OBJECTS, ":"], "worker:02": [ASKS, "put t01.txt fixed"]})
    project.script(lead=[OBJECTS, ":"], fixer=f"signal fixing; await_landed 02; {ASKS}")
    project.commit()
    running = start(project)
    project.wait_for("fixing")
    ask(project, "tell", "02", "1024")
    result = project.finish(running)
    assert (result.json["review"]["verdict"], result.code) == ("SHIP", 0), result


def test_a_worker_does_not_pay_for_a_wording_that_it_has_not_seen(project):
    project.ticket("01")
    project.configure(follow_ups=0)
    project.script(worker=[f"signal working; await edited; {BUILDS}", "put extra.txt"])
    project.commit()
    running = start(project, "--no-review")
    project.wait_for("working")
    project.ticket("01", validation="test -e extra.txt")
    project.commit()
    project.signal("edited")
    assert project.finish(running).code == 0
    assert "The user has edited the ticket since." in project.calls("worker")[1]["prompt"]


@pytest.mark.slow
@pytest.mark.parametrize("branch", ["frontier", "frontier/feature"])
def test_the_integration_branch_may_have_a_name_that_workers_branches_would_lie_under(project, branch):
    project.ticket("01")
    project.commit()
    assert project.run("--branch", branch).code == 0


@pytest.mark.slow
def test_a_worktree_that_cannot_be_made_fails_no_ticket(project):
    project.ticket("01")
    project.commit()
    project.hook("post-checkout", 'case "$PWD" in *01-part) echo "The network is down" >&2; exit 1;; esac')
    result = project.run()
    assert (result.code, result.outcomes) == (3, {"01": "waiting"})
    project.hook("post-checkout", "true")
    assert project.run().code == 0


@pytest.mark.slow
def test_what_a_hook_says_of_a_lock_file_reaches_the_worker(project):
    project.ticket("01")
    project.hook("pre-merge-commit", '[ ! -e t01.txt ] || [ -e uv.lock ] || { echo "uv.lock: out of date"; exit 1; }')
    project.script(worker=[BUILDS, "put uv.lock"])
    project.commit()
    assert project.run().code == 0
    assert "uv.lock: out of date" in project.calls("worker")[1]["prompt"]


@pytest.mark.slow
def test_undo_names_the_setting_for_a_subject_that_a_hook_rejects(project):
    project.ticket("01")
    project.commit()
    assert project.run().code == 0
    project.hook("commit-msg", '! grep -q "^Undo" "$1"')
    result = project.frontier("undo", "01")
    assert result.code == 2 and "[subjects] undo" in result.err, result
