"""frontier works when installed, and not only from its checkout."""

import os
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def wheel(source):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", source / "dist", source]
    subprocess.run(build, check=True, capture_output=True)  # by way of the source archive, as a release is
    return str(next(source.glob("dist/*.whl")))


def git_url(source):
    for args in (["init", "-q"], ["add", "."], ["commit", "-qm", "frontier"]):
        subprocess.run(["git", *args], cwd=source, check=True)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_frontier_runs_a_feature(project, tmp_path, package):
    source, environment = tmp_path / "source", tmp_path / "environment"
    shutil.copytree(ROOT / "src", source / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    venv.create(environment, symlinks=True)
    # The dependencies are this environment's. Its own .pth files, and so the checkout, stay out of reach.
    (installed := next(environment.glob("lib/*/site-packages"))).joinpath("dependencies.pth").write_text(
        "\n".join(site.getsitepackages())
    )
    pip = [environment / "bin/python", "-m", "pip", "install", "-q", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "--no-deps", "--ignore-installed", package(source)], check=True)
    shutil.rmtree(source)
    project.ticket("01")
    project.check(
        'test "${PYTHONPATH%/frontier/jobs/pythonpath}" = "$INSTALLED"; test -f "$PYTHONPATH/sitecustomize.py"'
    )
    project.commit()

    done = subprocess.run(
        [environment / "bin/frontier", "run", "feature", "--html", tmp_path / "report.html"],
        cwd=project.root,
        env=os.environ | {"INSTALLED": str(installed)},
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stderr
    assert project.merges() == ["Merge ticket 01: Part 01"]
    assert {call["role"] for call in project.calls()} == {"worker", "judge", "reviewer"}
    assert files(installed / "frontier") == files(ROOT / "src/frontier")


def files(package):
    return {path.relative_to(package) for path in package.rglob("*.*") if path.suffix != ".pyc"}
