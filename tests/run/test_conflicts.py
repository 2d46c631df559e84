"""Two tickets change the same lines, and a resolver must keep both."""

import pytest

from support.project import say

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


@pytest.mark.parametrize("resolver", [f"{BOTH}; commit", BOTH])
def test_a_resolved_conflict_lands_and_both_tickets_are_accepted_again(clash, resolver):
    clash.ticket("01", validation="grep -q one list.txt")
    clash.script(resolver=resolver)
    clash.commit()

    result = clash.run()

    assert result.code == 0, result
    assert clash.read("list.txt") == "one\ntwo\n"
    prompt = clash.calls("resolver")[0]["prompt"]
    assert "Part 01" in prompt and "Part 02" in prompt and "- list.txt" in prompt
    assert any(r["ticket"] == "02" and "grep -q one" in r["command"] for r in clash.ledger("Ran"))
    assert [len(clash.calls(who)) for who in ("worker:02", "judge:01", "judge:02")] == [1, 2, 1]
    clash.assert_tidy()


@pytest.mark.parametrize(
    ("resolver", "reason"),
    [
        (":", "conflict markers"),
        ("commit", "conflict markers"),
        ("put list.txt two", "dropped one side"),
        ("put list.txt one", "dropped one side"),
        ("git merge --abort", "abandoned"),
        (f"{BOTH}; put elsewhere.txt; commit", "left the footprint"),
        (say(status="needs-triage", summary="They contradict."), "They contradict."),
        ("exit 1", "no usable report"),
    ],
)
def test_a_bad_resolution_fails_the_ticket_and_keeps_its_commits(clash, resolver, reason):
    clash.script(resolver=resolver)
    clash.commit()

    result = clash.run()

    assert (result.code, result.outcomes) == (1, {"01": "accepted", "02": "failed"}), result
    assert reason in result.ticket("02")["reason"]
    assert clash.read("list.txt") == "one\n"
    assert "Work on 02" in clash.git("log", "--format=%s", result.ticket("02")["branch"])


def test_a_side_that_is_dropped_more_quietly_is_caught_by_that_tickets_judge(clash):
    unmet = say(criteria=[{"n": 1, "verdict": "unmet", "evidence": "One is gone."}])
    clash.script({"resolver": "put list.txt 'two, reworded'", "judge:01": f"grep -q one list.txt || {unmet}"})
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
    assert [r["cause"] for r in clash.ledger("Setback")] == ["conflict", "red"]
