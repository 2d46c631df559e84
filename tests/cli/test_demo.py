"""`make demo`, without its pauses."""

import subprocess
import sys
from pathlib import Path

from support.project import FRONTIER

DEMO = [sys.executable, str(Path(__file__).parents[2] / "fixtures/demo/run.py")]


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
    assert "food 65%" in done.stdout
    assert "scripted" in done.stdout
    assert list(tmp_path.iterdir()) == []


def test_a_copy_is_a_committed_project_with_every_ticket_to_do(tmp_path):
    copy = tmp_path / "my tally"

    subprocess.run([*DEMO, "--copy", copy], check=True)

    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=copy) == b""
    assert "6 ready" in subprocess.check_output([*FRONTIER, "plan", "features/reports"], cwd=copy, text=True)
    again = subprocess.run([*DEMO, "--copy", copy], capture_output=True, text=True)
    assert (again.returncode, "exists already" in again.stderr) == (2, True)
