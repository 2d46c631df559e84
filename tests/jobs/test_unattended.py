"""Commands and agents behave when nobody is watching."""

import pytest

from frontier.jobs import capped_log
from frontier.jobs.capped_log import CappedLog


@pytest.mark.both_executors
def test_a_failure_in_a_pipeline_does_not_land(project):
    project.ticket("01")
    project.check("test ! -e t01.txt")
    project.configure(check="sh check.sh | tail -5", follow_ups=0)
    project.commit()
    assert project.run().outcomes == {"01": "failed"}


@pytest.mark.parametrize(("own", "seen"), [(None, "true"), ("false", "false"), ("", "")])
def test_commands_get_ci_unless_the_user_has_set_it(project, monkeypatch, own, seen):
    if own is not None:
        monkeypatch.setenv("CI", own)
    note = 'echo "{} ${{CI-unset}}" >> ' + str(project.stage / "seen")
    project.ticket("01", validation=note.format("validation"))
    project.configure(setup=note.format("setup"), check=note.format("check"))
    project.script(worker=note.format("worker") + "; put t01.txt")
    project.commit()

    assert project.run().code == 0

    commands = {f"{name} {seen}" for name in ("setup", "check", "validation")}
    assert set((project.stage / "seen").read_text().splitlines()) == {
        *commands,
        f"worker {'unset' if own is None else own}",
    }


def test_no_job_opens_an_editor_a_pager_or_a_password_prompt(project, monkeypatch):
    program = project.stage / "interactive"
    program.write_text(f"#!/bin/sh\ntouch {project.stage}/opened\n")
    program.chmod(0o755)
    for name in ("EDITOR", "VISUAL", "PAGER", "GIT_ASKPASS", "SSH_ASKPASS"):
        monkeypatch.setenv(name, str(program))
    for name in ("core.editor", "sequence.editor", "core.pager", "core.askPass"):
        project.git("config", name, str(program))
    asks = "printf 'protocol=https\\nhost=example.invalid\\n' | git credential fill && exit 1"
    tries = f"$EDITOR; $VISUAL; $PAGER < /dev/null; $(git var GIT_PAGER) < /dev/null; {asks}"
    project.ticket("01")
    project.check(f"{tries}; true")
    project.script(worker=f"put t01.txt; commit; git commit -q --amend; git rebase -qi HEAD~; {tries}")
    project.commit()

    result = project.run()

    assert result.code == 0 and not (project.stage / "opened").exists(), result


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
    flood = "echo first; yes 'the same line, again and again, for ever and ever' | head -c 30000000; echo last"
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


def test_a_command_that_may_need_sudo_is_told_of_the_fence(project, either_fence):
    project.check("exit 1")
    project.commit()
    result = project.frontier("doctor")
    assert result.code == 1 and ("`sudo`" in result.out + result.err) == either_fence, result
