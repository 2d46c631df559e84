"""A tiny project for each test runner. Each has a function `add(a, b)` that returns `a + b`, and two tests of it.

They declare no dependencies, so nothing is installed: `need_runner` puts the runner on PATH. For pytest, pass
`--setup ""` to `init`, which would otherwise make an environment.
"""

import json
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class SampleProject:
    runner: str  # as `need_runner` names it
    source_file: str
    test_file: str
    files: dict[str, str]

    def write(self, root: Path) -> None:
        for name, text in self.files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)


_PYTHON_TESTS = """\
from calc import add


def test_adds_small_numbers():
    assert add(1, 2) == 3


def test_adds_negative_numbers():
    assert add(-1, -2) == -3
"""
_JAVASCRIPT_SOURCE = """\
function add(a, b) {
  return a + b;
}
"""
_JAVASCRIPT_TESTS = """
it("adds small numbers", () => {
  assert.strictEqual(add(1, 2), 3);
});

it("adds negative numbers", () => {
  assert.strictEqual(add(-1, -2), -3);
});
"""
_GO_TESTS = """\
package calc

import "testing"

func TestAddsSmallNumbers(t *testing.T) {
	if add(1, 2) != 3 {
		t.Fatal("wrong sum")
	}
}

func TestAddsNegativeNumbers(t *testing.T) {
	if add(-1, -2) != -3 {
		t.Fatal("wrong sum")
	}
}
"""
_RUST_TESTS = """\
use calc::add;

#[test]
fn adds_small_numbers() {
    assert_eq!(add(1, 2), 3);
}

#[test]
fn adds_negative_numbers() {
    assert_eq!(add(-1, -2), -3);
}
"""


def _sample(runner, source, test, others):
    """Return a project. `source` and `test` are each a file's name and its text."""
    return SampleProject(runner, source[0], test[0], dict([source, test]) | others)


def _javascript(runner, script, preamble="", is_module=False):
    package = {"name": "calc", "type": "module" if is_module else "commonjs", "scripts": {"test": script}}
    if is_module:
        source = f"export {_JAVASCRIPT_SOURCE}"
        imports = 'import assert from "node:assert";\nimport { add } from "../calc.js";\n'
    else:
        source = f"{_JAVASCRIPT_SOURCE}\nmodule.exports = {{ add }};\n"
        imports = 'const assert = require("node:assert");\nconst { add } = require("../calc.js");\n'
    return _sample(
        runner,
        ("calc.js", source),
        ("test/calc.test.js", preamble + imports + _JAVASCRIPT_TESTS),
        {"package.json": json.dumps(package, indent=2) + "\n", ".gitignore": "node_modules/\n"},
    )


SAMPLE_PROJECTS = {
    sample.runner: sample
    for sample in (
        _sample(
            "pytest",
            ("calc.py", "def add(a, b):\n    return a + b\n"),
            ("tests/test_calc.py", _PYTHON_TESTS),
            {".gitignore": "__pycache__/\n"},
        ),
        _javascript("node", "node --test", 'const { it } = require("node:test");\n'),
        _javascript("jest", "jest"),
        _javascript("vitest", "vitest", 'import { it } from "vitest";\n', is_module=True),
        _javascript("mocha", "mocha"),
        _sample(
            "go",
            ("calc.go", "package calc\n\nfunc add(a, b int) int {\n\treturn a + b\n}\n"),
            ("calc_test.go", _GO_TESTS),
            {"go.mod": "module example.com/calc\n\ngo 1.21\n"},
        ),
        _sample(
            "cargo",
            ("src/lib.rs", "pub fn add(a: i32, b: i32) -> i32 {\n    a + b\n}\n"),
            ("tests/calc.rs", _RUST_TESTS),
            {
                "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
                ".gitignore": "target/\nCargo.lock\n",
            },
        ),
    )
}
