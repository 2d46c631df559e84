"""`--eager` starts things before what they rest on is proven, and keeps every promise."""

import pytest

from support.chaos import strike
from support.project import say, wait_until
from support.scripts import ASKS, BUILDS, records_so_far, start_run, steer, text_files


def own_commits(project):
    subjects = project.git("log", "--no-merges", "--format=%s", "main").splitlines()
    return sorted(subject for subject in subjects if not subject.startswith(("Close", "Set the stage")))


def test_each_thing_starts_beside_what_it_rests_on_and_is_paid_for_once(chain):
    """Each check waits for something that would otherwise wait for it."""
    chain.check(
        "if [ -e t02.txt ]; then await judging-02; await reviewing; "
        "elif [ -e t01.txt ]; then await judging-01; await working-02; else await working-01; fi"
    )
    chain.script(
        worker=f"signal working-$FRONTIER_TICKET; {BUILDS}",
        judge="signal judging-$FRONTIER_TICKET",
        reviewer="signal reviewing",
    )
    chain.commit()

    result = chain.run("--eager", review=True)

    assert result.code == 0 and result.json["review"]["head"] == chain.git("rev-parse", "main"), result
    assert [len(chain.calls(role)) for role in ("worker", "judge", "reviewer")] == [2, 2, 4]
    assert own_commits(chain) == ["Work on 01", "Work on 02"] and not chain.ledger("Prove")
    chain.assert_tidy()


def test_a_dependent_starts_on_its_blockers_candidate_and_is_tested_behind_it(project):
    for id, blockers in ("01", "None"), ("02", "None"), ("03", "01, 02"), ("04", "03"):
        project.ticket(id, blockers, boundary=f"`t{id}.txt`")
    project.check("if [ -e t04.txt ]; then signal all-in-lanes; elif ls t0*; then await all-in-lanes; fi")
    project.script({"worker:04": f'ls t0* > "$STAGE/seen"; {BUILDS}'})
    project.commit()

    result = project.run("--eager")

    assert result.code == 0 and (project.stage / "seen").read_text().split() == ["t01.txt", "t02.txt", "t03.txt"], (
        result
    )
    assert own_commits(project) == [f"Work on 0{n}" for n in range(1, 5)] and len(project.calls()) == 8
    assert len(project.ledger("Work")) == 4 and not project.ledger("Aborted")
    project.assert_tidy()


def test_work_that_was_only_ahead_in_the_queue_and_fails_does_not_land_with_a_dependent(project):
    for id, blockers in ("01", "None"), ("02", "None"), ("03", "02"):
        project.ticket(id, blockers)
    project.configure(follow_ups=0, keep_going=True)
    project.check("if [ -e t01.txt ]; then signal first-in-lane; await built; exit 1; fi")
    third = f"test -e t01.txt; {BUILDS}; signal built"
    project.script({"worker:02": f"await first-in-lane; {BUILDS}", "worker:03": third})
    project.commit()

    result = project.run("--eager")

    assert result.outcomes == {"01": "failed", "02": "accepted", "03": "accepted"}, result
    assert own_commits(project) == ["Work on 02", "Work on 03"] and "t01.txt" not in project.files()
    assert len(project.calls("worker:03")) == 1


def test_blockers_that_do_not_merge_are_waited_for(project):
    for id, blockers in ("01", "None"), ("02", "None"), ("03", "01, 02"):
        project.ticket(id, blockers)
    project.write("list.txt", "")
    both = "signal $FRONTIER_TICKET; await 01; await 02; put list.txt"
    project.script(
        {"worker:01": both, "worker:02": both, "worker:03": f"grep -q 01 list.txt; grep -q 02 list.txt; {BUILDS}"}
    )
    project.script(resolver="printf '01\\n02\\n' > list.txt")
    project.commit()
    assert (project.run("--eager").code, len(project.calls("worker:03"))) == (0, 1)


@pytest.mark.parametrize("mending", ["git rm -q bad.txt; commit", "git reset -q --hard main; put t01.txt; commit"])
def test_what_a_mended_blocker_has_thrown_away_does_not_land_with_its_dependent(chain, mending):
    chain.configure(follow_ups=1)
    chain.check("if [ -e bad.txt ]; then await built; exit 1; fi")
    chain.script({"worker:01": [f"put bad.txt; {BUILDS}", mending], "worker:02": f"{BUILDS}; signal built"})
    chain.commit()
    result = chain.run("--eager")
    assert (result.code, len(chain.calls("worker:02"))) == (0, 1) and "bad.txt" not in chain.files(), result
    assert "not accepted" not in chain.git("log", "--format=%s")


def test_a_dependent_that_the_mending_breaks_catches_up_with_no_follow_up(chain):
    chain.configure(follow_ups=1)
    unmet = say(criteria=[{"n": 1, "verdict": "unmet", "evidence": "Wrong name."}])
    chain.check("[ ! -e uses ] || cmp name uses")
    chain.script(
        {
            "worker:01": ["put name old", "put name new"],
            "judge:01": [f"await built; {unmet}", ":"],
            "worker:02": ["cp name uses; commit; signal built", "cp name uses"],
        }
    )
    chain.commit()
    result = chain.run("--eager")
    assert (result.code, chain.read("uses")) == (0, "new\n"), result
    assert [sent["setback"]["cause"] for sent in chain.ledger("SendBack")] == ["unmet", "raced"]


def test_if_a_blocker_fails_the_dependent_is_blocked_and_its_work_is_used_later(chain):
    chain.check("if [ -e bad.txt ]; then await built; exit 1; fi")
    chain.script({"worker:01": [f"put bad.txt; {BUILDS}", "rm bad.txt"], "worker:02": f"{BUILDS}; signal built"})
    chain.commit()

    first = chain.run("--eager")

    assert (first.code, first.outcomes) == (1, {"01": "failed", "02": "blocked"}), first
    assert "t02.txt" in chain.files(first.ticket("02")["branch"]) and "t02.txt" not in chain.files()
    assert (chain.run().code, len(chain.calls("worker:02"))) == (0, 1) and "bad.txt" not in chain.files()


def test_an_early_verdict_on_another_tree_does_not_count(project):
    project.ticket("01")
    project.check("if [ -e bad.txt ]; then await judged; await reviewed; exit 1; fi")
    project.script(worker=[f"put bad.txt; {BUILDS}", "rm bad.txt"], judge="signal judged", reviewer="signal reviewed")
    project.commit()
    result = project.run("--eager", review=True)
    assert (result.code, len(project.calls("judge"))) == (0, 2) and len(project.calls("reviewer")) > 4, result
    assert "thrown away" in project.frontier("report").out


def test_a_red_baseline_still_lands_nothing_and_keeps_what_was_built(chain):
    chain.ticket("03")
    chain.check('await built; test -e "$STAGE/signal-mended"')
    chain.script({"worker:03": "await first; signal built; await mended; put t03.txt"})
    before = chain.commit()
    running = chain.start("run", "feature", "--eager", "--no-review")
    wait_until(lambda: chain.calls() and chain.ledger("Worked"))
    chain.signal("first")
    assert (chain.finish(running).code, chain.git("rev-parse", "main")) == (2, before)
    chain.signal("mended")
    assert (chain.run("--eager").code, len(chain.calls("worker:01"))) == (0, 1)


def test_a_kill_while_a_dependent_waits_for_its_blocker_pays_nobody_twice(chain):
    chain.check("[ ! -e t01.txt ] || await go")
    chain.commit()
    running = chain.start("run", "feature", "--eager", "--no-review")
    wait_until(lambda: chain.calls("worker:02") and len(chain.ledger("Worked")) == 2)
    running.kill()
    running.communicate()
    chain.signal("go")
    assert (chain.run("--eager").code, len(chain.calls("worker"))) == (0, 2)
    assert own_commits(chain) == ["Work on 01", "Work on 02"]


@pytest.mark.parametrize(
    "commits",
    [
        "commit; git rebase -qf main",
        "commit; git reset -q --soft $(git merge-base HEAD main); git commit -qm Squashed",
        "git reset -q --hard $(git merge-base HEAD main); commit",
    ],
)
def test_whatever_a_worker_does_to_the_commit_under_it_only_its_own_work_lands(chain, commits):
    chain.configure(follow_ups=1)
    chain.check("if [ -e bad.txt ]; then await built; exit 1; fi")
    chain.script({"worker:01": [f"put bad.txt; {BUILDS}", "rm bad.txt"]})
    chain.script({"worker:02": f"put t02.txt; {commits}; put t02.txt; signal built"})
    chain.commit()
    result = chain.run("--eager")
    assert (result.code, len(chain.calls("worker:02"))) == (0, 1), result
    assert text_files(chain) == {"t01.txt", "t02.txt"}


@pytest.mark.parametrize("damage", ["git add -A; git commit -q --amend --no-edit", "git reset -q --soft HEAD^; commit"])
def test_a_worker_that_rewrites_its_blockers_work_is_sent_back(chain, damage):
    chain.configure(follow_ups=1)
    chain.check("if [ -e bad.txt ]; then await built; exit 1; fi")
    chain.script({"worker:01": [f"put bad.txt; {BUILDS}", "rm bad.txt"]})
    chain.script({"worker:02": [f"put t02.txt; {damage}; signal built", "git reset -q --soft main; commit"]})
    chain.commit()
    result = chain.run("--eager")
    assert result.code == 0 and "no longer stands on" in chain.calls("worker:02")[1]["prompt"], result
    assert text_files(chain) == {"t01.txt", "t02.txt"}


@pytest.mark.parametrize(("when", "record"), [("after", "Replaying"), ("before", "Landing#2")])
def test_a_kill_while_a_dependent_moves_onto_accepted_work_costs_nothing(chain, when, record):
    chain.configure(follow_ups=1)
    chain.check("if [ -e bad.txt ]; then await built; exit 1; fi; [ ! -e t01.txt ] || await built")
    first = [f"put bad.txt; {BUILDS}", "rm bad.txt"] if record == "Replaying" else BUILDS
    chain.script({"worker:01": first, "worker:02": f"{BUILDS}; signal built"})
    chain.commit()
    assert strike(chain, "SIGKILL", when, record, command=("run", "feature", "--json", "--no-review", "--eager"))[0]

    result = chain.run("--eager")

    assert (result.code, len(chain.calls("worker:02"))) == (0, 1), result
    assert own_commits(chain).count("Work on 02") == 1 and "not accepted" not in chain.git("log", "--format=%s")
    assert "bad.txt" not in chain.files()


@pytest.mark.parametrize("trouble", ["hook", "triage"])
def test_a_dependent_does_not_pay_for_what_its_blocker_has_since_mended(chain, trouble):
    chain.configure(follow_ups=1)
    chain.check("if [ -e bad.txt ]; then await built; exit 1; fi")
    second = "put t02.txt; signal built"
    if trouble == "hook":
        chain.hook("pre-commit", f'[ ! -e t02.txt ] || {{ test ! -e bad.txt && touch "{chain.stage}/seen"; }}')
    else:
        second += f"; [ ! -e bad.txt ] || {say(status='needs-triage', summary='01 is broken.')}"
    chain.script({"worker:01": [f"put bad.txt; {BUILDS}", "rm bad.txt"], "worker:02": second})
    chain.commit()
    result = chain.run("--eager")
    assert (result.code, len(chain.calls("worker:02"))) == (0, 1 if trouble == "hook" else 2), result
    assert "Unchecked" not in chain.git("log", "--format=%B") and (trouble != "hook" or (chain.stage / "seen").exists())


def test_what_setup_rewrites_makes_no_conflict_and_a_git_ignored_feature_sets_nothing_aside(chain):
    chain.ticket("03", "02")
    chain.write(".gitignore", "feature/\n")
    chain.write("lock.txt", "none\n")
    chain.configure(setup="pwd > lock.txt")
    chain.check("[ ! -e t01.txt ] || await built")
    chain.script({"worker:03": f"{BUILDS}; signal built"})
    chain.commit()
    result = chain.run("--eager")
    assert (result.code, chain.read("lock.txt"), chain.calls("resolver")) == (0, "none\n", []), result
    assert not any(ticket["set_aside"] for ticket in result.json["tickets"])


def test_a_note_on_a_blocker_reaches_a_dependent_that_has_finished_already(chain):
    chain.script({"judge:01": ["await never", ":"]})
    chain.commit()
    running = chain.start("run", "feature", "--eager", "--no-review")
    wait_until(lambda: chain.calls("judge") and len(chain.ledger("Worked")) == 2)
    chain.frontier("tell", "01", "Use 1024.")
    assert chain.finish(running).code == 0 and "Use 1024." in chain.calls("worker:02")[-1]["prompt"]


def test_a_note_on_a_blocker_reaches_a_dependent_that_is_still_at_work(chain):
    chain.script({"judge:01": ["await never", "signal second"], "worker:02": f"signal begun; await second; {BUILDS}"})
    chain.commit()
    running = start_run(chain, "--no-review", "--eager")
    chain.wait_for("begun")
    wait_until(lambda: chain.calls("judge"))
    steer(chain, "tell", "01", "Use 1024.")
    assert chain.finish(running).code == 0 and "Use 1024." in chain.calls("worker:02")[-1]["prompt"]


def test_a_dependent_lands_though_it_started_on_a_blocker_that_had_changed_nothing(chain):
    unmet = say(criteria=[{"n": 1, "verdict": "unmet", "evidence": "Nothing is there."}])
    chain.configure(follow_ups=1)
    chain.script(
        {
            "worker:01": [":", BUILDS],
            "judge:01": [f"await begun; {unmet}", "signal second; await queued"],
            "worker:02": f"signal begun; await second; {BUILDS}",
        }
    )
    chain.commit()
    running = start_run(chain, "--no-review", "--eager")
    wait_until(
        lambda: any(end["ticket"] == "02" for end in records_so_far(chain, "Passed") + records_so_far(chain, "Aborted"))
    )
    chain.signal("queued")
    result = chain.finish(running)
    assert (result.code, text_files(chain)) == (0, {"t01.txt", "t02.txt"}), result


def test_a_red_is_a_dependents_own_if_its_blocker_landed_during_its_setup(chain):
    waits = f"until [ -e {chain.stage}/signal-landed ]; do sleep 0.02; done"
    # Only once it has its blocker's work, and not when the worktree is set up ahead.
    chain.configure(setup=f'case "$PWD" in *02-part) test -e t01.txt; {waits};; esac')
    chain.check("[ ! -e t02.txt ]")
    chain.commit()
    running = start_run(chain, "--no-review", "--eager")
    wait_until(lambda: records_so_far(chain, "FinishTicket"))
    chain.signal("landed")
    assert chain.finish(running).outcomes["02"] == "failed"
    assert len(chain.calls("worker:02")) == 1


def test_under_a_cap_on_calls_each_run_gets_further(chain):
    chain.commit()
    assert [chain.run("--eager", "--max-calls", "4", review=True).code for _ in range(2)] == [3, 0]


WRONG_NAME = say(criteria=[{"n": 1, "verdict": "unmet", "evidence": "Wrong name."}])


@pytest.mark.slow
def test_an_eager_commit_keeps_its_author_and_date(chain):
    chain.configure(follow_ups=2)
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
            "judge:01": [f"await built; {WRONG_NAME}", ":"],
            "worker:02": ["cp name uses; commit; signal built", "cp name uses"],
            "judge:02": f"cmp -s name uses || {WRONG_NAME}",
        }
    )
    chain.commit()
    result = chain.run("--eager")
    assert result.outcomes == {"01": "accepted", "02": "accepted"}, result
    assert [sent["setback"]["cause"] for sent in chain.ledger("SendBack")] == ["unmet", "raced"]


@pytest.mark.slow
def test_a_dependent_does_not_pay_for_a_blocker_that_the_user_has_mended(chain):
    chain.configure(follow_ups=0)
    chain.check("if [ -e bad.txt ]; then await built; exit 1; fi; [ ! -e uses ] || cmp name uses")
    chain.script({"worker:01": "put name old; put bad.txt", "worker:02": "cp name uses; commit; signal built"})
    chain.commit()
    assert chain.run("--eager").outcomes == {"01": "failed", "02": "blocked"}
    (chain.worktrees / "01-part/bad.txt").unlink()
    (chain.worktrees / "01-part/name").write_text("new\n")
    steer(chain, "retry", "01", "--as-is")
    result = chain.run("--eager")
    assert result.outcomes == {"01": "accepted", "02": "accepted"}, result


@pytest.mark.slow
def test_a_worker_is_not_started_on_work_that_its_blocker_has_replaced(chain):
    """02 asks. 01 is mended, and is being judged when the answer comes."""
    chain.configure(follow_ups=2)
    chain.script(
        {
            "worker:01": ["put name old", "put name new"],
            "judge:01": [f"await asked; {WRONG_NAME}", "signal mended; await answered"],
            "worker:02": [f"signal asked; {ASKS}", 'cp name uses; cp name "$STAGE/seen"; signal answered'],
        }
    )
    chain.commit()
    running = start_run(chain, "--eager", "--no-review")
    chain.wait_for("mended")
    steer(chain, "tell", "02", "1024")
    wait_until(lambda: records_so_far(chain, "Told"))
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
                f"put half.txt; signal begun; await mended; {checkpoint}",
                "cp name uses; commit; signal built",
            ],
        }
    )
    chain.commit()
    running = start_run(chain, "--eager", "--no-review")
    wait_until(lambda: any(record["cause"] == "checkpoint" for record in records_so_far(chain, "Setback")))
    chain.signal("checkpointed")
    result = chain.finish(running)
    assert result.outcomes == {"01": "accepted", "02": "accepted"} and chain.read("uses") == "new\n", result
    assert [sent["setback"]["cause"] for sent in chain.ledger("SendBack")] == ["red", "checkpoint"]


@pytest.mark.slow
def test_a_worker_that_has_merged_the_branch_brings_back_nothing_that_has_gone_since(chain):
    chain.ticket("03", "01")
    chain.ticket("04", "03")
    chain.check("[ ! -e t01.txt ] || await working")
    merging = "signal working; await_landed 03; git merge -q --no-edit main; signal merged; await_landed 04"
    chain.script({"worker:02": f"{merging}; {BUILDS}", "worker:04": "await merged; git mv t03.txt t04.txt; commit"})
    chain.commit()
    result = chain.run("--eager")
    assert (result.code, text_files(chain)) == (0, {"t01.txt", "t02.txt", "t04.txt"}), result


@pytest.mark.slow
def test_a_worker_that_resets_to_the_branch_does_not_revert_its_blocker(chain):
    chain.write("list.txt", "a\nb\nc\nd\ne\nf\n")
    chain.check("[ ! -e t01.txt ] || await built")
    second = "git reset -q --hard main; sed -i s/f/TWO/ list.txt; commit; signal built"
    chain.script({"worker:01": f"sed -i s/a/ONE/ list.txt; {BUILDS}", "worker:02": second})
    chain.commit()
    result = chain.run("--eager")
    assert (result.code, chain.read("list.txt").split()) == (0, ["ONE", *"bcde", "TWO"]), result


@pytest.mark.slow
def test_a_worker_that_amends_keeps_its_removal_of_a_blockers_file(chain):
    chain.check("[ ! -e t01.txt ] || await built")
    chain.configure(follow_ups=1)
    commits = "git commit -q --amend --no-edit"
    chain.script(
        {"worker:02": [f"git mv t01.txt moved.txt; {commits}; signal built", "git reset -q --soft main; commit"]}
    )
    chain.commit()
    result = chain.run("--eager")
    assert (result.code, text_files(chain)) == (0, {"moved.txt"}), result


@pytest.mark.slow
def test_an_eager_worker_that_has_moved_onto_the_branch_does_not_bring_back_what_the_user_then_drops(chain):
    chain.check("[ ! -e t01.txt ] || await working")
    root = chain.commit()
    chain.write("oops.txt", "x")
    oops = chain.commit("Oops")
    moves = f"signal working; await_landed 01; git reset -q --hard main; {BUILDS}; signal moved; await never"
    chain.script({"worker:02": [moves, ":"]})
    running = start_run(chain, "--no-review", "--eager")
    chain.wait_for("moved")
    running.terminate()
    chain.finish(running)
    chain.git("rebase", "-q", "--onto", root, oops)

    result = chain.run("--eager")

    assert (result.code, text_files(chain)) == (0, {"t01.txt", "t02.txt"}), result


@pytest.mark.slow
def test_an_early_review_does_not_count_once_the_user_has_decided_otherwise(project):
    project.ticket("01")
    project.script(judge=["await never", ":"])
    project.commit()
    running = project.start("run", "feature", "--json", "--eager")
    wait_until(lambda: len(project.calls("reviewer")) == 4 and len(project.ledger("AgentReplied")) == 5)
    project.frontier("tell", "01", "Use 1024.")
    assert project.finish(running).code == 0
    assert "Use 1024." in project.calls("reviewer")[-1]["prompt"]
