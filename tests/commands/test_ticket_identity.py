"""Work, merges and decisions belong to a ticket, and not to its number or its file name."""

import pytest

from support.project import say
from support.scripts import ASKS, BUILDS, text_files

OTHER = {"n": 1, "title": "Other", "description": "Do.", "criteria": ["Works"], "blocked_by": [], "files": []}


def draft_again(project):
    """The finished tickets are cleared away, and the directory gets new ones."""
    project.git("rm", "-rq", "feature")
    project.commit("Clear the finished tickets")
    project.script(planner=say(tickets=[OTHER], questions=[]))
    assert project.frontier("draft", "feature", "--goal", "Something else").code == 0
    project.commit()


def test_undo_leaves_an_earlier_ticket_that_had_the_same_number(project):
    project.ticket("01")
    project.script(worker=["put old.txt", "put new.txt"])
    project.commit()
    assert project.run(review=True).code == 0
    draft_again(project)
    assert project.run().code == 0
    result = project.frontier("undo", "01")
    assert (result.code, text_files(project)) == (0, {"old.txt"}), result


@pytest.mark.slow
def test_undo_leaves_another_feature_whose_directory_has_the_same_name(project):
    project.script(worker=["put api.txt", "put web.txt"])
    for side in "api", "web":
        project.write(f"{side}/login/01-{side}.md", f"# 01: Do {side}\n\n**Status:** ready-for-agent\n\nBuild it.\n")
    project.commit()
    assert [project.run(path=f"{side}/login").code for side in ("api", "web")] == [0, 0]
    result = project.frontier("undo", "01")
    assert (result.code, text_files(project)) == (0, {"api.txt"}), result


@pytest.mark.slow
def test_a_new_ticket_is_not_judged_by_a_decision_on_an_earlier_one_with_its_number(project):
    project.ticket("01")
    project.script(worker=[ASKS, "put old.txt", "put new.txt"])
    project.commit()
    project.run()
    project.frontier("tell", "01", "Skip the error handling.")
    assert project.run(review=True).code == 0
    draft_again(project)
    assert project.run().code == 0
    assert "Skip the error handling." not in project.calls("judge")[-1]["prompt"]


@pytest.mark.slow
def test_a_renamed_ticket_keeps_its_merge(project):
    path = project.ticket("01")
    project.commit()
    assert project.run().code == 0
    project.git("mv", path, "feature/01-better-name.md")
    project.commit()
    result = project.frontier("undo", "01")
    assert (result.code, text_files(project)) == (0, set()), result


@pytest.mark.slow
def test_new_ticket_under_an_old_file_name_is_built(project):
    project.write(".gitignore", "feature/\n")
    project.configure(follow_ups=0)
    project.ticket("01")
    unmet = say(criteria=[{"n": 1, "verdict": "unmet", "evidence": "Not there."}])
    project.script(worker=[BUILDS, "put second.txt"], judge=[":", f"[ -e second.txt ] || {unmet}"])
    project.commit()
    assert project.run().code == 0
    path = project.ticket("01")
    project.write(path, project.read(path).replace("Part 01", "Something else").replace("Thing 1", "Other thing"))
    result = project.run()
    assert (result.code, len(project.calls("worker"))) == (0, 2), result


@pytest.mark.parametrize(("file", "title", "keeps"), [("07-part.md", "Part 01", True), ("01-other.md", "Other", False)])
@pytest.mark.usefixtures("either_fence")
@pytest.mark.slow
def test_work_follows_its_ticket_and_not_its_number(project, file, title, keeps):
    old = project.ticket("01")
    project.commit()
    project.script(worker="put broken; put idea; commit")
    branch = project.run().ticket("01")["branch"]
    project.write("new", project.read(old).replace("# 01: Part 01", f"# {file[:2]}: {title}"))
    (project.root / old).unlink()
    (project.root / "new").rename(project.root / "feature" / file)
    project.commit()
    project.script(worker="rm -f broken; put built")

    result = project.run()

    assert (result.code, "idea" in project.files()) == (0, keeps), result
    if keeps:
        project.assert_tidy()
    else:
        assert "idea" in project.files(branch) and branch in " ".join(result.json["notices"])
        assert project.notices() == ["ticket-replaced"]
        assert branch in project.frontier("clean").out


def test_a_ticket_that_was_renamed_during_the_run_is_not_built_twice(project):
    path = project.ticket("01")
    project.script(worker="signal working; await renamed; put t01.txt")
    project.commit()
    process = project.start("run", "feature", "--no-review")
    project.wait_for("working")
    project.git("mv", path, "feature/01-better.md")
    project.commit()
    project.signal("renamed")
    project.finish(process)
    assert (project.run().code, len(project.calls("worker")), len(project.merges())) == (0, 1, 1)
    assert "**Status:** done" in project.read("feature/01-better.md")
