"""A ticket may change how the project is installed, and no other setting."""

import pytest

from support.project import say

MOVES = "git mv install tools; commit"
MENDS = "sed -i s,./install,./tools, frontier.toml; commit"


@pytest.fixture
def project(project):
    project.write(".gitignore", "installed\n")
    project.write("install", "#!/bin/sh\ntouch installed\n")
    (project.root / "install").chmod(0o755)
    project.configure(setup="./install", follow_ups=1)
    project.check("test -e installed")
    return project


@pytest.mark.both_executors
def test_each_tree_is_set_up_by_its_own_setup(project):
    project.ticket("01", boundary="- `install`\n- `tools`")
    project.ticket("02", "01")
    project.script({"worker:01": [MOVES, MENDS], "worker:02": "test -e installed; put t02.txt"})
    project.commit()

    result = project.run()

    assert (result.code, len(project.calls("worker"))) == (0, 3), result
    assert "which is set in frontier.toml" in project.calls("worker:01")[1]["prompt"]
    assert "./tools" in project.calls("judge:01")[0]["prompt"]
    assert project.notices() == ["setup-changed"]
    (notice,) = result.json["notices"]
    assert notice.startswith("01 ") and "`./tools`" in notice
    assert 'setup = "./tools"' in project.read("frontier.toml")


def test_the_edit_outlasts_the_users_own_to_that_file(project):
    project.ticket("01")
    project.script(worker=[f"{MOVES}; {MENDS}; put broken; signal built; await edited", "rm broken"])
    project.check("test -e installed; test ! -e broken")
    project.commit()
    running = project.start("run", "feature", "--no-review")
    project.wait_for("built")
    project.write("frontier.toml", "# Ours.\n" + project.read("frontier.toml"))
    project.commit()
    project.signal("edited")
    assert project.finish(running).code == 0
    assert project.read("frontier.toml").startswith("# Ours.") and "./tools" in project.read("frontier.toml")


def test_no_other_setting_changes_with_it(project):
    project.ticket("01")
    weakens = "sed -i 's/^check = .*/check = \"true\"/' frontier.toml"
    project.script(worker=[f"{MOVES}; {weakens}; {MENDS}", f"git checkout main frontier.toml; {MENDS}"])
    project.commit()
    assert project.run().code == 0 and "sh check.sh" in project.read("frontier.toml")
    assert "other settings" in project.calls("worker")[1]["prompt"]


def test_where_the_settings_are_not_committed_the_worker_is_told_to_ask(project):
    project.write(".gitignore", "installed\nfrontier.toml\n")
    project.ticket("01")
    project.script(worker=[MOVES, say(status="question", summary="May `setup` be ./tools?")])
    project.commit()
    assert project.run().code == 3
    assert "only the user can change it" in project.calls("worker")[1]["prompt"]


def test_a_worker_is_told_whose_validation_it_has_broken(project):
    project.ticket("01", validation="grep -q one shared")
    project.ticket("02", "01")
    project.script({"worker:01": "put shared one", "worker:02": ["put shared two", "put shared 'one, two'"]})
    project.commit()
    assert project.run().code == 0
    prompt = " ".join(project.calls("worker:02")[1]["prompt"].split())
    assert "the Validation of ticket 01 (Part 01)" in prompt and "ask the user" in prompt


def test_a_ticket_cannot_make_lanes_keep_what_the_user_has_not_declared(project):
    project.write("list", "good\n")
    project.configure(setup="cp list installed", lanes=1)
    project.check("grep -q good installed")
    project.ticket("01")
    project.ticket("02", "01")
    declares = """sed -i '1i setup_inputs = ["install"]' frontier.toml; commit"""
    project.script({"worker:01": declares, "worker:02": "put list bad"})
    project.commit()

    result = project.run()

    assert (result.outcomes, project.read("list")) == ({"01": "accepted", "02": "failed"}, "good\n"), result
    assert result.json["notices"][0].endswith("`cp list installed`, with the inputs install.")


def test_a_new_setup_that_reads_the_checkout_goes_back_to_its_worker(project):
    project.ticket("01")
    reaches = f"sed -i s,./install,{project.root}/install, frontier.toml; commit"
    project.script(worker=[reaches, f"git checkout main frontier.toml; {MOVES}; {MENDS}"])
    project.commit()
    assert project.run().code == 0
    assert "reaches into the user's checkout" in project.calls("worker")[1]["prompt"]
