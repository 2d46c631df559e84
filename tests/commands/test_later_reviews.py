"""A feature over several days: what later agents are told, and what its later reviews read."""

import pytest

from support.project import finding, say
from support.scripts import ASKS, BUILDS, steer

LINES = "".join(f"line {n}\n" for n in range(30))


@pytest.fixture
def cart(project):
    """The checkout is on the branch cart, with one ticket."""
    project.write("shared.txt", LINES)
    project.ticket("01")
    project.commit()
    project.git("switch", "-qc", "cart")
    return project


def commit_on_main(project, files):
    project.git("switch", "-q", "main")
    for path, text in files.items():
        project.write(path, text)
    project.commit("A colleague's work")
    project.git("switch", "-q", "cart")


def add_ticket(project, id):
    project.ticket(id)
    project.commit(f"Plan {id}")


def calls_of(project, action):
    """Return the calls that an action makes, which must end with exit 0."""
    before = len(project.calls())
    result = action()
    assert result.code == 0, result
    return project.calls()[before:]


def run(project):
    return calls_of(project, lambda: project.run(review=True))


def is_verified(project):
    return project.frontier("review", "--verify").code == 0


def test_a_late_answer_to_one_ticket_of_ten_costs_a_worker_a_judge_and_one_reviewer(cart):
    for n in range(2, 11):
        cart.ticket(f"{n:02}")
    cart.script({"worker:07": [ASKS, BUILDS]})
    cart.commit()
    assert cart.run(review=True).code == 3
    steer(cart, "tell", "07", "1024.")
    calls = run(cart)
    assert [call["role"] for call in calls] == ["worker", "judge", "reviewer"]
    assert "+++ b/t07.txt" in calls[-1]["prompt"] and "+++ b/t01.txt" not in calls[-1]["prompt"]
    assert is_verified(cart)


def test_a_second_run_reviews_only_what_is_new_and_its_verdict_covers_both(cart):
    run(cart)
    cart.write("by-hand.txt", "Mine.\n")
    add_ticket(cart, "02")
    assert not is_verified(cart)
    *_, reviewer = calls = run(cart)
    assert len(calls) == 3 and "+++ b/t01.txt" not in reviewer["prompt"]
    assert "+++ b/t02.txt" in reviewer["prompt"] and "+++ b/by-hand.txt" in reviewer["prompt"]
    assert is_verified(cart)


def test_a_large_addition_gets_every_lens(cart):
    run(cart)
    add_ticket(cart, "02")
    cart.script(worker="seq 500 > large.txt; commit")
    assert [call["role"] for call in run(cart)].count("reviewer") == 4


def test_the_one_reviewers_blocker_is_fixed_as_any_other(cart):
    run(cart)
    add_ticket(cart, "02")
    cart.script(
        {"reviewer:": say(verdict="NEEDS_WORK", findings=[finding("t02.txt")]), "fixer": "put t02.txt good; commit"}
    )
    assert [call["role"] for call in run(cart) if call["role"] != "judge"] == ["worker", "reviewer", "fixer", "lead"]
    assert is_verified(cart)


def test_work_that_no_review_has_read_is_not_covered_by_a_later_verdict_unread(cart):
    run(cart)
    add_ticket(cart, "02")
    assert cart.run().code == 0
    add_ticket(cart, "03")
    assert "+++ b/t02.txt" in run(cart)[-1]["prompt"]


@pytest.mark.parametrize("is_reviewed", [True, False])
@pytest.mark.parametrize("how", [("merge", "--no-edit"), ("rebase",)], ids=["merge", "rebase"])
def test_what_the_base_branch_has_brought_is_not_given_to_the_reviewers(cart, how, is_reviewed):
    cart.script({"worker:01": "sed -i 's/^line 1$/ours/' shared.txt; commit"})
    assert cart.run(review=is_reviewed).code == 0
    commit_on_main(cart, {"theirs.txt": "Theirs.\n", "shared.txt": LINES.replace("line 28", "theirs")})
    cart.git(*how, "-q", "main")
    add_ticket(cart, "02")
    if not is_reviewed and how == ("rebase",):  # which drops the merge, so only the new ticket is known to be unread
        assert "theirs" not in run(cart)[-1]["prompt"]
        return
    prompt = run(cart)[-1]["prompt"]
    assert "theirs" not in prompt and "+++ b/t02.txt" in prompt and ("+ours" in prompt) != is_reviewed
    assert is_verified(cart)


def test_the_resolution_of_a_conflict_with_the_base_branch_is_read(cart):
    cart.script({"worker:01": "sed -i 's/^line 1$/ours/' shared.txt; commit"})
    run(cart)
    commit_on_main(cart, {"shared.txt": LINES.replace("line 1\n", "theirs\n")})
    cart.git("merge", "-q", "--no-commit", "-s", "ours", "main")
    cart.write("shared.txt", LINES.replace("line 1\n", "both\n"))
    add_ticket(cart, "02")
    assert "-theirs\n+both" in run(cart)[-1]["prompt"]


def test_work_that_was_pushed_to_the_base_branch_unreviewed_is_still_read(cart):
    assert cart.run().code == 0
    cart.git("branch", "-f", "main", "cart")
    assert "+++ b/t01.txt" in run(cart)[-1]["prompt"]


@pytest.mark.parametrize("first_work", [BUILDS, ":"], ids=["with a merge", "with none"])
def test_a_decision_of_the_first_day_reaches_every_agent_of_the_second(cart, first_work):
    cart.script({"worker:01": [ASKS, first_work]})
    cart.run(review=True)
    steer(cart, "tell", "01", "A KB is 1024 bytes.")
    run(cart)
    add_ticket(cart, "02")
    calls = run(cart)
    assert len(calls) >= 3 and all("A KB is 1024 bytes." in call["prompt"] for call in calls)
