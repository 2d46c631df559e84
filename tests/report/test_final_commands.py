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


@pytest.mark.parametrize("branch", [(), ("--branch", "cart")])
def test_a_push_is_offered_until_it_is_made_and_a_pull_request_only_from_a_branch(ready, frontier, tmp_path, branch):
    ready.git("init", "-q", "--bare", str(tmp_path / "remote.git"))
    ready.git("remote", "add", "work", str(tmp_path / "remote.git"))
    ready.git("push", "-qu", "work", "main")
    ready.run(*branch)
    diff, push, *proposal = next_commands(frontier)
    assert push == ("git push -u work cart" if branch else "git push work main")
    assert proposal == (["frontier report --run feature@cart --markdown -"] if branch else [])
    assert push in frontier("status") and push in frontier("report", "--html", "-")
    type_in(ready, push)
    assert next_commands(frontier) == [diff, *proposal]


def test_gh_is_offered_only_for_github(ready, frontier, install):
    install("gh", "exit 1")
    ready.git("remote", "add", "origin", "git@github.com:o/r.git")  # never contacted
    ready.run("--branch", "cart")
    assert next_commands(frontier)[-1].endswith("| gh pr create --head cart '--title=Part 01' --body-file -")
    ready.git("remote", "set-url", "origin", "/nowhere")
    assert "gh " not in next_commands(frontier)[-1]


def test_an_unfinished_run_offers_none_of_that(failed):
    assert "git " not in render_handback(build_run_view(failed.history))


def test_the_merge_is_into_the_branch_that_the_runs_branch_was_made_from(project, fake_run):
    project.commit()
    project.git("branch", "release")
    project.git("branch", "cart", project.git("commit-tree", "-p", "main", "-m", "More", "main^{tree}"))
    history = fake_run(branch="cart", base_branch="release").play({"01": ""}).end("done").history
    assert build_run_view(history).final_commands[-1].command == "git switch release && git merge cart"
