"""A ticket that is interrupted on a cluster, and carries on there or without it."""

import shutil

import pytest

from support.project import say, wait_until

pytestmark = [pytest.mark.cluster, pytest.mark.slow]
RUN = ("run", "feature", "--json", "--no-review")
ASK = say(status="question", summary="Which?")
INSTALL = "test -d node_modules || { mkdir node_modules; echo ${MACHINE:-here} > node_modules/installed; }"
NOTE = 'cat node_modules/installed >> "$STAGE/installs"'


@pytest.fixture
def executor():
    return "cluster"


def answered(project, *flags):
    """Run until the worker of 01 has asked its question, and answer that. Returns its worktree."""
    result = project.run(*flags)
    assert (result.code, result.outcomes["01"]) == (3, "waiting"), result
    assert project.frontier("tell", "01", "Either.").code == 0
    return project.worktrees / "01-part"


def installs(project):
    return (project.stage / "installs").read_text().split()


def test_setup_runs_wherever_the_ticket_carries_on(project):
    project.write(".gitignore", "node_modules/\n")
    project.configure(setup=INSTALL)
    project.ticket("01")
    project.script(worker=[f"{NOTE}; {ASK}", f"{NOTE}; {ASK}", f"{NOTE}; put t01.txt"])
    project.commit()
    answered(project)
    answered(project, "--cluster", "")

    result = project.run()

    assert result.code == 0, result
    assert [place == "here" for place in installs(project)] == [False, True, False]


def test_what_setup_installs_outside_the_worktree_is_installed_here_too(project):
    project.configure(setup='touch "$HOME/installed"')
    project.ticket("01")
    project.script(worker=[ASK, 'test -f "$HOME/installed"; put t01.txt'])
    project.commit()
    answered(project)
    result = project.run("--cluster", "")
    assert (result.code, len(project.calls("worker"))) == (0, 2), result


def test_a_placeholder_that_the_user_has_deleted_is_installed_again(project):
    project.write(".gitignore", "node_modules/\n")
    project.configure(setup=INSTALL)
    project.ticket("01")
    project.script(worker=[ASK, f"{NOTE}; put t01.txt"])
    project.commit()
    shutil.rmtree(answered(project) / "node_modules")
    result = project.run()
    assert (result.code, len(project.calls("worker"))) == (0, 2), result


def test_a_setup_that_is_interrupted_on_a_new_machine_is_run_again(project):
    project.write(".gitignore", "node_modules/\n")
    hold = f"! rm {project.stage}/hold-${{PWD##*/}} || {{ touch {project.stage}/signal-installing; sleep 600; }}"
    project.configure(setup=f"{hold}; {INSTALL}")
    project.ticket("01")
    project.script(worker=[ASK, f"{NOTE}; put t01.txt"])
    project.commit()
    answered(project, "--cluster", "")
    (project.stage / "hold-01-part").touch()
    running = project.start(*RUN, "--skip-baseline")
    project.wait_for("installing")

    project.frontier("tell", "01", "Be brief.")

    result = project.finish(running)
    assert (result.code, len(project.calls("worker"))) == (0, 2), result


def test_a_kill_while_a_copy_is_being_made_takes_nothing_from_the_worktree(project, own_cluster):
    hold = f"! rm {project.stage}/hold 2>/dev/null || {{ touch {project.stage}/signal-copying; sleep 600; }}"
    own_cluster.install("ada", "git", f'case "$*" in *unpack-objects*) {hold};; esac; exec {shutil.which("git")} "$@"')
    project.configure(cluster=own_cluster.start("ada").address)
    project.ticket("01")
    project.script(worker=[f"put t01.txt agent; commit; {ASK}", ":"])
    project.commit()
    worktree = answered(project)
    (worktree / "t01.txt").write_text("user\n")
    project.git("commit", "-qam", "By hand", cwd=worktree)
    (project.stage / "hold").touch()
    running = project.start(*RUN, "--skip-baseline")
    project.wait_for("copying")

    running.kill()

    running.communicate()
    wait_until(lambda: not own_cluster.servers(), "the server to end")
    result = project.run()
    assert result.code == 0, result
    assert project.read("t01.txt") == "user\n"
