"""`run --branch`: a feature has its own branch, whatever the user has checked out."""

import shlex

import pytest

from support.project import wait_until
from support.scripts import ASKS, BUILDS, start_run, steer


def checkout_state(project):
    return [project.git(*args) for args in (["symbolic-ref", "HEAD"], ["reflog"], ["status", "--porcelain"], ["diff"])]


def test_the_checkout_is_not_touched_and_the_same_command_carries_on(asking):
    asking.write("check.sh", asking.read("check.sh") + "# mine\n")
    before = checkout_state(asking)
    assert asking.run("--branch", "cart").code == 3
    steer(asking, "tell", "01", "1024.")
    result = asking.run("--branch", "cart")
    assert result.outcomes == {"01": "accepted", "02": "accepted", "03": "done"}, result
    assert checkout_state(asking) == before and len(asking.merges("cart")) == 3
    assert len(asking.calls("worker:03")) == 1


def test_the_tickets_are_read_from_the_branch_even_if_the_checkout_has_none(project):
    project.commit()
    project.git("switch", "-qc", "cart")
    project.ticket("01")
    project.write("feature/spec.md", "# Carts\n\nOnly the branch says this.\n")
    project.commit()
    project.git("switch", "-q", "main")
    assert project.frontier("plan", "feature", "--branch", "cart", "--json").json["scope"] == ["01"]
    assert project.run("--branch", "cart").outcomes == {"01": "accepted"}
    assert "Only the branch says this." in project.calls("worker")[0]["prompt"]
    assert not (project.root / "feature").exists()


def test_edits_to_the_tickets_that_the_branch_lacks_are_pointed_out(chain):
    chain.commit()
    chain.git("branch", "cart")
    chain.ticket("03")
    chain.commit()
    assert set(chain.run("--branch", "cart").outcomes) == {"01", "02"}
    assert "unread-edits" in chain.notices()


def test_a_feature_that_the_branch_lacks_is_refused(project):
    project.commit()
    project.git("branch", "old")
    project.ticket("01")
    project.commit()
    result = project.run("--branch", "old")
    assert result.code == 2 and "old lacks this" in result.err


def test_a_feature_that_git_ignores_is_read_from_the_checkout(chain):
    chain.write(".gitignore", "feature/\n")
    chain.commit()
    chain.git("branch", "cart")
    assert chain.run("--branch", "cart").code == 0
    assert chain.run("--branch", "cart").outcomes == {"01": "done", "02": "done"}


def test_the_user_may_check_the_branch_out_during_the_run(chain):
    chain.script({"worker:02": f"signal second; await switched; {BUILDS}"})
    chain.commit()
    running = start_run(chain, "--branch", "cart", "--no-review")
    chain.wait_for("second")
    chain.git("switch", "-q", "cart")
    chain.signal("switched")
    assert chain.finish(running).code == 0 and chain.read("t02.txt") == "02\n"
    chain.assert_tidy()


def test_a_ticket_that_is_committed_on_the_branch_during_the_run_is_taken_up(project, tmp_path):
    project.ticket("01")
    project.script({"worker:01": f"signal working; await added; {BUILDS}"})
    project.commit()
    running = start_run(project, "--branch", "cart", "--no-review")
    project.wait_for("working")
    project.git("worktree", "add", "-q", str(tmp_path / "mine"), "cart")
    (tmp_path / "mine/feature/02-more.md").write_text("# 02: More\n\n**Status:** ready-for-agent\n\n- [ ] More\n")
    project.git("add", "-A", cwd=tmp_path / "mine")
    project.git("commit", "-qm", "Add a ticket", cwd=tmp_path / "mine")
    wait_until(lambda: project.calls("worker:02"))
    project.signal("added")
    assert project.finish(running).outcomes == {"01": "accepted", "02": "accepted"}


def test_a_red_baseline_makes_no_branch(chain):
    chain.check("false")
    chain.commit()
    assert chain.run("--branch", "cart").code == 2 and chain.git("branch", "--list", "cart") == ""


def test_a_branch_that_only_a_remote_has_is_carried_on(chain, tmp_path):
    chain.commit()
    chain.run("--branch", "cart", path="feature/01-part.md")
    chain.git("clone", "-q", "--bare", ".", str(tmp_path / "origin.git"))
    chain.git("remote", "add", "origin", str(tmp_path / "origin.git"))
    chain.git("fetch", "-q")
    chain.git("branch", "-qD", "cart")
    assert chain.run("--branch", "cart").outcomes == {"01": "done", "02": "accepted"}


def test_the_setup_that_a_ticket_has_changed_holds_on_its_branch_the_next_day(chain):
    chain.configure(setup="echo old > installed")
    chain.write(".gitignore", "installed\n")
    chain.check("[ ! -e t01.txt ] || grep new installed")
    chain.script({"worker:01": f"sed -i 's/echo old/echo new/' frontier.toml; {BUILDS}"})
    chain.commit()
    assert chain.run("--branch", "cart", path="feature/01-part.md").code == 0
    assert chain.run("--branch", "cart").outcomes["02"] == "accepted"


@pytest.mark.parametrize("has_ledger", [True, False])
def test_a_feature_that_has_landed_on_another_branch_is_not_built_again_by_mistake(chain, has_ledger):
    chain.commit()
    assert chain.run("--branch", "cart").code == 0
    if not has_ledger:
        (chain.root / ".git/frontier").rename(chain.stage / "gone")
    calls = len(chain.calls())
    for command in "plan", "run":
        refused = chain.frontier(command, "feature")
        assert refused.code == 2 and "frontier run feature --branch cart" in refused.err, refused
    assert len(chain.calls()) == calls
    assert chain.run("--branch", "main").outcomes == {"01": "accepted", "02": "accepted"}


def test_a_feature_that_was_squashed_into_this_branch_goes_on_here(chain):
    chain.commit()
    chain.run("--branch", "cart", path="feature/01-part.md")
    chain.git("merge", "-q", "--squash", "cart")
    chain.commit()
    assert chain.run().outcomes == {"01": "done", "02": "accepted"}


def test_the_command_to_carry_on_names_the_branch(asking):
    asking.git("switch", "-qc", "cart")
    assert asking.run().code == 3
    asking.git("switch", "-q", "main")
    steer(asking, "tell", "01", "1024.")
    assert asking.frontier(*shlex.split(asking.ledger("Started")[0]["command"])[1:]).code == 0
    assert (len(asking.merges("cart")), asking.merges()) == (3, [])


def test_undo_goes_to_the_features_branch(chain):
    chain.commit()
    chain.run("--branch", "cart")
    assert chain.frontier("undo", "02").code == 0
    assert {"t01.txt", "t02.txt"} & chain.files("cart") == {"t01.txt"}


class TestGoal:
    GOAL = ("run", "--goal", "Show the `total` in the cart\n\nWith tax.", "--json")

    def test_it_takes_three_calls_and_the_same_command_then_takes_none(self, project):
        project.commit()
        result = project.frontier(*self.GOAL, "--branch", "total")
        assert (result.code, result.outcomes) == (0, {"goal": "accepted"}), result
        assert [call["role"] for call in project.calls()] == ["worker", "judge", "reviewer"]
        assert all("With tax." in call["prompt"] for call in project.calls())
        assert project.merges("total") == ["Merge ticket goal: Show the `total` in the cart"]
        assert project.frontier("review", "--verify", "--head", "total").code == 0
        assert project.frontier(*self.GOAL, "--branch", "total").outcomes == {"goal": "done"}
        assert len(project.calls()) == 3
        project.assert_tidy()

    def test_its_question_is_answered_as_a_tickets_is(self, project):
        project.script(worker=[ASKS, "put total.txt; commit"])
        project.commit()
        assert project.frontier(*self.GOAL).code == 3
        steer(project, "tell", "goal", "1024.")
        assert project.frontier(*self.GOAL).code == 0 and "1024." in project.calls("judge")[0]["prompt"]

    def test_what_is_red_does_not_land(self, project):
        project.check("[ ! -e total.txt ]")
        project.script(worker="put total.txt; commit")
        start = project.commit()
        assert project.frontier(*self.GOAL).code == 1 and project.git("rev-parse", "main") == start

    def test_words_in_place_of_a_path_suggest_it(self, project):
        project.commit()
        result = project.frontier("run", "fix the typo in docs/a.md")
        assert result.code == 2 and "frontier run --goal 'fix the typo in docs/a.md'" in result.err

    @pytest.mark.parametrize("args", [(), ("feature", "--goal", "x"), ("--goal", " ")])
    def test_it_needs_either_a_path_or_some_words(self, project, args):
        project.commit()
        assert project.frontier("run", *args).code == 2 and project.calls() == []


def test_a_goal_that_has_landed_on_another_branch_is_not_built_again_by_mistake(project):
    project.commit()
    assert project.frontier("run", "--goal", "Show the total", "--branch", "total").code == 0
    refused = project.frontier("run", "--goal", "Show the total")
    assert refused.code == 2 and "--branch total" in refused.err and len(project.calls("worker")) == 1
