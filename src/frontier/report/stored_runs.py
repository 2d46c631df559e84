"""Finding a run and reading it from outside, whether it is live, ended or dead. Takes no lock and writes nothing."""

from pathlib import Path

from frontier.errors import Problem, Refusal
from frontier.ledger import storage
from frontier.ledger.history import History
from frontier.model.facts import Ended, RunKind, RunOutcome
from frontier.model.instructions import TicketPlanned
from frontier.text import join_items, one_line

DEAD = Ended(RunOutcome.DEAD, 1, "Its process was killed, or the machine went down.")


def find_run(store: Path, run: str | None) -> Path:
    """Return the directory of the run with this number, or of the last run to have done anything."""
    runs = list(storage.list_runs(store))
    if not runs:
        remedy = "Start with `frontier run PATH`."
        raise Refusal(Problem("Nothing has run in this repository yet.", remedy, code="no-runs"))
    if not run:
        for directory, _ in runs:
            if not _had_nothing_to_do(directory):
                return directory
        return runs[0][0]
    for directory, _ in runs:
        if run_number(directory) == run.lstrip("0"):
            return directory
    known = [f"{run_number(directory)} ({first.kind} {one_line(first.name, 40)})" for directory, first in runs]
    remedy = f"The runs, latest first, are {join_items(known, 20)}."
    raise Refusal(Problem(f"There is no run {run}.", remedy, "--run", code="unknown-run"))


def find_run_to_steer(store: Path, run: str | None) -> Path:
    """Return a run's directory as `find_run` does, but by default skip runs with no tickets of their own to steer."""
    if not run:
        for directory, first in storage.list_runs(store):
            if first.kind is not RunKind.UNDO and _has_tickets(directory):
                return directory
    return find_run(store, run)


def _has_tickets(directory: Path) -> bool:
    return any(isinstance(record, TicketPlanned) for _, record in storage.Reader(directory).records())


def _had_nothing_to_do(directory: Path) -> bool:
    """Return whether a run found everything done. Such a run must not hide the run that did the work."""
    if any(directory.glob("logs/*")):
        return False
    history = storage.read(directory)
    return not history.jobs and history.ended is not None and history.ended.complete


def load(directory: Path) -> History:
    """Read a run's history. A run that died gets the ending that it never wrote, so only a live run has none."""
    history = storage.read(directory)
    while not history.ended and not storage.is_live(history):
        seen = history.last_active
        history = storage.read(directory)  # the run may have ended, or been resumed, this moment
        if not history.ended and history.last_active == seen:
            history.apply(history.last_active, DEAD)
    return history


def run_number(directory: Path) -> str:
    return directory.name.lstrip("0")


def run_flag(directory: Path) -> str:
    """Return the flag that another command needs to find this run, such as " --run 3", or "" for the latest run."""
    ledgers = directory.parent.glob(f"*/{storage.NAME}")
    latest = max(ledgers, key=lambda path: (path.stat().st_mtime_ns, path), default=None)
    return f" --run {run_number(directory)}" if latest and latest.parent != directory else ""
