"""A ticket's own commits, when the user has rewritten the integration branch or renamed the ticket."""

import pytest

from frontier.model.events import Cause, Step
from support.scripts import history_has

pytestmark = pytest.mark.usefixtures("either_fence")


@pytest.mark.parametrize("rewrite", ["reset", "root"])
def test_what_the_user_drops_from_the_branch_does_not_come_back_with_a_ticket(project, invoke, rewrite):
    project.ticket("01")
    if rewrite != "root":
        project.commit()
    project.write("id.key", "the private half\n")
    start = project.commit()
    project.script(worker="put one; commit First; put two; commit Second")
    steps = invoke()
    worked = steps.work()
    if rewrite == "reset":
        project.git("reset", "-q", "--hard", "HEAD^")
    else:
        project.git("rm", "-q", "id.key")
        project.git("commit", "-q", "--amend", "--no-edit", "--allow-empty")
    assert steps.advance(worked, Step.LAND, base=start).cause is Cause.HALT

    steps = invoke()
    steps.land(steps.work())

    assert len(project.calls("worker")) == 1
    assert project.git("log", "--format=%s", "-2", "main^^2").split() == ["Second", "First"]
    assert not history_has(project, "the private half")


def test_a_workers_commits_land_with_the_ids_that_it_gave_them(project, invoke):
    project.configure(setup="mkdir -p .venv; touch .venv/pyvenv.cfg; pwd > stamp")
    project.ticket("01")
    project.commit()
    project.write("spike", "moved off the branch\n")
    project.commit("Spike")
    project.git("branch", "spike")
    project.git("reset", "--hard", "HEAD^")
    project.script(worker='put one; commit; git merge -q --no-edit spike; git rev-parse HEAD > "$STAGE/head"')
    steps = invoke()

    steps.land(steps.work())

    assert project.git("rev-parse", "main^^2") == (project.stage / "head").read_text().strip()
    assert {"one", "spike"} <= project.files() and not {"stamp", ".venv/pyvenv.cfg"} & project.files()


@pytest.mark.parametrize(("file", "title"), [("01-other.md", "Part 01"), ("01-part.md", "Other")])
def test_a_ticket_keeps_its_work_if_only_its_file_name_or_only_its_title_changes(project, invoke, file, title):
    old = project.ticket("01")
    project.script(worker=["put idea; commit", "put built"])
    invoke().work()
    text = project.read(old).replace("Part 01", title)
    (project.root / old).unlink()
    project.write(f"feature/{file}", text)
    assert invoke().send_back_as_red().changed == ("built", "idea")
