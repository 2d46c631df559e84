"""After `pip install -e .`, tests in any directory import the checkout's code. Acceptance must test the lane's."""

import asyncio
import os
import site
import subprocess
import venv
from dataclasses import replace

import pytest

from frontier.git.repo import Repo
from frontier.jobs import fence
from frontier.jobs.job import Job
from frontier.jobs.local import LocalExecutor
from support.agent import PRELUDE

PYPROJECT = """
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
[project]
name = "greeter"
version = "1"
scripts = {greet = "greeter.cli:main"}
[tool.setuptools]
packages = ["greeter"]
package-dir = %s
"""
# setuptools installs a path for a src layout, and an import hook for the others.
LAYOUTS = {
    "src as a path": ("src/greeter", '{"" = "src"}', False),
    "flat as a hook": ("greeter", "{}", True),
    "renamed as a hook": ("lib", '{greeter = "lib"}', True),
    "a namespace as a hook": ("space", '{greeter = "space"}', True),
}


@pytest.fixture
def edits(request, project, monkeypatch):
    """Install the project in the given layout, and return four edits by ticket. Only 04 keeps the project working."""
    package, package_dir, is_hook = LAYOUTS[request.param]
    if why := fence.why_unavailable(True):
        pytest.skip(why)
    project.write("pyproject.toml", PYPROJECT % package_dir)
    project.write(".gitignore", ".venv/\n*.egg-info/\n__pycache__/\n")
    if package != "space":
        project.write(f"{package}/__init__.py", "")
    project.write(f"{package}/words.py", "WORD = 'hello'\n")
    project.write(f"{package}/cli.py", "def main():\n    print('hi')\n")
    project.write("tests/words.py", "from greeter.words import WORD\nassert WORD == 'hello'\n")
    project.check('exec 2>/dev/null; python tests/words.py; test "$(greet)" = hi')

    environment = project.root / ".venv"
    venv.create(environment, symlinks=True)
    tools = {"PYTHONPATH": os.pathsep.join(site.getsitepackages())}  # pip and setuptools, with no download
    pip = [environment / "bin/python", "-m", "pip", "install", "-q", "--no-index", "--no-build-isolation", "-e", "."]
    subprocess.run(pip, cwd=project.root, env=os.environ | tools, check=True)
    assert bool(list(environment.rglob("__editable__*finder.py"))) == is_hook
    monkeypatch.setenv("PATH", f"{environment}/bin{os.pathsep}{os.environ['PATH']}")

    return {
        "01": f"put {package}/words.py 'WORD = 0'",
        "02": f"rm {package}/words.py",
        "03": f"put {package}/cli.py 'def main(): print(0)'",
        "04": f"put {package}/new.py 'NEW = 1'; put tests/new.py 'import greeter.new'",
    }


@pytest.mark.slow
@pytest.mark.parametrize("edits", list(LAYOUTS)[1:], indirect=True)
def test_a_check_imports_its_worktrees_code_through_an_import_hook(project, edits):
    project.commit()
    repo, lane = Repo.find(project.root), project.lane()
    executor = LocalExecutor(replace(repo, fence=fence.Fence(repo, [project.root])))
    passed = {}
    for id, edit in edits.items():
        subprocess.run(["sh", "-ec", f"{PRELUDE}\ngit reset -q --hard; git clean -qfdx; {edit}"], cwd=lane, check=True)
        script = "sh check.sh; python tests/new.py" if id == "04" else "sh check.sh"
        job = Job(1, (), str(lane), 60, script=script, hide_checkouts=True)
        passed[id] = asyncio.run(executor.run(job, lambda _: None)).exit.ok
    assert passed == {"01": False, "02": False, "03": False, "04": True}
    assert subprocess.check_output(["greet"], cwd=project.stage) == b"hi\n"


@pytest.mark.slow
@pytest.mark.parametrize("edits", ["src as a path"], indirect=True)
def test_only_the_ticket_that_keeps_the_project_working_lands(project, edits):
    for id, script in edits.items():
        project.ticket(id, validation="python tests/new.py" if id == "04" else "")
        project.script({f"worker:{id}": f"{script}; commit"})
    project.configure(follow_ups=0, judge=False, lanes=1)  # none of these bears on it; they save time
    project.commit()

    result = project.run("--keep-going")

    assert result.outcomes == {"01": "failed", "02": "failed", "03": "failed", "04": "accepted"}, result
    assert all("check.sh" in result.ticket(id)["reason"] for id in ("01", "02", "03"))
    assert subprocess.check_output(["greet"], cwd=project.stage) == b"hi\n"


@pytest.fixture
def installed(project, monkeypatch):
    """A src layout, installed by pip into an environment that is outside the checkout and on PATH."""
    project.write("pyproject.toml", PYPROJECT % '{"" = "src"}')
    project.write(".gitignore", ".venv/\n*.egg-info/\n__pycache__/\n")
    project.write("src/greeter/__init__.py", "WORD = 'hello'\n")
    project.write("tests/words.py", "import greeter\nraise SystemExit(greeter.WORD != 'hello')\n")
    project.ticket("01")
    project.script(worker="put src/greeter/__init__.py 'WORD = 0'; commit")
    project.configure(follow_ups=0, judge=False)
    venv.create(environment := project.stage / "env", symlinks=True)
    tools = {"PYTHONPATH": os.pathsep.join(site.getsitepackages())}
    pip = [environment / "bin/python", "-m", "pip", "install", "-q", "--no-index", "--no-build-isolation", "-e", "."]
    subprocess.run(pip, cwd=project.root, env=os.environ | tools, check=True)
    monkeypatch.setenv("PATH", str(environment / "bin"), prepend=os.pathsep)
    return project


@pytest.mark.slow
@pytest.mark.local_only
@pytest.mark.parametrize("either_fence", [True], indirect=True)
def test_in_the_fence_a_script_that_loses_pythonpath_tests_the_worktree(installed, either_fence):
    installed.check("python -I tests/words.py")
    installed.commit()
    result = installed.run()
    assert result.outcomes == {"01": "failed"} and "check.sh" in result.ticket("01")["reason"], result


@pytest.mark.slow
@pytest.mark.local_only
def test_with_no_fence_a_python_that_has_the_checkout_is_refused_until_it_is_deactivated(installed, monkeypatch):
    project = installed
    project.configure(fence=False)
    project.check("PYTHONPATH=src python3 -B tests/words.py")
    project.commit()
    for flags in ([], ["--skip-baseline"]):
        result = project.run(*flags)
        assert result.code == 2 and f"imports from {project.root}/src" in result.err and not project.calls(), result

    monkeypatch.setenv("PATH", os.environ["PATH"].partition(os.pathsep)[2])
    (project.stage / "env").rename(project.root / ".venv")
    assert project.frontier("doctor").code == 0

    project.check(f"{project.root}/.venv/bin/python -I tests/words.py")
    project.commit()
    assert f"imports from {project.root}/src" in project.run().err


def test_a_setup_that_would_repoint_the_users_environment_is_refused(project):
    project.ticket("01")
    project.configure(setup="pip install -e .")
    project.commit()
    result = project.run()
    assert result.code == 2 and "your own Python environment" in result.err
