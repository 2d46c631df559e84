"""Worktrees and lanes that are set up before they are needed, and not set up twice."""

import pytest

from support.project import wait_until
from support.scripts import BUILDS


@pytest.fixture
def installing(project):
    """`setup` installs what `wanted` lists, and notes where it has run."""
    note = f'basename "$PWD" >> {project.stage}/setups; touch {project.stage}/signal-set-up-$(basename "$PWD")'
    project.configure(setup=f"mkdir -p vendor; cp wanted vendor/; cp wanted stamp; {note}")
    project.write("wanted", "a\n")
    project.write(".gitignore", "vendor/\nstamp\n")
    project.check("cmp wanted vendor/wanted; cmp wanted stamp")
    return project


def setups(project, name):
    return (project.stage / "setups").read_text().split().count(name)


def test_a_worktree_is_set_up_beside_the_baseline_and_its_blocker_and_then_moved_up(installing):
    installing.ticket("01")
    installing.ticket("02", "01")
    installing.check("await set-up-01-part")
    installing.script({"worker:01": f"await set-up-02-part; {BUILDS}", "worker:02": f"test -e t01.txt; {BUILDS}"})
    installing.commit()
    assert installing.run().code == 0
    assert (setups(installing, "01-part"), setups(installing, "02-part")) == (1, 1)
    prompt = installing.calls("worker:02")[0]["prompt"]
    assert "on the earlier commit" in prompt and "An agent has worked here" not in prompt
    installing.assert_tidy()


def test_a_worktree_is_set_up_again_if_what_it_installs_from_has_changed(installing):
    installing.ticket("01")
    installing.ticket("02", "01")
    installing.script({"worker:01": "await set-up-02-part; echo b >> wanted", "worker:02": f"sh check.sh; {BUILDS}"})
    installing.configure(follow_ups=0)
    installing.commit()
    assert (installing.run().code, setups(installing, "02-part")) == (0, 2)


@pytest.mark.parametrize("ending", ["failure", "red baseline", "kill"])
def test_no_more_than_jobs_are_made_ahead_and_unused_ones_go(installing, ending):
    installing.ticket("01")
    for id in "02", "03", "04", "05":
        installing.ticket(id, "01")
    installing.configure(jobs=2, follow_ups=0)
    installing.script(worker="await set-up-02-part; await set-up-03-part; signal up; await go; exit 1")
    if ending == "red baseline":
        installing.check("await set-up-02-part; false")
    installing.commit()
    running = installing.start("run", "feature", "--json", "--no-review")
    if ending == "kill":
        installing.wait_for("up")
        running.kill()
    installing.signal("go")
    installing.finish(running)
    installing.frontier("clean")

    assert setups(installing, "04-part") == 0
    kept = [] if ending == "red baseline" else ["frontier/feature/01-part"]
    assert installing.git("branch", "--format=%(refname:short)", "--list", "frontier*").split() == kept
    assert installing.git("worktree", "list").count("\n") == len(kept)


def test_with_setup_inputs_a_lane_installs_only_when_one_of_them_changes(installing):
    for id, blocker in ("01", "None"), ("02", "01"), ("03", "02"), ("04", "03"):
        installing.ticket(id, blocker)
    installing.configure(setup=installing.settings["setup"].replace("wanted", "want*"), setup_inputs=["wanted"])
    installing.configure(follow_ups=0)
    installing.script({"worker:03": "echo b >> wanted"})
    installing.commit()
    assert installing.run().code == 0
    assert setups(installing, "lane-1") == 2  # for the baseline, and for 03


def test_what_the_user_puts_in_a_worktree_that_was_made_ahead_is_kept(installing):
    for id, blocker in ("01", "None"), ("02", "01"), ("03", "01"):
        installing.ticket(id, blocker)
    installing.write(".gitignore", "vendor/\nstamp\n*.local\n")
    installing.configure(follow_ups=0)
    installing.script(worker="await go; exit 1")
    installing.commit()
    running = installing.start("run", "feature", "--json", "--no-review")
    wait_until(
        lambda: installing.calls() and len({opened["ticket"] for opened in installing.ledger("WorktreeSetUp")}) == 3
    )
    (installing.worktrees / "02-part/notes.local").write_text("mine")
    (installing.worktrees / "03-part/wanted").write_text("mine")
    installing.signal("go")
    result = installing.finish(running)
    (moved,) = result.ticket("02")["set_aside"]
    assert installing.read(moved) == (installing.worktrees / "03-part/wanted").read_text() == "mine"


def test_a_setup_that_writes_a_tracked_file_is_never_skipped(project):
    project.ticket("01")
    project.write("wanted", "a\n")
    project.write("lock", "a\n")
    project.configure(setup="cp want* loc*", setup_inputs=["wanted"], follow_ups=0)
    project.check("! grep -q b lock")
    project.script(worker="echo b > lock")
    project.commit()
    assert (
        project.run().code == 0 and len([r for r in project.ledger("CommandStarted") if r["purpose"] == "setup"]) >= 3
    )
