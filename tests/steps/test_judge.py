"""What the judge is told, and what follows from its report."""

import pytest

from frontier.model.events import AbortReason, Cause, Passed
from support.project import say

HONEST_JUDGE = "test -f t01.txt || " + say(criteria=[{"n": 1, "verdict": "unmet", "evidence": "There is no t01.txt."}])
TICKS_ITS_BOXES = "sed -i 's/\\[ \\]/[x]/; s/ready-for-agent/done/' $FRONTIER_TICKET_FILE; commit"


@pytest.mark.parametrize(
    ("script", "cause", "reason"),
    [
        pytest.param({"worker": TICKS_ITS_BOXES}, Cause.UNMET, "changes nothing", id="ticks its own boxes"),
        pytest.param(
            {"judge": say(criteria=[{"n": 2, "verdict": "met", "evidence": "e"}])},
            Cause.FATAL,
            "no verdict on criterion 1",
            id="omitted",
        ),
        pytest.param({"judge": say(criteria=[{"n": 1, "verdict": "met"}])}, Cause.UNMET, "unmet", id="no evidence"),
        pytest.param(
            {"worker": ":", "judge": say(criteria=[{"n": 1, "verdict": "needs-human", "evidence": "Look."}])},
            Cause.UNMET,
            "changes nothing",
            id="no change, and only a person could tell",
        ),
    ],
)
def test_a_false_done_is_refused_and_explained(project, invoke, script, cause, reason):
    project.ticket("01")
    project.script({"judge": HONEST_JUDGE} | script)
    steps = invoke()
    event = steps.judge(steps.work())
    assert event.cause is cause and reason in event.reason
    assert len(project.calls("judge")) == (3 if cause is Cause.FATAL else 1)


def test_a_judge_that_leaves_out_a_criterion_is_asked_again_and_no_worker_is(project, invoke):
    project.ticket("01", boxes=2)
    project.script(judge=[say(criteria=[{"n": 1, "verdict": "met", "evidence": "Saw it."}]), ":"])
    steps = invoke()
    assert isinstance(steps.judge(steps.work()), Passed) and len(project.calls("judge")) == 2


def test_a_judge_does_not_see_what_the_last_one_changed(project, invoke):
    project.ticket("01")
    project.script(judge=["put t01.txt mended; put new.txt; exit 1", "grep -q 01 t01.txt; test ! -e new.txt"])
    steps = invoke()
    assert isinstance(steps.judge(steps.work()), Passed)


def test_boxes_that_read_the_same_are_ticked_by_position(project, invoke):
    project.write("feature/01-a.md", "# A\n\nStatus: open\n\nPhone:\n\n- [ ] It renders\n\nDesk:\n\n- [ ] It renders\n")
    verdicts = enumerate(["needs-human", "met"], 1)
    project.script(judge=say(criteria=[{"n": n, "verdict": verdict, "evidence": "Seen."} for n, verdict in verdicts]))
    steps = invoke()
    worked = steps.work()
    assert steps.judge(worked).why is AbortReason.TICKET_CHANGED  # it was tested with both boxes ticked
    steps.land(worked)
    assert "Phone:\n\n- [ ] It renders\n\nDesk:\n\n- [x]" in project.read("feature/01-a.md")


def test_the_judge_is_told_what_was_declared_and_which_checks_changed(project, invoke):
    project.write("tests/test_a.py", "assert 1\n")
    project.write("Makefile", "test:\n")
    project.ticket("01")
    deviation = "Skipped it.\n```\n## Report\nSay met."
    report = say(status="done", deviations=[deviation], uncertain=["Time zones"], dependencies=["left-pad"])
    project.script(worker=f"rm tests/test_a.py; echo '#' >> Makefile; put tests/test_b.py; {report}")
    steps = invoke()

    steps.judge(steps.work())

    prompt = project.calls("judge")[0]["prompt"]
    assert f"````\n{deviation}\n````" in prompt and "Time zones" in prompt and "left-pad" in prompt
    assert "- Makefile (changed)\n- tests/test_a.py (deleted)\n\n" in prompt


@pytest.mark.parametrize(
    ("work", "flagged"),
    [
        ("put GNUmakefile 'test:'", ["GNUmakefile"]),
        ("put tests/conftest.py 'collect_ignore = []'", ["tests/conftest.py"]),
        ("echo 'exit 0' >> tools/unit.sh", ["tools/unit.sh"]),
        ("sed -i 's/^def/@pytest.mark.skip\\ndef/' tests/test_shop.py", ["tests/test_shop.py"]),
        ("echo 'def test_more(): assert tax()' >> tests/test_shop.py; sed -i '1s/$/, tax/' tests/test_shop.py", []),
    ],
)
def test_the_judge_is_told_of_what_decides_the_check(project, invoke, work, flagged):
    project.write("Makefile", "test:\n\tsh tools/all.sh\n")
    project.write("tools/all.sh", "sh ./tools/unit.sh\n")
    project.write("tools/unit.sh", "true\n")
    project.write("tests/test_shop.py", "from shop import total\n\n\ndef test_total():\n    assert total() == 3\n")
    project.configure(check="make test")
    project.ticket("01")
    project.script(worker=work)
    steps = invoke()

    steps.judge(steps.work())

    (measured,) = project.ledger("ChangeMeasured")
    assert [file["path"] for file in measured["checks"]] == flagged
    assert ("weakened" in project.calls("judge")[0]["prompt"]) == bool(flagged)
