"""Review of each ticket, sensitive tickets, and `run --approve`."""

from support.project import finding, say, wait_until
from support.terminal import Terminal

OBJECTS = say(verdict="NEEDS_WORK", findings=[finding("t01.txt", "Use a table.")])
ASKED = "leave [w]aiting? "


def test_an_objection_goes_back_to_the_worker(project):
    project.ticket("01")
    project.configure(review={"each_ticket": True})
    first = "put t01.txt; " + say(status="done", deviations=["No cache, on purpose."])
    project.script(worker=[first, "put t01.txt table"], reviewer=[OBJECTS, ":"])
    project.commit()

    result = project.run()

    assert (result.code, result.ticket("01")["dissent"]) == (0, None), result
    assert "No cache, on purpose." in project.calls("reviewer:01")[0]["prompt"]
    assert "Use a table." in project.calls("worker")[1]["prompt"]
    assert (project.read("t01.txt"), len(project.calls("reviewer"))) == ("table\n", 2)


def test_after_two_rounds_the_worker_prevails_and_the_dissent_is_recorded(project):
    project.ticket("01")
    project.configure(review={"each_ticket": True})
    project.script(worker=["put t01.txt", ":"], reviewer=OBJECTS)
    project.commit()
    result = project.frontier("run", "feature", "--no-review")
    assert (result.code, len(project.calls("worker")), len(project.calls("reviewer"))) == (0, 3, 3), result
    assert "Use a table." in project.git("log", "-1", "--format=%b", "main") and "Use a table." in result.out


def test_a_sensitive_ticket_works_alone_and_waits_for_the_user_on_a_deadlock(project):
    project.ticket("01", fields="**Sensitive:** yes")
    project.ticket("02")
    project.script({"worker:01": ["put t01.txt", ":"], "reviewer:01": OBJECTS})
    project.commit()

    result = project.run()

    assert (result.code, result.outcomes) == (3, {"01": "waiting", "02": "accepted"}), result
    working = set()
    for record in project.ledger():
        if record["type"] == "Work":
            assert not working
            working.add(record["ticket"])
        elif record["type"] == "Worked":
            working.remove(record["ticket"])
    assert not project.calls("reviewer:02")
    assert project.run().code == 3 and len(project.calls("worker:01")) == 3

    terminal = Terminal(project, "run", "feature", "--approve", "--no-review")
    terminal.expect("Start?")
    terminal.type("y")
    assert "Use a table." in terminal.expect(ASKED)
    terminal.type("land")
    assert terminal.finish() == 0 and "t01.txt" in project.files()


def test_approve_asks_before_starting_and_before_each_landing(project):
    project.ticket("01")
    project.ticket("02")
    project.script({"worker:01": ["put t01.txt first", "put t01.txt second"], "worker:02": "await asked; put t02.txt"})
    start = project.commit()
    terminal = Terminal(project, "run", "feature", "--approve", "--no-review")

    assert "Part 02" in terminal.expect("Start?") and not project.calls()
    terminal.type("y")
    shown = terminal.expect(ASKED)
    assert "t01.txt  +1 -0" in shown and "saw 1" in shown
    project.signal("asked")
    wait_until(lambda: project.calls("judge:02"), "the other ticket to carry on")
    assert project.git("rev-parse", "main") == start
    terminal.type("later")
    terminal.expect(ASKED)
    terminal.type("d")
    assert "+first" in terminal.expect(ASKED)
    terminal.type("s")
    terminal.expect("Note for the worker:")
    terminal.type("Say second.")
    for _ in range(2):
        terminal.type("l" if "01 is ready to land" in terminal.expect(ASKED) else "w")

    assert terminal.finish() == 3
    assert "Say second." in project.calls("worker:01")[1]["prompt"]
    assert project.read("t01.txt") == "second\n" and "t02.txt" not in project.files()
    assert sorted(record["answer"] for record in project.ledger("ApprovalAnswered")) == ["back", "go", "land", "wait"]
    assert project.run().code == 0 and len(project.calls("worker:02")) == 1


def test_approve_starts_nothing_without_a_go_or_a_terminal(project):
    project.ticket("01")
    project.commit()
    refused = project.run("--approve")
    assert refused.code == 2 and "no terminal" in refused.err
    terminal = Terminal(project, "run", "feature", "--approve")
    terminal.expect("Start?")
    terminal.type("")
    assert (terminal.finish(), project.calls()) == (3, [])


def test_a_sensitive_task_makes_its_ticket_sensitive(project):
    project.ticket("01")
    project.ticket("01/01", fields="**Sensitive:** yes")
    project.commit()
    assert (project.run().code, len(project.calls("reviewer:01"))) == (0, 1)


def test_fixes_to_a_sensitive_tickets_files_do_not_land_over_a_reviewers_objection(project):
    project.ticket("01", fields="**Sensitive:** yes")
    project.configure(review={"lenses": ["bugs"]})
    project.script({"reviewer:bugs": OBJECTS, "reviewer:": OBJECTS}, lead=OBJECTS, fixer="echo weaker >> t01.txt")
    project.commit()
    result = project.run(review=True)
    assert (result.code, project.read("t01.txt"), len(project.calls("reviewer:"))) == (3, "01\n", 3), result
    assert "Thing 1 of 01 works" in project.calls("reviewer:")[0]["prompt"]


def test_a_ticket_that_changes_a_sensitive_ones_files_is_reviewed_too(project):
    project.ticket("01", fields="**Sensitive:** yes")
    project.ticket("02", "01")
    project.script({"worker:02": "echo more >> t01.txt"})
    project.commit()
    assert (project.run().code, len(project.calls("reviewer:02"))) == (0, 1)
