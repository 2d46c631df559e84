"""The tests' own tools, where a fault would show only now and then."""

import os
import subprocess


def call_worker(project, prompt):
    env = os.environ | {"FRONTIER_ROLE": "worker", "FRONTIER_TICKET": "01", "FRONTIER_SLOT": "1"}
    return subprocess.check_output(project.settings["agents"]["scripted"]["command"], input=prompt, env=env, text=True)


def test_a_call_that_is_half_written_is_not_read_and_harms_no_later_call(project):
    prompts = ["First", 'A "quote", \\n, \x00\x1b\t\n and \u2028 é']
    project.script(worker=["report one", "report two", "report three"])
    assert call_worker(project, prompts[0]) == "one\n"
    with (project.stage / "calls.jsonl").open("ab") as log:
        log.write('{"who": "worker:01", "prompt": "é'.encode()[:-1])

    assert len(project.calls()) == 1
    assert call_worker(project, prompts[1]) == "two\n"
    assert [call["prompt"] for call in project.calls()] == prompts
