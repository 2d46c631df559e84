"""A large file is searched in pieces, and is never in memory whole."""

import subprocess
import sys

import pytest

from frontier import disk

SIZE = 150_000_000  # frontier itself peaks at about two thirds of this
MEASURED = """
import atexit, re, runpy
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
runpy.run_module("frontier", run_name="__main__")
"""


def test_a_text_that_two_pieces_share_is_whole_in_one():
    assert any(b"secret" in piece for piece in disk.with_overlap([b"a sec", b"ret b"], 6))


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak from /proc")
@pytest.mark.parametrize(
    ("last_lines", "said"),
    [("$API_TOKEN", "must stay private"), ("'<<<<<<< a' '>>>>>>> b'", "conflict markers"), ("end", "accepted")],
)
@pytest.mark.slow
def test_a_huge_file_is_vetted_to_its_end_in_little_memory(project, monkeypatch, last_lines, said):
    monkeypatch.setenv("API_TOKEN", "tok_4f9c2e71b0d8a6c3")
    project.ticket("01")
    project.configure(follow_ups=0)
    project.script(worker=f"yes 1,2,3,4 | head -c {SIZE} > rows.csv; printf '%s\\n' {last_lines} >> rows.csv; commit")
    project.commit()
    argv = [sys.executable, "-c", MEASURED, "run", "feature", "--json"]
    done = subprocess.run(argv, cwd=project.root, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert said in done.stdout and int(done.stdout.split()[-1]) * 1024 < SIZE, done
