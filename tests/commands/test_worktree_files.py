"""What lands of a worktree's files: the ticket's own work, and not what `setup` wrote or an agent left lying."""

import pytest

from support.project import say

pytestmark = pytest.mark.usefixtures("either_fence")


LOCK = "name = app\n\n\n\n\nleft-pad 1\n"


def test_what_setup_writes_is_no_part_of_a_tickets_work(project):
    project.write("deps.lock", LOCK)
    project.configure(setup='sed -i "s/^name = .*/name = ${PWD##*/}/" deps.lock; pwd > "a stamp [1]"; git add -u')
    project.ticket("01")
    project.script(worker="put t; commit")
    project.commit()
    result = project.run()
    assert (result.code, project.read("deps.lock")) == (0, LOCK) and "a stamp [1]" not in project.files(), result
    prompt = project.calls("worker")[0]["prompt"]
    assert "That wrote these files: a stamp [1]." in prompt and "put back: deps.lock." in prompt
    project.assert_tidy()


def test_work_on_a_branch_of_the_agents_own_keeps_its_worktree(project):
    project.ticket("01")
    project.script(worker="git checkout -qb idea; put idea; commit; git checkout -q -; put t")
    project.commit()
    assert project.run().code == 0
    assert "a branch of its own, idea" in " ".join(project.frontier("clean").out.split())


def test_what_setup_rewrote_is_not_in_the_way_of_accepted_work(project):
    project.write("deps.lock", LOCK)
    project.configure(setup='sed -i "s/^name = .*/name = ${PWD##*/}/" deps.lock', follow_ups=1)
    project.ticket("01")
    project.ticket("02")
    project.script({"worker:01": "await two; echo chalk 2 >> deps.lock"})
    project.script({"worker:02": ["put broken; signal two; await_landed 01", "rm broken; cp deps.lock seen"]})
    project.commit()
    assert project.run().code == 0
    assert project.read("deps.lock") == LOCK + "chalk 2\n" and "chalk" in project.read("seen")


def test_leftovers_are_named_and_large_or_binary_ones_are_set_aside(project):
    project.ticket("01")
    bulky = "seq 400000 > dump.sql; printf '\\0' > core; printf '\\0' > logo.png; printf '\\0' > a.ico; git add a.ico"
    project.script(
        worker=f"put t; commit; put draft.md; {bulky}; "
        + say(status="done", summary="Drew logo.png, and left dump.sql out.")
    )
    project.commit()

    result = project.run()

    ticket = result.ticket("01")
    assert sorted(ticket["leftovers"]) == ["a.ico", "draft.md", "logo.png"], result
    assert project.files().isdisjoint({"dump.sql", "core"})
    assert sorted(path.rpartition("/")[2] for path in ticket["set_aside"]) == ["core", "dump.sql"]
    assert all((project.root / path).stat().st_size for path in ticket["set_aside"])
    for name in ("draft.md", "dump.sql"):
        assert name in project.calls("judge")[0]["prompt"] and name in project.frontier("report").out
    project.assert_tidy()


def test_a_document_beside_the_tickets_lands_and_a_new_ticket_lands_held(project):
    project.ticket("01")
    new = "printf '# More\\n\\n**Status:** ready-for-agent\\n\\n- [ ] It is more\\n' > feature/02-more.md"
    project.script(worker=f"put feature/01-survey.md 'What I found'; {new}")
    project.commit()
    result = project.run()
    assert result.code == 0 and "feature/02-more.md" in " ".join(result.json["notices"]), result
    assert project.notices() == ["new-ticket-held"]
    assert project.read("feature/01-survey.md") == "What I found\n"
    assert "**Status:** needs-triage" in project.read("feature/02-more.md")
    assert project.run().outcomes == {"01": "done", "02": "waiting"} and len(project.calls("worker")) == 1
    assert project.git("status", "--porcelain") == ""


def test_installed_dependencies_that_a_worker_commits_reach_neither_the_tree_nor_the_history(project):
    project.configure(setup="mkdir -p .venv; echo installed > .venv/pyvenv.cfg")
    project.ticket("01")
    project.script(worker="put one; commit First; put src/__pycache__/a.pyc; put two; commit Second")
    project.commit()
    result = project.run()
    assert result.code == 0 and {"one", "two"} <= project.files(), result
    assert project.git("log", "--full-history", "main", "--", ".venv", "src") == ""
    assert project.git("log", "--format=%s", "-2", "main^^2").split() == ["Second", "First"]
    project.assert_tidy()


def test_a_worker_that_leaves_an_orphan_branch_is_sent_back(project):
    project.ticket("01")
    project.configure(follow_ups=1)
    saved = project.stage / "branch"
    leave = f"git branch --show-current > {saved}; git checkout -q --orphan other"
    project.script(worker=[leave, f"git checkout -q $(cat {saved}); put t01.txt x"])
    project.commit()
    assert project.run().code == 0
    assert "The worktree is not on frontier/" in project.calls("worker")[1]["prompt"]
