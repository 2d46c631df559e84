"""What a check's tests did, and what comparing that with another run of them has shown."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from msgspec import Struct


@dataclass(frozen=True)
class SuiteResult:
    """What each test did in one run. Tests may share an id, so each outcome is counted by id."""

    passed: dict[str, int] = field(default_factory=dict)
    failed: dict[str, int] = field(default_factory=dict)
    skipped: dict[str, int] = field(default_factory=dict)  # also tests that are expected to fail, or are to do
    messages: dict[str, str] = field(default_factory=dict)  # by the id of a failed test
    load_errors: dict[str, str] = field(default_factory=dict)  # each file or package that did not load, and why
    stopped_early: bool = False  # the runner has said that it did not get to every test

    @property
    def is_empty(self) -> bool:
        return not (self.passed or self.failed or self.skipped or self.load_errors)

    def count(self, id: str) -> int:
        """Return how many tests have this id, whatever they did."""
        return self.passed.get(id, 0) + self.failed.get(id, 0) + self.skipped.get(id, 0)

    @staticmethod
    def combine(results: Iterable["SuiteResult"]) -> "SuiteResult":
        """Return one result for the tests of several reports or commands."""
        parts = list(results)
        if len(parts) == 1:
            return parts[0]
        passed: Counter[str] = Counter()
        failed: Counter[str] = Counter()
        skipped: Counter[str] = Counter()
        messages, load_errors = {}, {}
        for part in parts:
            passed.update(part.passed)
            failed.update(part.failed)
            skipped.update(part.skipped)
            messages.update(part.messages)
            load_errors.update(part.load_errors)
        stopped_early = any(part.stopped_early for part in parts)
        return SuiteResult(dict(passed), dict(failed), dict(skipped), messages, load_errors, stopped_early)


class FailedTest(Struct, frozen=True):
    """A test that failed, or a file that did not load, with the start of its message."""

    id: str
    message: str = ""


class SuiteSummary(Struct, frozen=True):
    """What the ledger keeps of one command's results."""

    passed: int
    failed: int
    skipped: int
    failures: tuple[FailedTest, ...] = ()  # the first few that are not excused
    total_failures: int = 0
    excused: int = 0  # how many of the failed tests are known failures, if the command counts as green for that


class SuiteFindingKind(StrEnum):
    """What a candidate has done to the tests that its ticket must account for."""

    SKIPPED = "skipped"  # tests that passed on the parent are now skipped
    GONE = "gone"  # tests that ran on the parent are no longer reported
    BROKEN = "broken"  # tests, as the parent has them, fail or do not load on the candidate's code
    IDLE = "idle"  # every new test passes without the change too


class SuiteFinding(Struct, frozen=True):
    """One thing that a candidate has done to the tests. The judge rules on it as on one more criterion."""

    kind: SuiteFindingKind
    tests: tuple[str, ...]  # the first few
    total: int


class NewTests(Struct, frozen=True):
    """A candidate's new tests, by what they do on its parent's code. Those that were not tried are in no part."""

    total: int = 0
    failed: int = 0
    not_loaded: int = 0
    passed: int = 0
    changed_failed: int = 0  # tests that are not new, and that fail on the parent's code as they are now written
