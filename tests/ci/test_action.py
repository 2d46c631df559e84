"""action.yml and the example workflows, as files."""

import os
import shutil
import subprocess

import pytest
import yaml

from support.ci import (
    ROOT,
)


def test_the_action_installs_what_an_acp_agent_needs(tmp_path):
    steps = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]
    (script,) = (step["run"] for step in steps if step.get("id") == "install")
    (tmp_path / "frontier-venv/bin").mkdir(parents=True)
    (tmp_path / "frontier-venv/bin/pip").symlink_to(shutil.which("echo"))
    env = {"PYTHON": "true", "RUNNER_TEMP": str(tmp_path), "GITHUB_ACTION_PATH": "/actions/frontier"}

    asked = subprocess.check_output(["bash", "-ec", script], env=os.environ | env, text=True)

    assert asked.split()[-1] == "/actions/frontier[acp]"


def test_the_workflows_pass_actionlint(project, machine_env):
    actionlint = shutil.which("actionlint", path=os.pathsep.join([str(ROOT / ".tools/bin"), machine_env["PATH"]]))
    if not actionlint:
        pytest.skip("actionlint is neither on PATH nor in .tools/bin")
    workflow = (ROOT / "examples/github-workflow.yml").read_text()
    project.write(".github/workflows/example.yml", workflow)
    # As a local action, action.yml is read too, and the workflow's inputs are checked against it.
    project.write(".github/workflows/local.yml", workflow.replace("uses: OWNER/frontier@main", "uses: ./"))
    project.write(".github/workflows/revise.yml", (ROOT / "examples/github-revise.yml").read_text())
    project.write("action.yml", (ROOT / "action.yml").read_text())

    done = subprocess.run([actionlint], cwd=project.root, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
