"""How a check is made to report each test, and when it is left alone."""

import json

import pytest

from frontier.init.reporting import add_reports

FILES = " $FRONTIER_TEST_FILES"
PYTEST = "--continue-on-collection-errors --junitxml=frontier-pytest.xml"
JEST = "--json --outputFile=frontier-jest.json"
MOCHA = "--reporter=xunit --reporter-option=output=frontier-mocha.xml"
IN_VENV = "VIRTUAL_ENV=$PWD/.venv PATH=$PWD/.venv/bin:$PATH "
ENTER = ". .venv/bin/activate && "
TESTS = {
    "tests/test_a.py": "",
    "test/a.test.js": "it('a')",
    "a_test.go": "",
    "src/lib.rs": "#[tokio::test]",
    "app/src/test/java/ATest.java": "",
}


def npm(test, **more):
    return {"package.json": json.dumps({"scripts": {"test": test} | more})}


def make(recipe, before=""):
    return {"Makefile": f"{before}\ntest: first\n\t{recipe}\nfirst:\n\tmkdir -p out\n"}


REWRITTEN = {
    "pytest": ("uv run --locked pytest -m 'not slow'", {}, f"{{}} {PYTEST}{FILES}"),
    "pytest with paths": ("pytest tests", {}, f"{{}} {PYTEST}"),
    "pytest with an inner root": ("pytest", {"tests/pytest.ini": ""}, f"{{}} {PYTEST}"),
    "a tracked name": ("pytest a", {"Frontier-pytest.xml": ""}, "{} " + PYTEST.replace(".xml", "-2.xml")),
    "npm": ("npm test", npm("tsc && cross-env A=1 jest --ci"), f"{{}} -- {JEST} --runTestsByPath{FILES}"),
    "pnpm": ("pnpm test", npm("jest src"), f"pnpm run test {JEST}"),
    "yarn": ("yarn test", npm("node --expose-gc node_modules/jest/bin/jest.js src"), f"yarn run test {JEST}"),
    "bun": ("bun run test:ci", npm("", **{"test:ci": "jest src"}), f"{{}} {JEST}"),
    "vitest with a reporter": (
        "vitest run --reporter dot",
        {},
        f"{{}} --reporter=json --outputFile.json=frontier-vitest.json{FILES}",
    ),
    "mocha with a spec": ("nyc mocha", {".mocharc.yml": "spec: a"}, f"{{}} {MOCHA}"),
    "mocha with hooks": ("mocha", {"test/hooks.js": "before(start)"}, f"{{}} {MOCHA}"),
    "cargo": ("cargo test", {}, "{} --no-fail-fast 2>&1 | tee frontier-cargo.txt"),
    "gradle": ("./gradlew test", {}, "{} --continue"),
    "make": ("make test", make("$(PY) -m pytest", "PY ?= python3"), f'PYTEST_ADDOPTS="$PYTEST_ADDOPTS {PYTEST}" {{}}'),
    "make with arguments": ("make test", make("pytest $(ARGS)", "ARGS ?="), f'{{}} ARGS="{PYTEST}{FILES}"'),
    "make with the flag": ("make test", make("go test -json ./..."), "{} | tee frontier-go.json"),
}


@pytest.mark.parametrize(("check", "files", "expected"), REWRITTEN.values(), ids=REWRITTEN)
def test_the_flags_are_added(tree, check, files, expected):
    found = add_reports(tree(TESTS | files), (check,))
    assert found.commands == (expected.format(check),) and len(found.results) == 1


OWN_REPORTS = {
    "pyproject": ("pytest", {"pyproject.toml": '[tool.pytest]\naddopts = ["--junitxml", "./a.xml"]'}, "a.xml"),
    "setup.cfg": ("pytest", {"setup.cfg": "[tool:pytest]\naddopts =\n  -q\n  --junit-xml=a.xml"}, "a.xml"),
    "jest": ("npm test", npm("jest --json --outputFile a.json"), "a.json"),
    "vitest": ("npm test", npm("vitest --reporter=junit --outputFile=a.xml"), "a.xml"),
    "maven": ("make test", make("mvn -B verify"), "**/target/surefire-reports/TEST-*.xml"),
}


@pytest.mark.parametrize(("check", "files", "results"), OWN_REPORTS.values(), ids=OWN_REPORTS)
def test_a_report_that_the_project_writes_already_is_used(tree, check, files, results):
    found = add_reports(tree(TESTS | files), (check,))
    assert found.results == (results,) and "frontier-" not in found.commands[0]


LEFT_ALONE = {
    "another directory": ("cd api && pytest", {}),
    "a pipe": ("pytest | tail", {}),
    "a comment": ("pytest # all", {}),
    "several lines": ("pytest\nmypy", {}),
    "a container": ("docker run app pytest", {}),
    "no plug-in": ("pytest -p no:junitxml", {}),
    "a report outside": ("pytest --junitxml=../a.xml", {}),
    "a tracked report": ("mvn test", {"target/surefire-reports/TEST-a.xml": ""}),
    "settings that cannot be read": ("pytest", {"pytest.ini": "addopts"}),
    "quiet cargo": ("cargo test -q", {}),
    "arguments for the tests": ("cargo test -- --nocapture", {}),
    "a command after the tests": ("npm test", npm("jest && eslint .")),
    "a script after the tests": ("npm test", npm("jest", posttest="eslint .")),
    "two runners": ("npm test", npm("mocha && jest")),
    "node's own reporter": ("npm test", npm("node --test-reporter=dot --test")),
    "a script that sets the variable": ("npm test", npm("NODE_OPTIONS=--expose-gc node --test a.js")),
    "mocha's own report": ("mocha", {".mocharc.json": '{"reporter": "mocha-junit-reporter"}'}),
    "vitest's own report": ("vitest", {"vitest.config.ts": "outputFile: name"}),
    "make with no way in": ("make test", make("go test ./...")),
    "make with a line after": ("make test", make("pytest\n\tmypy")),
    "make that ignores failure": ("make test", make("-pytest")),
    "make with a condition": ("make test", make("true\nifdef A\n\tpytest\nendif")),
    "make with a variable in use": ("make test", make("go test $(ARGS)", "ARGS = -race")),
    "make with a variable for every go command": ("make test", make("go test $(GOFLAGS)")),
    "make with an included file": ("make test", make("go test $(ARGS)", "include a.mk")),
    "make with an endless variable": ("make test", make("pytest $(A)", "A = $(A) $(A)")),
}


@pytest.mark.parametrize(("check", "files"), LEFT_ALONE.values(), ids=LEFT_ALONE)
def test_what_is_not_certain_is_left_alone(tree, check, files):
    found = add_reports(tree(TESTS | files), (check,))
    assert (found.commands, found.results) == ((check,), ())


@pytest.mark.parametrize("check", ["go test ./...", "cargo test", "node --test", "mvn test", "gradle test"])
def test_a_project_with_no_tests_yet_gets_no_results(tree, check):
    assert add_reports(tree({"src/lib.rs": ""}), (check,)).results == ()


def test_what_follows_the_tests_gets_a_command_of_its_own(tree):
    found = add_reports(tree(TESTS), (ENTER + "pytest && mypy && ruff check",))
    assert found.commands == (f"{IN_VENV}pytest {PYTEST}{FILES}", ENTER + "mypy && ruff check")


def test_a_build_stays_with_the_tests_that_load_it(tree):
    found = add_reports(tree(TESTS | npm("jest a")), ("npm run build && npm test",))
    assert found.commands == (f"npm run build && npm test -- {JEST}",)


def test_of_several_runners_none_is_handed_files(tree):
    found = add_reports(tree(TESTS), ("pytest", "jest"))
    assert found.commands == (f"pytest {PYTEST}", f"jest {JEST}")
    assert found.results == ("frontier-pytest.xml", "frontier-jest.json")
