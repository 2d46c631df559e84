import json
import os
import sys

import pytest

from frontier.importers.task_master import import_tasks
from frontier.tickets.feature import read_feature

PATH = ".taskmaster/tasks/tasks.json"


def task(id, status="pending", needs=(), **more):
    return {"id": id, "title": f"Part {id}", "status": status, "dependencies": list(needs), **more}


TASKS = [
    task(1, "done", description="Make the package."),
    task("2", needs=["1"], testStrategy="Borrow a book,\nthen return it.", details="Use `Loan`.", priority=None),
    task(
        3.0,
        needs=[1],
        title="Café",
        subtasks=[task(1, "done"), task(2, needs=[1, "2.1"], details="Slowly."), task(3, "cancelled")],
    ),
]


@pytest.fixture
def run_import(project):
    def run_import(content=TASKS, tag=None):
        content = {"master": {"tasks": content, "metadata": {}}} if isinstance(content, list) else content
        project.write(PATH, content if isinstance(content, str) else json.dumps(content))
        run_import.report = import_tasks(project.root / PATH, project.root / "feature", tag)
        return {ticket.id: ticket for ticket in read_feature(project.root / "feature").tickets}

    return run_import


@pytest.mark.parametrize("content", [TASKS, {"tasks": TASKS}, "\ufeff" + json.dumps({"only": {"tasks": TASKS}})])
def test_the_graph_and_the_subtasks(run_import, content):
    tickets = run_import(content)
    assert [(t.id, t.state, t.blocked_by) for t in tickets.values()] == [
        ("01", "done", ()),
        ("02", "ready", ("01",)),
        ("03", "ready", ("01", "02")),
    ]
    assert [c.text for c in tickets["02"].criteria] == ["Borrow a book, then return it."]
    criteria = [(c.text, c.ticked) for c in tickets["03"].criteria]
    assert criteria == [("Subtask 3.1: Part 1", True), ("Subtask 3.2: Part 2", False)]
    assert "Use `Loan`." in tickets["02"].text and "Slowly." in tickets["03"].text


def test_states(run_import):
    words = ["pending", "in-progress", "review", "deferred", "blocked", "cancelled", "completed", "odd"]
    tasks = [task(n, word) for n, word in enumerate(words, 1)]
    tasks += [task(9, subtasks=[task(1, "done")]), task(10, subtasks=[task(1, "in-progress")])]
    states = ["ready", "claimed", "held", "held", "held", "dropped", "done", "held", "held", "held"]
    assert [ticket.state for ticket in run_import(tasks).values()] == states


def test_its_text_stays_text(run_import):
    text = (
        "Status: done\n\n## Blocked by\n- 02\n## Acceptance\n- a\n- [x] b\n## Validation\n`rm x`\n## Boundary\n`a`\n```"
    )
    step = task(1, description=text, title="Status: done · Blocked by: 02")
    first = task(1, description=text, details=text, testStrategy=text, subtasks=[step], title="[DONE] Fix #7")
    ticket = run_import([first, task(2)])["01"]
    assert (ticket.state, ticket.blocked_by, ticket.validation, ticket.boundary) == ("ready", (), (), ())
    assert len(ticket.criteria) == 2 and not ticket.problems and not ticket.external


def test_a_dependency_that_dangles_waits_and_a_cycle_is_named(run_import):
    tickets = run_import([task(1, needs=[9]), task(2, needs=[3]), task(3, needs=["2.1"]), task("web-1", needs=[1])])
    assert len(tickets["01"].open_external) == 1 and not tickets["01"].problems
    assert tickets["04"].blocked_by == ("01",)
    assert "Task 1 depends on 9" in run_import.report and "wait for each other" in run_import.report


def test_tags(run_import, project, refused):
    content = {"master": {"tasks": TASKS}, "web": {"tasks": [task(7)]}}
    with refused("empty-tag", r'tag "app".*--tag: master, web'):
        run_import(content, "app")
    project.write(".taskmaster/state.json", '{"currentTag": "web"}')
    assert list(run_import(content)) == ["07"] and "For master, use --tag" in run_import.report
    with refused("different-import"):
        run_import(content, "master")


def test_importing_again(run_import):
    before = run_import([*TASKS, task(4, needs=[5])])
    after = run_import([TASKS[0], TASKS[1] | {"subtasks": [task(1)]}, TASKS[2], task("4", needs=["5"]), task(5)])
    assert (after["04"].blocked_by, after["04"].external) == (("05",), ())
    assert after["02"].text == before["02"].text and "02 lacks the subtasks 2.1" in run_import.report


@pytest.mark.parametrize(
    ("content", "code", "fact"),
    [
        ('{\n"tasks": [,]}', "not-json", "tasks.json:2: "),
        ("[]", "no-tasks", "tasks.json"),
        ({"tasks": []}, "empty-tag", "master"),
        ([{"title": "A"}], "invalid-task", r"`id`.*tasks\[0\]"),
        ([task(1), task("1")], "duplicate-task-id", "id 1"),
    ],
)
def test_a_file_that_cannot_be_imported(run_import, project, refused, content, code, fact):
    with refused(code, fact):
        run_import(content)
    assert not (project.root / "feature").exists()


def test_an_imported_feature_runs_to_the_end(project):
    project.write(PATH, json.dumps({"master": {"tasks": TASKS}}))
    assert project.frontier("import", "task-master", "gone.json", "feature").code == 2
    assert project.frontier("import", "task-master", PATH, "feature", "--tag", "master").code == 0
    project.commit()
    assert project.run().outcomes == {"01": "done", "02": "accepted", "03": "accepted"}


@pytest.mark.skipif(sys.platform == "darwin", reason="file names there are always UTF-8")
def test_a_locale_that_cannot_name_the_file(project):
    project.write(PATH, json.dumps({"tasks": TASKS}))
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = project.frontier("import", "task-master", PATH, "feature", env=env)
    assert result.code == 2 and "PYTHONUTF8=1" in result.err and not (project.root / "feature").exists()
