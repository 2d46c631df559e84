"""What `frontier revise` has done on a branch, by its ledgers: each merge, and each item of feedback."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from frontier.errors import Refusal
from frontier.ledger import inbox, storage
from frontier.ledger.records import Record
from frontier.model.events import Cause
from frontier.model.facts import AgentCalled, Ended, FeedbackJudged, Landed, Landing, RevisionPlanned, RunKind, Started
from frontier.model.ids import CandidateId, TicketId
from frontier.model.instructions import FinishTicket, Outcome
from frontier.model.requests import Retried, Told

_FOLDED = (Started, Ended, RevisionPlanned, AgentCalled, FeedbackJudged, Landing, Landed, FinishTicket, Told, Retried)


@dataclass
class Revision:
    """One merge or one batch of feedback, and how far it has got."""

    planned: RevisionPlanned
    directory: Path  # of its run
    has_called_agent: bool = False
    failure: FinishTicket | None = None  # unless the user has asked for another try
    is_dropped: bool = False
    waits_for_newer_commit: bool = False  # what it merges is red by itself
    landing: Landing | None = None
    judged: FeedbackJudged | None = None  # about the candidate that landed
    is_run_complete: bool = False  # so no invocation will carry that run on


def read_revisions(store: Path, branch: str, runs: Iterable[Path] = ()) -> list[Revision]:
    """Return the revisions of the runs that began on a branch, and of these other runs, oldest first."""
    directories = set(runs)
    with contextlib.suppress(Refusal):
        directories |= {
            run for run, first in storage.list_runs(store) if (first.kind, first.branch) == (RunKind.RUN, branch)
        }
    return [revision for directory in sorted(directories) for revision in _read_run(directory)]


def _read_run(directory: Path) -> list[Revision]:
    if not any(isinstance(each, RevisionPlanned) for _, each in storage.Reader(directory, [RevisionPlanned]).records()):
        return []  # as in most runs, whose calls and landings need not be decoded
    fold = _Fold(directory)
    storage.Reader(directory, _FOLDED).replay(fold.apply)
    for request in inbox.read_requests(directory):
        fold.apply(0, request)
    return list(fold.revisions.values())


class _Fold:
    """Folds the lines of one ledger that are about revisions."""

    def __init__(self, directory: Path) -> None:
        self.revisions: dict[TicketId, Revision] = {}
        self._directory = directory
        self._judged: dict[CandidateId | None, FeedbackJudged] = {}
        self._landings: dict[TicketId, Landing] = {}

    def apply(self, at: float, record: Record) -> None:
        match record:
            case Started() | Ended():
                for revision in self.revisions.values():
                    revision.is_run_complete = isinstance(record, Ended) and record.complete
            case RevisionPlanned():
                self.revisions.setdefault(record.ticket, Revision(record, self._directory)).planned = record
            case FeedbackJudged():
                self._judged[record.candidate] = record
            case Landing():
                self._landings[record.ticket] = record
            case Landed() if record.ticket in self.revisions and self._landings[record.ticket].candidate is not None:
                revision = self.revisions[record.ticket]
                revision.landing = self._landings[record.ticket]
                revision.judged = self._judged.get(revision.landing.candidate)
            case AgentCalled() if record.ticket in self.revisions:
                self.revisions[record.ticket].has_called_agent = True
            case FinishTicket(outcome=Outcome.FAILED) if record.ticket in self.revisions:
                self.revisions[record.ticket].failure = record
            case FinishTicket(outcome=Outcome.WAITING) if record.ticket in self.revisions:
                is_red = record.setback is not None and record.setback.cause is Cause.WAIT
                self.revisions[record.ticket].waits_for_newer_commit = is_red
            case FinishTicket(outcome=Outcome.DROPPED) if record.ticket in self.revisions:
                self.revisions[record.ticket].is_dropped = True
            case Told() | Retried() if record.ticket in self.revisions:
                self.revisions[record.ticket].failure = None
