"""The executor's contract, with real processes."""

import asyncio
import json
import pickle

import msgspec
import pytest

from frontier.git.repo import Repo
from frontier.jobs.job import Job, JobResult, OutputChunk
from frontier.jobs.local import LocalExecutor
from frontier.jobs.logs import run_logged
from frontier.process import Exit, Stop
from support.chaos import LITTER, has_orphans


def through_json(value):
    return msgspec.convert(json.loads(json.dumps(msgspec.to_builtins(value)).encode()), type(value))


def through_pickle(value):
    return pickle.loads(pickle.dumps(value))


@pytest.fixture
def executor(project):
    return LocalExecutor(Repo.find(project.root))


@pytest.fixture
def job(project):
    project.commit()

    def job(id, script, **more):
        worktree = project.worktrees / str(id)
        project.git("worktree", "add", "--detach", str(worktree))
        return Job(id, ("sh", "-c", script), str(worktree), 60, {"STAGE": str(project.stage)}, **more)

    return job


@pytest.mark.parametrize("send", [through_json, through_pickle])
def test_a_job_and_its_result_survive_a_round_trip_through_bytes(executor, job, send):
    sent = job(7, "cat; echo $FRONTIER_WORKTREE >&2; exit 3 # \udcff", stdin="naïve\n", branch="b")
    printed = []

    result = asyncio.run(executor.run(send(sent), lambda piece: printed.append(send(piece))))

    assert send(sent) == sent
    assert send(result) == result == JobResult(7, Exit(3, tail=f"naïve\n{sent.worktree}\n"))
    assert printed == [OutputChunk("naïve\n".encode()), OutputChunk(f"{sent.worktree}\n".encode(), is_stdout=False)]


def test_cancelling_one_job_ends_all_that_it_started_and_no_other(executor, job, project):
    async def play():
        up = asyncio.Event()
        other = asyncio.create_task(executor.run(job(2, 'until [ -e "$STAGE/signal-go" ]; do sleep 0.01; done'), print))
        script = f'{LITTER} while flock -n "$STAGE/alive" true; do sleep 0.01; done; echo up; sleep 600'
        doomed = asyncio.create_task(executor.run(job(1, script), lambda _: up.set()))
        await up.wait()
        assert has_orphans(project)
        executor.cancel(1)
        assert not (await doomed).exit.ok and not has_orphans(project)
        executor.cancel(1)
        project.signal("go")
        assert (await other).exit.ok

    asyncio.run(play())


def test_a_cancelled_script_does_not_go_on_to_its_next_command(executor, job, project):
    """Enough shells that, in any order but theirs, some would outlive the command that they wait for."""
    shell = """(sh -c 'echo; exec sleep 600'; : > "$STAGE/went-on") & """

    async def play():
        printed = asyncio.Queue()
        doomed = asyncio.create_task(executor.run(job(1, shell * 40 + "wait"), printed.put_nowait))
        lines = 0
        while lines < 40:
            lines += len((await printed.get()).data)
        executor.cancel(1)
        assert not (await doomed).exit.ok

    asyncio.run(play())
    assert not (project.stage / "went-on").exists()


def test_a_reader_gets_whole_lines_and_can_stop_the_job(executor, job, tmp_path):
    lines = []

    def on_line(line):
        lines.append(line)
        if line == "enough":
            raise Stop

    script = "echo noise >&2; printf on; printf 'e\\nenough\\nmore\\n'; sleep 600"
    result = asyncio.run(run_logged(executor, job(1, script), tmp_path / "log", on_line))

    assert lines == ["one", "enough"] and not result.exit.timed_out
    assert "noise" in (tmp_path / "log").read_text()
