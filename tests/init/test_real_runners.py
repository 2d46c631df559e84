"""The check that `init` writes, run with each real test runner."""

import json
import os
import re
import subprocess
from dataclasses import replace

import pytest

from frontier.init.detect import detect_commands
from frontier.init.reporting import find_package_reports
from frontier.init.tree import TrackedTree
from support.runners import need_runner  # noqa: F401
from support.sample_projects import SAMPLE_PROJECTS


def script(test):
    return {"package.json": json.dumps({"scripts": {"test": test}})}


def check_for(sample, root):
    """Write the project. Return what runs the check that `init` finds, and gives its exit code, output and report."""
    sample.write(root)
    found = detect_commands(TrackedTree(root, frozenset(sample.files), True), setup="")
    (command,), (results,) = found.check, found.results

    def run(test_files=""):
        (root / results).unlink(missing_ok=True)
        env = os.environ | {"CI": "true", "FRONTIER_TEST_FILES": test_files}
        done = subprocess.run(["bash", "-eo", "pipefail", "-c", command], cwd=root, env=env, capture_output=True)
        assert (root / results).exists(), (command, done.stdout, done.stderr)
        return done.returncode, (done.stdout + done.stderr).decode(), (root / results).read_text()

    return run


def break_add(sample, root):
    # The size changes, because Python keeps its bytecode for a file of the same size that is from the same second.
    (root / sample.source_file).write_text(sample.files[sample.source_file].replace("a + b", "a + b + 1"))


def names_both_tests(report):
    return all(re.search(f"adds.?{kind}.?numbers", report, re.IGNORECASE) for kind in ("small", "negative"))


@pytest.mark.parametrize("runner", ["pytest", "node", "jest", "vitest", "mocha"])
def test_a_runner_that_takes_files_reports_all_tests_or_those_named(tmp_path, need_runner, runner):  # noqa: F811
    need_runner(runner)
    sample = SAMPLE_PROJECTS[runner]
    other = {sample.test_file.replace("calc", "other"): sample.files[sample.test_file].replace("adds", "elsewhere")}
    run = check_for(replace(sample, files=sample.files | other), tmp_path)

    code, _, report = run()
    assert code == 0 and names_both_tests(report) and "elsewhere" in report

    break_add(sample, tmp_path)
    code, output, report = run(sample.test_file)
    assert code != 0 and names_both_tests(report) and "elsewhere" not in report
    assert names_both_tests(output) or runner == "mocha"  # it has one reporter at a time


@pytest.mark.parametrize("runner", ["go", "cargo"])
def test_a_runner_that_reports_on_the_console_keeps_its_exit_code(tmp_path, need_runner, runner):  # noqa: F811
    need_runner(runner)
    sample = SAMPLE_PROJECTS[runner]
    run = check_for(sample, tmp_path)

    code, _, report = run()
    assert code == 0 and names_both_tests(report)

    break_add(sample, tmp_path)
    code, output, report = run(sample.test_file)
    assert code != 0 and names_both_tests(report) and names_both_tests(output)


@pytest.mark.parametrize("runner", ["node", "jest", "vitest", "mocha"])
def test_the_script_for_a_package_of_a_workspace_reports_its_tests(tree, need_runner, runner):  # noqa: F811
    need_runner(runner)
    files = {f"packages/a/{name}": text for name, text in SAMPLE_PROJECTS[runner].files.items()}
    workspace = tree(files | {"package.json": json.dumps({"workspaces": ["packages/*"]})})
    (package,) = find_package_reports(workspace)
    manifest = json.loads(files["packages/a/package.json"]) | {"scripts": {package.script: package.command}}
    tree({"packages/a/package.json": json.dumps(manifest)})

    subprocess.run(["npm", "test", "--workspaces"], cwd=workspace.root, env=os.environ | {"CI": "true"}, check=True)

    assert names_both_tests((workspace.root / package.results).read_text())


INDIRECT = {
    "pytest behind make": ("pytest", {"Makefile": "test:\n\t@python3 -m pytest -q tests\n"}),
    "pytest that stops at a failure": ("pytest", {"pytest.ini": "[pytest]\naddopts = -x --junitxml=out/own.xml\n"}),
    "node with files of its own": ("node", script("node --test test/*.js")),
    "mocha with a reporter, that stops at a failure": ("mocha", script("mocha -R spec --bail test/")),
    "go behind make": ("go", {"Makefile": "test:\n\tgo test -v $(TEST_FLAGS) ./...\n"}),
}


@pytest.mark.parametrize(("runner", "files"), INDIRECT.values(), ids=INDIRECT)
def test_the_flags_reach_a_runner_that_has_arguments_of_its_own(tmp_path, need_runner, runner, files):  # noqa: F811
    need_runner(runner)
    sample = SAMPLE_PROJECTS[runner]
    run = check_for(replace(sample, files=sample.files | files), tmp_path)
    break_add(sample, tmp_path)

    code, _, report = run()

    assert code != 0 and names_both_tests(report)
