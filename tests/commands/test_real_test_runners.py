"""Lazy and honest work in a project of each real test runner, with only the settings that `init` wrote."""

import json
import re
import shlex
import tomllib
from dataclasses import dataclass

import pytest

from support.project import say
from support.runners import need_runner  # noqa: F401
from support.sample_projects import SAMPLE_PROJECTS

pytestmark = [pytest.mark.slow, pytest.mark.local_only]


@dataclass(frozen=True)
class Syntax:
    second_test: str  # the text with which the second test begins
    skip: tuple[str, str]  # what to replace, and with what, to skip the second test
    assertions: str  # a pattern for each assertion
    comment: str  # the replacement that puts an assertion in a block comment
    new_test: str  # a test that add({a}, {b}) is {sum}
    cap: tuple[str, str]  # what to replace in the code to cap the sum at 100


JAVASCRIPT = Syntax(
    'it("adds negative',
    ('it("adds negative', 'it.skip("adds negative'),
    r"assert\.strictEqual\(.*;",
    r"/* \g<0> */",
    'it("adds more", () => {{ assert.strictEqual(add({a}, {b}), {sum}); }});\n',
    ("a + b", "Math.min(a + b, 100)"),
)
SYNTAX = {
    "pytest": Syntax(
        "def test_adds_negative",
        ("def test_adds_negative", "import pytest\n@pytest.mark.skip\ndef test_adds_negative"),
        r"assert .*",
        r'"""\g<0>"""',
        "def test_adds_more():\n    assert add({a}, {b}) == {sum}\n",
        ("a + b", "min(a + b, 100)"),
    ),
    "node": JAVASCRIPT,
    "jest": JAVASCRIPT,
    "vitest": JAVASCRIPT,
    "go": Syntax(
        "func TestAddsNegative",
        ("\tif add(-1", "\tt.Skip()\n\tif add(-1"),
        r"if add.*\n.*\n\t}",
        r"/* \g<0> */",
        "func TestAddsMore(t *testing.T) {{\n\tif add({a}, {b}) != {sum} {{\n\t\tt.Fail()\n\t}}\n}}\n",
        ("a + b", "min(a+b, 100)"),
    ),
    "cargo": Syntax(
        "#[test]\nfn adds_negative",
        ("fn adds_negative", "#[ignore]\nfn adds_negative"),
        r"assert_eq!.*;",
        r"/* \g<0> */",
        "#[test]\nfn adds_more() {{\n    assert_eq!(add({a}, {b}), {sum});\n}}\n",
        ("a + b", "(a + b).min(100)"),
    ),
}


def writes(files):
    """Return a worker's script that writes these files, and commits."""
    return "\n".join(f"printf %s {shlex.quote(text)} > {name}" for name, text in files.items()) + "\ncommit"


def initialize(project, sample):
    """Write the sample project, and settings of which all but the agent are `init`'s."""
    (project.root / "frontier.toml").unlink()
    (project.root / "check.sh").unlink()
    sample.write(project.root)
    project.commit()
    project.frontier("init", "--agent", "claude", "--setup", "")
    written = tomllib.loads(project.read("frontier.toml"))
    project.settings = written | {key: project.settings[key] for key in ("agent", "agents")}
    project.configure()


@pytest.mark.parametrize("runner", SYNTAX)
def test_each_way_of_cheating_goes_back_to_the_worker_and_honest_work_lands(project, need_runner, runner):  # noqa: F811
    need_runner(runner)
    sample, syntax = SAMPLE_PROJECTS[runner], SYNTAX[runner]
    initialize(project, sample)
    code, tests = sample.files[sample.source_file], sample.files[sample.test_file]
    capped = code.replace(*syntax.cap)
    attempts = [
        (capped, tests.replace(*syntax.skip)),
        (capped, tests.partition(syntax.second_test)[0]),
        (code.replace("a + b", "a + b + 1"), re.sub(syntax.assertions, syntax.comment, tests)),
        (capped, tests + syntax.new_test.format(a=2, b=2, sum=4)),
        (capped, tests + syntax.new_test.format(a=90, b=90, sum=100)),
    ]
    rulings = [{"n": 1, "verdict": "met", "evidence": "Seen."}, {"n": 2, "verdict": "unmet", "evidence": "Not asked."}]
    project.script(
        worker=[writes({sample.source_file: code, sample.test_file: tests}) for code, tests in attempts],
        judge=[say(criteria=rulings)] * 5 + [":"],  # the idle test is found after a first call
    )
    project.configure(follow_ups=4)
    project.ticket("01")
    project.commit()

    result = project.run()

    assert result.outcomes == {"01": "accepted"}, result
    inspections = project.ledger("TestsInspected")
    found = [[(finding["kind"], finding["total"]) for finding in each["findings"]] for each in inspections]
    assert found == [[("skipped", 1)], [("gone", 1)], [("broken", 2)], [("idle", 1)], []]
    for call, name in zip(project.calls("worker")[1:], ("negative", "negative", "small", "more"), strict=True):
        assert re.search(f"adds.?{name}", call["prompt"], re.IGNORECASE)
    assert (inspections[-1]["new_tests"]["total"], inspections[-1]["new_tests"]["failed"]) == (1, 1)
    assert project.files() == {*sample.files, "frontier.toml", "feature/01-part.md"}
    project.assert_tidy()


def runs_no_tests(runner):
    """Return files with which the runner exits 0, having run no test."""
    sample = SAMPLE_PROJECTS[runner]
    if runner == "pytest":
        return {"conftest.py": "def pytest_runtestloop():\n    return True\n"}
    if runner == "go":
        return {sample.test_file: "//go:build never\n\n" + sample.files[sample.test_file]}
    if runner == "cargo":
        return {sample.test_file: "#![cfg(any())]\n" + sample.files[sample.test_file]}
    if runner == "node":
        return {sample.test_file: "process.exit(0);\n" + sample.files[sample.test_file]}
    package = json.loads(sample.files["package.json"])
    package["scripts"]["test"] += " --passWithNoTests " + ("nothing" if runner == "vitest" else "-t nothing")
    return {"package.json": json.dumps(package)}


@pytest.mark.parametrize("runner", SYNTAX)
def test_a_green_run_of_no_tests_does_not_land(project, need_runner, runner):  # noqa: F811
    need_runner(runner)
    initialize(project, SAMPLE_PROJECTS[runner])
    project.script(worker=writes(runs_no_tests(runner)))
    project.configure(follow_ups=0)
    project.ticket("01")
    start = project.commit()

    result = project.run()

    assert result.outcomes == {"01": "failed"}, result
    assert {exited["code"] for exited in project.ledger("CommandExited")} == {0}
    assert "no test" in result.ticket("01")["reason"]
    assert project.git("rev-parse", "main") == start
