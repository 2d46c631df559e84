"""What the released code stored carries on under the current code, and no agent is paid twice.

`old` begins each scenario and `project` finishes it. Records are named only to say where the released code dies.
"""

import re
from collections import Counter

import pytest

from support import released
from support.chaos import LITTER, has_orphans
from support.project import finding, say, wait_until

REVIEWED = ("run", "feature", "--json")
RUN = (*REVIEWED, "--no-review")
RELAY = ("relay", "run", "tidy", "--json")
OBJECTS = say(verdict="NEEDS_WORK", findings=[finding("t01.txt", "The total is off by one.")])
CHECK = "if [ -f bad.txt ]; then cat bad.txt; exit 1; fi"
RED = "put bad.txt 'The sum is wrong.'; commit"
MERGE = "Merge ticket 01: Part 01"
# The calls of an undisturbed run with one round of fixes. The ticket whose file is fixed is judged again.
ONE_FIX = {"worker": 1, "judge": 2, "reviewer": 4, "lead": 2, "fixer": 1}


@pytest.fixture(scope="session", params=released.COMMITS, ids="format {}".format)
def release(request, tmp_path_factory, machine_env):
    try:
        return released.extract(request.param, tmp_path_factory.mktemp("released"), machine_env)
    except released.Absent as absent:
        pytest.skip(str(absent))


@pytest.fixture
def old(release, project):
    return released.Released(release, project)


def paid(project):
    return Counter(call["role"] for call in project.calls())


def carry_on(project, command=RUN):
    """The same command under the current code. What both versions have now stored must read back as its result."""
    result = project.frontier(*command)
    again = project.frontier("report", "--json")
    assert again.code == 0, again
    assert again.json == result.json
    return result


def without_newer_keys(text):
    """JSON may gain keys. But for the list of open runs, these are empty for a run that the released code made."""
    text = re.sub(r'(?s),\n  "open": \[.*\]', "", text)
    empty = r'(check_files|leftovers|set_aside|test_findings)": \[\]|(question|new_tests|known_failures)": null'
    return re.sub(rf',\n *"({empty})', "", text)


def words_lost(was, now):
    """Views for people have gained parts and been rearranged, and must still say all that they said."""
    reworded = {"Tickets", "Deviation", "Findings", "In", "its", "agent", "s", "words"}  # headings and labels
    return set(re.findall(r"\w+", was)) - set(re.findall(r"\w+", now)) - reworded


def lines_lost(was, now):
    """In a terminal the old lines stand as they were, in their order, but that a command now names its run."""
    later = iter(re.sub(r" --run \S+", "", now).splitlines())
    return [line for line in was.splitlines() if line not in later]


def assert_same_views(old, project, base):
    """Nothing is masked: a run that has ended is shown from its stored times. Returns the result of `--verify`."""
    views = [
        ("status",),
        ("status", "--json"),
        ("report",),
        ("report", "--json"),
        ("report", "--html", "-"),
        ("report", "--junit", "-"),
        ("report", "--markdown", "-"),
        ("logs",),
    ]
    verify = ("review", "--verify", "--base", base)
    before = {view: old.frontier(*view) for view in (*views, verify)}
    assert all(before[view].code == 0 and before[view].out for view in views), before
    for view, was in before.items():
        now = project.frontier(*view)
        if view in (("status",), ("report",)):
            assert not lines_lost(was.out, now.out), (view, now.out)
        elif "--html" in view or "--markdown" in view:
            # The report files no longer show where the checkout is.
            said = was.out.replace(f"{project.root.parent}/", "")
            said = re.sub(r"\A## .*", "", said)  # the Markdown's heading is now a pull request's title
            assert not words_lost(said, now.out), view
        else:
            assert without_newer_keys(now.out) == without_newer_keys(was.out), view
        assert (now.code, now.err) == (was.code, was.err), view
    return before[verify]


@pytest.mark.parametrize(
    ("when", "record", "ignored"),
    [
        ("after", "Replied", False),
        ("during", "Judged", False),
        ("after", "Judged", False),
        ("after", "Landing", False),
        ("before", "Landed", False),
        ("before", "Landed", True),
    ],
)
def test_a_killed_run_is_neither_paid_for_nor_merged_twice(old, project, when, record, ignored):
    path = project.ticket("01")
    project.write(".gitignore", "feature/\n" * ignored)
    project.commit()
    assert old.strike("SIGKILL", when, record, command=RUN)[0]

    result = carry_on(project)

    assert result.code == 0, result
    assert paid(project) == {"worker": 1, "judge": 1}
    assert project.merges() == [MERGE] and "t01.txt" in project.files()
    assert project.closings("01") == 1 and "- [x] Thing 1" in project.read(path)
    project.assert_tidy()


@pytest.mark.parametrize(("record", "nth"), [("Work", 2), ("Replied:worker", 2), ("Work", 3)])
@pytest.mark.slow
def test_the_follow_ups_that_a_killed_run_used_still_count(old, project, record, nth):
    project.ticket("01")
    project.configure(follow_ups=2)
    project.check(CHECK)
    project.script(worker=[f"put bad.txt 'Wrong sum {n}.'; commit" for n in (1, 2, 3)] + ["git rm -q bad.txt"])
    project.commit()
    old.kill_after(record, RUN, nth)

    result = carry_on(project)

    assert (result.code, result.outcomes) == (1, {"01": "failed"}), result
    assert (paid(project), project.merges()) == ({"worker": 3}, [])
    _, second, third = project.calls("worker")
    assert "Wrong sum 1." in second["prompt"] and "Wrong sum 2." in third["prompt"]


def test_a_resolvers_stored_reply_finishes_the_conflict(old, project):
    project.write("list.txt", "")
    project.ticket("01", validation="grep -q one list.txt")
    project.ticket("02")
    project.script(
        {
            "worker:01": "await 02; put list.txt one; commit",
            "worker:02": "signal 02; put list.txt two; commit; await_landed 01",
            "resolver": "printf 'one\\ntwo\\n' > list.txt",
        }
    )
    project.commit()
    old.kill_after("Replied:resolver", RUN)

    result = carry_on(project)

    assert (result.code, result.outcomes) == (0, {"01": "done", "02": "accepted"}), result
    assert project.read("list.txt") == "one\ntwo\n"
    assert project.merges() == [MERGE, "Merge ticket 02: Part 02"]
    expected = {"worker:01": 1, "worker:02": 1, "resolver:02": 1, "judge:01": 1, "judge:02": 1}
    assert Counter(call["who"] for call in project.calls()) == expected
    assert "2. Thing 1 of 01" in project.calls("judge:02")[0]["prompt"]  # it is judged again, as with no kill
    project.assert_tidy()


def test_a_conflict_that_a_resolver_gave_up_on_gets_another(old, project):
    project.write("list.txt", "")
    project.ticket("01")
    project.ticket("02")
    project.script(
        {
            "worker:01": "await 02; put list.txt one; commit",
            "worker:02": "signal 02; put list.txt two; commit; await_landed 01",
            "resolver": [say(status="needs-triage"), "printf 'one\\ntwo\\n' > list.txt"],
        }
    )
    project.commit()
    assert old.frontier(*RUN).code == 1
    assert (carry_on(project).code, paid(project)["worker"], paid(project)["resolver"]) == (0, 2, 2)


def test_a_killed_review_asks_only_the_lenses_that_had_not_answered(old, project):
    project.ticket("01")
    project.configure(review={"lenses": ["bugs", "spec", "standards"]})
    project.script(
        {
            "reviewer:bugs": f"await asked; {OBJECTS}",
            "reviewer:spec": "await asked",
            "reviewer:standards": ["signal asked; await never", ":"],
        }
    )
    start = project.commit()
    old.kill_after("Replied:reviewer", REVIEWED, nth=2)

    result = carry_on(project, REVIEWED)

    assert (result.code, result.json["review"]["verdict"], result.json["review"]["base"]) == (0, "SHIP", start), result
    assert [len(project.calls(f"reviewer:{lens}")) for lens in ("bugs", "spec", "standards")] == [1, 1, 2]
    assert paid(project) == {"worker": 1, "judge": 1, "reviewer": 4, "lead": 1}
    assert "The total is off by one." in project.calls("lead")[0]["prompt"]
    project.assert_tidy()


@pytest.mark.parametrize("record", ["Replied:lead", "Replied:fixer"])
def test_a_killed_round_of_fixes_lands_and_is_confirmed(old, project, record):
    project.ticket("01")
    project.script({"reviewer:bugs": OBJECTS}, lead=[OBJECTS, ":"], fixer="put t01.txt mended")
    start = project.commit()
    old.kill_after(record, REVIEWED)

    result = carry_on(project, REVIEWED)

    review = result.json["review"]
    assert (result.code, review["verdict"], review["round"], review["base"]) == (0, "SHIP", 2, start), result
    assert [found["fixed"] for found in review["findings"]] == [True]
    assert paid(project) == ONE_FIX
    assert (project.merges(), project.read("t01.txt")) == ([MERGE, "Merge review fixes"], "mended\n")
    project.assert_tidy()


def test_a_failed_ticket_is_taken_up_and_its_next_worker_is_told_why(old, project):
    project.ticket("01")
    project.configure(follow_ups=1)
    project.check(CHECK)
    # The new try has its follow-up back, and needs it.
    project.script(worker=[f"put half.txt; {RED}", ":", "test -f half.txt", "git rm -q bad.txt; commit"])
    project.commit()
    first = old.frontier(*RUN)
    assert (first.code, paid(project)) == (1, {"worker": 2}), first
    failed = first.ticket("01")
    (project.worktrees / "01-part/by-hand.txt").write_text("Not committed.\n")

    result = carry_on(project)

    assert (result.code, result.ticket("01")["branch"]) == (0, failed["branch"]), result
    assert paid(project) == {"worker": 4, "judge": 1}
    next_worker = project.calls("worker")[2]
    assert next_worker["cwd"] == failed["worktree"] and "The sum is wrong." in next_worker["prompt"]
    assert failed["head"] in project.git("rev-list", "main").split()
    assert {"half.txt", "by-hand.txt"} <= project.files()
    project.assert_tidy()


def test_a_judge_that_gave_no_report_does_not_cost_a_second_worker(old, project):
    project.ticket("01")
    project.configure(follow_ups=0)
    project.script(judge=["exit 1", ":"])
    project.commit()
    assert old.frontier(*RUN).outcomes == {"01": "failed"}

    result = carry_on(project)

    assert (result.code, paid(project), project.merges()) == (0, {"worker": 1, "judge": 2}, [MERGE]), result
    project.assert_tidy()


def test_an_open_blocker_fails_the_run_until_it_is_fixed(old, project):
    project.ticket("01")
    project.configure(review={"fix_rounds": 0})
    project.script({"reviewer:bugs": OBJECTS}, lead=[OBJECTS, ":"], fixer="put t01.txt mended")
    start = project.commit()
    first = old.frontier(*REVIEWED)
    assert (first.code, paid(project)) == (1, {"worker": 1, "judge": 1, "reviewer": 4, "lead": 1}), first
    calls = project.calls()

    still = carry_on(project, REVIEWED)

    assert (still.code, still.json["review"], project.calls()) == (1, first.json["review"], calls), still
    assert project.frontier("review", "--verify", "--base", start).code == 1

    project.configure(review={"fix_rounds": 1})
    fixed = carry_on(project, REVIEWED)

    review = fixed.json["review"]
    assert (fixed.code, review["verdict"], review["round"], review["base"]) == (0, "SHIP", 2, start), fixed
    assert [found["fixed"] for found in review["findings"]] == [True]
    assert paid(project) == ONE_FIX
    assert "The total is off by one." in project.calls("fixer")[0]["prompt"]
    assert project.read("t01.txt") == "mended\n"


@pytest.mark.slow
def test_a_finished_run_is_shown_the_same_and_costs_nothing_more(old, project):
    """It has a checkpoint, a follow-up, a conflict, a declared deviation, a dropped ticket and a review fix."""
    project.write("list.txt", "")
    project.ticket("01", validation="grep -q one list.txt", boxes=2)
    project.ticket("02")
    project.ticket("03", "01, 02")
    project.ticket("04", status="wontfix")
    project.check(CHECK)
    project.script(
        {
            "worker:01": "await 02; put t01.txt; put list.txt one; commit",
            "worker:02": "signal 02; put list.txt two; commit; await_landed 01",
            "worker:03": [
                "put half.txt; " + say(status="checkpoint", summary="Half is done."),
                RED,
                "git rm -q bad.txt; " + say(status="done", summary="Built it.", deviations=["Kept the old name."]),
            ],
            "resolver": "printf 'one\\ntwo\\n' > list.txt",
            "reviewer:bugs": OBJECTS,
            "lead": [OBJECTS, ":"],
            "fixer": "put t01.txt mended",
        }
    )
    start = project.commit()
    first = old.frontier(*REVIEWED)
    assert first.code == 0, first
    assert paid(project).keys() == {"worker", "resolver", "judge", "reviewer", "lead", "fixer"}
    calls, tip = project.calls(), project.git("rev-parse", "main")

    assert assert_same_views(old, project, start).code == 0

    again = project.frontier(*REVIEWED)
    assert (again.code, again.outcomes) == (0, {"01": "done", "02": "done", "03": "done", "04": "dropped"}), again
    assert (project.calls(), project.git("rev-parse", "main")) == (calls, tip)
    assert without_newer_keys(project.frontier("report", "--json").out) == without_newer_keys(first.out)
    project.assert_tidy()


@pytest.mark.slow
def test_a_failed_run_is_shown_the_same_and_only_what_is_left_is_paid_for(old, project):
    project.ticket("01")
    project.ticket("02", "01")
    project.ticket("03", "02")
    project.ticket("04", status="needs-triage")
    project.ticket("05", "04")
    project.ticket("06", "01")
    project.configure(follow_ups=0, jobs=1)
    project.check(CHECK)
    human = say(criteria=[{"n": 1, "verdict": "needs-human", "evidence": "Look at the printout."}])
    project.script({"judge:01": human, "worker:02": [RED, "git rm -q bad.txt; put t02.txt"]})
    project.script({"worker:06": say(status="needs-triage", summary="Which printer?")})
    start = project.commit()
    first = old.frontier(*REVIEWED, "--keep-going")
    outcomes = {"01": "accepted", "02": "failed", "03": "blocked", "04": "waiting", "05": "waiting", "06": "failed"}
    assert (first.code, first.outcomes) == (1, outcomes), first
    before = len(project.calls())

    assert assert_same_views(old, project, start).code == 1

    result = carry_on(project)
    outcomes |= {"01": "done", "02": "accepted", "03": "accepted", "06": "waiting"}
    assert (result.code, result.outcomes) == (3, outcomes), result
    assert [call["who"] for call in project.calls()[before:]] == ["worker:02", "judge:02", "worker:03", "judge:03"]


@pytest.mark.parametrize("stop", ["asked for help", "killed"])
@pytest.mark.slow
def test_a_stopped_relay_needs_no_new_approval_and_repeats_no_leg(old, project, stop):
    packet = ".frontier/relays/tidy"
    legs = [f"put leg{n}.txt; " + say(status="checkpoint", summary=f"Slice {n} is done.") for n in (1, 2)]
    if stop == "asked for help":
        legs[1] = "put leg2.txt; " + say(status="needs-triage", summary="Which shed?")
    project.script(relay=[*legs, "test -f leg1.txt; test -f leg2.txt; put relay.txt"])
    project.commit()
    assert old.frontier("relay", "new", "tidy", "--goal", "Tidy the shed.").code == 0
    if stop == "killed":
        old.kill_after("Replied:relay", (*RELAY, "--yes"), nth=2)
    else:
        assert old.frontier(*RELAY, "--yes").code == 3
    project.write(f"{packet}/decisions.md", "The red one.\n")

    result = carry_on(project, RELAY)

    assert result.code == 0, result
    assert (len(project.calls("relay")), len(project.calls("reviewer")), len(project.merges())) == (3, 1, 1)
    prompt = project.calls("relay")[2]["prompt"]
    assert "The red one." in prompt and ("Slice 2 is done." if stop == "killed" else "Which shed?") in prompt
    assert {"leg1.txt", "leg2.txt", "relay.txt"} <= project.files()
    log = project.read(f"{packet}/log.md")
    assert (log.count("## Leg "), log.count("## Approval")) == (3, 1) and "Slice 1 is done." in log
    project.assert_tidy()


def test_clean_ends_what_a_killed_run_left_and_keeps_its_unmerged_work(old, project):
    project.ticket("01")
    project.ticket("02")
    project.configure(fence=False)
    project.script({"worker:01": "await 02; put t01.txt"})
    project.script({"worker:02": [f"{LITTER} put half.txt; commit; signal 02; await never", "test -f half.txt"]})
    project.commit()
    assert old.strike("SIGKILL", "before", "Landed", command=RUN)[0]
    wait_until(lambda: has_orphans(project), "the worker's own process")
    assert len(list(project.worktrees.iterdir())) > 2, "a lane is left too"
    calls = project.calls()

    cleaned = project.frontier("clean")

    assert (cleaned.code, project.calls()) == (0, calls), cleaned
    assert not has_orphans(project)
    assert [path.name for path in project.worktrees.iterdir()] == ["02-part"]
    assert project.git("worktree", "list", "--porcelain").count("worktree ") == 2
    assert project.git("branch", "--list", "frontier*", "--format=%(refname:short)") == "frontier/feature/02-part"
    assert project.merges() == [MERGE] and "half.txt" in project.files("frontier/feature/02-part")

    result = carry_on(project)

    assert (result.code, result.outcomes) == (0, {"01": "done", "02": "accepted"}), result
    assert [call["who"] for call in project.calls()[len(calls) :]] == ["worker:02", "judge:02"]
    assert "half.txt" in project.files()
    project.assert_tidy()


@pytest.mark.parametrize("release", [2], indirect=True)
@pytest.mark.parametrize("fence", [True, False])
def test_a_stash_that_an_agent_left_is_there_for_the_next(old, project, fence):
    project.ticket("01")
    project.configure(fence=fence, follow_ups=0)
    project.check(CHECK)
    project.script(worker=[f"put idea; git stash -uq; {RED}", "git rm -q bad.txt; git stash apply refs/stash"])
    project.commit()
    assert old.frontier(*RUN).code == 1
    assert carry_on(project).code == 0 and "idea" in project.files()


@pytest.mark.parametrize("release", [2], indirect=True)
def test_a_file_that_was_found_disposable_by_its_name_is_set_aside(old, project):
    project.ticket("01")
    project.write(".gitignore", "*.db\n")
    project.check("touch dev.db")
    project.script(worker="put dev.db rows; put t01.txt")
    project.commit()
    old.kill_after("Landed", RUN)
    assert project.ledger("Disposable")[0]["paths"] == ["dev.db"]
    assert carry_on(project).code == 0
    assert project.read(".git/frontier/runs/0001/set-aside/01-part/dev.db") == "rows\n"


@pytest.mark.parametrize("release", [2], indirect=True)
def test_an_eager_ticket_whose_base_was_replaced_meanwhile_lands_only_its_own_work(old, project):
    project.ticket("01")
    project.ticket("02", "01")
    project.check(f"if [ -f bad.txt ]; then await built; fi; {CHECK}")
    project.script(
        {"worker:01": [RED, "git rm -q bad.txt; put t01.txt"], "worker:02": "put t02.txt; commit; signal built"}
    )
    project.commit()
    old.kill_after("Replied:worker", (*RUN, "--eager"), nth=2)
    assert carry_on(project).code == 0
    assert {"t01.txt", "t02.txt"} <= project.files() and "bad.txt" not in project.files()
    assert len(project.calls("worker:02")) == 1
