"""The count that a reader keeps while it goes through a report."""

from enum import IntEnum

from frontier.model.results import SuiteResult
from frontier.results.cleaning import Cleaner


class Outcome(IntEnum):
    """What one test did. Where a test has several entries, the greatest counts."""

    PASSED = 0
    SKIPPED = 1
    FAILED = 2


class Tally:
    """Collects tests under their cleaned ids."""

    def __init__(self, cleaner: Cleaner) -> None:
        self.cleaner = cleaner
        self.stopped_early = False
        self._counts: dict[Outcome, dict[str, int]] = {outcome: {} for outcome in Outcome}
        self._messages: dict[str, str] = {}
        self._load_errors: dict[str, str] = {}

    def add_test(self, id: str, outcome: Outcome, message: str = "") -> None:
        """Count one test. Of the failed tests that share an id, the first gives the message."""
        id = self.cleaner.clean_id(id)
        counts = self._counts[outcome]
        counts[id] = counts.get(id, 0) + 1
        if outcome is Outcome.FAILED and id not in self._messages:
            self._messages[id] = self.cleaner.clean_message(message)

    def add_load_error(self, name: str, message: str) -> None:
        """Record a file or package that did not load."""
        self._load_errors.setdefault(self.cleaner.clean_id(name), self.cleaner.clean_message(message))

    def result(self) -> SuiteResult:
        return SuiteResult(
            passed=self._counts[Outcome.PASSED],
            failed=self._counts[Outcome.FAILED],
            skipped=self._counts[Outcome.SKIPPED],
            messages=self._messages,
            load_errors=self._load_errors,
            stopped_early=self.stopped_early,
        )
