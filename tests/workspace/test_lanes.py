"""Several lanes, with real merges: what they share, what they keep warm, and who is blamed."""

import pytest

from support.project import say

TOGETHER = 'put "t$FRONTIER_TICKET.txt"; commit; signal "$FRONTIER_TICKET"; await 01; await 02; await 03'


def three(project):
    for id in ("01", "02", "03"):
        project.ticket(id)
    project.script(worker=TOGETHER)


def test_candidates_are_tested_side_by_side_each_on_those_ahead(project):
    three(project)
    project.check('n=$(ls | grep -c "^t0" || true); [ $n = 0 ] || { signal depth-$n; await depth-3; }')
    project.commit()
    result = project.run()
    assert (result.code, len(project.merges()), len(project.ledger("CommandStarted"))) == (0, 3, 4), result
    assert len({call["slot"] for call in project.calls()}) == 6


def test_an_innocent_ticket_behind_a_red_one_lands_without_it_or_a_follow_up(project):
    project.ticket("01")
    project.ticket("02")
    project.configure(follow_ups=0)
    project.script({"worker:02": "await red-started; put t02.txt"})
    project.check(
        "if [ -f t01.txt ]; then signal red-started; [ ! -f t02.txt ] || signal stacked; await stacked; exit 1; fi"
    )
    project.commit()
    result = project.run()
    assert result.outcomes == {"01": "failed", "02": "accepted"}, result
    assert "t01.txt" not in project.files() | project.files(result.ticket("02")["head"])
    assert [call["who"] for call in project.calls("judge")] == ["judge:02"]


def test_a_check_that_needs_a_fixed_port_is_repeated_alone(project):
    three(project)
    port = f"flock -n {project.stage}/port sh -ec"
    hold = f"until [ -e {project.stage}/signal-clash ]; do sleep 0.02; done"
    project.check(f"ls t0* || exit 0; {port} '{hold}' || {{ signal clash; exit 1; }}")
    project.configure(follow_ups=0)
    project.commit()
    result = project.run()
    assert result.code == 0, result
    assert any("failed and then passed" in notice for notice in result.json["notices"])


@pytest.mark.both_executors
def test_a_lane_keeps_the_declared_installs_and_caches_and_nothing_else(project):
    project.write(".gitignore", "deps/\n.cache/\n*.out\n")
    project.ticket("01")
    project.ticket("02", "01")
    cold = f'echo "$PWD" >> {project.stage}/cold'
    project.configure(setup=f"[ -d deps ] || {{ mkdir deps; touch deps/lib; {cold}; }}")
    project.configure(setup_inputs=["wanted"], caches=[".cache/"])
    project.check(
        "test ! -e left.out; test ! -e left.txt; git diff --quiet; touch left.out left.txt; echo >> .gitignore\n"
        "[ ! -e t01.txt ] || [ -e t02.txt ] || test -f .cache/warm; mkdir -p .cache; touch .cache/warm"
    )
    project.commit()
    result = project.run()
    assert result.code == 0, result
    assert len(project.ledger("Proved")) == 1  # which is cold on purpose
    assert (project.stage / "cold").read_text().count("/lane-") == 2
    assert not {"left.txt", "left.out"} & project.files()


@pytest.mark.both_executors
def test_what_a_rejected_candidate_installed_is_gone_for_the_next(project):
    project.write(".gitignore", "node_modules/\n")
    project.ticket("01")
    project.configure(lanes=1)
    project.check("test ! -e node_modules/bad; [ ! -f bad.txt ] || put node_modules/bad")
    unmet = say(criteria=[{"n": 1, "verdict": "unmet", "evidence": "No."}])
    project.script(worker=["put bad.txt", "rm bad.txt; put t01.txt"], judge=[unmet, ":"])
    project.commit()
    assert project.run().code == 0
    assert len(project.calls("worker")) == 2


def test_thirty_tickets_on_two_slots_all_come_to_an_end_and_free_their_disk(project):
    project.write(".gitignore", "build/\n")
    for n in range(1, 31):
        project.ticket(f"{n:02}")
    project.configure(follow_ups=0, keep_going=True, judge=False, fence=False)
    project.script(worker="put build/big; put t$FRONTIER_TICKET.txt; case $FRONTIER_TICKET in *5) exit 1;; esac")
    project.commit()
    result = project.run("-j2")
    assert [id for id, outcome in result.outcomes.items() if outcome != "accepted"] == ["05", "15", "25"], result
    assert sorted(path.name for path in project.worktrees.iterdir()) == ["05-part", "15-part", "25-part"]
    for ticket in result.json["tickets"]:
        if merge := ticket["merge"]:
            assert project.git("diff", "--name-only", f"{merge}^", merge) == f"t{ticket['id']}.txt"


@pytest.mark.parametrize(
    "meddle", ["touch deps/extra", "git update-index --skip-worktree check.sh; echo true > check.sh", "rm -f .git"]
)
def test_what_a_judge_does_to_its_lane_cannot_make_the_next_ticket_pass(project, meddle):
    project.write(".gitignore", "deps/\n")
    project.configure(setup="mkdir -p deps; touch deps/base", setup_inputs=["wanted"], follow_ups=0, fence=False)
    project.check("test ! -e t02.txt || test -e deps/extra")
    project.hook("pre-commit", "true")
    project.ticket("01")
    project.ticket("02", "01")
    project.script({"judge:01": meddle})
    project.commit()
    assert project.run().outcomes == {"01": "accepted", "02": "failed"}


def test_a_tickets_build_output_is_freed_as_soon_as_it_lands(project):
    project.write(".gitignore", "build/\n")
    project.ticket("01")
    project.ticket("02", "01")
    freed = f"while find {project.worktrees} -name big | grep -q .; do sleep 0.02; done"
    project.script({"worker:01": "put build/big; put t01.txt", "worker:02": f"{freed}; put t02.txt"})
    project.commit()
    assert project.run().code == 0


def test_a_merge_that_is_made_again_has_the_tested_tree_whatever_it_changes(project):
    for path in ("d/x", "f", "gone/deep/x", "mode"):
        project.write(path, "x")
    project.ticket("01")
    project.ticket("02")
    odd = "rm -r d f gone; put d; put f/y; chmod +x mode; ln -s mode link; put \"new/$(printf 'raw\\377')\""
    project.script({"worker:02": f"await judging; {odd}; commit", "judge:01": "signal judging; await stacked"})
    project.script({"judge:02": "signal stacked"})
    project.commit()
    result = project.run()
    assert result.code == 0, result
    tested = next(r["commit"] for r in project.ledger("Passed") if (r["ticket"], r["step"]) == ("02", "merge"))
    assert project.git("diff", "--name-only", tested, "main") == ""
    assert project.git("diff", "--name-only", tested, result.ticket("02")["merge"]) == "feature/02-part.md"
    project.assert_tidy()


def test_a_worktrees_setup_and_its_workers_have_one_slot_number(project):
    project.write(".gitignore", "slot\n")
    project.write("setup.sh", "echo $FRONTIER_SLOT > slot\n")
    project.configure(setup="sh setup.sh", jobs=2)
    for id, blocker in ("01", "None"), ("02", "None"), ("03", "01"), ("04", "None"):
        project.ticket(id, blocker)
    project.script(worker='[ "$(cat slot)" = "$FRONTIER_SLOT" ]; put "t$FRONTIER_TICKET.txt"')
    project.commit()

    assert (project.run().code, len(project.calls("worker"))) == (0, 4)
