"""Finding a run and reading it from outside, whether it is live, ended or dead. Takes no lock and writes nothing."""

from pathlib import Path

from frontier.errors import Problem, Refusal
from frontier.ledger import storage
from frontier.ledger.history import History
from frontier.model.facts import Ended, RunKind, RunOutcome
from frontier.model.instructions import TicketPlanned
from frontier.text import listed, one_line

DEAD = Ended(RunOutcome.DEAD, 1, "Its process was killed, or the machine went down.")


def find(store: Path, run: str | None) -> Path:
    """The directory of the run with this number, or of the last to have done anything."""
    runs = list(storage.runs(store))
    if not runs:
        raise Refusal(Problem("Nothing has run in this repository yet.", "Start with `frontier run PATH`."))
    if not run:
        for directory, _ in runs:
            if not _found_all_done(directory):
                return directory
        return runs[0][0]
    for directory, _ in runs:
        if number(directory) == run.lstrip("0"):
            return directory
    known = [f"{number(directory)} ({first.kind} {one_line(first.name, 40)})" for directory, first in runs]
    raise Refusal(Problem(f"There is no run {run}.", f"The runs, latest first, are {listed(known, 20)}.", "--run"))


def find_to_steer(store: Path, run: str | None) -> Path:
    """The same, less the runs that have no tickets of their own to steer."""
    if not run:
        for directory, first in storage.runs(store):
            if first.kind is not RunKind.UNDO and _has_tickets(directory):
                return directory
    return find(store, run)


def _has_tickets(directory: Path) -> bool:
    return any(isinstance(record, TicketPlanned) for _, record in storage.Reader(directory).records())


def _found_all_done(directory: Path) -> bool:
    """Giving the command once more must not hide the run that did the work."""
    if any(directory.glob("logs/*")):
        return False
    history = storage.read(directory)
    return not history.jobs and history.ended is not None and history.ended.complete


def load(directory: Path) -> History:
    """A run that died is given the ending that it never wrote, so `ended` is None only while it is live."""
    history = storage.read(directory)
    while not history.ended and not storage.is_live(history):
        seen = history.last
        history = storage.read(directory)  # it may have ended, or been resumed, this moment
        if not history.ended and history.last == seen:
            history.apply(history.last, DEAD)
    return history


def number(directory: Path) -> str:
    return directory.name.lstrip("0")


def run_flag(directory: Path) -> str:
    """What another command needs in order to find this run."""
    ledgers = directory.parent.glob(f"*/{storage.NAME}")
    latest = max(ledgers, key=lambda path: (path.stat().st_mtime_ns, path), default=None)
    return f" --run {number(directory)}" if latest and latest.parent != directory else ""
