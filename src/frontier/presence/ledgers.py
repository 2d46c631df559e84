"""What a repository's ledgers say of commits: which landed, and which were reviewed."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from frontier.errors import Refusal
from frontier.ledger import storage
from frontier.ledger.records import Record
from frontier.model.events import Proved
from frontier.model.facts import Ended, Landed, Landing, RunKind, Started
from frontier.model.ids import TicketId
from frontier.model.instructions import FinishTicket, Outcome, Reviewed, TicketPlanned

_FOLDED = (
    Started,
    Ended,
    TicketPlanned,
    Landing,
    Landed,
    Proved,
    Reviewed,
    FinishTicket,
)  # all that `PastRun.apply` takes


@dataclass(frozen=True)
class Proof:
    """What the check said of a commit in a cold lane."""

    at: float
    commit: str
    red: bool


@dataclass
class PastRun:
    """Unlike a History, it keeps every landing of a ticket that has landed more than once."""

    directory: Path
    started: Started  # its latest invocation
    complete: bool = False
    landings: list[Landing] = field(default_factory=list)  # oldest first
    reviews: list[Reviewed] = field(default_factory=list)
    outcomes: dict[TicketId, Outcome] = field(default_factory=dict)
    proofs: list[Proof] = field(default_factory=list)
    _fix_rounds: set[TicketId] = field(default_factory=set)
    _open: dict[TicketId, Landing] = field(default_factory=dict)

    def apply(self, at: float, record: Record) -> None:
        match record:
            case Started():
                self.started = record
                self.complete = False
            case Ended():
                self.complete = record.complete
            case TicketPlanned() if record.fix_round:
                self._fix_rounds.add(record.ticket)
            case Landing():
                self._open[record.ticket] = record
            case Landed():
                landing = self._open.pop(record.ticket)
                if landing.candidate is not None:
                    self.landings.append(landing)
                    if record.ticket in self._fix_rounds:  # these are tested cold
                        self.proofs.append(Proof(at, landing.new, red=False))
            case Proved():
                self.proofs.append(Proof(at, record.commit, red=bool(record.red)))
            case Reviewed():
                self.reviews.append(record)
            case FinishTicket():
                self.outcomes[record.ticket] = record.outcome


def runs_of(store: Path, kind: RunKind, subject: str) -> list[PastRun]:
    """The runs of one feature or relay, latest first."""
    return [
        _read(directory, first) for directory, first in _runs(store) if (first.kind, first.subject) == (kind, subject)
    ]


def other_runs(store: Path, known: list[PastRun]) -> Iterator[PastRun]:
    """All the rest, each read only when it is asked for."""
    directories = {run.directory for run in known}
    return (_read(directory, first) for directory, first in _runs(store) if directory not in directories)


def _runs(store: Path) -> Iterator[tuple[Path, Started]]:
    with contextlib.suppress(Refusal):  # see _read
        yield from storage.runs(store)


def _read(directory: Path, first: Started) -> PastRun:
    """A damaged ledger counts as far as it can be read."""
    run = PastRun(directory, first)
    with contextlib.suppress(Refusal):
        storage.Reader(directory, _FOLDED).replay(run.apply)
    return run
