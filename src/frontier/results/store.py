"""The test results that one invocation has seen. They are kept in memory only, and what is missing is run again."""

from collections import OrderedDict
from collections.abc import Hashable

from frontier.model.results import SuiteResult
from frontier.results.known_failures import KnownFailures, still_failing


class ResultStore:
    """Holds the latest results by the tree that gave them, and the known failures that are still excused."""

    def __init__(self, size: int = 32) -> None:
        self.reporting_commands: set[str] = set()  # the commands of the check that have ever given results
        self.known_at_start: KnownFailures = {}
        self.known_now: KnownFailures = {}  # those that no accepted work has mended
        self.inherited: dict[str, KnownFailures] = {}  # by a commit of other people's: what has begun to fail there
        self._size = size
        self._results: OrderedDict[Hashable, SuiteResult] = OrderedDict()

    def get(self, key: Hashable) -> SuiteResult | None:
        """Return the results that are stored under a tree's id, or under a cross-check's key."""
        if key in self._results:
            self._results.move_to_end(key)
        return self._results.get(key)

    def put(self, key: Hashable, result: SuiteResult) -> None:
        """Store results, and forget those that have gone unused for longest."""
        self._results[key] = result
        self._results.move_to_end(key)
        while len(self._results) > self._size:
            self._results.popitem(last=False)

    def start_with(self, known: KnownFailures) -> None:
        """Set the known failures: the tests that fail on the starting commit."""
        self.known_at_start = self.known_now = known

    def known_for(self, incoming: str) -> KnownFailures:
        """Return the known failures, with those that a merge of the commit `incoming` inherits."""
        return {**self.known_now, **self.inherited.get(incoming, {})}

    def known_after(self, tree: str, incoming: str = "") -> KnownFailures:
        """Return the known failures that are still excused on top of a tree, as far as its results are known.

        A merge of the commit `incoming` is excused what it inherits too.
        """
        return {**self._still_failing(self.known_now, tree), **self.inherited.get(incoming, {})}

    def accept(self, tree: str, incoming: str = "") -> None:
        """Go on excusing only the known and the inherited failures that a tree which has landed still has."""
        self.known_now = self._still_failing(self.known_for(incoming), tree)

    def _still_failing(self, known: KnownFailures, tree: str) -> KnownFailures:
        result = self.get(tree)
        if result is None or result.stopped_early or result.load_errors:
            return known
        return still_failing(known, result)
