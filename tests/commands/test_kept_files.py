"""Nothing that somebody has put in a worktree is lost when frontier brings that worktree up to date."""

import subprocess

import pytest

from support.clock import DEADLINE, with_a_clock
from support.project import wait_until
from support.scripts import ASKS, BUILDS


def is_kept(project, text):
    """Somewhere in the checkout, a worktree or what was set aside."""
    places = [place for place in (project.root, project.worktrees) if place.exists()]
    return subprocess.run(["grep", "-rqF", text, *places]).returncode == 0


@pytest.mark.slow
def test_an_edit_in_a_worktree_whose_setup_met_the_deadline_is_kept(project):
    project.ticket("01", fields="**Exclusive:** db")
    project.write("code.txt", "a\n")
    late = project.stage / "signal-late"
    # The `setup` of an Exclusive ticket is not run ahead, so the worktree is the ticket's own by then.
    project.configure(setup=f"case $PWD in *01-part) until [ -e {late} ]; do sleep 0.05; done;; esac")
    project.commit()
    command = [with_a_clock(project) / "bin/python", "-m", "frontier", "run", "feature", "--no-review", "--json"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    running = subprocess.Popen([*command, "--deadline", DEADLINE], cwd=project.root, **pipes)
    wait_until(lambda: any(project.root.glob(".git/frontier/runs/*/ledger.jsonl")) and project.ledger("Snapshotted"))
    project.signal("late")
    worktree = project.finish(running).ticket("01")["worktree"]
    project.write(f"{worktree}/code.txt", "precious\n")
    assert project.frontier("retry", "01", "--as-is").code == 0
    result = project.run()
    assert is_kept(project, "precious"), result


def test_a_copied_directory_is_refreshed_without_losing_what_was_made_in_it(project):
    project.ticket("01")
    project.write(".gitignore", "data/\n")
    project.write("data/a", "a")
    project.configure(copy=["data"])
    project.script(worker=[f"put data/made.csv precious; {ASKS}", BUILDS])
    project.commit()
    assert project.run().code == 3
    project.write("data/b", "b")
    project.frontier("tell", "01", "That one.")
    result = project.run()
    assert result.code == 0 and is_kept(project, "precious"), result


@pytest.mark.slow
def test_a_workers_notes_in_a_git_ignored_ticket_outlast_the_users_edit(project):
    path = project.ticket("01")
    project.write(".gitignore", "feature/\n")
    project.script(worker=[f"echo 'The vendor drops cents.' >> $FRONTIER_TICKET_FILE; {ASKS}", BUILDS])
    project.commit()
    assert project.run().code == 3
    project.write(path, project.read(path).replace("Build it.", "Build that one."))
    result = project.run()
    assert result.code == 0 and is_kept(project, "drops cents"), result
