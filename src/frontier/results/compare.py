"""The four questions about a candidate's tests. Each is answered by comparing two or three runs of them.

pytest numbers many cases of a parametrized test by their position, so adding one case renames those after it. A case
therefore counts as skipped, gone or new only if the number of its test's cases has changed that way too.
"""

import re
from collections import Counter, defaultdict

from frontier.model.results import NewTests, SuiteResult

_PARAMETRIZED = re.compile(r"([^\[]*::\w+)\[")


def find_newly_skipped(parent: SuiteResult, candidate: SuiteResult) -> list[str]:
    """Return the tests that ran on the parent, and are skipped on the candidate."""
    more_skipped = _count_cases(candidate.skipped) - _count_cases(parent.skipped)
    fewer_run = _count_cases(parent.passed, parent.failed) - _count_cases(candidate.passed, candidate.failed)
    return [
        id
        for id, times in candidate.skipped.items()
        if times > parent.skipped.get(id, 0)
        and _test_of(id) in more_skipped
        and (_test_of(id) in fewer_run or _times_run(candidate, id) < _times_run(parent, id))
    ]


def find_gone(parent: SuiteResult, candidate: SuiteResult) -> list[str]:
    """Return the tests that ran on the parent, and that the candidate's results no longer have.

    If the ids do not show which of its cases a test has lost, it is named once, as `test[…]`.
    """
    lost = _count_all_cases(parent) - _count_all_cases(candidate)
    missing: dict[str, list[str]] = defaultdict(list)
    for id in dict.fromkeys([*parent.passed, *parent.failed]):
        if candidate.count(id) < _times_run(parent, id) and _test_of(id) in lost:
            missing[_test_of(id)].append(id)
    return [id for test, ids in missing.items() for id in (ids if len(ids) <= lost[test] else [f"{test}[…]"])]


def find_broken(parent: SuiteResult, old_tests_on_candidate: SuiteResult) -> list[str]:
    """Return the tests that passed on the parent and fail on the candidate's code, and their files that do not load."""
    crossed = old_tests_on_candidate
    failing = (id for id, times in crossed.failed.items() if id in parent.passed and times > parent.failed.get(id, 0))
    return [*failing, *(file for file in crossed.load_errors if file not in parent.load_errors)]


def find_new(parent: SuiteResult, candidate: SuiteResult) -> list[str]:
    """Return the tests that pass on the candidate, and that the parent's results do not have."""
    gained = _count_all_cases(candidate) - _count_all_cases(parent)
    return [id for id, times in candidate.passed.items() if times > parent.count(id) and _test_of(id) in gained]


def classify_new(parent: SuiteResult, candidate: SuiteResult, new_tests_on_parent: SuiteResult) -> NewTests:
    """Count a candidate's new and changed tests by what they do on the parent's code."""
    crossed = new_tests_on_parent
    new = set(find_new(parent, candidate))
    # If all loaded, a test that is absent was not tried: it lies in the code itself, as Rust's often do.
    is_cut_short = bool(crossed.load_errors) or crossed.stopped_early
    return NewTests(
        total=len(new),
        failed=sum(id in crossed.failed for id in new),
        not_loaded=sum(is_cut_short and not crossed.count(id) for id in new),
        passed=sum(id not in crossed.failed and crossed.passed.get(id, 0) >= candidate.passed[id] for id in new),
        changed_failed=sum(
            id not in new and id in candidate.passed and times > candidate.failed.get(id, 0)
            for id, times in crossed.failed.items()
        ),
    )


def is_idle(new_tests: NewTests) -> bool:
    """Return whether there are new tests, all of which pass without the change, and no changed test fails there."""
    return 0 < new_tests.total == new_tests.passed and not new_tests.changed_failed


def _test_of(id: str) -> str:
    """Return an id without the parameters that pytest puts after a test's name."""
    match = _PARAMETRIZED.match(id)
    return match[1] if match else id


def _count_cases(*outcomes: dict[str, int]) -> Counter[str]:
    """Return how many cases each test has among these outcomes."""
    cases: Counter[str] = Counter()
    for outcome in outcomes:
        for id, times in outcome.items():
            cases[_test_of(id)] += times
    return cases


def _count_all_cases(result: SuiteResult) -> Counter[str]:
    return _count_cases(result.passed, result.failed, result.skipped)


def _times_run(result: SuiteResult, id: str) -> int:
    return result.passed.get(id, 0) + result.failed.get(id, 0)
