"""The check and setup that are found for each kind of project."""

import itertools
import json
import shlex

import pytest

from frontier.errors import Refusal

ENTER = ". .venv/bin/activate && "
PIP = "python3 -m venv .venv && .venv/bin/pip install -q "
PROJECT = '[project]\nname = "a"\n'
PYTEST, UNITTEST = "def test_a():\n    assert 1\n", "import unittest\n"
RUN_PYTEST = ENTER + "python3 -m pytest"
POETRY = (
    "env -u VIRTUAL_ENV -u CONDA_PREFIX POETRY_VIRTUALENVS_CREATE=true POETRY_VIRTUALENVS_IN_PROJECT=true "
    "poetry install --no-interaction"
)
PDM = "PDM_IGNORE_ACTIVE_VENV=1 PDM_USE_VENV=1 PDM_VENV_IN_PROJECT=1 pdm install "
HATCH = "HATCH_ENV_TYPE_VIRTUAL_PATH=.venv hatch "
GROUPS = PIP + "'pip>=25.1' && .venv/bin/pip install -q "
MVNW = {"pom.xml": "", "mvnw": "#!/bin/sh\n", ".mvn/wrapper/maven-wrapper.properties": ""}
GRADLEW = {"build.gradle": "", "gradlew": "#!/usr/bin/env bash\n", "gradle/wrapper/gradle-wrapper.jar": ""}
BUILT = {"name": "pkg", "main": "./dist/index.js", "dependencies": {}, "scripts": {"test": "ava", "build": "tsc"}}


def py(more, **files):
    return {"pyproject.toml": PROJECT + more, "tests/test_a.py": PYTEST} | {f"{n}.lock": t for n, t in files.items()}


def node(test="node --test", **more):
    return {"package.json": json.dumps({"scripts": {"test": test}, "dependencies": {"a": "1"}} | more)}


@pytest.fixture
def found(detect):
    def found(files, **given):
        """Return the check without report flags, as a list only if it has several commands, and the setup."""
        result = detect(files, adds_reports=False, **given)
        return list(result.check) if len(result.check) > 1 else "".join(result.check), result.setup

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
    "a placeholder that passes": (node("echo no tests yet", dependencies={}), "", ""),
    "scripts that are no table": (node(scripts=[], dependencies={}), "", ""),
    "a runner that CI stops watching": (node("react-scripts test", dependencies={}), "npm test", ""),
    "pnpm": (node() | {"pnpm-lock.yaml": ""}, "pnpm test", "pnpm install --frozen-lockfile"),
    "pnpm by name": (node(packageManager="pnpm@9.1.0"), "pnpm test", "pnpm install --no-lockfile"),
    "yarn 1": (node() | {"yarn.lock": "# v1"}, "yarn test", "yarn install --frozen-lockfile"),
    "yarn 4": (node() | {"yarn.lock": "__metadata:\n"}, "yarn test", "yarn install --immutable"),
    "bun": (node() | {"bun.lock": ""}, "bun run test", "bun install --frozen-lockfile"),
    "bun's own runner": (node("") | {"bunfig.toml": "", "a.test.ts": ""}, "bun test", "bun install --no-save"),
    "bun with no tests": (node("") | {"bun.lockb": ""}, "", "bun install --frozen-lockfile"),
    "only test:unit": (node(scripts={"test:unit": "ava"}, dependencies={}), "npm run test:unit", ""),
    "tests of the build": (node(**BUILT) | {"test/a.js": "require('../dist')"}, "npm run build && npm test", ""),
    "tests by the package's name": (
        node(**BUILT) | {"test.js": 'import a from "pkg"'},
        "npm run build && npm test",
        "",
    ),
    "tests of the source": (node(**BUILT) | {"test/a.js": "require('../src')"}, "npm test", ""),
    "a committed build": (node(**BUILT) | {"test.js": "require('./dist')", "dist/index.js": ""}, "npm test", ""),
    "just": ({"Justfile": "\ufeff@test *args: build\r\n  ./t {{args}}\r\n", "go.mod": ""}, "just test", ""),
    "just with a default": ({".justfile": "check at='a:b':\n  ./t\n"}, "just check", ""),
    "just by an alias": ({"justfile": "alias test := unit\nunit:\n  ./t\n"}, "just test", ""),
    "just wants an argument": ({"justfile": "test name:\n  ./t\ncheck := 'a'\n", "go.mod": ""}, "go test ./...", ""),
    "maven": ({"pom.xml": ""}, "mvn -B test", ""),
    "a wrapper that is not executable": (MVNW, "sh ./mvnw -B test", ""),
    "a wrapper saved on Windows": (MVNW | {"mvnw": "#!/bin/sh\r\n"}, "mvn -B test", ""),
    "gradle": ({"settings.gradle.kts": ""}, "gradle --no-daemon test", ""),
    "a wrapper whose jar is ignored": ({"build.gradle": "", "gradlew": ""}, "gradle --no-daemon test", ""),
    "of two builds, the one that can run": (GRADLEW | {"pom.xml": ""}, "bash ./gradlew --no-daemon test", ""),
    "poetry": (py('[tool.poetry.group.dev.dependencies]\npytest = "^8"', poetry=""), RUN_PYTEST, POETRY),
    "poetry's optional groups": (
        py('[tool.poetry.group]\ntest = {optional = true, dependencies = {pytest = "*"}}\ndocs = {optional = true}'),
        RUN_PYTEST,
        POETRY + " --with test",
    ),
    "poetry with no pytest": (
        py("", poetry=""),
        RUN_PYTEST,
        POETRY + " && python3 -m pip --python .venv install -q pytest",
    ),
    "poetry only to build": (py("[tool.poetry]\npackages = []"), RUN_PYTEST, PIP + "-e . pytest"),
    "pdm": (
        py('[tool.pdm]\ndev-dependencies.dev = ["pytest"]\nscripts.test = "pytest"', pdm=""),
        ENTER + "pdm run test",
        PDM + "--check",
    ),
    "pdm with no lock": (py('[tool.pdm]\ndev-dependencies.a = ["pytest"]'), RUN_PYTEST, PDM + "--frozen-lockfile"),
    "pdm's locked extras": (
        py('optional-dependencies = {test = ["pytest"], dev = []}', pdm='groups = ["default", "test"]'),
        RUN_PYTEST,
        PDM + "--check --group test",
    ),
    "hatch, not installed": (
        py('[tool.hatch.envs.default]\nfeatures = ["x"]\ndependencies = ["pytest>=8", "--pre", "a @ {root:uri}"]'),
        RUN_PYTEST,
        PIP + "-e '.[x]' 'pytest>=8'",
    ),
    "groups that include each other": (
        py('[dependency-groups]\ndev = [{include-group = "a"}]\na = ["pytest", {include-group = "dev"}]'),
        RUN_PYTEST,
        GROUPS + "-e . --group dev",
    ),
    "a group of another name": (
        py('[dependency-groups]\nqa = ["pytest"]\ndocs = []'),
        RUN_PYTEST,
        GROUPS + "-e . --group qa",
    ),
    "groups and no package": (
        {"pyproject.toml": '[dependency-groups]\nTest = ["pytest"]', "test_a.py": ""},
        RUN_PYTEST,
        GROUPS + "--group Test",
    ),
    "requirements from PowerShell": (
        {"requirements.txt": "pytest\r\n".encode("utf-16"), "test_a.py": ""},
        RUN_PYTEST,
        PIP + "-r requirements.txt",
    ),
    "make before npm": (node() | {"Makefile": "test:\n", "package-lock.json": ""}, "make test", "npm ci"),
    "cargo": ({"Cargo.toml": "[package]\n"}, "cargo test", ""),
    "a cargo workspace": ({"Cargo.toml": "[workspace]\n"}, "cargo test --workspace", ""),
    "go and npm": (node(dependencies={}) | {"go.mod": "module a"}, ["npm test", "go test ./..."], ""),
    "go with a stray script": ({"go.mod": "", "tools/test_gen.py": PYTEST}, "go test ./...", ""),
    "dotnet": ({"App.sln": "", "App/App.csproj": ""}, "dotnet test", ""),
    "two solutions": ({"A b.sln": "", "C.sln": ""}, ["dotnet test './A b.sln'", "dotnet test ./C.sln"], ""),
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
    "django": (
        {"manage.py": "", "requirements.txt": "django\n", "shop/tests/test_a.py": UNITTEST},
        ENTER + "python3 manage.py test",
        PIP + "-r requirements.txt",
    ),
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


def test_uv_installs_a_project_with_no_lock_that_shows_a_sign_of_it(found, install):
    install("uv")
    assert found(py(""))[1] == PIP + "-e . pytest"
    assert (
        found(py("[tool.uv]"))[1] == "uv venv -q --allow-existing .venv && uv pip install -q --python .venv -e . pytest"
    )


def test_uv_syncs_a_whole_workspace_and_groups_that_are_not_default(found, install):
    install("uv")
    files = py('[dependency-groups]\ndev = ["pytest"]\n[tool.uv]\ndefault-groups = []\nworkspace.members = []', uv="")
    assert found(files)[1] == "uv sync --locked --group dev --all-packages"


@pytest.mark.parametrize(
    ("settings", "check", "setup"),
    [
        ('[envs.default.scripts]\ntest = "pytest {args}"', HATCH + "run default:test", HATCH + "run default:true"),
        ('[envs.test]\ndependencies = ["pytest"]', HATCH + "run test:python3 -m pytest", HATCH + "run test:true"),
        ("[envs.hatch-test]", HATCH + "test", HATCH + "test -- --version"),
        (
            '[envs.default]\ndependencies = ["b"]\n[[envs.test.matrix]]\na = ["1"]',
            "python3 -m pytest",
            PIP + "-e . b pytest",
        ),
        ("[envs.docs]", "python3 -m pytest", PIP + "-e . pytest"),
    ],
    ids=["a script", "no script", "hatch test", "a matrix", "no environment for tests"],
)
def test_hatch(found, install, settings, check, setup):
    install("hatch")
    assert found(py("") | {"hatch.toml": settings}) == (ENTER + check, setup)


def test_of_two_lockfiles_the_faster_tool_that_is_installed_wins(found, install):
    files = node() | {"bun.lock": "", "package-lock.json": ""}
    install("npm")
    assert found(files)[1] == "npm ci"
    install("bun")
    assert found(files)[1] == "bun install --frozen-lockfile"


@pytest.mark.parametrize(
    ("files", "caches"),
    [
        ({"Cargo.toml": "[package]"}, ("target/",)),
        ({"Cargo.toml": "[package]", "Makefile": "test:\n\tcargo test\n"}, ("target/",)),
        ({"Cargo.toml": "[package]", "Makefile": "test:\n\tcc -o target/a a.c\n"}, ()),
        ({"pom.xml": ""}, ()),
        (node() | py(""), ()),
    ],
)
def test_only_a_tool_that_tracks_its_inputs_gets_caches(detect, files, caches):
    assert detect(files).caches == caches


def test_a_tool_that_is_missing_is_named(detect, install):
    assert detect({"justfile": "test:\n"}).notes == ("just is not on PATH. Install it before you go on.",)
    install("just")
    assert detect({"justfile": "test:\n"}).notes == ()


def test_text_from_a_manifest_stays_text(found):
    files = py("""[tool.hatch.envs.test]\ndependencies = ["a; os_name == 'nt' $(b)", "pytest"]""")
    assert shlex.split(found(files)[1])[-2:] == ["a; os_name == 'nt' $(b)", "pytest"]


@pytest.mark.parametrize("value", ["1", '"a"', "[1, [], {a = 1}]", "{test = 1}", "{test = {template = []}}"])
def test_a_value_of_the_wrong_kind_is_no_crash(found, install, value):
    install("hatch")
    keys = ("dependency-groups", "project", "tool.poetry.group", "tool.pdm.scripts", "tool.hatch.envs", "tool.uv")
    for key, lock in itertools.product(keys, ("poetry.lock", "pdm.lock", "none")):
        assert found({"pyproject.toml": f"{key} = {value}", lock: "", "test_a.py": PYTEST})[0]


def test_an_environment_that_git_would_see_ignores_itself(found):
    assert "echo '*' > .venv/.gitignore" in found({"setup.py": ""}, ignores_venv=False)[1]


def test_what_is_found_fits_what_was_given(found):
    files = node() | {"package-lock.json": "", "setup.py": "", "test_a.py": PYTEST}
    assert found(files, check="tox") == ("tox", "npm ci")
    assert found(files, check=".venv/bin/pytest")[1] == PIP + "-e . pytest && npm ci"
    assert found(files, setup="") == (["python3 -m pytest", "npm test"], "")
    assert found(files, setup="uv sync")[0][0].startswith(ENTER)
    files = py('dependencies = ["pytest"]', poetry="")
    assert found(files, check="poetry run pytest")[1] == POETRY
    assert found(files, setup="poetry install")[0] == "poetry run python -m pytest"


@pytest.mark.parametrize("name", ["package.json", "pyproject.toml", "Cargo.toml", "hatch.toml"])
def test_a_broken_manifest_is_named(found, name):
    with pytest.raises(Refusal) as refusal:
        found({name: "{oops"})
    assert [(problem.code, problem.where) for problem in refusal.value.problems] == [("unreadable-manifest", name)]
