"""What a repository's ledgers say of commits: which landed, and which were reviewed."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from frontier.errors import Refusal
from frontier.ledger import storage
from frontier.ledger.records import Record
from frontier.model.assignments import Decision
from frontier.model.events import Proved
from frontier.model.facts import Ended, Landed, Landing, RunKind, RunOutcome, Started
from frontier.model.ids import TicketId
from frontier.model.instructions import FinishTicket, Outcome, Reviewed, TicketPlanned
from frontier.model.requests import Told
from frontier.schedule.state import RunState

# The records that `PastRun.apply` reads.
_FOLDED = (Started, Ended, TicketPlanned, Landing, Landed, Proved, Reviewed, FinishTicket, Told)


@dataclass(frozen=True)
class Proof:
    """What the check said of a commit in a cold lane."""

    at: float
    commit: str
    red: bool


@dataclass
class PastRun:
    """A summary of one run, made from only a few types of line. That is far quicker to read than a whole History."""

    directory: Path
    started: Started  # the latest invocation
    complete: bool = False
    outcome: RunOutcome | None = None  # of the latest invocation, once that has ended
    outcomes: dict[TicketId, Outcome] = field(default_factory=dict)
    proofs: list[Proof] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)  # without the questions that they answer
    _state: RunState = field(default_factory=RunState)  # is given only the lines about landings and reviews

    @property
    def landings(self) -> list[Landing]:
        """Return every landing of accepted work, oldest first."""
        return self._state.landings

    @property
    def reviews(self) -> list[Reviewed]:
        return self._state.reviews

    def apply(self, at: float, record: Record) -> None:
        """Fold one line of the ledger into the summary."""
        if isinstance(record, TicketPlanned | Landing | Landed | Reviewed):
            self._state.apply(record)
        match record:
            case Started():
                self.started = record
                self.complete = False
                self.outcome = None
            case Ended():
                self.complete = record.complete
                self.outcome = record.outcome
            case Landed() if fixes := self._state.fixes.get(record.ticket):  # fixes are tested cold
                self.proofs.append(Proof(at, fixes.new, red=False))
            case Proved():
                self.proofs.append(Proof(at, record.commit, red=bool(record.red)))
            case Told():
                self.decisions.append(Decision(record.ticket, record.text))
            case FinishTicket():
                self.outcomes[record.ticket] = record.outcome


def read_runs(store: Path, kind: RunKind, subject: str) -> list[PastRun]:
    """Return the runs of one feature or relay, latest first."""
    return [
        _read(directory, first) for directory, first in _runs(store) if (first.kind, first.subject) == (kind, subject)
    ]


def read_other_runs(store: Path, known: list[PastRun]) -> Iterator[PastRun]:
    """Yield the runs that are not among `known`, reading each only when it is asked for."""
    directories = {run.directory for run in known}
    return (_read(directory, first) for directory, first in _runs(store) if directory not in directories)


def read_runs_on_branch(store: Path, branch: str) -> Iterator[PastRun]:
    """Yield the runs that began on a branch, latest first, reading each only when it is asked for."""
    return (_read(directory, first) for directory, first in _runs(store) if first.branch == branch)


def _runs(store: Path) -> Iterator[tuple[Path, Started]]:
    with contextlib.suppress(Refusal):  # see _read
        yield from storage.list_runs(store)


def _read(directory: Path, first: Started) -> PastRun:
    """Return the summary of one run. A damaged ledger counts as far as it can be read."""
    run = PastRun(directory, first)
    with contextlib.suppress(Refusal):
        storage.Reader(directory, _FOLDED).replay(run.apply)
    return run
