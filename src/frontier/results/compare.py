"""The four questions about a candidate's tests. Each is answered by comparing two or three runs of them."""

from collections.abc import Iterable

from frontier.model.results import NewTests, SuiteResult


def find_newly_skipped(parent: SuiteResult, candidate: SuiteResult) -> list[str]:
    """Return the tests that ran on the parent, and are skipped on the candidate."""
    return [
        id
        for id, times in candidate.skipped.items()
        if times > parent.skipped.get(id, 0) and _times_run(candidate, id) < _times_run(parent, id)
    ]


def find_gone(parent: SuiteResult, candidate: SuiteResult) -> list[str]:
    """Return the tests that ran on the parent, and that the candidate's results no longer have."""
    ran = dict.fromkeys([*parent.passed, *parent.failed])
    return [id for id in ran if candidate.count(id) < _times_run(parent, id)]


def find_broken(parent: SuiteResult, old_tests_on_candidate: SuiteResult) -> list[str]:
    """Return the tests that passed on the parent and fail on the candidate's code, and their files that do not load."""
    crossed = old_tests_on_candidate
    failing = (id for id, times in crossed.failed.items() if id in parent.passed and times > parent.failed.get(id, 0))
    return [*failing, *(file for file in crossed.load_errors if file not in parent.load_errors)]


def find_new(parent: SuiteResult, candidate: SuiteResult) -> list[str]:
    """Return the tests that pass on the candidate, and that the parent's results do not have."""
    return [id for id, times in candidate.passed.items() if times > parent.count(id)]


def classify_new(parent: SuiteResult, candidate: SuiteResult, new_tests_on_parent: SuiteResult) -> NewTests:
    """Count a candidate's new and changed tests by what they do on the parent's code."""
    crossed = new_tests_on_parent
    new = set(find_new(parent, candidate))
    # If all loaded, a test that is absent was not tried: it lies in the code itself, as Rust's often do.
    is_cut_short = bool(crossed.load_errors) or crossed.stopped_early
    return NewTests(
        total=len(new),
        failed=_count(id in crossed.failed for id in new),
        not_loaded=_count(is_cut_short and not crossed.count(id) for id in new),
        passed=_count(id not in crossed.failed and crossed.passed.get(id, 0) >= candidate.passed[id] for id in new),
        changed_failed=_count(
            id not in new and id in candidate.passed and times > candidate.failed.get(id, 0)
            for id, times in crossed.failed.items()
        ),
    )


def is_idle(new_tests: NewTests) -> bool:
    """Return whether there are new tests, all of which pass without the change, and no changed test fails there."""
    return 0 < new_tests.total == new_tests.passed and not new_tests.changed_failed


def _times_run(result: SuiteResult, id: str) -> int:
    return result.passed.get(id, 0) + result.failed.get(id, 0)


def _count(conditions: Iterable[bool]) -> int:
    return sum(conditions)
