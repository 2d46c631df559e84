"""With several features in one repository, each command goes to the run that is meant, or lists the choices."""

import json
import shlex

import pytest

from frontier.errors import Refusal
from frontier.git.repo import Repo
from frontier.ledger import inbox
from frontier.model.events import Cause
from frontier.report import stored_runs


@pytest.fixture
def asking(project, fake_run):
    """Return a function that makes a branch, and on it a run in which 01 has asked a question and 02 has landed."""
    project.commit()

    def asking(name, branch="", base_branch="main", asks="01", lands="02"):
        project.git("branch", branch or name)
        fake = fake_run(name=name, branch=branch or name, base_branch=base_branch)
        fake.text = "Which?"
        fake.play({asks: "", lands: ""}, setbacks={asks: [Cause.QUESTION]})
        return fake.end("waiting", f"Ticket {asks} has a question for you.")

    return asking


def told(fake):
    return [(request.ticket, request.text) for request in inbox.read_requests(fake.history.directory)]


def commands_in(text, start):
    lines = (line.lstrip(" |") for line in text.splitlines())
    return [shlex.split(line)[1:] for line in lines if line.startswith(start)]


def choose(project, run=None):
    return int(stored_runs.choose_run(Repo.find(project.root), run).name)


def test_a_printed_tell_goes_to_its_own_feature_when_another_has_that_ticket_too(frontier, asking):
    cart = asking("cart")
    [printed] = commands_in(frontier("status"), "frontier tell")
    units = asking("units")
    frontier(*printed)
    assert (told(cart), told(units)) == ([("01", "YOUR ANSWER")], [])


def test_a_ticket_that_is_open_in_two_runs_is_refused_with_the_whole_command_for_each(frontier, asking):
    cart, units = asking("cart"), asking("units")
    refusal = frontier("tell", "1", "--", "--force isn't it", code=2)
    assert "cart on cart" in refusal and "units on units" in refusal and told(cart) == told(units) == []
    _, second = commands_in(refusal, "frontier tell")
    frontier(*second)
    assert (told(cart), told(units)) == ([], [("01", "--force isn't it")])
    assert "frontier retry --fresh --run 1 01" in frontier("retry", "01", "--fresh", code=2)


def test_a_request_goes_to_the_only_run_in_which_its_ticket_is_open(frontier, asking):
    cart, units = asking("cart"), asking("units", asks="02", lands="01")
    frontier("tell", "01", "Yes.")
    frontier("tell", "--run", "units", "02", "No.")
    assert (told(cart), told(units)) == ([("01", "Yes.")], [("02", "No.")])


def test_status_lists_the_open_runs_with_commands_that_show_each(project, frontier, asking, fake_run):
    asking("cart"), asking("units", "feat/units"), asking("deleted")
    project.git("branch", "-D", "deleted")
    asking("finished").start(name="finished", branch="finished").end("done")
    text = frontier("status")
    assert "cart on cart: waiting. Answer 01." in text and "deleted" not in text and "finished" not in text
    shown = [frontier(*command).partition(":")[0] for command in commands_in(text, "frontier status")]
    assert shown == ["cart on cart", "units on feat/units"]
    found = json.loads(frontier("status", "--json"))
    assert found["name"] == "finished"
    assert [(run["run"], run["branch"], run["questions"]) for run in found["open"]] == [
        ("1", "cart", ["01"]),
        ("2", "feat/units", ["01"]),
    ]


def test_a_later_run_does_not_hide_the_only_open_one(frontier, asking, fake_run):
    asking("cart")
    fake_run(name="units").play({"01": ""}).end("done")
    text = frontier("status")
    assert text.startswith("units on main: done") and text.endswith("frontier status --run cart\n")


def test_the_checked_out_branch_chooses_unless_another_run_was_made_from_it(project, frontier, asking, fake_run):
    asking("cart")
    assert choose(project) == 1
    asking("units")
    fake_run(name="tidy").play({"01": ""}).end("done")
    with pytest.raises(Refusal) as refusal:
        choose(project)
    assert refusal.value.problems[0].code == "ambiguous-run"
    for command in "logs", "report":
        assert all(f"--run {name} " in frontier(command, code=2) for name in ("cart", "units", "tidy@main"))
    project.git("switch", "-q", "cart")
    assert choose(project) == 1


def test_a_run_is_named_by_number_feature_or_branch(project, frontier, asking):
    asking("cart", "one"), asking("units", "two"), asking("units", "three"), asking("1")
    names = ("cart", "one", "two", "units@three", "1", "1@1")
    assert [choose(project, name) for name in names] == [1, 1, 2, 3, 1, 4]
    assert "--run units@two" in frontier("report", "--run", "units", code=2)
    assert "There is no run nothing." in frontier("report", "--run", "nothing", code=2)
