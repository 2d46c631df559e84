"""The commands that are suggested once a run is finished."""

import subprocess

import pytest

from frontier.report.run.builder import build_run_view
from frontier.report.terminal.handback import render_handback


def next_commands(frontier):
    lines = frontier("report").partition("To see the change:\n")[2].splitlines()
    return [line.strip() for line in lines if line.startswith("  ")]


def type_in(project, command):
    return subprocess.run(command, shell=True, cwd=project.root, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def ready(project):
    project.ticket("01")
    project.commit()
    return project


def test_with_no_remote_a_branch_is_merged_and_then_nothing_is_left(ready, frontier):
    ready.run("--branch", "it's")
    diff, merge = next_commands(frontier)
    assert "+++ b/t01.txt" in type_in(ready, diff)
    type_in(ready, merge)
    assert "t01.txt" in ready.files("main") and next_commands(frontier) == [diff]


@pytest.fixture
def with_remote(ready, tmp_path):
    ready.git("init", "-q", "--bare", str(tmp_path / "remote.git"))
    ready.git("remote", "add", "work", str(tmp_path / "remote.git"))
    ready.git("push", "-qu", "work", "main")
    return ready


def test_a_push_of_the_trunk_is_offered_until_it_is_made(with_remote, frontier):
    with_remote.run()
    diff, push = next_commands(frontier)
    assert push == "git push work main"
    assert push in frontier("status") and push in frontier("report", "--html", "-")
    type_in(with_remote, push)
    assert next_commands(frontier) == [diff]


def test_a_pull_request_is_offered_for_a_branch_until_it_is_merged(with_remote, frontier):
    with_remote.run("--branch", "cart")
    diff, proposal = next_commands(frontier)
    assert proposal == "frontier pr --branch cart"
    with_remote.git("merge", "-q", "cart")
    assert next_commands(frontier) == [diff]


def test_an_unfinished_run_offers_none_of_that(failed):
    assert "git " not in render_handback(build_run_view(failed.history))


def test_the_merge_is_into_the_branch_that_the_runs_branch_was_made_from(project, fake_run):
    project.commit()
    project.git("branch", "release")
    project.git("branch", "cart", project.git("commit-tree", "-p", "main", "-m", "More", "main^{tree}"))
    history = fake_run(branch="cart", base_branch="release").play({"01": ""}).end("done").history
    assert build_run_view(history).final_commands[-1].command == "git switch release && git merge cart"
