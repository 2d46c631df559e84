"""`frontier review`: the gate alone."""

import pytest

from support.project import finding, say
from support.scripts import ASKS, OBJECTS_TO_01, steer

OBJECTS = say(verdict="NEEDS_WORK", findings=[finding("a.txt", "A is wrong.")])


@pytest.fixture
def branch(project):
    project.ticket("01", validation="test -s a.txt")
    project.commit()
    project.git("switch", "-qc", "topic")
    project.write("a.txt", "a\n")
    project.commit()
    return project


def verified(project, *flags):
    calls = len(project.calls())
    code = project.frontier("review", "--verify", *flags).code
    assert len(project.calls()) == calls
    return code


def test_a_ship_holds_for_that_exact_change(branch):
    branch.git("switch", "-q", "main")
    branch.write("later.txt", "on main\n")
    branch.commit()
    branch.git("switch", "-q", "topic")
    assert verified(branch) == 1

    result = branch.frontier("review", "--json")

    review = result.json["review"]
    assert (result.code, review["verdict"], review["round"], review["base_ref"]) == (0, "SHIP", 1, "main"), result
    assert [review["base"], review["head"]] == branch.git("rev-parse", "main~", "topic").split()
    assert "later.txt" not in branch.calls("reviewer")[0]["prompt"]
    for key, value in {"diff.noprefix": "true", "diff.context": "9", "diff.external": "false"}.items():
        branch.git("config", key, value)
    assert verified(branch) == 0
    assert (branch.frontier("review").code, len(branch.calls())) == (0, 4)
    branch.write("a.txt", "changed\n")
    branch.commit()
    assert verified(branch) == 1


def test_the_ticket_is_the_spec_and_holds_one_note_that_voids_nothing(branch, tmp_path):
    path = "feature/01-part.md"
    branch.script({"reviewer:bugs": [OBJECTS, ":"], "lead": [OBJECTS, ":"]})
    assert branch.frontier("review", "--ticket", path).code == 1
    assert "Thing 1 of 01 works" in branch.calls("reviewer")[0]["prompt"]
    assert "NEEDS_WORK, round 1" in branch.read(path) and verified(branch) == 1
    branch.write("a.txt", "mended\n")
    branch.commit()

    review = branch.frontier("review", "--ticket", path, "--json").json["review"]

    (note,) = (line for line in branch.read(path).splitlines() if "Review by frontier" in line)
    assert all(word in note for word in ("SHIP, round 2", "base main", review["hash"], review["base"], review["head"]))
    assert "ready-for-agent" in branch.read(path)
    branch.commit("Note the review")
    assert verified(branch) == 0
    branch.git("clone", "-q", ".", str(tmp_path / "clone"))
    assert (
        branch.frontier("review", "--verify", "--base", "origin/main", "--ticket", path, cwd=tmp_path / "clone").code
        == 0
    )


def test_fix_loops_until_the_lead_confirms(branch):
    branch.configure(review={"lenses": ["bugs", "Is it quick?"]})
    branch.script(
        reviewer=OBJECTS, lead=[OBJECTS, OBJECTS, ":"], fixer=[": > a.txt", "put a.txt two", "put a.txt three"]
    )

    result = branch.frontier("review", "--fix", "--json", "--ticket", "feature/01-part.md")

    assert (result.code, result.json["review"]["round"]) == (0, 3), result
    assert {call["who"] for call in branch.calls("reviewer")} == {"reviewer:bugs", "reviewer:Is it quick?"}
    assert branch.merges("topic") == ["Merge review fixes"] * 2
    last = branch.calls("lead")[-1]["prompt"]
    assert "-two\n+three" in last and "A is wrong." in last
    assert verified(branch) == 0
    assert "SHIP" in branch.frontier("status").out
    assert "fixer" in branch.frontier("logs").out


def test_fix_stops_after_three_reviews(branch):
    branch.script(reviewer=OBJECTS, lead=OBJECTS, fixer="echo more >> a.txt")
    result = branch.frontier("review", "--fix", "--json")
    assert (result.code, len(branch.calls("lead")), len(branch.calls("fixer"))) == (1, 3, 2), result
    assert verified(branch) == 1


@pytest.mark.parametrize(
    ("flags", "said"), [(["--base", "nowhere"], "names no commit"), (["--base", "topic"], "no change")]
)
def test_a_base_that_gives_no_change_is_refused(branch, flags, said):
    result = branch.frontier("review", *flags)
    assert (result.code, branch.calls()) == (2, []) and said in result.err


def test_another_base_or_a_rewritten_ticket_is_another_review(branch):
    branch.write("b.txt", "b\n")
    branch.commit()
    branch.script({"reviewer:bugs": [OBJECTS, ":"], "lead": OBJECTS})
    flags = ("review", "--json", "--ticket", "feature/01-part.md")
    assert branch.frontier(*flags).code == 1
    assert branch.frontier(*flags, "--base", "HEAD~").json["review"]["findings"] == []
    assert (branch.frontier(*flags, "--base", "HEAD~").code, len(branch.calls("reviewer"))) == (0, 8)
    branch.ticket("01", boxes=5)
    assert (branch.frontier(*flags, "--base", "HEAD~").code, len(branch.calls("reviewer"))) == (0, 12)


@pytest.mark.slow
def test_verify_answers_for_the_commit_that_is_named_and_each_shipped_change_has_its_own_run(project):
    project.commit()
    project.git("switch", "-qc", "topic")
    for name in "first", "second":
        project.write(name, name)
        project.commit()
        assert project.frontier("review").code == 0
    assert len(list(project.root.glob(".git/frontier/runs/*"))) == 2
    project.write("third", "third")
    project.commit()
    project.git("branch", "unreviewed")
    project.git("reset", "-q", "--hard", "HEAD~")
    codes = [project.frontier("review", "--verify", "--head", head).code for head in ("topic", "unreviewed", "nothing")]
    assert codes == [0, 1, 2]


@pytest.mark.slow
def test_review_fix_waits_with_exit_3_when_its_fix_worker_asks(project):
    project.commit()
    project.git("switch", "-qc", "topic")
    project.write("t01.txt", "wrong\n")
    project.commit()
    project.script({"reviewer:bugs": OBJECTS_TO_01}, lead=[OBJECTS_TO_01, ":"], fixer=[ASKS, "put t01.txt fixed"])
    result = project.frontier("review", "--fix")
    steer(project, "tell", "fixes-1", "1024")
    assert project.frontier("review", "--fix").code == 0
    assert result.code == 3, result
