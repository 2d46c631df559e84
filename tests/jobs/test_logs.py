"""A job's log has a bounded size."""

import pytest

from frontier.jobs import capped_log
from frontier.jobs.capped_log import CappedLog


@pytest.mark.parametrize("piece", [1, 7, 1000])
@pytest.mark.parametrize("size", [0, 20, 30, 31, 500])
def test_a_log_keeps_its_start_and_its_end(tmp_path, monkeypatch, size, piece):
    monkeypatch.setattr(capped_log, "HEAD", 20)
    monkeypatch.setattr(capped_log, "END", 10)
    output = bytes(n % 251 for n in range(size))
    log = CappedLog(tmp_path / "log")
    for start in range(0, size, piece):
        log.write(output[start : start + piece])
    log.close()
    gap = f"\n[frontier: {size - 30} bytes of output are left out here]\n".encode()
    assert (tmp_path / "log").read_bytes() == (output if size <= 30 else output[:20] + gap + output[-10:])


@pytest.mark.both_executors
def test_endless_output_does_not_fill_the_disk(project):
    flood = f"echo first; yes '{'the same line, again and again; ' * 100}' | head -c 30000000; echo last"
    project.ticket("01")
    project.check(f"if [ -e t01.txt ]; then {flood}; fi")
    project.script(worker=f"{flood}; put t01.txt")
    project.commit()

    assert project.run().code == 0

    logs = [
        log.read_bytes() for log in project.root.glob(".git/frontier/runs/*/logs/*") if log.stat().st_size > 1 << 20
    ]
    assert len(logs) == 3  # the check's, and the worker's raw and readable ones
    for log in logs:
        assert len(log) < 21 << 20 and log.startswith(b"first\n") and b"last\n" in log[-200:]
