"""`frontier status`, `logs` and `report`."""

import json
import subprocess
import tracemalloc

import pytest

from frontier.errors import Refusal
from frontier.model.instructions import TicketPlanned
from frontier.report import logs, stored_runs


@pytest.mark.parametrize("command", ["status", "logs", "report"])
def test_with_no_such_run_they_refuse(frontier, fake_run, command):
    assert "Nothing has run in this repository yet" in frontier(command, code=2)
    fake_run()
    assert "There is no run 7. The runs, latest first, are 1 (run cart)." in frontier(command, "--run", "7", code=2)


def test_a_missing_run_or_ticket_has_its_code(project, fake_run):
    def code(function, *args):
        with pytest.raises(Refusal) as refusal:
            function(*args)
        return refusal.value.problems[0].code

    store = project.root / ".git/frontier"
    assert code(stored_runs.find_run, store, None) == "no-runs"
    history = fake_run().history
    assert code(stored_runs.find_run, store, "7") == "unknown-run"
    assert code(logs.select_jobs, history, "02") == "unknown-ticket"


def test_they_read_an_earlier_run_from_anywhere_and_write_nothing(
    frontier, failed, fake_run, project, monkeypatch, tmp_path
):
    fake_run(name="later").play({"09": ""}).end("done")
    project.commit()
    project.git("worktree", "add", "-q", str(tmp_path / "linked"))
    (tmp_path / "linked/deep").mkdir()
    monkeypatch.chdir(tmp_path / "linked/deep")
    store = project.root / ".git/frontier"
    before = {path: path.stat().st_mtime_ns for path in store.rglob("*")}

    assert frontier("status").startswith("later on main: done")
    assert "frontier report --run 1" in frontier("status", "--run", "0001")
    assert "frontier logs --run 1 02" in frontier("report", "--run", "1")
    assert "Do 02." in frontier("logs", "--run", "1", "02")
    assert "has no ticket 02. Name one of baseline, review, 09" in frontier("logs", "02", code=2)
    assert {path: path.stat().st_mtime_ns for path in store.rglob("*")} == before


def test_status_tells_a_live_run_from_a_dead_one(frontier, fake_run):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        fake_run(pid=process.pid).play({"01": "", "02": "01"}, events=0)
        live, text = json.loads(frontier("status", "--json")), frontier("status")
    dead = json.loads(frontier("status", "--json"))

    assert (live["state"], live["outcome"], live["pid"], live["next"]) == ("live", "running", process.pid, None)
    assert [(t["outcome"], t["stage"], t["activity"], t["reason"]) for t in live["tickets"]] == [
        ("running", "work", "Edit src/cart.py", None),
        ("waiting", None, "waits for 01", None),
    ]
    assert text.startswith("cart on main: running") and "Edit src/cart.py" in text and "frontier run" not in text
    assert (dead["state"], dead["outcome"], dead["cost_usd"]) == ("dead", "interrupted", None)
    for command in ("status", "report"):
        assert frontier(command).startswith("cart on main: dead")
        assert frontier(command).endswith("To carry on, with finished work kept:\n  frontier run features/cart\n")


def test_logs_show_prompts_activity_and_commands(frontier, fake_run):
    fake_run().play({"01": "", "02": ""}).review("SHIP").end("done")
    text = frontier("logs", "1")
    assert "> You are the worker.\n> Do 01.\n| Edit src/cart.py\n= done (" in text
    assert "$ make test\n| collected 31 items\n= exited 0 (35s)" in text
    assert "Do 02" not in text and "reviewer" not in text
    assert "reviewer (bugs)" in frontier("logs", "review") and "worker" not in frontier("logs", "review")
    assert "Do 02" in frontier("logs") and "\n> " not in frontier("logs", "--no-prompts")


def test_following_shows_whole_lines_once_and_new_jobs_too(fake_run):
    fake = fake_run().add(TicketPlanned("01", "One"))
    first = fake.call("01", "worker", log="one\ntw")
    pieces = logs.stream_logs(fake.history.directory, lambda job: True, prompts=False, follow=True)
    text = ""
    while "one" not in text:
        text += next(pieces)
    with fake.history.log_path(first).open("a") as log:
        log.write("o\nthree")
    fake.reply(first).call("01", "judge", log="four\n")
    fake.end("interrupted")
    text += "".join(pieces)
    assert [line[2:] for line in text.split("\n") if line.startswith("|")] == ["one", "two", "three", "four"]
    assert text.endswith("= cut off (0s)\n\nThe run is over: interrupted.\n")


def test_a_huge_log_is_never_held_whole(fake_run):
    fake = fake_run().add(TicketPlanned("01", "One"))
    path = fake.history.log_path(fake.call("01", "worker", log=""))
    directory = fake.end("interrupted").history.directory
    path.write_bytes(b"x" * (24 << 20))
    tracemalloc.start()
    shown = sum(
        piece.count("x") for piece in logs.stream_logs(directory, lambda job: True, prompts=False, follow=False)
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert shown == 24 << 20 and peak < 10 << 20

    with path.open("r+b") as file:
        file.seek(4 << 30)  # a hole: it takes no space
        file.write(b"\nthe end\n")
    text = "".join(logs.stream_logs(directory, lambda job: True, prompts=False, follow=True))
    assert "bytes skipped" in text and "| the end\n" in text


def test_a_real_run_is_followed_until_it_is_killed(project, frontier):
    project.ticket("01")
    project.script(worker="echo thinking hard; signal working; await over")
    project.commit()
    run = project.start("run", "feature")
    try:
        project.wait_for("working")
        follower = project.start("logs", "01", "-f")
        assert any(line == "| thinking hard\n" for line in follower.stdout)
        assert json.loads(frontier("status", "--json"))["state"] == "live"
    finally:
        run.kill()
        project.signal("over")
        project.finish(run)
    assert "The run is over: dead." in project.finish(follower).out
    assert frontier("status").endswith("  frontier run feature --branch main\n")


def test_report_writes_files_or_prints_one(frontier, failed, tmp_path):
    out = tmp_path / "new/deep"
    assert frontier("report", "--html", f"{out}/r.html", "--junit", f"{out}/j.xml", "--markdown", f"{out}/s.md") == ""
    assert frontier("report", "--markdown", "-") == (out / "s.md").read_text()
    assert "<svg" in (out / "r.html").read_text() and "<failure" in (out / "j.xml").read_text()
    assert json.loads(frontier("report", "--json"))["outcome"] == "failed"
    assert "Only one report can go to stdout" in frontier("report", "--json", "--markdown", "-", code=2)
    frontier("report", "--html", f"{out}/s.md/r.html", code=3)
