"""The check that is found always ends."""

import json

import pytest


def package(test, **more):
    return json.dumps({"scripts": {"test": test} | {name.replace("_", ":"): body for name, body in more.items()}})


def npm(test, **more):
    return {"package.json": package(test, **more)}


ENDS = [
    *("jest", "jest -w 2", "jest --watchAll=false", "jest --watch false", "jest --watchman", "jest --no-watchman"),
    *("vitest run", "vitest --run", "vitest --watch=false", "vitest --no-watch", "cross-env CI=true vitest"),
    *("CI=true react-scripts test", "react-scripts test --watchAll=false", "ng test --watch=false", "ng lint"),
    *("karma start --single-run", "tsc -p . && mocha test/watch.js", "mocha --watch-files a", "testem ci"),
    *("echo try --watch && ava", "eslint vitest", "npm test", "ava # --watch", "node -e 'unclosed", "npm", "pdm"),
]
NEVER_ENDS = [
    *("nodemon --exec mocha", "npx nodemon@3 t.js", "mocha -w", "ava --watch", "node --test --watch", "tsc -w & ava"),
    *("bun test --watch", "bun --watch run t.ts", "tsx watch t.ts", "cypress open", "playwright test --ui", "testem"),
    *("jest --watch && eslint .", "concurrently 'tsc -w' mocha", "sh -c 'mocha --watch'", "onchange src -- ava"),
    "react-scripts test --watch",
]


@pytest.mark.parametrize("script", ENDS)
def test_a_script_that_ends_is_used_as_it_is(detect, install, script):
    install("npm")
    found = detect(npm(script, dev="jest --watch"))
    assert (found.check, found.notes) == ("npm test", ())


@pytest.mark.parametrize("script", NEVER_ENDS)
def test_with_no_form_that_ends_there_is_no_check(detect, script):
    found = detect(npm(script))
    assert found.check == "" and "watches for changes" in found.notes[0]


KARMA = {"karma.conf.js": "config.set({\n  // singleRun: true\n  singleRun: false })"}
WEB = {"web/package.json": package("mocha -w")}
CASES = {
    "jest": (npm("jest --watchAll"), "npm test -- --watchAll=false"),
    "jest by its path": (npm("node --harmony node_modules/jest/bin/jest.js --watch"), "npm test -- --watch=false"),
    "yarn needs no dashes": (npm("jest --watch") | {"yarn.lock": ""}, "yarn run test --watch=false"),
    "vitest": (npm("tsc && vitest --coverage"), "CI=true npm test"),
    "vitest watch": (npm("vitest watch"), "npm test -- --run"),
    "vitest through pnpm": (npm("pnpm exec vitest") | {"pnpm-lock.yaml": ""}, "CI=true pnpm test"),
    "craco": (npm("craco test"), "CI=true npm test"),
    "angular": (npm("ng test"), "npm test -- --watch=false"),
    "karma": (npm("karma start") | KARMA, "npm test -- --single-run"),
    "another script first": (npm("jest --watch", test_ci="jest", test_unit="jest a"), "npm run test:ci"),
    "nor does that one end": (npm("ava -w", test_ci="npm test", test_once="ava"), "npm run test:once"),
    "a script that it calls": (npm("npm run -s unit", unit="jest --watch"), ""),
    "arguments that it passes on": (npm("npm run unit -- --watch", unit="jest"), "npm test -- --watch=false"),
    "a hook": (npm("ava", pretest="tsc --watch"), ""),
    "run-s": (npm("run-s lint test:*", test_a="ava -w"), ""),
    "pnpm's pattern": (npm("pnpm run /^unit/", unit_a="ava -w"), ""),
    "concurrently": (npm("concurrently npm:unit", unit="ava -w"), ""),
    "a shell script": (npm("./t.sh") | {"t.sh": "#!/bin/sh\r\nexec jest \\\r\n --watch\r\n"}, ""),
    "another directory": (npm("cd web && npm t") | WEB, ""),
    "by prefix": (npm("npm --prefix web test") | WEB, ""),
    "workspaces": (npm("npm test --workspaces") | WEB | {"bad/package.json": "{"}, ""),
    "turbo": (npm("turbo run test") | {"web/package.json": package("vitest")}, "CI=true npm test"),
    "make": (npm("vitest") | {"Makefile": "NPM ?= npm\ntest: unit\nunit:\n\t@$(NPM) test\n"}, "CI=true make test"),
    "make gives way": ({"Makefile": "test:\n\tcargo watch -x test\n", "Cargo.toml": "[package]"}, "cargo test"),
    "just": ({"justfile": "test a='-f':\n  uv run pytest {{a}}\n\ntest-ci:\n  pytest\n"}, "just test-ci"),
    "the other language stays": (npm("ava -w") | {"go.mod": ""}, "go test ./..."),
    "pdm": (
        {"pyproject.toml": '[tool.pdm.scripts]\ntest.cmd = ["ptw"]\ntest-ci = "pytest"', "pdm.lock": ""},
        ". .venv/bin/activate && pdm run test-ci",
    ),
    "hatch": ({"hatch.toml": '[envs.default.scripts]\ntest = ["w"]\nw = "ptw {args}"'}, ""),
}


@pytest.mark.parametrize(("files", "check"), CASES.values(), ids=CASES)
def test_a_form_that_ends_is_chosen_and_the_reason_given(detect, install, files, check):
    install("hatch")
    found = detect(files)
    assert found.check == check
    assert "watches for changes" in found.notes[0]


@pytest.mark.parametrize(
    "files",
    [
        npm("karma start k.js && eslint .") | {"k.js": "set({ singleRun: true })"},
        npm("npm run unit -- --run", unit="vitest"),
        npm("npm test -w api") | WEB | {"api/package.json": package("ava")},
        npm("npm run test -- more"),
    ],
)
def test_what_only_looks_like_watching_is_left_alone(detect, files):
    assert detect(files).check == "npm test"


def test_the_users_own_check_is_kept_with_a_warning(detect):
    found = detect(npm("jest --watch"), check="npm test")
    assert found.check == "npm test" and "watches for changes" in found.notes[0]
