"""The words for what the tests did, which every renderer shares."""

from collections.abc import Sequence

from frontier.model.results import NewTests, SuiteFindingKind
from frontier.report.view import FailuresView, FlakeView, KnownFailuresView, RunView, SuiteFindingView, TicketView
from frontier.text import one_line

FEW_TESTS = 5  # how many tests are named where a report must stay short
MAX_MESSAGE_LENGTH = 300  # characters; the log has the rest
FEW_FINDINGS = 10  # with more, each is told more briefly
FINDINGS_TITLE = "Changes to the tests"

# Each kind of finding, as it is said of one test and of several.
_FINDING_SENTENCES = {
    SuiteFindingKind.SKIPPED: ("1 test that ran before is now skipped", "{} tests that ran before are now skipped"),
    SuiteFindingKind.GONE: ("1 test that ran before is gone", "{} tests that ran before are gone"),
    SuiteFindingKind.BROKEN: (
        "1 test, as it was before, fails or does not load on the new code",
        "{} tests, as they were before, fail or do not load on the new code",
    ),
    SuiteFindingKind.IDLE: (
        "Its only new test passes without the change too",
        "Its {} new tests pass without the change too",
    ),
}


def describe_new_tests(new: NewTests) -> str:
    """Return how many tests a ticket has added, and what they and its other tests do without its change."""
    sentence = _describe_added_tests(new)
    if new.changed_failed:
        counted = _count(new.changed_failed, "existing test fails", "existing tests fail")
        return f"{sentence} {counted} without the change."
    return sentence


def count_not_tried(new: NewTests) -> int:
    """Return how many new tests were not run without the change."""
    return new.total - new.failed - new.not_loaded - new.passed


def _describe_added_tests(new: NewTests) -> str:
    if not new.total:
        return "No new tests."
    counted = _count(new.total, "new test", "new tests")
    not_tried = count_not_tried(new)
    outcomes = [  # how many tests, and what is said of one and of several
        (new.failed, "fails", "fail"),
        (new.not_loaded, "cannot load", "cannot load"),
        (new.passed, "passes anyway", "pass anyway"),
        (not_tried, "was not tried", "were not tried"),
    ]
    if not_tried == new.total:
        return f"{counted}, not tried without the change."
    for number, one, several in outcomes:
        if number == new.total:
            shared = f"it {one}" if number == 1 else f"they {several}"
            return f"{counted}: without the change, {shared}."
    *first, last = (_count(number, one, several) for number, one, several in outcomes if number)
    return f"{counted}: without the change, {', '.join(first)} and {last}."


def landed_findings(run: RunView) -> list[tuple[TicketView, SuiteFindingView]]:
    """Return every finding about the tests that has landed, each after its ticket."""
    return [(ticket, finding) for ticket in (*run.earlier, *run.tickets) for finding in ticket.test_findings]


def choose_tests_per_finding(findings: int) -> int:
    """Return how many tests to name for each finding, in a report that has this many and must stay short."""
    return FEW_TESTS if findings <= FEW_FINDINGS else 1


def describe_finding(finding: SuiteFindingView) -> str:
    """Return what a ticket has done to some tests, without their names and without a full stop."""
    one, several = _FINDING_SENTENCES[finding.kind]
    return one if finding.total == 1 else several.format(f"{finding.total:,}")


def describe_finding_with_tests(finding: SuiteFindingView, limit: int = FEW_TESTS) -> str:
    """Return what a ticket has done to some tests, with the names of the first `limit`."""
    return f"{describe_finding(finding)}: {join_names(finding.tests[:limit], finding.total)}"


def describe_ruling(finding: SuiteFindingView) -> str:
    """Return the judge's evidence for letting a finding through, or say that no judge ruled."""
    if finding.evidence is None:
        return "No judge ruled on this."
    return f"The judge let it through: {finding.evidence}"


def describe_known_failures(known: KnownFailuresView) -> str:
    """Return how many failing tests were excused at the start, and how many of them are left."""
    at_start = f"{_count(known.at_start, 'known failure was', 'known failures were')} excused at the start"
    if known.remaining is None:
        return f"{at_start}."
    left = _count(known.remaining, "still fails", "still fail") if known.remaining else "none fails"
    return f"{at_start}; {left} after the last landing."


def name_failures(failures: FailuresView, limit: int) -> str:
    """Return the ids of the first `limit` failures on one line, and count the others."""
    return join_names([one_line(test.id, 120) for test in failures.tests[:limit]], failures.total)


def list_failures(failures: FailuresView, limit: int | None = None) -> list[tuple[str, str]]:
    """Return the id and the message of the first `limit` failures, and then an entry that counts the others."""
    entries = [(test.id, one_line(test.message, MAX_MESSAGE_LENGTH)) for test in failures.tests[:limit]]
    if failures.total > len(entries):
        entries.append((f"and {failures.total - len(entries):,} more", ""))
    return entries


def failure_lines(failures: FailuresView, limit: int | None = None) -> list[str]:
    """Return the entries of `list_failures`, each as one line."""
    return [one_line(f"{id}: {message}" if message else id, 600) for id, message in list_failures(failures, limit)]


def describe_flake_in_full(flake: FlakeView) -> str:
    """Return a flake's notice, followed by a line for each test that failed."""
    return "\n".join([flake.text, *failure_lines(flake.failures, FEW_TESTS)])


def list_names(ids: Sequence[str], total: int) -> list[str]:
    """Return some of `total` ids, and then an entry that counts those that are left out."""
    return [*ids, f"and {total - len(ids):,} more"] if total > len(ids) else list(ids)


def join_names(ids: Sequence[str], total: int) -> str:
    """Return the entries of `list_names` with semicolons between them, since an id may have commas."""
    return "; ".join(list_names(ids, total))


def _count(number: int, one: str, several: str) -> str:
    return f"1 {one}" if number == 1 else f"{number:,} {several}"
