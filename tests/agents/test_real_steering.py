"""`frontier tell` to a real CLI that is at work, against a scripted model."""

import subprocess

import pytest

from support import real_agents
from support.model_server import Say, Shell, steps
from support.project import FRONTIER, wait_until

pytestmark = pytest.mark.agents

NOTE = "A KB is 1024 bytes."
DONE = Say('{"status": "done", "summary": "Built it."}')


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_tell_interrupts_a_worker_and_resumes_its_session(name, project, server, connect):
    settings = real_agents.settings(name)
    connect(name)
    project.configure(agent=name, agents={name: settings}, judge=False, follow_ups=0, timeout="150s")
    project.ticket("01")
    project.commit()
    first = steps(Shell("echo a draft > draft.txt; echo drafted-$((40 + 2))"), Shell("touch busy; sleep 100"))
    after_note = []

    def script(turn):
        if NOTE not in "".join(turn.prompts):
            return first(turn)
        after_note.append(turn)
        return Shell("rm busy; echo 1024 > kb.txt") if len(after_note) == 1 else DONE

    server.script = script
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    argv = [*FRONTIER, "run", "feature", "--json", "--no-review"]
    running = real_agents.start(server, argv, cwd=project.root, text=True, **pipes)
    try:
        wait_until(lambda: any(project.worktrees.glob("01*/busy")), "the worker's long command")
        assert project.frontier("tell", "01", NOTE).code == 0
    except BaseException:
        running.terminate()
        raise
    finally:
        result = project.finish(running)

    assert (result.code, result.outcomes) == (0, {"01": "accepted"}), result
    assert (project.read("draft.txt"), project.read("kb.txt")) == ("a draft\n", "1024\n")
    (cut_off,), (replied,) = project.ledger("JobCutOff"), project.ledger("AgentReplied")
    assert cut_off["session"] and cut_off["session"] == replied["session"]
    # The model still has its first prompt and what it did then, although frontier did not send those again.
    resumed = after_note[0]
    (sent,) = project.root.glob(f".git/frontier/runs/*/logs/{replied['n']:04}.prompt")
    assert "You are the worker" in resumed.prompts[0] and "You are the worker" not in sent.read_text()
    assert len(resumed.prompts) > 1 or any("drafted-42" in output for output in resumed.results)
    project.assert_tidy()
