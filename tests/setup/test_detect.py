"""The check and setup that are found for each kind of project."""

import json

import pytest

from frontier.errors import Refusal
from frontier.setup.detect import Tree, commands

ENTER = ". .venv/bin/activate && "
PIP = "python3 -m venv .venv && .venv/bin/pip install -q "
PROJECT = '[project]\nname = "a"\n'
PYTEST, UNITTEST = "def test_a():\n    assert 1\n", "import unittest\n"


def node(test="node --test", **more):
    return {"package.json": json.dumps({"scripts": {"test": test}, "dependencies": {"a": "1"}} | more)}


@pytest.fixture
def found(tmp_path, install):
    def found(files, ignores_venv=True, **given):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        result = commands(Tree(tmp_path, frozenset(files), ignores_venv), **given)
        return result.check, result.setup

    return found


CASES = {
    "nothing": ({"README.md": "Run make test."}, "", ""),
    "make": ({"Makefile": "all:\n\tcc a.c\ncheck lint: all\n\t./a\ntest: check\n"}, "make test", ""),
    "make check, saved on Windows": ({"Makefile": "\ufeffcheck:\r\n\t./a\r\n"}, "make check", ""),
    "make with no such rule": ({"Makefile": ".PHONY: test\ntest := 1\n# test:\nall:\n\ttest: x\nunit-test:\n"}, "", ""),
    "npm": (node() | {"package-lock.json": "{}"}, "npm test", "npm ci"),
    "npm with no lockfile": (node(), "npm test", "npm install --no-package-lock"),
    "npm with nothing to install": (node(dependencies={}), "npm test", ""),
    "npm's placeholder": (node('echo "Error: no test specified" && exit 1', dependencies={}), "", ""),
    "scripts that are no table": (node(scripts=[], dependencies={}), "", ""),
    "a runner that watches": (node("react-scripts test", dependencies={}), "CI=true npm test", ""),
    "pnpm": (node() | {"pnpm-lock.yaml": ""}, "pnpm test", "pnpm install --frozen-lockfile"),
    "pnpm by name": (node(packageManager="pnpm@9.1.0"), "pnpm test", "pnpm install --no-lockfile"),
    "yarn 1": (node() | {"yarn.lock": "# v1"}, "yarn test", "yarn install --frozen-lockfile"),
    "yarn 4": (node() | {"yarn.lock": "__metadata:\n"}, "yarn test", "yarn install --immutable"),
    "bun is not npm": (node() | {"bun.lock": ""}, "", ""),
    "make before npm": (node() | {"Makefile": "test:\n", "package-lock.json": ""}, "make test", "npm ci"),
    "cargo": ({"Cargo.toml": "[package]\n"}, "cargo test", ""),
    "a cargo workspace": ({"Cargo.toml": "[workspace]\n"}, "cargo test --workspace", ""),
    "go and npm": (node(dependencies={}) | {"go.mod": "module a"}, "npm test && go test ./...", ""),
    "go with a stray script": ({"go.mod": "", "tools/test_gen.py": PYTEST}, "go test ./...", ""),
    "dotnet": ({"App.sln": "", "App/App.csproj": ""}, "dotnet test", ""),
    "two solutions": ({"A b.sln": "", "C.sln": ""}, "dotnet test './A b.sln' && dotnet test ./C.sln", ""),
    "a package": (
        {"pyproject.toml": PROJECT, "tests/test_a.py": PYTEST},
        ENTER + "python3 -m pytest",
        PIP + "-e . pytest",
    ),
    "a package with no tests": ({"pyproject.toml": PROJECT}, "", PIP + "-e ."),
    "an extra": (
        {"pyproject.toml": PROJECT + 'optional-dependencies = {test = ["pytest>=8"], gpu = ["b"]}', "test_a.py": ""},
        ENTER + "python3 -m pytest",
        PIP + "-e '.[test]'",
    ),
    "a group": (
        {"pyproject.toml": PROJECT + '[dependency-groups]\ndev = ["pytest"]', "test_a.py": PYTEST},
        ENTER + "python3 -m pytest",
        PIP + "'pip>=25.1' && .venv/bin/pip install -q -e . --group dev",
    ),
    "requirements, and a pyproject that is no package": (
        {"pyproject.toml": "[tool.ruff]", "requirements.txt": "b", "requirements-dev.txt": "pytest", "test_a.py": ""},
        ENTER + "python3 -m pytest",
        PIP + "-r requirements-dev.txt -r requirements.txt",
    ),
    "make calls bare pytest": (
        {"setup.py": "", "Makefile": "test:\n\tpytest -q\n"},
        ENTER + "make test",
        PIP + "-e . pytest",
    ),
    "unittest in a package": ({"tests/__init__.py": "", "tests/test_a.py": UNITTEST}, "python3 -m unittest", ""),
    "unittest in a directory": ({"tests/test_a.py": UNITTEST}, "python3 -m unittest discover -s tests", ""),
}


@pytest.mark.parametrize(("files", "check", "setup"), CASES.values(), ids=CASES)
def test_what_is_found(found, files, check, setup):
    assert found(files) == (check, setup)


def test_uv_is_used_where_it_is_installed_and_never_runs_an_outer_pytest(found, install):
    files = {"pyproject.toml": PROJECT, "uv.lock": "", "tests/test_a.py": PYTEST}
    assert found(files)[1] == PIP + "-e . pytest"
    install("uv")
    assert found(files) == (ENTER + "python3 -m pytest", "uv sync --locked && uv pip install -q --python .venv pytest")
    files["pyproject.toml"] += '[dependency-groups]\ndev = ["ruff"]\ntest = ["pytest"]'
    assert found(files)[1] == "uv sync --locked --group test"


def test_an_environment_that_git_would_see_ignores_itself(found):
    assert "echo '*' > .venv/.gitignore" in found({"setup.py": ""}, ignores_venv=False)[1]


def test_what_is_found_fits_what_was_given(found):
    files = node() | {"package-lock.json": "", "setup.py": "", "test_a.py": PYTEST}
    assert found(files, check="tox") == ("tox", "npm ci")
    assert found(files, check=".venv/bin/pytest")[1] == PIP + "-e . pytest && npm ci"
    assert found(files, setup="") == ("python3 -m pytest && npm test", "")
    assert found(files, setup="uv sync")[0].startswith(ENTER)


@pytest.mark.parametrize("name", ["package.json", "pyproject.toml", "Cargo.toml"])
def test_a_broken_manifest_is_named(found, name):
    with pytest.raises(Refusal, match=f"{name}: This cannot be read"):
        found({name: "{oops"})
