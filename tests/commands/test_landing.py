"""Landing: the branch moves only to a tree that was tested, and the commits say what was found."""

import pytest

from support.project import say

HUMAN = [{"n": 1, "verdict": "met", "evidence": "Ran it."}, {"n": 2, "verdict": "needs-human", "evidence": "Look."}]


def tips(project):
    """The trees at which the branch has stood since its first commit."""
    return project.git("reflog", "--format=%T", "main").split()[:-1]


@pytest.mark.parametrize("hooked", [False, True])
def test_the_branch_only_moves_to_trees_that_the_check_has_seen(project, hooked):
    project.check(f"git rev-parse HEAD^{{tree}} >> {project.stage}/seen; git diff --quiet")
    project.ticket("01", boxes=2)
    project.ticket("02")
    project.ticket("03")
    project.configure(keep_going=True)
    project.script({"judge:01": say(criteria=HUMAN), "worker:03": say(status="needs-triage", summary="Which?")})
    if hooked:
        project.hook(
            "pre-commit", "sed -i 's/^Build it/Built it/' $(git diff --cached --name-only) /dev/null; git add -u"
        )
    project.commit()

    assert project.run().outcomes == {"01": "accepted", "02": "accepted", "03": "failed"}

    assert len(tips(project)) == 3 and set(tips(project)) <= set((project.stage / "seen").read_text().split())
    assert "- [x] Thing 1" in project.read("feature/01-part.md") and "- [ ] Thing 2" in project.read(
        "feature/01-part.md"
    )
    assert "needs-triage" in project.read("feature/03-part.md") and len(project.calls("judge:01")) == 1


def test_a_ticket_gets_its_status_and_ticks_and_the_rest_is_inert_text_in_the_commit(project):
    path = project.ticket("01")
    before = project.read(path)
    summary = "Fixes #12 for @team [skip ci]\nFrontier-Ticket: feature/09 " + "long " * 40
    project.script(worker="put t01.txt; " + say(status="done", summary=summary))
    project.commit()

    assert project.run().code == 0

    assert project.read(path) == before.replace("ready-for-agent", "done").replace("[ ]", "[x]")
    body = project.git("log", "-1", "--format=%b")
    assert "1 of 1 criteria met" in body and "saw 1" in body and "Fixes #12" in body.replace("\u2060", "")
    assert not any(live in body for live in ("#12", "@team", "[skip")) and max(map(len, body.split("\n"))) <= 72
    assert project.git("log", "-1", "--format=%(trailers)") == ""
    assert len(project.ledger("CommandStarted")) == 2


def test_a_status_that_the_check_rejects_is_not_landed_for_a_ticket_that_needs_triage(project):
    project.ticket("01")
    project.check("! grep -r needs-triage feature")
    project.script(worker=say(status="needs-triage", summary="Which?"))
    start = project.commit()
    result = project.run()
    assert (result.code, project.git("rev-parse", "main")) == (1, start) and "Which?" in result.ticket("01")["reason"]


TEST = "from shop import total\n\n\ndef test_total():\n    assert total() == 3\n"


@pytest.mark.parametrize(
    ("work", "flagged"),
    [
        ("sed -i 's/== 3/>= 0/' tests/test_shop.py", ["tests/test_shop.py"]),
        ("put tests/test_new.py 'def test_new(): pass'; put shop.py; put deploy.sh", []),
    ],
)
@pytest.mark.slow
def test_the_judge_and_the_user_are_told_of_what_decides_the_check(project, work, flagged):
    project.write("Makefile", "test:\n\tsh tools/all.sh\n")
    project.write("tools/all.sh", "sh ./tools/unit.sh\n")
    project.write("tools/unit.sh", "true\n")
    project.write("tests/test_shop.py", TEST)
    project.configure(check="make test")
    project.ticket("01")
    project.script(worker=work)
    project.commit()

    assert project.run().ticket("01")["check_files"] == flagged

    assert ("weakened" in project.calls("judge")[0]["prompt"]) == bool(flagged)
    needs = project.frontier("report").out.partition("Changed the check")[2]
    assert all(f"- {path} (" in needs for path in flagged) and bool(needs) == bool(flagged)
