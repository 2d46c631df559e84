"""`frontier doctor`."""

import signal
from pathlib import Path

import pytest

from support.project import has_ended
from support.scripts import (
    ONCE,
)


def ledgers(project):
    return {path: path.read_bytes() for path in (project.root / ".git/frontier").rglob("*.jsonl")}


@pytest.mark.local_only("it installs its agent on this machine")
def test_all_is_well_and_the_last_run_is_still_the_last(project, install):
    install("claude", 'case "$1" in --version) echo "9.9.9 (Claude Code)" ;; *) echo \'{"loggedIn": true}\' ;; esac')
    project.ticket("01")
    project.commit()
    assert project.run().code == 0
    project.configure(setup="touch made", check="test -f made", roles={"reviewer": "claude"})
    project.commit()
    before, calls = ledgers(project), project.calls()

    result = project.frontier("doctor")

    assert result.code == 0, result
    for text in ("Test <test@example.com>", "9.9.9", "reviewer, lead", "fence", "`touch made`", "`test -f made`"):
        assert text in result.out
    assert (ledgers(project), project.calls()) == (before, calls)
    project.assert_tidy()


@pytest.mark.local_only("it installs its agent on this machine")
def test_every_failure_comes_with_its_remedy(project, install):
    install("claude", "echo '{\"loggedIn\": false}'")
    install("opencode", "exit 1")
    project.configure(check="cat secret.env", roles={"worker": "claude", "judge": "codex", "lead": "opencode"})
    project.write(".gitignore", "secret.env\n")
    project.write("secret.env", "so the check passes in the checkout")
    project.commit()
    (Path.home() / ".gitconfig").unlink()

    result = project.frontier("doctor")

    assert result.code == 1, result
    remedies = ("git config --global user.name", "not logged in", "npm install -g @openai/codex", "opencode --version")
    for text in (*remedies, "secret.env: No such file", "`copy`", "5 problems"):
        assert text in result.out, result
    assert "passed" not in result.out
    assert ledgers(project) == {}
    project.assert_tidy()


def test_no_repository_no_commit_and_broken_settings_are_failures_too(project):
    results = [project.frontier("doctor", cwd=project.stage), project.frontier("doctor")]
    project.write("frontier.toml", "chek = 'make'\n")
    results.append(project.frontier("doctor"))

    for result, remedy in zip(results, ("git init", "Make a first commit", "Did you mean check?"), strict=True):
        assert (result.code, remedy in result.out) == (1, True), result


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_doctor_that_is_stopped_leaves_nothing_that_the_next_does_not_remove(project, number):
    project.check('[ -e "$STAGE/signal-checking" ] || { echo $$ > "$STAGE/pid"; signal checking; await never; }')
    project.commit()
    process = project.start("doctor")
    project.wait_for("checking")
    check = (project.stage / "pid").read_text()

    process.send_signal(number)

    code = project.finish(process).code
    assert not (project.root / ".git/frontier/runs").exists()
    assert code == 130 if number == signal.SIGINT else project.frontier("doctor").code == 0
    assert has_ended(check)
    assert ledgers(project) == {}
    project.assert_tidy()


def test_doctor_says_that_a_check_is_flaky(project):
    project.check(f"if {ONCE}; then exit 1; fi")
    project.commit()
    result = project.frontier("doctor")
    assert result.code == 0 and "it is flaky" in result.out, result
