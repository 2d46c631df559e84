"""Commands and agents behave when nobody is watching."""

import asyncio

import pytest

from frontier.git.repo import Repo
from frontier.jobs.job import Job
from frontier.jobs.local import LocalExecutor


@pytest.mark.both_executors
def test_a_failure_in_a_pipeline_does_not_land(project):
    project.ticket("01")
    project.check("test ! -e t01.txt")
    project.configure(check="sh check.sh | tail -5", follow_ups=0)
    project.commit()
    assert project.run().outcomes == {"01": "failed"}


@pytest.mark.parametrize("own", ["false", ""])
def test_the_users_own_value_of_ci_reaches_commands_and_agents(project, monkeypatch, own):
    monkeypatch.setenv("CI", own)
    executor, lane, show = LocalExecutor(Repo.find(project.root)), str(project.lane()), 'echo "${CI-unset}"'
    for job in Job(1, (), lane, 60, script=show), Job(2, ("sh", "-c", show), lane, 60):
        assert asyncio.run(executor.run(job, lambda _: None)).exit.tail == f"{own}\n"


def test_commands_get_ci_and_agents_do_not(project):
    note = 'echo "{} ${{CI-unset}}" >> ' + str(project.stage / "seen")
    project.ticket("01", validation=note.format("validation"))
    project.configure(setup=note.format("setup"), check=note.format("check"))
    project.script(worker=note.format("worker") + "; put t01.txt")
    project.commit()

    assert project.run().code == 0

    seen = set((project.stage / "seen").read_text().splitlines())
    assert seen == {"setup true", "check true", "validation true", "worker unset"}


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


def test_a_command_that_may_need_sudo_is_told_of_the_fence(project, either_fence):
    project.check("exit 1")
    project.commit()
    result = project.frontier("doctor")
    assert result.code == 1 and ("`sudo`" in result.out + result.err) == either_fence, result
