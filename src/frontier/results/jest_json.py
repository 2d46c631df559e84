"""The JSON of jest and of vitest, which have one shape and differ in what a few values mean."""

import re
from typing import Literal, TextIO

import msgspec

from frontier.results.faults import ReportFault
from frontier.results.tally import Outcome, Tally
from frontier.text import one_line

# JavaScript writes half of a surrogate pair as an escape, which is not valid JSON. The group matches what is valid.
_SURROGATE = re.compile(r"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)


class _Test(msgspec.Struct, rename="camel", gc=False):
    title: str
    status: Literal["passed", "failed", "pending", "skipped", "todo", "disabled", "focused"]
    ancestor_titles: tuple[str, ...] = ()
    failure_messages: tuple[str, ...] | None = None
    failing: bool = False  # jest expects it to fail


class _File(msgspec.Struct, rename="camel"):
    name: str
    assertion_results: list[_Test]
    status: str = ""
    message: str | None = None


class _Report(msgspec.Struct, rename="camel"):
    test_results: list[_File]
    success: bool = True
    was_interrupted: bool = False
    num_total_test_suites: int = 0
    num_failed_test_suites: int = 0  # jest counts files, and vitest counts each `describe` too
    num_runtime_error_test_suites: int | None = None  # only jest has it

    @property
    def is_from_jest(self) -> bool:
        return self.num_runtime_error_test_suites is not None


def read(report: TextIO, tally: Tally) -> None:
    """Add the tests of a report from jest or vitest."""
    decoded = _decode(report.read())
    for file in decoded.test_results:
        name = tally.cleaner.clean_id(file.name)
        if _has_not_loaded(file):
            tally.add_load_error(name, _load_message(file.message or ""))
        for test in file.assertion_results:
            if test.status == "pending" and not decoded.is_from_jest:  # to jest, that means skipped
                tally.stopped_early = True
            else:
                id = " > ".join([name, *filter(None, test.ancestor_titles), test.title])
                tally.add_test(id, _outcome(test), "\n".join(test.failure_messages or ()))
    if _has_left_files_out(decoded) or _has_failed_outside_tests(decoded):
        tally.stopped_early = True


def _decode(text: str) -> _Report:
    if "\\ud" in text:
        text = _SURROGATE.sub(lambda match: match[1] or "\ufffd", text)
    try:
        return msgspec.json.decode(text, type=_Report)
    except msgspec.ValidationError as error:
        raise ReportFault(
            f"is JSON, but not that of jest or vitest ({one_line(str(error))})",
            "Have the runner write JUnit XML, and have `results` match nothing else.",
        ) from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise ReportFault(f"is cut short or is not well-formed JSON ({error})") from None


def _outcome(test: _Test) -> Outcome:
    if test.status == "failed":
        return Outcome.FAILED
    if test.status == "passed" and not test.failing:
        return Outcome.PASSED
    return Outcome.SKIPPED


def _has_not_loaded(file: _File) -> bool:
    return file.status == "failed" and not file.assertion_results


def _load_message(message: str) -> str:
    """Return why a file did not load, without the page of general advice that jest puts before a syntax error."""
    return message.rpartition("    Details:\n")[2].replace("● Test suite failed to run", "")


def _has_left_files_out(report: _Report) -> bool:
    if report.is_from_jest:
        return report.was_interrupted or len(report.test_results) < report.num_total_test_suites
    # After `bail`, vitest gives a file that it did not start as passed, with no tests.
    return not report.success and any(
        file.status == "passed" and not file.assertion_results for file in report.test_results
    )


def _has_failed_outside_tests(report: _Report) -> bool:
    """Return whether more has failed than the failed tests and the files that did not load account for."""
    not_loaded = sum(map(_has_not_loaded, report.test_results))
    failed_suites = not_loaded
    for file in report.test_results:
        paths = {test.ancestor_titles for test in file.assertion_results if test.status == "failed"}
        failed_suites += len({path[:n] for path in paths for n in range(len(path) + 1)})
        if file.message and file.assertion_results and not report.is_from_jest:  # jest repeats its tests' messages
            return True
    if report.num_failed_test_suites > failed_suites or (report.num_runtime_error_test_suites or 0) > not_loaded:
        return True
    return bool(report.test_results) and not report.success and not failed_suites
