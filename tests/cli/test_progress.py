"""Progress lines and the live view."""

import os
import re
import subprocess
import sys
import time

import pytest

from frontier.cli.live import progress
from frontier.cli.live.progress import Progress
from frontier.model import facts
from frontier.model.events import Cause
from frontier.model.instructions import Notice
from frontier.report.run.activity import build_live_view
from frontier.report.terminal.live import render_frame, usable_height
from support.project import wait_until
from support.terminal import Terminal


def lines(capfd):
    return [line[9:] for line in capfd.readouterr().err.splitlines()]


def watched(fake_run, verbosity):
    fake = fake_run().end("interrupted")
    with Progress(verbosity).watch(fake.journal):
        fake.start().add(Notice("Mind this."), facts.AgentPaused("claude", fake.at + 90, "Limit reached."))
        fake.play({"01": "", "02": "01"}, setbacks={"02": [Cause.RED] * 3}).end("failed", "The ending.")


def test_without_a_terminal_each_event_is_a_line(fake_run, capfd):
    watched(fake_run, 1)
    shown = lines(capfd)
    assert shown[:3] == ["cart on main, 4 jobs, carrying on", "Fenced.", "Notice: Mind this."]
    assert re.fullmatch(r"claude is paused for 1m30s, until [\d:]+\. Limit reached\.", shown[3])
    assert shown[4] == "01 started: Part 01"
    assert "02 is back with an agent, attempt 2. `make test` exited 2." in shown
    assert shown[-1] == "02 failed: `make test` exited 2."
    assert not any("$ make test" in line for line in shown)


def test_quiet_shows_only_what_needs_the_user_and_verbose_every_step(fake_run, capfd):
    watched(fake_run, 0)
    assert lines(capfd) == ["Notice: Mind this.", "02 failed: `make test` exited 2."]
    watched(fake_run, 2)
    assert {"01 worker called (claude)", "01 command $ make test", "01 landing, in lane 1"} <= set(lines(capfd))


def test_lines_wait_for_a_question_to_be_answered(fake_run, capfd, monkeypatch):
    fake, view, ticks = fake_run(), Progress(1), []
    monkeypatch.setattr(progress, "TICK", 0.001)
    show = view._show
    monkeypatch.setattr(view, "_show", lambda **how: (show(**how), ticks.append(1)))
    with view.watch(fake.journal):
        fake.add(Notice("Before."))
        with view.paused():
            assert lines(capfd) == ["Notice: Before."]
            fake.add(Notice("During."))
            ticks.clear()
            wait_until(lambda: len(ticks) > 2)
            assert lines(capfd) == []
    assert lines(capfd) == ["Notice: During."]


def test_a_reader_who_has_stopped_does_not_stop_the_run(fake_run):
    fake, (reader, writer), stderr = fake_run(), os.pipe(), os.dup(2)
    os.dup2(writer, 2)
    try:
        with Progress(1).watch(fake.journal):
            fake.add(*[Notice("x" * 500)] * 1000)  # far more than a pipe holds
            read = os.read(reader, 1)
            fake.add(*[Notice("x" * 500)] * 1000)  # while the writer is stuck
            while read.count(b"\n") < 2000:
                read += os.read(reader, 1 << 20)
    finally:
        os.dup2(stderr, 2)
        for fd in (reader, writer, stderr):
            os.close(fd)
    assert len(fake.history.notices) == read.count(b"Notice") == 2000


@pytest.mark.parametrize(("width", "height"), [(80, 24), (160, 50), (30, 8), (4, 2)])
def test_80_tickets_fit_with_the_busy_ones_in_view(fake_run, width, height):
    tickets = {f"{n:02}": "" for n in range(1, 81)}
    fake = fake_run().play(tickets, dict.fromkeys(tickets, "幅の広い title " * 9), {"02": [Cause.FATAL]}, events=200)
    fake.add(facts.AgentPaused("claude", time.time() + 600, "Limit reached."))
    history = fake.history
    shown = render_frame(build_live_view(history, usable_height(height)), width, height)
    assert len(shown) < height and max(line.cell_len for line in shown) < width
    if width >= 80:
        text = "\n".join(line.plain for line in shown)
        assert re.search(r"\d+/80 .*\$\d", text) and re.search(r"claude is paused: \d+m\d\ds to go", text)
        for id in (id for id, ticket in history.tickets.items() if ticket.stage == "work"):
            assert re.search(rf" {id} .* working .* Edit src/cart.py", text)
        assert re.search(r"✗ 02 .* failed", text) and re.search(r"and \d+ accepted, \d+ pending", text)


def test_on_a_terminal_the_agents_latest_action_is_shown(project, monkeypatch):
    project.ticket("01")
    project.ticket("02", "01")
    project.script({"worker:01": r"printf 'Reading\n\033[2J[b]Editing\n'; await seen; put a.txt; commit"})
    project.commit()
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.setenv("NO_COLOR", "1")

    terminal = Terminal(project, "run", "feature", "--no-review")
    shown = terminal.expect("[b]Editing") + terminal.expect("waits for 01")
    project.signal("seen")
    shown += terminal.expect("feature on main: done")

    assert terminal.finish() == 0
    assert "\x1b[2J" not in shown and not re.search(r"\x1b\[[\d;]*3\dm", shown)
    assert shown.rindex("\x1b[?25h") > shown.rindex("\x1b[?25l")
    assert "\x1b" not in terminal.unread


def test_without_a_terminal_no_drawing_library_is_loaded(project):
    project.ticket("01")
    project.commit()
    command = [sys.executable, "-X", "importtime", "-m", "frontier", "run", "feature", "--no-review"]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "frontier.cli.live.progress" in loaded and "\x1b" not in done.stderr + done.stdout
    assert not loaded & {"rich", "frontier.report.html.page", "frontier.report.html.drawings"}


def test_a_job_that_has_been_silent_for_minutes_says_so(fake_run):
    history = fake_run().play({"01": "", "02": ""}, events=0).history
    quiet, _ = (history.log_path(job, "raw") for job in history.jobs)
    for job in history.jobs:
        history.log_path(job, "raw").touch()
    os.utime(quiet, (time.time() - 305,) * 2)
    first, second = (row.action for row in build_live_view(history, 10).rows)
    assert re.fullmatch(r"silent for 5m\d\ds: Edit src/cart.py", first) and second == "Edit src/cart.py"
