"""Each reader, on what the real runner writes for a tiny project."""

import dataclasses
import subprocess

import pytest

from frontier.results.reading import UnreadableReport, read_results
from support.runners import need_runner  # noqa: F401


@pytest.fixture
def run(tmp_path, need_runner, monkeypatch):  # noqa: F811
    """Return what writes a project, runs a command in it, and reads the file `report` and the output."""
    monkeypatch.setenv("CI", "true")

    def run(files, command, directory="one"):
        need_runner(command.split()[0])
        root = tmp_path / directory
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        (root / "report").unlink(missing_ok=True)
        done = subprocess.run(["bash", "-c", f"exec 2>&1; {command}"], cwd=root, stdout=subprocess.PIPE, text=True)
        result = read_results(
            {file.name: file.read_bytes() for file in root.glob("report")}, root, done.stdout[-4000:], str
        )
        assert str(tmp_path) not in repr(result)
        return result

    return run


@pytest.fixture
def run_twice(run, tmp_path):
    """Like `run`, but also in a second directory, reached through a link, where the ids must be the same."""
    (tmp_path / "the sécond").mkdir()
    (tmp_path / "link").symlink_to("the sécond")

    def run_twice(files, command, changed=None):
        first, second = run(files, command), run(files | (changed or {}), command, "link")
        assert without_messages(first) == without_messages(second)
        return first

    return run_twice


def without_messages(result):
    return dataclasses.replace(result, messages=set(result.messages), load_errors=set(result.load_errors))


PYTEST = "pytest -p no:cacheprovider --junitxml=report"
PYTHON_FILES = {
    "tests/test_cart.py": """
import pytest

@pytest.fixture
def leaky():
    yield
    raise RuntimeError("leak")

def test_total(leaky):
    print("noise" * 1000)
    assert 1 + 1 == 3, "\\x1b[31mwrong total"

class TestCart:
    @pytest.mark.parametrize("value", [__file__, repr(object())])
    def test_takes(self, value): pass

@pytest.mark.xfail
def test_later(): assert False
""",
    "tests/test_broken.py": "import no_such_module",
    "tests/test_off.py": "import pytest\npytest.skip('off', allow_module_level=True)\ndef test_off(): pass",
}


@pytest.fixture(autouse=True)
def no_pytest_plugins(monkeypatch, sealed):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


def test_pytest(run, run_twice):
    result = run_twice(PYTHON_FILES, f"{PYTEST} --continue-on-collection-errors")
    assert result.passed == {
        "tests.test_cart.TestCart::test_takes[tests/test_cart.py]": 1,
        "tests.test_cart.TestCart::test_takes[<object object at 0x…>]": 1,
    }
    assert result.failed == {"tests.test_cart::test_total": 1}
    assert result.skipped == {"tests.test_cart::test_later": 1, "tests.test_off": 1}
    assert "AssertionError: wrong total" in result.messages["tests.test_cart::test_total"]
    assert list(result.load_errors) == ["tests.test_broken"]
    assert "No module named 'no_such_module'" in result.load_errors["tests.test_broken"]
    assert not result.stopped_early

    narrowed = run(PYTHON_FILES, f"{PYTEST} tests/test_cart.py")
    assert (narrowed.passed, narrowed.failed) == (result.passed, result.failed)


@pytest.mark.parametrize(
    ("body", "flags"), [("assert False", "-x"), ("raise KeyboardInterrupt", "> /dev/null")], ids=["-x", "interrupt"]
)
def test_pytest_stopping_early(run, body, flags):
    result = run({"test_a.py": f"def test_a(): {body}\ndef test_b(): pass"}, f"{PYTEST} {flags}")
    assert result.stopped_early and not result.passed


NODE = "node --test --test-reporter=junit --test-reporter-destination=report"
NODE_IMPORTS = "const {test, describe} = require('node:test');\n"


def test_node(run_twice):
    files = {
        "test/cart.test.js": NODE_IMPORTS
        + """
test('total', () => { throw Error('wrong total') });
test('later', {todo: true}, () => { throw Error('not yet') });
test('index.js', () => {});
test('parent', async t => { await t.test('child', () => { throw Error('no') }) });
describe('cart', () => describe('"empty"', () => {
  test('\\x1b[31mtwin\\x1b[0m', () => {});
  test('twin', () => {});
}));
""",
        "test/broken.test.js": "syntax error(",
        "test/exits.test.js": NODE_IMPORTS + "test('exits', () => process.exit(0));",
    }
    result = run_twice(files, NODE)

    def without_file(counts):  # which Node gives from version 24
        return {id.removeprefix("test/cart.test.js > "): count for id, count in counts.items()}

    assert without_file(result.passed) == {"index.js": 1, 'cart > "empty" > twin': 2}
    assert without_file(result.failed) == {"total": 1, "parent > child": 1}
    assert without_file(result.skipped) == {"later": 1}
    assert "wrong total" in without_file(result.messages)["total"]
    assert list(result.load_errors) == ["test/broken.test.js"]
    assert not result.stopped_early


def test_node_with_a_parent_that_fails_by_itself(run):
    test = "test('parent', async t => { await t.test('child', () => {}); throw Error('no') });"
    assert run({"a.test.js": NODE_IMPORTS + test}, NODE).stopped_early


JEST = "jest --runInBand --cacheDirectory=cache --json --outputFile=report"
VITEST = "vitest run --globals --no-file-parallelism --reporter=default"
VITEST_JSON = f"{VITEST} --reporter=json --outputFile.json=report"
VITEST_JUNIT = f"{VITEST} --reporter=junit --outputFile.junit=report"
JEST_AND_VITEST = pytest.mark.parametrize("command", [JEST, VITEST_JSON, VITEST_JUNIT], ids=["jest", "json", "junit"])


@JEST_AND_VITEST
def test_jest_and_vitest(run_twice, command):
    files = {
        "package.json": "{}",
        "cart.test.js": """
let tries = 0;
const flaky = () => expect(++tries).toBe(2);
describe('cart', () => {
  test('total', () => { throw Error('wrong total') });
  test('twin', () => {});
  test('twin', () => {});
  test.skip('off', () => {});
  test.todo('later');
});
describe('again', () => {
  if (typeof jest === 'undefined') test('flaky', {retry: 1}, flaky);
  else { jest.retryTimes(1); test('flaky', flaky) }
});
""",
        "broken.test.js": "syntax error(",
    }
    result = run_twice(files, command)
    assert result.passed == {"cart.test.js > cart > twin": 2, "cart.test.js > again > flaky": 1}
    assert result.failed == {"cart.test.js > cart > total": 1}
    assert result.skipped == {"cart.test.js > cart > off": 1, "cart.test.js > cart > later": 1}
    message = result.messages["cart.test.js > cart > total"]
    assert "wrong total" in message and "node_modules" not in message
    assert list(result.load_errors) == ["broken.test.js"]
    assert "syntax" in result.load_errors["broken.test.js"].lower()
    assert not result.stopped_early


FAILING = "test('fails', () => { throw Error('no') });\n"


@JEST_AND_VITEST
def test_a_hook_that_fails_beside_a_failed_test(run, command):
    hook = "describe('cart', () => { afterAll(() => { throw Error('leak') }); test('passes', () => {}) });"
    result = run({"package.json": "{}", "a.test.js": FAILING + hook}, command)
    assert result.stopped_early and result.failed == {"a.test.js > fails": 1}


@pytest.mark.parametrize("command", [VITEST_JSON, VITEST_JUNIT], ids=["json", "junit"])
def test_vitest_bailing(run, command):
    result = run({"a.test.js": FAILING + "test('passes', () => {});"}, f"{command} --bail 1")
    assert result.stopped_early and not result.passed and not result.skipped


def test_vitest_with_an_unhandled_rejection(run):
    assert run({"a.test.js": "test('a', () => { Promise.reject(Error('no')) });"}, VITEST_JSON).stopped_early


MOCHA = "mocha --reporter xunit --reporter-option output=report"


def test_mocha(run_twice):
    tests = "describe('cart', () => { it('total', () => { throw Error('wrong') }); it('later'); it('adds', () => {}) })"
    result = run_twice({"test/cart.js": tests}, MOCHA)
    assert result.passed == {"test/cart.js > cart > adds": 1}
    assert result.failed == {"test/cart.js > cart > total": 1}
    assert result.skipped == {"test/cart.js > cart > later": 1}
    assert not result.stopped_early and not result.load_errors


def test_mocha_with_a_failed_hook(run):
    assert run({"test/a.js": "before(() => { throw Error('no') }); it('a', () => {})"}, MOCHA).stopped_early


@pytest.mark.parametrize("flags", ["", "--parallel --jobs 2"])
def test_mocha_with_a_file_that_does_not_load(run, flags):
    result = run({"test/broken.js": "syntax error("}, f"{MOCHA} {flags}")
    assert list(result.load_errors) == ["test/broken.js"] and not result.failed


GO = "go test -vet=off -json ./... > report"


def go_project(**packages):
    files = {f"{name}/a_test.go": f'package {name}\nimport "testing"\n{text}' for name, text in packages.items()}
    return {"go.mod": "module shop\ngo 1.21\n", **files}


def test_go(run_twice):
    cart = """import "os"
func TestCart(t *testing.T) {
    directory, _ := os.Getwd()
    t.Run("in " + directory, func(t *testing.T) {})
    t.Run("total", func(t *testing.T) { t.Error("wrong total") })
    t.Run("later", func(t *testing.T) { t.Skip() })
}"""
    files = go_project(cart=cart, broken="func TestA(t *testing.T) { missing() }") | {"bare/a.go": "package bare"}
    result = run_twice(files, f"{GO} 2>&1")
    assert result.passed == {"shop/cart::TestCart/in_cart": 1}
    assert result.failed == {"shop/cart::TestCart": 1, "shop/cart::TestCart/total": 1}
    assert result.skipped == {"shop/cart::TestCart/later": 1}
    assert result.messages["shop/cart::TestCart/total"] == "a_test.go:7: wrong total"
    assert list(result.load_errors) == ["shop/broken"]
    assert "undefined: missing" in result.load_errors["shop/broken"]
    assert not result.stopped_early


@pytest.mark.parametrize(
    ("body", "flags", "said"),
    [('panic("lost")', "", "panic: lost"), ("select {}", "-timeout 200ms", "panic: test timed out")],
    ids=["panic", "time-out"],
)
def test_go_stopping_early(run, body, flags, said):
    files = go_project(cart=f"func TestA(t *testing.T) {{ {body} }}\nfunc TestB(t *testing.T) {{}}")
    result = run(files, f"{GO} {flags}")
    assert result.stopped_early and result.failed == {"shop/cart::TestA": 1}
    assert result.messages["shop/cart::TestA"].startswith(said)


MANIFEST = {"Cargo.toml": '[package]\nname = "my-shop"\nversion = "0.1.0"\nedition = "2021"\n'}
LIBRARY = """
/// ```compile_fail
/// missing
/// ```
pub fn total() {}

#[test] fn fails() { println!("test fake ... ok\\nerror: could not compile `x`"); panic!("wrong total") }
#[test] #[ignore = "slow"] fn later() {}
#[test] #[should_panic] fn panics() { panic!() }
#[test] fn prints() { std::process::Command::new("echo").arg("noise").status().unwrap(); }
"""


def test_cargo(run, run_twice):
    files = MANIFEST | {"src/lib.rs": LIBRARY, "tests/cart.rs": "#[test] fn adds() {}"}
    command = "cargo test --color always --no-fail-fast -- --test-threads 1 --color always > report 2>&1"
    result = run_twice(files, command, changed={"src/lib.rs": "\n\n" + LIBRARY})
    assert result.passed == {
        "src/lib.rs > my_shop::panics": 1,
        "src/lib.rs > my_shop::prints": 1,
        "tests/cart.rs > cart::adds": 1,
        "my_shop doc-tests > src/lib.rs - total": 1,
    }
    assert result.failed == {"src/lib.rs > my_shop::fails": 1}
    assert result.skipped == {"src/lib.rs > my_shop::later": 1}
    message = result.messages["src/lib.rs > my_shop::fails"]
    assert message.startswith("panicked at src/lib.rs") and message.endswith("wrong total")
    assert not result.stopped_early and not result.load_errors

    stopped = run({}, "cargo test > report 2>&1")
    assert stopped.stopped_early and stopped.failed == result.failed
    assert run({}, "cargo test --test cart > report 2>&1").passed == {"tests/cart.rs > cart::adds": 1}
    with pytest.raises(UnreadableReport, match="without `--quiet`"):
        run({}, "cargo test --quiet --test cart > report 2>&1")


def test_cargo_with_a_program_that_exits(run):
    files = MANIFEST | {"src/lib.rs": "#[test] fn exits() { std::process::exit(0) }"}
    result = run(files, "cargo test --lib > report 2>&1")
    assert result.stopped_early and result.is_empty


def test_cargo_with_a_compile_error(run):
    result = run(MANIFEST | {"src/lib.rs": "#[test] fn a() { missing() }"}, "cargo test --lib > report 2>&1")
    assert list(result.load_errors) == ["my-shop (lib test)"] and not result.failed
    assert "cannot find function `missing`" in result.load_errors["my-shop (lib test)"]
