"""A check that may never end is used as it is, with a warning."""

import json

import pytest


def npm(test):
    return {"package.json": json.dumps({"scripts": {"test": test, "dev": "jest --watch"}})}


@pytest.mark.parametrize("script", ["jest", "jest --watchAll=false", "vitest", "react-scripts test"])
def test_a_script_that_ends_in_ci_gets_no_warning(detect, install, script):
    install("npm")
    found = detect(npm(script))
    assert (found.check, found.notes) == (("npm test",), ())


CASES = {
    "a flag": (npm("jest --watchAll"), "npm test", "jest --watchAll"),
    "a program": (npm("nodemon --exec mocha"), "npm test", "nodemon --exec mocha"),
    "make": ({"Makefile": "test:\n\tmkdir -p out\n\tcargo watch -x test\n"}, "make test", "cargo watch -x test"),
    "just": ({"justfile": "test:\n  ptw\n"}, "just test", "ptw"),
    "pdm": ({"pyproject.toml": '[tool.pdm.scripts]\ntest = "ptw"', "pdm.lock": ""}, "pdm run test", "ptw"),
    "hatch": ({"hatch.toml": '[envs.default.scripts]\ntest = "ptw"'}, "hatch run default:test", "ptw"),
}


@pytest.mark.parametrize(("files", "check", "line"), CASES.values(), ids=CASES)
def test_a_script_that_may_watch_is_quoted_in_a_warning(detect, install, files, check, line):
    install("hatch")
    found = detect(files)
    assert found.check[0].endswith(check)
    assert f"it runs `{line}`" in found.notes[0] and "frontier doctor" in found.notes[0]


def test_the_users_own_check_is_kept_with_a_warning(detect):
    found = detect({}, check="jest --watch")
    assert found.check == ("jest --watch",) and "may watch for changes" in found.notes[0]
