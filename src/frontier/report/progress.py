"""Progress on stderr, while a run goes on."""

import contextlib
import sys
from collections.abc import Iterator

from frontier.run.ledger import Ledger
from frontier.text import one_line


class Progress:
    def __init__(self, verbosity: int) -> None:
        self.verbosity = verbosity

    @contextlib.contextmanager
    def watch(self, ledger: Ledger) -> Iterator[None]:
        ledger.listeners.append(lambda _, record: print(one_line(str(record), 400), file=sys.stderr))
        yield

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """While the user is asked something."""
        yield
