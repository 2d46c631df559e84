"""`frontier init`, and `frontier run` with no settings."""

import contextlib
import json
import os
import pty
import shlex
import sys
import tomllib

import pytest

from frontier.init.settings_text import ABOUT_RESULTS
from support.project import AGENT
from support.sample_projects import SAMPLE_PROJECTS

# As much of Claude Code as frontier needs, around the scripted agent.
CLAUDE = """
case "$1" in auth) echo '{"loggedIn": true}'; exit ;; esac
%s | python3 -ISc 'import json, sys
print(json.dumps({"type": "result", "subtype": "success", "is_error": False, "result": sys.stdin.read()}))'
"""


@pytest.fixture
def new(project, install):
    """A project with a feature and a Makefile, and no settings."""
    (project.root / "frontier.toml").unlink()
    project.write("Makefile", "test:\n\tsh check.sh\n")
    project.ticket("01")
    project.commit()
    install("claude", CLAUDE % shlex.join([sys.executable, "-IS", str(AGENT), str(project.stage)]))
    return project


def test_init_says_what_it_found_and_a_second_changes_nothing(new):
    result = new.frontier("init", cwd=new.root / "feature")

    assert result.code == 0, result
    assert new.read("frontier.toml") == 'agent = "claude"\ncheck = "make test"\n' + ABOUT_RESULTS
    assert all(text in result.out for text in ("claude", "Makefile", "make test", "frontier doctor", "frontier run"))
    new.write("frontier.toml", mine := 'check = "mine"  # keep\nagent = "pi"\n')
    assert "Nothing was changed" in new.frontier("init").out
    refused = new.frontier("init", "--check", "other")
    assert (refused.code, new.read("frontier.toml")) == (2, mine)
    assert "check is 'mine' already" in refused.err


def test_init_writes_results_and_linters_that_can_be_uncommented(new):
    SAMPLE_PROJECTS["go"].write(new.root)
    new.write("Makefile", "lint:\n\tno-such-linter\n")
    new.commit()

    assert new.frontier("init").code == 0

    written = new.read("frontier.toml")
    tests = "go test ./... -json | tee frontier-go.json"
    assert tomllib.loads(written) == {"agent": "claude", "check": [tests], "results": ["frontier-go.json"]}
    assert "# first install no-such-linter" in written
    assert json.loads(new.frontier("plan", "feature", "--json").out)["check"] == tests
    new.write("frontier.toml", written.replace('# "', '"'))
    commands = [tests, "make lint", "go vet ./..."]
    assert json.loads(new.frontier("plan", "feature", "--json").out)["check"] == commands
    assert "".join(f"  $ {command}\n" for command in commands) in new.frontier("plan", "feature").out
    assert "Nothing was changed" in new.frontier("init").out


def test_init_adds_no_report_to_a_file_that_has_results(new):
    SAMPLE_PROJECTS["go"].write(new.root)
    new.write("Makefile", "")
    new.write("frontier.toml", "results = []\n")
    new.commit()

    assert new.frontier("init").code == 0

    assert tomllib.loads(new.read("frontier.toml")) == {"agent": "claude", "check": ["go test ./..."], "results": []}


def test_doctor_prints_the_lines_that_add_results(new, install):
    install("go")
    SAMPLE_PROJECTS["go"].write(new.root)
    new.write("frontier.toml", mine := 'agent = "claude"\ncheck = "go test ./... && go vet ./..."\n')
    new.commit()

    shown = new.frontier("doctor").out

    assert tomllib.loads(shown.partition("replace `check` with:")[2].partition("\n\n")[0]) == {
        "check": ["go test ./... -json | tee frontier-go.json", "go vet ./..."],
        "results": ["frontier-go.json"],
    }
    assert new.read("frontier.toml") == mine


def test_init_prefers_an_agent_that_is_logged_in(new, install):
    install("claude", "echo '{\"loggedIn\": false}'")
    install("pi", "echo some-model")

    assert "claude, pi" in new.frontier("init").out
    assert tomllib.loads(new.read("frontier.toml"))["agent"] == "pi"


def test_init_adds_only_what_the_file_lacks(new):
    mine = b'# Mine\r\n[agents.mine]\r\ncommand = ["./mine"]\r\n'
    (new.root / "frontier.toml").write_bytes(b"\xef\xbb\xbf" + mine)
    setup = "echo \"a\\b\" 'c'"

    assert new.frontier("init", "--agent", "mine", "--setup", setup).code == 0

    assert (new.root / "frontier.toml").read_bytes().endswith(mine)
    saved = tomllib.loads(new.read("frontier.toml"))
    assert (saved["agent"], saved["check"], saved["setup"]) == ("mine", "make test", setup)


def test_init_writes_nothing_that_it_did_not_find(project, install):
    (project.root / "frontier.toml").unlink()
    project.write(".gitignore", "Makefile\n")
    project.write("Makefile", "test:\n")  # no worktree would have it
    project.commit()

    result = project.frontier("init")

    assert result.code == 2
    assert "--agent" in result.err and "--check" in result.err
    assert not (project.root / "frontier.toml").exists()


def test_init_warns_of_a_script_that_may_watch(new):
    new.write("Makefile", "test:\n\tnodemon --exec mocha\n")

    assert "may watch for changes" in new.frontier("init").out
    assert tomllib.loads(new.read("frontier.toml"))["check"] == "make test"


@pytest.mark.parametrize(("saved", "caches"), [("", ["target/"]), ("caches = []\n", [])])
def test_init_only_suggests_caches_for_cargo_and_says_what_they_risk(new, saved, caches):
    new.write("Makefile", "")
    new.write("Cargo.toml", "[package]\n")
    new.write("frontier.toml", saved)
    new.commit()

    shown = new.frontier("init").out

    written = new.read("frontier.toml")
    assert not tomllib.loads(written).get("caches")
    assert tomllib.loads(written.replace("# caches", "caches"))["caches"] == caches
    assert ("a red commit can land" in written) == ("a red commit can land" in shown) == bool(caches)


def test_init_and_doctor_say_what_each_package_of_a_workspace_needs(new):
    new.write("package.json", json.dumps({"workspaces": ["packages/*"]}))
    for name, script in {"a": "tsc && jest", "b": "tsc && jest", "c": "vitest run", "d": "ava", "e": "exit 1"}.items():
        new.write(f"packages/{name}/package.json", json.dumps({"scripts": {"test": script}}))
        new.write(f"packages/{name}/a.test.js", "")
    new.commit()

    shown = new.frontier("init", "--setup", "").out

    written = new.read("frontier.toml")
    assert "`results` is not set" in shown and "results" not in tomllib.loads(written)
    assert tomllib.loads(written.replace("# results", "results"))["results"] == [
        "packages/a/frontier-jest.json",
        "packages/b/frontier-jest.json",
        "packages/c/frontier-vitest.json",
    ]
    for text in (shown, written, new.frontier("doctor").out):
        assert "of packages/a, packages/b:" in text and "yourself for packages/d, or" in text
        assert '"test": "tsc && jest --json --outputFile=frontier-jest.json"' in text


def test_init_refuses_a_command_with_a_hidden_space(new):
    result = new.frontier("init", "--setup", "npm\xa0ci")

    assert result.code == 2 and "--setup" in result.err and "NO-BREAK SPACE" in result.err
    assert not (new.root / "frontier.toml").exists()


def test_a_wrapper_is_executable_if_git_says_so(new):
    for name in ("Makefile", "build.gradle", "gradlew", "gradle/wrapper/gradle-wrapper.jar"):
        new.write(name, "")
    new.commit()
    new.git("update-index", "--chmod=+x", "gradlew")

    assert 'check = "./gradlew --no-daemon test"' in new.frontier("init").out


def test_with_no_settings_and_no_terminal_run_names_the_flags(new):
    result = new.run()

    assert result.code == 2
    assert "--agent" in result.err and "--check" in result.err
    assert new.calls() == []
    new.assert_tidy()


def on_a_terminal(project, typed, *flags):
    """Run the feature, and type this at the first question. Returns the process's result and the screen."""
    ours, theirs = pty.openpty()
    process = project.start("run", "feature", "--no-review", "--json", *flags, stdin=theirs, stderr=theirs)
    os.close(theirs)
    screen = b""
    with open(ours, "r+b", buffering=0) as terminal, contextlib.suppress(OSError):  # Linux's end of a terminal
        while data := terminal.read(4096):
            screen += data
            if screen.endswith(b"[y/N] "):
                terminal.write(typed)
            elif screen.endswith(b"[w]aiting? "):
                terminal.write(b"l\n")
    process.communicate()
    return process.returncode, screen.decode()


@pytest.mark.parametrize("flags", [(), ("--approve", "--check", "sh check.sh")])
def test_on_a_terminal_run_asks_once_and_yes_saves_the_settings(new, flags):
    code, screen = on_a_terminal(new, b"y\n", *flags)

    assert (code, screen.count("[y/N]")) == (0, 1), screen
    saved = f'agent = "claude"\ncheck = "{flags[-1] if flags else "make test"}"\n{ABOUT_RESULTS}'
    assert all(text in screen.partition("[y/N]")[0] for text in ("Part 01", *saved.splitlines()))
    assert new.read("frontier.toml") == saved
    assert new.merges() == ["Merge ticket 01: Part 01"]


@pytest.mark.parametrize("typed", [b"\n", b"\x04"], ids=["enter", "end of input"])
def test_anything_but_yes_starts_and_saves_nothing(new, typed):
    code, screen = on_a_terminal(new, typed)

    assert (code, new.calls()) == (3, []), screen
    assert "frontier init" in screen
    assert not (new.root / ".git/frontier").exists()
    new.assert_tidy()
