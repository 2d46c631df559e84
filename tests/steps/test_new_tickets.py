"""Tickets that a worker writes, moves or renames."""

import pytest

TK_TICKET = "---\nid: {0}\nstatus: open\ndeps: []\n---\n# Do {0}\n\nBuild it.\n"


def feature_files(project):
    return {file for file in project.files() if file.startswith("feature/")}


@pytest.mark.usefixtures("either_fence")
def test_a_ticket_in_tks_form_lands_held(project, invoke):
    project.write(".tickets/ap-a1b2.md", TK_TICKET.format("ap-a1b2"))
    project.script(worker=f"put t; printf -- '{TK_TICKET.format('ap-c3d4')}' > .tickets/ap-c3d4.md; commit")
    steps = invoke(".tickets")
    steps.land(steps.work("ap-a1b2"))
    assert "status: needs-triage" in project.read(".tickets/ap-c3d4.md")


@pytest.mark.usefixtures("either_fence")
def test_a_tk_ticket_outside_the_feature_lands_held(project, invoke):
    project.ticket("01")
    project.script(worker="put .tickets/ap-c3d4.md \"$(printf -- '---\\nstatus: open\\n---\\n# Do')\"")
    steps = invoke()
    steps.land(steps.work())
    (notice,) = project.ledger("Notice")
    assert notice["code"] == "new-ticket-held" and "ap-c3d4" in notice["text"]
    assert "status: needs-triage" in project.read(".tickets/ap-c3d4.md")


@pytest.mark.usefixtures("either_fence")
@pytest.mark.parametrize("file", ["feature/01-plan.md", "feature/01-part/01-step.md"])
def test_a_file_that_would_change_what_a_ticket_means_goes_back_to_its_worker(project, invoke, file):
    project.ticket("01")
    project.script(worker=[f"put t; put {file} '**Status:** ready-for-agent'", f"git rm -q {file}"])
    steps = invoke()
    assert steps.send_back(steps.work()).changed == ("t",)
    assert f"{file} would be read as" in project.calls("worker")[1]["prompt"]


@pytest.mark.usefixtures("either_fence")
def test_a_ticket_that_its_worker_renames_does_not_land_twice(project, invoke):
    path = project.ticket("01")
    project.script(worker=[f"put t; git mv {path} feature/01-built.md", f"git mv feature/01-built.md {path}"])
    steps = invoke()
    steps.land(steps.send_back(steps.work()))
    assert feature_files(project) == {path}


def test_a_worker_that_files_its_ticket_under_done_does_not_make_a_second_one(project, invoke):
    path = project.ticket("01")
    project.script(worker=f"mkdir feature/done; git mv {path} feature/done/; put t01.txt; commit")
    steps = invoke()
    steps.land(steps.work())
    assert feature_files(project) == {path}


@pytest.mark.parametrize("folder", ["live", "archive/2027"])
def test_a_worker_that_files_its_ticket_elsewhere_is_asked_to_take_it_back(project, invoke, folder):
    path = project.ticket("01")
    project.configure(statuses={"live": "done"})
    moves = f"mkdir -p feature/{folder}; git mv {path} feature/{folder}/; put t01.txt; commit"
    project.script(worker=[moves, f"git mv feature/{folder}/*.md feature/; commit"])
    steps = invoke()
    steps.land(steps.send_back(steps.work()))
    assert "would be read as a second ticket 01" in project.calls("worker")[1]["prompt"]
    assert feature_files(project) == {path}
