import pytest

from frontier.model.results import SuiteResult
from frontier.results.known_failures import find_unexcused, still_failing, why_not_excusable
from frontier.results.store import ResultStore

FAILED = SuiteResult(passed={"a": 1}, failed={"f": 1})


def test_no_more_tests_of_an_id_may_fail_than_did():
    result = SuiteResult(failed={"known": 1, "twins": 2, "other": 1})
    assert find_unexcused(result, {"known": 1, "twins": 1}) == ["twins", "other"]


def test_a_failure_that_is_mended_skipped_or_gone_is_no_longer_known():
    result = SuiteResult(passed={"mended": 1}, failed={"still": 1}, skipped={"skipped": 1})
    assert still_failing({"mended": 1, "still": 2, "skipped": 1, "gone": 1}, result) == {"still": 1}


def test_results_that_are_incomplete_mend_nothing():
    store = ResultStore()
    store.start_with({"f": 1})
    store.put("cut short", SuiteResult(passed={"a": 1}, stopped_early=True))
    store.accept("cut short")
    assert store.known_now == {"f": 1}


@pytest.mark.parametrize(
    "script",
    [
        "pytest -k 'a && b; c'",
        "cd api && pytest",
        ". .venv/bin/activate\npytest \\\n  -q\n",
        'PATH=$PWD/.venv/bin:$PATH PYTEST_ADDOPTS="-q" make test',
        "cargo test --no-fail-fast 2>&1 | tee cargo.txt",
        "pytest &> log",
    ],
)
def test_one_pipeline_can_be_excused(script):
    assert why_not_excusable(script, 1, FAILED) == ""


@pytest.mark.parametrize("script", ["pytest && mypy", "pytest; mypy", "pytest\nmypy", "(pytest)&&mypy", "pytest 'x"])
def test_a_command_with_a_part_that_may_not_have_run_is_not_excused(script):
    assert why_not_excusable(script, 1, FAILED)


@pytest.mark.parametrize(
    ("code", "result"),
    [
        (1, SuiteResult(passed={"a": 1})),
        (1, SuiteResult(failed={"f": 1}, load_errors={"cart.py": ""})),
        (1, SuiteResult(failed={"f": 1}, stopped_early=True)),
        (137, FAILED),
        (-9, FAILED),
    ],
)
def test_nothing_is_excused_unless_every_test_ran(code, result):
    assert why_not_excusable("pytest", code, result)
