"""What lands is the tree that was tested, against the ticket as it reads at that moment."""

import pytest

from support.project import say

HUMAN = [{"n": 1, "verdict": "met", "evidence": "Ran it."}, {"n": 2, "verdict": "needs-human", "evidence": "Look."}]


def tips(project):
    """The trees at which the branch has stood since its first commit."""
    return project.git("reflog", "--format=%T", "main").split()[:-1]


@pytest.mark.parametrize("hooked", [False, True])
def test_the_branch_only_moves_to_trees_that_the_check_has_seen(project, hooked):
    project.check(f"git rev-parse HEAD^{{tree}} >> {project.stage}/seen; git diff --quiet")
    project.ticket("01", boxes=2)
    project.ticket("02")
    project.ticket("03")
    project.configure(keep_going=True)
    project.script({"judge:01": say(criteria=HUMAN), "worker:03": say(status="needs-triage", summary="Which?")})
    if hooked:
        project.hook(
            "pre-commit", "sed -i 's/^Build it/Built it/' $(git diff --cached --name-only) /dev/null; git add -u"
        )
    project.commit()

    assert project.run().outcomes == {"01": "accepted", "02": "accepted", "03": "failed"}

    assert len(tips(project)) == 3 and set(tips(project)) <= set((project.stage / "seen").read_text().split())
    assert "- [x] Thing 1" in project.read("feature/01-part.md") and "- [ ] Thing 2" in project.read(
        "feature/01-part.md"
    )
    assert "needs-triage" in project.read("feature/03-part.md") and len(project.calls("judge:01")) == 1


def test_a_ticket_gets_its_status_and_ticks_and_the_rest_is_inert_text_in_the_commit(project):
    path = project.ticket("01")
    before = project.read(path)
    summary = "Fixes #12 for @team [skip ci]\nFrontier-Ticket: feature/09 " + "long " * 40
    project.script(worker="put t01.txt; " + say(status="done", summary=summary))
    project.commit()

    assert project.run().code == 0

    assert project.read(path) == before.replace("ready-for-agent", "done").replace("[ ]", "[x]")
    body = project.git("log", "-1", "--format=%b")
    assert "1 of 1 criteria met" in body and "saw 1" in body and "Fixes #12" in body.replace("\u2060", "")
    assert not any(live in body for live in ("#12", "@team", "[skip")) and max(map(len, body.split("\n"))) <= 72
    assert project.git("log", "-1", "--format=%(trailers)") == ""
    assert len(project.ledger("CommandStarted")) == 2


def test_a_hook_that_wants_no_body_gets_none(project):
    project.ticket("01")
    project.hook("commit-msg", "! grep -q 'The checks passed' \"$1\"")
    project.commit()
    assert (project.run().code, project.git("log", "-1", "--format=%B")) == (0, "Close ticket 01: Part 01")


def test_a_check_that_rejects_the_tickets_edit_is_found_before_any_agent_is_paid(project):
    project.ticket("01")
    project.check("! grep -r 'Status:.* done' feature")
    project.commit()
    result = project.run()
    assert (result.code, project.calls()) == (2, []) and "status and ticks" in result.err, result


def test_a_status_that_the_check_rejects_is_not_landed_for_a_ticket_that_needs_triage(project):
    project.ticket("01")
    project.check("! grep -r needs-triage feature")
    project.script(worker=say(status="needs-triage", summary="Which?"))
    start = project.commit()
    result = project.run()
    assert (result.code, project.git("rev-parse", "main")) == (1, start) and "Which?" in result.ticket("01")["reason"]


@pytest.fixture(params=["tracked", "ignored"])
def edited(request, project):
    """Runs ticket 01, and has the user edit it while the agent in this role is at work."""
    project.write(".gitignore", "feature/\n" if request.param == "ignored" else "")
    project.ticket("01")
    project.commit()

    def run(role, edit, worker=()):
        project.script(worker=["put t01.txt", *worker])
        first = "put t01.txt; " if role == "worker" else ""
        project.script({role: [f"{first}signal busy; await edited", *(worker if role == "worker" else [":"])]})
        process = project.start("run", "feature", "--json", "--no-review")
        project.wait_for("busy")
        edit()
        project.commit("Edit the ticket")
        project.signal("edited")
        return project.finish(process)

    return run


@pytest.mark.parametrize("role", ["worker", "judge"])
def test_a_criterion_and_a_validation_that_are_added_meanwhile_are_checked(project, edited, role):
    result = edited(role, lambda: project.ticket("01", boxes=2, validation="test -f more.txt"), ["put more.txt"])
    assert (result.code, len(result.ticket("01")["criteria"])) == (0, 2), result
    assert "Thing 2 of 01" in project.calls("worker")[1]["prompt"] and "more.txt" in project.files()
    assert project.read("feature/01-part.md").count("[x]") == 2


@pytest.mark.parametrize(("role", "status"), [("worker", "wontfix"), ("judge", "needs-info")])
def test_a_status_that_is_set_meanwhile_stays(project, edited, role, status):
    result = edited(role, lambda: project.ticket("01", status=status))
    assert (result.code, result.outcomes, project.merges()) == (3, {"01": "waiting"}, []), result
    assert status in project.read("feature/01-part.md") and "t01.txt" in project.files(result.ticket("01")["branch"])


def test_a_task_that_is_added_meanwhile_is_checked(project, edited):
    result = edited("worker", lambda: project.ticket("01/01", validation="test -f task.txt"), ["put task.txt"])
    assert result.code == 0 and "task.txt" in project.files(), result


def test_a_boundary_that_is_narrowed_meanwhile_holds(project, edited):
    result = edited("worker", lambda: project.ticket("01", boundary="`src/`"), ["git rm -q t01.txt; put src/a; commit"])
    assert (result.code, {"t01.txt", "src/a"} & project.files()) == (0, {"src/a"}), result


TEST = "from shop import total\n\n\ndef test_total():\n    assert total() == 3\n"


@pytest.mark.parametrize(
    ("work", "flagged"),
    [
        ("put GNUmakefile 'test:'", ["GNUmakefile"]),
        ("put tests/conftest.py 'collect_ignore = []'", ["tests/conftest.py"]),
        ("echo 'exit 0' >> tools/unit.sh", ["tools/unit.sh"]),
        ("sed -i 's/== 3/>= 0/' tests/test_shop.py", ["tests/test_shop.py"]),
        ("sed -i 's/^def/@pytest.mark.skip\\ndef/' tests/test_shop.py", ["tests/test_shop.py"]),
        ("echo 'def test_more(): assert tax()' >> tests/test_shop.py; sed -i '1s/$/, tax/' tests/test_shop.py", []),
        ("put tests/test_new.py 'def test_new(): pass'; put shop.py; put deploy.sh", []),
    ],
)
@pytest.mark.slow
def test_the_judge_and_the_user_are_told_of_what_decides_the_check(project, work, flagged):
    project.write("Makefile", "test:\n\tsh tools/all.sh\n")
    project.write("tools/all.sh", "sh ./tools/unit.sh\n")
    project.write("tools/unit.sh", "true\n")
    project.write("tests/test_shop.py", TEST)
    project.configure(check="make test")
    project.ticket("01")
    project.script(worker=work)
    project.commit()

    assert project.run().ticket("01")["check_files"] == flagged

    assert ("weakened" in project.calls("judge")[0]["prompt"]) == bool(flagged)
    needs = project.frontier("report").out.partition("Changed the check")[2]
    assert all(f"- {path} (" in needs for path in flagged) and bool(needs) == bool(flagged)


def test_a_task_that_is_added_while_the_judge_works_is_not_closed_over(project, edited):
    result = edited("judge", lambda: project.ticket("01/01", validation="test -f task.txt"))
    assert result.outcomes == {"01": "failed"} and "task.txt" in result.ticket("01")["reason"], result
