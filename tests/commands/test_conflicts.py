"""Two tickets change the same lines, and a resolver must keep both."""

import pytest

from support.project import say
from support.scripts import independent_tickets, together

BOTH = "printf 'one\\ntwo\\n' > list.txt"


@pytest.fixture
def clash(project):
    project.write("list.txt", "")
    project.ticket("01")
    project.ticket("02", boundary="`list.txt`, `list.lock`")
    project.script(
        {
            "worker:01": "await 02-started; put list.txt one; commit",
            "worker:02": ["signal 02-started; put list.txt two; commit; await_landed 01", ":"],
        }
    )
    return project


def test_a_resolved_conflict_lands_and_both_tickets_are_accepted_again(clash):
    clash.ticket("01", validation="grep -q one list.txt")
    clash.script(resolver=BOTH)
    clash.commit()

    result = clash.run()

    assert result.code == 0, result
    assert clash.read("list.txt") == "one\ntwo\n"
    prompt = clash.calls("resolver")[0]["prompt"]
    assert "Part 01" in prompt and "Part 02" in prompt and "- list.txt" in prompt
    assert '"question"' not in prompt and "deploy nothing" in prompt
    assert any(r["ticket"] == "02" and "grep -q one" in r["command"] for r in clash.ledger("CommandStarted"))
    assert [len(clash.calls(who)) for who in ("worker:02", "judge:01", "judge:02")] == [1, 1, 1]
    shared = clash.calls("judge:02")[0]["prompt"]
    assert "1. Thing 1 of 02" in shared and "2. Thing 1 of 01 works\n   Judged met then" in shared and "saw 1" in shared
    clash.assert_tidy()


def test_a_bad_resolution_fails_the_ticket_and_keeps_its_commits(clash):
    clash.script(resolver="put list.txt two")
    clash.commit()

    result = clash.run()

    assert (result.code, result.outcomes) == (1, {"01": "accepted", "02": "failed"}), result
    assert "dropped one side" in result.ticket("02")["reason"]
    assert clash.read("list.txt") == "one\n"
    assert "Work on 02" in clash.git("log", "--format=%s", result.ticket("02")["branch"])


def test_a_side_that_is_dropped_more_quietly_is_caught_by_that_tickets_judge(clash):
    rulings = [
        {"n": 1, "verdict": "met", "evidence": "Seen."},
        {"n": 2, "verdict": "unmet", "evidence": "One is gone."},
    ]
    unmet = say(criteria=rulings)
    clash.script({"resolver": "put list.txt 'two, reworded'", "judge:02": f"grep -q one list.txt || {unmet}"})
    clash.commit()
    result = clash.run()
    assert result.outcomes["02"] == "failed", result
    assert "of 01" in result.ticket("02")["reason"]


def test_the_next_run_takes_up_a_failed_resolution_without_the_worker(clash):
    clash.script(resolver=[":", BOTH])
    clash.commit()
    assert clash.run().code == 1
    assert clash.run().code == 0
    assert (clash.read("list.txt"), len(clash.calls("worker:02"))) == ("one\ntwo\n", 1)


def test_a_spliced_lock_file_is_red_and_a_regenerated_one_lands(clash):
    lock = "cksum < list.txt > list.lock"
    clash.write("list.lock", "4294967295 0\n")
    clash.check('test "$(cksum < list.txt)" = "$(cat list.lock)"')
    clash.script(
        {
            "worker:01": f"await 02-started; put list.txt one; {lock}",
            "worker:02": [f"signal 02-started; put list.txt two; {lock}; await_landed 01", lock],
            "resolver": f"{BOTH}; grep '^[0-9]' list.lock > spliced; mv spliced list.lock",
        }
    )
    clash.commit()
    assert clash.run().code == 0
    assert "generate it again" in clash.calls("resolver")[0]["prompt"]
    assert [r["setback"]["cause"] for r in clash.ledger("SendBack")] == ["conflict", "raced"]


def test_a_resolvers_checkpoint_hands_on_its_note_and_uses_no_follow_up(clash):
    clash.configure(follow_ups=0)
    clash.script(resolver=[say(status="checkpoint", summary="Half-way."), BOTH])
    clash.commit()
    assert clash.run().code == 0 and "Half-way." in clash.calls("resolver")[1]["prompt"]


def test_a_stray_edit_that_also_conflicts_goes_back_to_the_worker(clash):
    clash.ticket("02", boundary="`mine.txt`")
    first = "signal 02-started; put mine.txt; put list.txt two; commit; await_landed 01"
    clash.script({"worker:02": [first, ": > list.txt; commit"]})
    clash.commit()
    assert (clash.run().code, clash.read("list.txt"), clash.calls("resolver")) == (0, "one\n", [])


@pytest.mark.local_only("a cluster's machine lacks what lands during a job")
def test_markers_from_a_workers_own_merge_go_back_to_it(clash):
    first = "signal 02-started; put list.txt two; commit; await_landed 01; git merge $(latest) || git add -A"
    clash.script({"worker:02": [first, BOTH]})
    clash.commit()
    assert (clash.run().code, clash.read("list.txt")) == (0, "one\ntwo\n")
    assert "conflict markers in list.txt" in clash.calls("worker:02")[1]["prompt"]


def test_a_conflict_in_a_git_ignored_feature_leaves_its_files_in_place(clash):
    clash.write(".gitignore", "feature/\n")
    clash.write("feature/notes.txt", "mine")
    clash.script(resolver=f"git clean -fdxq; {BOTH}")
    clash.commit()
    assert (clash.run().code, clash.read("feature/notes.txt")) == (0, "mine")
    assert "**Status:** done" in clash.read("feature/02-part.md")


def test_what_the_user_does_after_a_failed_resolution_is_kept(clash):
    clash.script(resolver=[":", "printf 'one\\ntwo\\nmine\\n' > list.txt"])
    clash.commit()
    worktree = clash.run().ticket("02")["worktree"]
    clash.git("merge", "--abort", cwd=worktree)
    clash.write(f"{worktree}/list.txt", "two\nprecious\n")
    assert clash.run().code == 0
    assert "+precious" in clash.git("log", "-p", "main")


@pytest.fixture
def wider(clash):
    """Ticket 01 also changes other.txt and adds new.txt, where there is no conflict."""
    clash.write("other.txt", "".join(f"line {n}\n" for n in range(9)))
    clash.ticket("02")
    work = "sed -i 's/line 0/fixed/; s/line 8/mended/' other.txt; put new.txt"
    clash.script({"worker:01": f"await 02-started; put list.txt one; {work}; commit"})
    return clash


def test_a_resolver_that_undoes_work_where_there_was_no_conflict_must_put_it_back(wider):
    wider.script(resolver=[f"{BOTH}; git rm -qf new.txt", "git checkout main -- other.txt new.txt"])
    wider.commit()
    assert wider.run().code == 0
    assert "lost one side's change" in wider.calls("resolver")[1]["prompt"]
    assert "mended" in wider.read("other.txt") and "new.txt" in wider.files()


def test_the_judge_is_told_of_a_conflict_and_of_what_else_the_resolver_changed(wider):
    wider.script(resolver=f"{BOTH}; echo more >> other.txt")
    wider.commit()
    assert (wider.run().code, len(wider.calls("resolver"))) == (0, 1)
    told = wider.calls("judge:02")[0]["prompt"].partition("It conflicted with other work")[2]
    assert "- list.txt\n- other.txt (no conflict" in told and "new.txt" not in told


def test_tickets_that_share_a_line_cost_a_resolver_and_a_judge_each(project):
    ids = independent_tickets(project, 5)
    project.write("routes.txt", "first\nlast\n")
    add = 'sed -i "1a route $FRONTIER_TICKET" routes.txt'
    project.script(worker=together(ids) + add, resolver="sed -i '/^[<=>]\\{7\\}/d' routes.txt")
    project.commit()
    assert project.run().code == 0
    assert [len(project.calls(role)) for role in ("worker", "resolver", "judge")] == [5, 4, 5]
    assert project.read("routes.txt").count("route ") == 5


def test_the_resolver_and_the_judge_are_shown_only_the_tickets_in_the_conflict(project):
    ids = independent_tickets(project, 3)
    project.write("list.txt", "".join(f"line {n}\n" for n in range(9)))
    edit = "sed -i 's/line {}/{}/' list.txt".format
    project.script(
        {
            "worker:01": together(ids) + edit(0, "one"),
            "worker:02": together(ids) + edit(8, "two"),
            "worker:03": together(ids) + edit(8, "three") + "; await_landed 01; await_landed 02",
            "resolver": "sed -i '/^[<=>]\\{7\\}/d' list.txt",
        }
    )
    project.commit()
    assert project.run().code == 0
    for who in "resolver", "judge:03":
        (call,) = project.calls(who)
        assert "Part 02" in call["prompt"] and "Part 01" not in call["prompt"]


def test_a_criterion_that_was_never_met_does_not_count_against_a_later_ticket(project):
    ids = independent_tickets(project, 2)
    project.write("list.txt", "")

    def rule(*marks):
        return say(criteria=[{"n": n, "verdict": mark, "evidence": "Seen."} for n, mark in enumerate(marks, 1)])

    project.script(
        {
            "worker:01": together(ids) + "put list.txt one",
            "worker:02": together(ids) + "put list.txt two; await_landed 01",
            "resolver": "printf 'one\\ntwo\\n' > list.txt",
            "judge:01": rule("needs-human"),
            "judge:02": rule("met", "unmet"),
        }
    )
    project.commit()
    assert set(project.run().outcomes.values()) == {"accepted"}


def test_additions_to_a_changelog_are_all_kept_with_no_agent(project):
    name = "CHANGELOG.md"
    ids = independent_tickets(project, 3)
    project.write(name, "# Changes\n\n## 1.0\n")
    project.script(worker=together(ids) + f'sed -i "2a ## Next\\\\n- $FRONTIER_TICKET\\\\n  (breaking)" {name}')
    project.commit()
    assert project.run().code == 0
    text = project.read(name)
    assert (text.count("## Next"), project.calls("resolver")) == (1, [])
    assert all(f"- {id}\n  (breaking)\n" in text for id in ids)


@pytest.mark.slow
def test_as_is_takes_the_users_own_resolution_and_calls_no_resolver(project):
    project.ticket("01")
    project.ticket("02")
    project.write("list.txt", "")
    project.script({"worker:01": "await two; put list.txt", "worker:02": "signal two; await_landed 01; put list.txt"})
    project.script(resolver=[":", "printf '01\\n02\\n' > list.txt"])
    project.commit()
    assert project.run().code == 1
    project.write(f"{project.worktrees}/02-part/list.txt", "01\n02\nmine\n")
    assert project.frontier("retry", "02", "--as-is").code == 0
    result = project.run()
    assert (result.code, project.read("list.txt"), len(project.calls("resolver"))) == (0, "01\n02\nmine\n", 1), result
