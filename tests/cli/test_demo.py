"""`make demo`, without its pauses."""

import shutil
import subprocess
import sys
from pathlib import Path

from support.project import FRONTIER

ROOT = Path(__file__).parents[2]
DEMO = [sys.executable, str(ROOT / "fixtures/demo/run.py")]


def test_the_demo_shows_what_it_promises_and_leaves_nothing(tmp_path, monkeypatch):
    (Path.home() / ".gitconfig").write_text("[commit]\ngpgSign = true\n")  # the user's settings play no part
    monkeypatch.setenv("TMPDIR", str(tmp_path))

    done = subprocess.run([*DEMO, "--no-pauses"], cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    graph = done.stdout.partition("$ git log --graph")[2]
    for subject in ("Compare the year too", "Keep both new commands", "Merge review fixes"):
        assert graph.count(subject) == 1
    assert all(graph.count(f"Merge ticket 0{n}:") == 1 for n in range(1, 7))
    assert "ZeroDivisionError" in done.stdout
    assert "01 asks: Some banks" in done.stderr and done.stderr.count("You answered 01: No.") == 1
    assert_the_skipped_test_was_caught(done.stderr, graph)
    assert "food 65%" in done.stdout
    assert "scripted" in done.stdout
    assert list(tmp_path.iterdir()) == []


def assert_the_skipped_test_was_caught(progress, graph):
    starts = ("01 is inspected.", "01 is back with an agent", "01 accepted:")
    lines = [line.partition(" ")[2] for line in progress.splitlines()]
    story = [line for line in lines if line.startswith(starts)]
    (sent_back,) = (n for n, line in enumerate(story) if line.startswith(starts[1]))
    assert "1 test that ran before is now skipped." in story[sent_back - 1]
    assert "skip" in story[sent_back] and "tests.test_total.Total::test_" in story[sent_back]
    assert story[-2] == "01 is inspected. 2 new tests: without the change, they fail."
    assert story[-1].startswith("01 accepted:")
    assert graph.count("Bring back the skipped test, and make it pass") == 1


def test_a_copy_is_a_committed_project_with_every_ticket_to_do(tmp_path):
    copy = tmp_path / "my tally"

    subprocess.run([*DEMO, "--copy", copy], check=True)

    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=copy) == b""
    assert "6 ready" in subprocess.check_output([*FRONTIER, "plan", "features/reports"], cwd=copy, text=True)
    again = subprocess.run([*DEMO, "--copy", copy], capture_output=True, text=True)
    assert (again.returncode, "exists already" in again.stderr) == (2, True)


def make(directory, python_script, goal):
    """Run make beside a .venv that another Python has left, with a shell script as PYTHON."""
    for name in ("Makefile", "pyproject.toml"):
        shutil.copy(ROOT / name, directory)
    (directory / ".venv/bin").mkdir(parents=True)
    (directory / ".venv/bin/python").symlink_to(shutil.which("false"))
    (python := directory / "python").write_text(f"#!/bin/sh\n{python_script}\n")
    python.chmod(0o755)
    return subprocess.run(["make", goal, f"PYTHON={python}"], cwd=directory, capture_output=True, text=True)


def test_an_old_python_is_refused_before_anything_is_changed(tmp_path):
    done = make(tmp_path, f'exec {sys.executable} -c "import sys; sys.version_info = (3, 9, 6); $2"', "demo")

    assert done.returncode == 2
    assert "needs Python 3.11 or newer" in done.stderr and "make demo PYTHON=python3.12" in done.stderr
    assert [path.name for path in (tmp_path / ".venv").rglob("*")] == ["bin", "python"]


def test_the_environment_of_another_python_is_replaced(tmp_path):
    installs_nothing = "ln -s /usr/bin/true .venv/bin/pip"
    python = f'[ "$1" = -m ] || exec {sys.executable} "$@"; {sys.executable} "$@" --without-pip && {installs_nothing}'

    done = make(tmp_path, python, ".venv/.installed")

    assert done.returncode == 0, done.stderr
    assert (tmp_path / ".venv/bin/python").resolve() == Path(sys.executable).resolve()
