"""JUnit XML. Each runner puts things that are not tests into `testcase` elements, and each in its own way."""

import re
from typing import TextIO

from frontier.results import junit_xml
from frontier.results.junit_xml import Case, Document
from frontier.results.tally import Outcome, Tally

_PYTEST_COLOUR = re.compile(r"#x1B\[[0-9;]*m")
_SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")
_NODE_TEST_FILE = re.compile(r"(^|/)tests?[/.-]|[._-](test|spec)\.")
_MOCHA_HOOK = re.compile(r'"(before|after) (all|each)" hook')
# The names that Surefire and Gradle give to the failure of a whole class.
_CLASS_FAILURES = ("", "initializationError", "classMethod", "executionError", "failed to execute tests")
_UNITTEST_FIXTURE = re.compile(r"(setUp|tearDown)(Class|Module)\b")


def read(report: TextIO, tally: Tally) -> None:
    """Add the tests of a JUnit XML report."""
    document = junit_xml.parse(report.read(), tally.cleaner)
    if document.name == "pytest tests" or document.suite_names == {"pytest"}:
        _read_pytest(document, tally)
    elif "tests" in document.node_counts:
        _read_node(document, tally)
    elif document.name == "vitest tests":
        _read_vitest(document, tally)
    elif document.name == "Mocha Tests":
        _read_mocha(document, tally)
    else:
        _read_plain(document, tally)
    has_failed_case = any(case.is_failed for case in document.cases)
    if document.has_failure_outside_cases or (document.declares_failures and not has_failed_case):
        tally.stopped_early = True


def _read_pytest(document: Document, tally: Tally) -> None:
    """Add pytest's tests. Their ids are unique, so a second entry is a teardown or another try of the same test."""
    tests: dict[str, Case] = {}
    for case in document.cases:
        id = _join("::", case.classname, case.name)
        if not case.name or id == "pytest::internal":  # the test in which pytest was interrupted, or its own crash
            tally.stopped_early = True
        elif case.headline == "collection failure":
            tally.add_load_error(id, _pytest_message(case))
        elif id not in tests or case.outcome > tests[id].outcome:
            tests[id] = case
    for id, case in tests.items():
        tally.add_test(id, case.outcome, _pytest_message(case))


def _pytest_message(case: Case) -> str:
    """Return the end of a traceback: the line that failed, and the lines that pytest marks with an E."""
    if not case.is_failed:
        return ""
    lines = case.detail.split("\n")
    marked = [n for n, line in enumerate(lines) if line.startswith("E ")]
    if not marked:
        return _PYTEST_COLOUR.sub("", case.message)
    start = marked[-1]
    while start > 0 and lines[start - 1].startswith(("E ", ">")):
        start -= 1
    return _PYTEST_COLOUR.sub("", "\n".join(lines[max(start - 2, 0) :]))


def _read_node(document: Document, tally: Tally) -> None:
    """Add the tests of node:test. A file stands as one case if it has failed, or has reported no test."""
    failed_cases = 0
    failed_suites: set[tuple[str, ...]] = set()
    for case in document.cases:
        outcome = Outcome.SKIPPED if case.is_skipped else case.outcome  # a test that is to do may also fail
        if outcome is Outcome.FAILED:
            failed_cases += 1
            failed_suites.update(case.suites[: n + 1] for n in range(len(case.suites)))
        if not _is_node_file(case, tally):
            id = _join(" > ", case.file, *case.suites, case.name).replace("&quot;", '"')  # Node escapes it twice
            tally.add_test(id, outcome, case.message)
        elif outcome is Outcome.FAILED:
            tally.add_load_error(case.file or case.name, case.message)
    # A test with subtests is written as a suite, whose own failure shows only in the counts.
    counted = document.node_counts.get("fail", 0) + document.node_counts.get("cancelled", 0)
    if counted > failed_cases + len(failed_suites):
        tally.stopped_early = True


def _is_node_file(case: Case, tally: Tally) -> bool:
    """Return whether a case is a file. Node 20 names one by its absolute path, and later versions by a relative one."""
    if case.suites or not _SCRIPT.search(case.name):
        return False
    if case.file:
        return f"/{case.file}".endswith(f"/{case.name.lstrip('./')}")
    if tally.cleaner.is_in_worktree(case.name) or "exitCode:" in case.detail:
        return True
    return not case.is_failed and " " not in case.name and bool(_NODE_TEST_FILE.search(case.name))


def _read_vitest(document: Document, tally: Tally) -> None:
    """Add vitest's tests. A file or a suite that has failed by itself stands as one more case."""
    has_failure = any(case.is_failed for case in document.cases)
    suites = {(case.classname, case.name.rpartition(" > ")[0]) for case in document.cases}
    for case in document.cases:
        is_failed_suite = case.is_failed and (case.classname, case.name) in suites
        is_left_out_by_bail = has_failure and case.outcome is Outcome.PASSED and case.time == "0"
        if case.is_failed and case.name == case.classname:
            tally.add_load_error(case.name, case.message)
        elif is_failed_suite or is_left_out_by_bail:
            tally.stopped_early = True
        else:
            tally.add_test(_join(" > ", case.classname, case.name), case.outcome, case.message)
    if has_failure and document.suite_names - {name for case in document.cases for name in case.suites}:
        tally.stopped_early = True  # `bail` has left a whole file out


def _read_mocha(document: Document, tally: Tally) -> None:
    """Add mocha's tests. A hook that fails stands as a failed case, and the rest of its suite is left out."""
    for case in document.cases:
        if case.is_failed and case.name == "Uncaught error outside test suite":
            tally.add_load_error(case.file or "mocha", case.message)
            continue
        if case.is_failed and _MOCHA_HOOK.match(case.name):
            tally.stopped_early = True
        tally.add_test(_join(" > ", case.file, case.classname, case.name), case.outcome, case.message)


def _read_plain(document: Document, tally: Tally) -> None:
    """Add the tests of any other runner, such as Maven's Surefire, Gradle or unittest."""
    for case in document.cases:
        owner = case.classname or _join("::", *case.suites)
        if case.is_failed and case.classname.endswith("._FailedTest"):
            tally.add_load_error(case.name, case.message)
        elif case.is_failed and case.name in _CLASS_FAILURES:
            tally.add_load_error(owner, case.message)
        elif case.is_failed and case.headline == "collection failure":  # an older pytest, with a suite name of its own
            tally.add_load_error(_join("::", case.classname, case.name), _pytest_message(case))
        else:
            if case.is_failed and _UNITTEST_FIXTURE.match(case.name):
                tally.stopped_early = True
            id = _join("::", case.file, "" if owner == case.name else owner, case.name)
            tally.add_test(id, case.outcome, case.message)


def _join(separator: str, *parts: str) -> str:
    return separator.join(filter(None, parts))
