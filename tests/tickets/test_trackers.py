"""Backlog.md and spec-kitty, run where they are."""

import json
import os
import shutil
import subprocess

import pytest

from frontier.tickets.edit import set_status
from frontier.tickets.feature import read_feature

USERS_PATH = os.environ["PATH"]  # a test has its own, without node


def task(id, status="To Do", needs=(), parent=""):
    more = "".join(f"\n  - {other}" for other in needs) or " []"
    more += f"\nparent_task_id: {parent}" if parent else ""
    front = f"id: {id}\ntitle: >-\n  Part\n  {id}\nstatus: {status}\ncreated_date: '2030-01-01'\ndependencies:{more}"
    return f"---\n{front}\n---\n\n## Acceptance Criteria\n- [ ] #1 Works\n\n## Definition of Done\n- [ ] #1 Tidy\n"


BOARD = {
    "config.yml": 'project_name: "shed"\nstatuses: ["To Do", "In Progress", "Hung Up"]\ntask_prefix: "shed"\n',
    "completed/shed-1 - Floor.md": task("SHED-1", "Hung Up"),
    "tasks/shed-2 - Walls.md": task("SHED-2", needs=["SHED-1"]),
    "tasks/shed-2.1 - North.md": task("SHED-2.1", parent="SHED-2"),
    "tasks/shed-2.2 - Paint.md": task("SHED-2.2", needs=["SHED-2"], parent="SHED-2"),
    "tasks/shed-2.3 - Moat.md": task("SHED-2.3", "Won't Do", parent="SHED-2"),
    "tasks/shed-10 - Roof.md": task("SHED-10", needs=["task-2"]),
    "drafts/draft-1 - Tower.md": task("DRAFT-1"),
    "archive/tasks/shed-2 - Old.md": task("SHED-2"),
}


@pytest.mark.parametrize("path", ["", "tasks"])
@pytest.mark.parametrize("root", ["backlog", "board"])
def test_a_backlog(write, root, path):
    feature = read_feature(write(BOARD, root=root) / path)
    assert [(t.id, t.state, t.blocked_by) for t in feature.tickets] == [
        ("shed-1", "done", ()),
        ("shed-2", "ready", ("shed-1", "shed-2.1")),
        ("shed-2.1", "ready", ()),
        ("shed-2.2", "ready", ("shed-2",)),
        ("shed-2.3", "dropped", ()),
        ("shed-10", "ready", ("shed-2",)),
    ]
    assert (feature.name, feature.done_word, feature.problems, len(feature.scope)) == (root, "Hung Up", (), 6)
    assert (feature.tickets[1].title, [c.text for c in feature.tickets[1].criteria]) == ("Part SHED-2", ["#1 Works"])


@pytest.mark.parametrize("path", ["", "tasks", "tasks/shed-10 - Roof.md"])
@pytest.mark.parametrize(
    ("root", "setting"),
    [
        ("my-board", "backlog_directory: my-board"),
        ("docs/plans/board", 'backlog_directory: "./docs/plans/board/"\r'),
        ("my-board", "# backlog_directory: old\nbacklogDirectory: 'my-board'"),
    ],
)
def test_a_backlog_in_the_directory_that_its_setting_names(write, root, setting, path):
    board = {f"{root}/{name}": text for name, text in BOARD.items() if name != "config.yml"}
    project = write(board | {"backlog.config.yml": f"{BOARD['config.yml']}{setting}\n"})
    feature = read_feature(project / root / path)
    assert [t.id for t in feature.tickets] == ["shed-1", "shed-2", "shed-2.1", "shed-2.2", "shed-2.3", "shed-10"]
    assert (feature.root, feature.tickets[0].state, feature.done_word) == (project / root, "done", "Hung Up")


def test_a_directory_that_the_setting_does_not_name_is_no_backlog(write):
    files = {"cart/01-totals.md": "# Totals\n\nStatus: ready\n", "cart/tasks/notes.txt": "", "board/tasks/a.txt": ""}
    project = write(files | {"backlog.config.yml": f"{BOARD['config.yml']}backlog_directory: board\n"}, root="shop")
    assert [ticket.id for ticket in read_feature(project / "cart").tickets] == ["01"]


def test_a_last_column_that_is_known_keeps_its_meaning(write):
    files = BOARD | {"config.yml": "statuses:\n  - To Do\n  - Done\n  - Wontfix\n"}
    assert read_feature(write(files, root="backlog")).done_word == "Done"


def test_a_backlog_runs_in_place(project):
    root = "docs/board"
    for name, text in BOARD.items():
        project.write(f"{root}/{name}", text)
    (project.root / root / "config.yml").unlink()
    project.write("backlog.config.yml", f"{BOARD['config.yml']}backlog_directory: {root}\n")
    project.commit()
    result = project.run(path=root)
    assert result.code == 0, result
    assert [merge.split()[2].rstrip(":") for merge in project.merges()][:2] == ["shed-2.1", "shed-2"]
    expected = task("SHED-10", "Hung Up", ["task-2"]).replace("[ ] #1 Works", "[x] #1 Works")
    assert project.read(f"{root}/tasks/shed-10 - Roof.md") == expected
    project.assert_tidy()


@pytest.mark.skipif(not shutil.which("backlog"), reason="needs `backlog`, from the npm package backlog.md")
@pytest.mark.parametrize("ignored", [False, True])
def test_the_real_backlog_reads_what_a_run_wrote(project, tmp_path, ignored):
    def backlog(*arguments):
        env = os.environ | {"HOME": str(tmp_path), "PATH": USERS_PATH}
        options = {"cwd": project.root, "env": env, "stdin": subprocess.DEVNULL, "text": True}
        return subprocess.check_output(["backlog", *arguments], **options)

    backlog("init", "shed", "--defaults", "--integration-mode", "none", "--task-prefix", "shed")
    backlog("task", "create", "Walls: all four", "--ac", "They stand", "--dod", "Swept")
    backlog("task", "create", "North", "--parent", "1", "--ac", "It stands")
    backlog("task", "create", "Roof", "--dep", "shed-1", "--ac", "It is dry")
    backlog("task", "edit", "2", "--comment", "Use slate")
    if ignored:
        project.write(".gitignore", "backlog/\n")
    project.commit()
    result = project.run(path="backlog")
    assert result.outcomes == dict.fromkeys(["shed-1", "shed-1.1", "shed-2"], "accepted"), result
    assert [task["status"] for task in json.loads(backlog("task", "list", "--json"))["tasks"]] == ["Done"] * 3
    shown = backlog("task", "view", "2", "--plain")
    assert "[x] #1 It is dry" in shown and "Use slate" in shown


def package(id, lane, needs=""):
    history = "history:\n  - agent: planner\n    lane: planned\n"
    return f"---\nwork_package_id: {id}\n{lane}\ndependencies: [{needs}]\n{history}---\n# Part\n"


def test_a_lane_is_a_status(write):
    lanes = ['lane: "done"', "lane: planned", "lane: doing", "lane: for_review", "lane: backend"]
    feature = read_feature(write({f"WP0{n}-a.md": package(f"WP0{n}", lane) for n, lane in enumerate(lanes, 1)}))
    assert [ticket.state for ticket in feature.tickets] == ["done", "ready", "claimed", "held", "ready"]
    assert set_status(feature.tickets[1].text, feature.done_word) == package("WP02", "lane: done")
    assert feature.triage_word == "blocked" and "set its status to planned" in feature.tickets[2].hold_reason


def test_lanes_that_are_kept_in_a_log(write):
    moves = [("WP01", "claimed"), ("WP01", "done"), ("WP02", "for_review"), ("WP03", "planned")]
    log = "".join(json.dumps({"wp_id": id, "to_lane": lane}) + "\n" for id, lane in moves)
    files = {f"tasks/WP0{n}-a.md": package(f"WP0{n}", "phase: one") for n in (1, 2, 3)}
    root = write(files | {"status.events.jsonl": log + '[]\n{"wp_id', "spec.md": ""}, root="kitty-specs/cart")
    feature = read_feature(root / "tasks")
    assert [ticket.state for ticket in feature.tickets] == ["done", "held", "ready"]
    assert feature.documents == (root / "spec.md",) and '"for review"' in feature.tickets[1].hold_reason
