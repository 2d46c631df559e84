"""Bad input is refused with exit 2, a remedy, and nothing changed."""

import pytest


def assert_refused(project, *said, flags=(), path="feature"):
    before = project.git("for-each-ref"), project.git("status", "--porcelain")
    result = project.run(*flags, path=path)
    assert result.code == 2, result
    assert all(words in result.err for words in said), result
    assert (project.git("for-each-ref"), project.git("status", "--porcelain")) == before
    assert not project.calls() and not project.worktrees.exists()


@pytest.fixture
def ready(project):
    project.ticket("01")
    project.commit()
    return project


def test_a_missing_path_and_an_empty_feature(ready):
    assert_refused(ready, "nowhere", path="nowhere")
    (ready.root / "empty").mkdir()
    assert_refused(ready, "empty", path="empty")


@pytest.mark.local_only("machines are asked only once nothing is wrong here")
def test_every_problem_is_listed_at_once(project):
    project.ticket("01", "02")
    project.ticket("02", "01")
    project.ticket("03", "09")
    project.configure(check="", agents={"scripted": {"command": ["no-such-agent"]}})
    project.commit()
    project.ticket("04")
    project.write("feature/spec.md", "# Spec\n")
    project.write("feature/01-part.md", project.read("feature/01-part.md") + "More.\n")
    project.git("switch", "-q", "--detach")
    project.git("config", "--global", "--unset", "user.email")
    said = ["01 -> 02 -> 01", "03-part.md:3", "no check", "no-such-agent", "detached", "identity"]
    assert_refused(project, *said, "Not committed: feature/04-part.md, feature/spec.md", "commit: feature/01-part.md")


def test_an_unknown_setting_names_its_line(ready):
    ready.write("frontier.toml", 'check = "true"\njbos = 2\n')
    assert_refused(ready, "frontier.toml:2", "Did you mean jobs?")


def test_a_merge_in_progress(ready):
    ready.git("switch", "-qc", "side")
    ready.commit()
    ready.git("switch", "-q", "main")
    ready.git("merge", "--no-ff", "--no-commit", "side")
    assert_refused(ready, "git merge --abort")


def test_a_red_baseline_is_refused_unless_the_feature_creates_the_tests(ready):
    ready.check("echo 'the suite is missing'; test -f t01.txt")
    ready.commit()
    assert_refused(ready, "the suite is missing", "--skip-baseline", flags=["--branch", "night"])
    assert ready.run("--skip-baseline").code == 0


def test_the_baseline_runs_the_validation_of_a_done_blocker_that_frontier_never_accepted(project):
    project.ticket("01", status="done", validation="test -f promised.txt")
    project.ticket("02", "01")
    project.commit()
    assert_refused(project, "test -f promised.txt")


def test_a_budget_needs_an_agent_that_reports_cost(ready):
    assert_refused(ready, "no cost is reported by scripted", flags=["--budget", "5"])


def test_branch_makes_the_integration_branch_also_from_a_detached_head(ready):
    start = ready.git("rev-parse", "main")
    ready.git("switch", "-q", "--detach")
    assert_refused(ready, "not a valid branch name", flags=["--branch", "a..b"])
    assert [ready.run("--branch", "night").code for _ in range(2)] == [0, 0]
    assert (ready.git("branch", "--show-current"), ready.git("rev-parse", "main")) == ("", start)
    assert len(ready.merges("night")) == 1


def test_outside_a_repository_and_in_one_of_sha256(project, tmp_path):
    project.ticket("01")
    (project.root / ".git").rename(tmp_path / "gone")
    assert "git init" in project.run().err
    project.git("init", "-q", "--object-format=sha256")
    result = project.run()
    assert result.code == 2 and "sha256" in result.err


def test_a_repository_with_no_commit_is_refused(project):
    project.ticket("01")
    result = project.run()
    assert result.code == 2 and "The repository has no commit yet." in result.err
