"""The linters and type checkers that are named for each kind of project."""

import json

import pytest

ENTER = ". .venv/bin/activate && "
PIP = ".venv/bin/pip install -q "


def py(more):
    return {"pyproject.toml": f'[project]\nname = "a"\n{more}', "tests/test_a.py": "def test_a(): ..."}


def node(*packages, **scripts):
    package = {"scripts": {"test": "ava"} | scripts, "devDependencies": dict.fromkeys(packages, "1")}
    return {"package.json": json.dumps(package)}


CASES = {
    "none": (py('[dependency-groups]\ndev = ["mypy"]'), []),
    "installed": (py('[dependency-groups]\ndev = ["mypy"]\n[tool.mypy]\nfiles = ["a"]'), [ENTER + "mypy"]),
    "in another group": (
        py('[dependency-groups]\ntyping = ["mypy>=1", "types-a"]\n[tool.mypy]') | {"src/a.py": ""},
        [f"{PIP}'mypy>=1' types-a && {ENTER}mypy src"],
    ),
    "locked": (
        py("[tool.pyright]") | {"uv.lock": 'name = "pyright"\nversion = "1.2"'},
        [f"{PIP}pyright==1.2 && {ENTER}pyright"],
    ),
    "ruff": (
        py("[tool.ruff.format]") | {"requirements-dev.txt": "ruff==1"},
        [ENTER + "ruff check --no-fix", ENTER + "ruff format --check"],
    ),
    "flake8": (
        py("") | {"requirements.txt": "flake8", "tox.ini": "[flake8]\nextend-exclude =\n  a,\n  b\n[other]"},
        [ENTER + "flake8 --extend-exclude=a,b,.venv"],
    ),
    "a script stands for its tool": (
        node("eslint", "typescript", lint="npm run js", js="eslint src") | {".eslintrc": "", "tsconfig.json": ""},
        ["npm run lint", "npx tsc --noEmit"],
    ),
    "a script that writes": (
        node("@biomejs/biome", lint="biome lint --write") | {"biome.json": "", "pnpm-lock.yaml": ""},
        ["pnpm exec biome check ."],
    ),
    "a script that the tests run": (node("eslint", pretest="npm run lint", lint="eslint .") | {".eslintrc": ""}, []),
    "settings for a tool that is no dependency": (node("prettier") | {".eslintrc": ""}, []),
    "prettier": (node("prettier") | {".prettierrc.json": ""}, ["npx prettier --check ."]),
    "clippy": ({"Cargo.toml": "[lints.clippy]"}, ["cargo clippy -- -D warnings"]),
    "go": ({"go.mod": "", ".golangci.yml": ""}, ["go vet ./...", "golangci-lint run"]),
    "make": ({"go.mod": "", "Makefile": "lint:\n\tgo vet ./...\n"}, ["make lint"]),
    "a target that the tests need": ({"Makefile": "test: lint\n\t./t\nlint:\n\t./l\n"}, []),
}


@pytest.mark.parametrize(("files", "commands"), CASES.values(), ids=CASES)
def test_what_is_named(detect, install, files, commands):
    install("make")
    install("go")
    assert [linter.command for linter in detect(files).linters] == commands


def test_a_tool_that_a_makefile_needs_is_named_if_it_is_missing(detect, install):
    install("make")
    files = py("") | {"Makefile": "GEN = protoc\ntest: gen\n\tpytest\ngen:\n\t@$(GEN) a\nlint:\n\tshellcheck $(ALL)\n"}

    found = detect(files)

    assert found.notes == ("`make test` needs what is not on PATH: protoc. Install that, or have `setup` do so.",)
    assert [linter.missing for linter in found.linters] == [("shellcheck",)]
    install("protoc")
    assert detect(files).notes == ()
