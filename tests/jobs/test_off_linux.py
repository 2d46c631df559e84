"""Ending processes as on macOS, where the mark is a variable that cannot always be read."""

import asyncio
import json
import os
import subprocess
import sys
import time

import psutil
import pytest

from frontier import marks, process
from support import launchd
from support.project import has_ended, wait_until

AS_ON_MACOS = """
import psutil, runpy
from frontier import marks
marks._BY_LIMIT = False
psutil.Process.environ = lambda self: {}
runpy.run_module("frontier", run_name="__main__")
"""


def raises(_):
    raise SystemError


@pytest.fixture(params=[raises, lambda _: {}], ids=["raises", "empty"])
def off_linux(request, monkeypatch):
    monkeypatch.setattr(marks, "_BY_LIMIT", False)
    monkeypatch.setattr(marks, "GRACE", 0.2)
    monkeypatch.setattr(psutil.Process, "environ", request.param)


@pytest.mark.parametrize(
    "script",
    [
        "sleep 60 & echo $!",
        "trap '' TERM; sleep 60 & echo $!",
        f"{sys.executable} -c 'import os, time; os.setsid(); print(os.getpid(), flush=True); time.sleep(60)' & wait",
    ],
)
def test_what_a_job_started_ends_with_it(off_linux, tmp_path, script):
    started = []

    async def play():
        stop = asyncio.get_running_loop().create_future()

        def hear(data):
            if data.strip():
                started.append(int(data))
                stop.set_result(None)

        mark = next(marks.Marks().unused_job_marks)
        spec = process.ChildSpec(["sh", "-c", script], tmp_path, os.environ, 60, mark, records=tmp_path / "records")
        await process.stream(spec, hear, print, stop)

    asyncio.run(play())
    assert has_ended(started[0])
    assert not list((tmp_path / "records").iterdir())


def test_a_recycled_id_is_left_alone(off_linux, tmp_path):
    with subprocess.Popen(["sleep", "60"], start_new_session=True) as stranger:
        try:
            record = tmp_path / f"{next(marks.Marks().unused_job_marks)}-{stranger.pid}"
            record.touch()
            os.utime(record, (time.time() - 60,) * 2)
            marks.end_recorded_sessions(tmp_path)
            assert stranger.poll() is None and not record.exists()
        finally:
            stranger.kill()


@pytest.mark.parametrize("leader_lives", [True, False])
def test_the_next_start_ends_what_a_killed_run_left(project, leader_lives):
    project.ticket("01")
    project.configure(fence=False)
    project.script(worker=[f"sleep 60 & echo $! > {project.stage}/pid; signal up; exec sleep 60", "put t01.txt"])
    project.commit()
    argv = [sys.executable, "-c", AS_ON_MACOS, "run", "feature", "--no-review"]
    with subprocess.Popen(argv, cwd=project.root, stdin=subprocess.DEVNULL) as first:
        try:
            project.wait_for("up")
        finally:
            first.kill()
    orphan = psutil.Process(int((project.stage / "pid").read_text()))
    if not leader_lives:
        leader = psutil.Process(os.getsid(orphan.pid))
        leader.kill()
        wait_until(lambda: has_ended(leader.pid))
    assert not has_ended(orphan.pid)

    assert subprocess.run(argv, cwd=project.root, stdin=subprocess.DEVNULL).returncode == 0
    assert has_ended(orphan.pid)


@pytest.fixture
def own_pids():
    """The start of a command line whose program is pid 1, and can see and signal no process of the machine's."""
    argv = ["unshare", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"]
    trial = subprocess.run(["sh", "-c", '"$@" true', "sh", *argv], capture_output=True, text=True)
    if trial.returncode:
        pytest.skip(f"no PID namespace can be made: {trial.stderr}")
    return argv


@pytest.mark.parametrize("opener", ["worker", "check", "notify", "nobody"])
def test_a_job_that_opens_an_app_ends_none_of_the_users_programs(project, own_pids, opener):
    stage = project.stage
    opens = f"test -e {stage}/opened || env -0 > {stage}/open; until test -e {stage}/opened; do sleep 0.02; done"
    start = f"{sys.executable} {launchd.__file__} --start {stage}"
    project.ticket("01")
    project.check(opens if opener == "check" else "true")
    project.configure(fence=False, **({"notify": opens} if opener == "notify" else {}))
    worker = opens if opener == "worker" else f"{start} jobs-daemon"
    project.script(worker=f"{start} jobs-child; {worker}; put t01.txt")
    project.commit()
    frontier = [sys.executable, "-c", AS_ON_MACOS.replace("psutil.Process.environ = lambda self: {}", "")]
    argv = [*own_pids, sys.executable, launchd.__file__, stage, *frontier, "run", "feature", "--no-review"]

    done = subprocess.run(argv, cwd=project.root, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)

    apps = ["users-app"] if opener == "nobody" else ["users-app", "opened-app"]
    bystanders = [app + part for app in apps for part in ("", "-terminal", "-daemon")]
    jobs = ["jobs-child"] if opener == "worker" else ["jobs-child", "jobs-daemon"]
    assert json.loads(done.stdout) == {"code": 0} | dict.fromkeys(bystanders, False) | dict.fromkeys(jobs, True), done
