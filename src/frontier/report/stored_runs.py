"""Finding a run and reading it from outside, whether it is live, ended or dead. Takes no lock and writes nothing."""

import asyncio
import contextlib
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from frontier.errors import Problem, Refusal
from frontier.git.repo import Repo
from frontier.ledger import storage
from frontier.ledger.history import History
from frontier.model.facts import GOAL_SUBJECT, REVISION_SUBJECT, Ended, RunKind, RunOutcome, Started
from frontier.model.instructions import TicketPlanned
from frontier.report.run.overview import describe_run
from frontier.text import join_items, one_line, printable

DEAD = Ended(RunOutcome.DEAD, 1, "Its process was killed, or the machine went down.")
_BUILDING_KINDS = (RunKind.RUN, RunKind.RELAY)


@dataclass(frozen=True)
class StoredRun:
    """As much of a run as is needed to choose it. That is far quicker to read than its history."""

    directory: Path
    started: Started  # the latest invocation
    is_complete: bool
    is_live: bool

    @property
    def key(self) -> tuple[RunKind, str, str]:
        """Return what the runs of one feature on one branch have in common."""
        return self.started.kind, self.started.subject, self.started.branch


def list_runs(store: Path) -> list[StoredRun]:
    """Return every run, the latest first."""
    return [_read_stored_run(directory, first) for directory, first in storage.list_runs(store)]


def _read_stored_run(directory: Path, first: Started) -> StoredRun:
    outline = History(directory, starts=[first])
    with contextlib.suppress(Refusal):  # a damaged ledger must not hide the other runs
        for at, record in storage.Reader(directory, (Ended,)).records():
            if isinstance(record, Started | Ended):
                outline.apply_without_state(at, record)
    is_complete = outline.ended is not None and outline.ended.complete
    return StoredRun(directory, outline.started, is_complete, storage.is_live(outline))


def find_open_runs(repo: Repo, runs: Sequence[StoredRun]) -> list[StoredRun]:
    """Return the runs that are live, and the unfinished features and relays whose branches still exist."""
    return [run for run in _latest_of_each(runs) if run.is_live or _can_carry_on(repo, run)]


def _can_carry_on(repo: Repo, run: StoredRun) -> bool:
    if run.is_complete or run.started.kind not in _BUILDING_KINDS:
        return False
    return bool(asyncio.run(repo.branch_tip(run.started.branch)))


def _latest_of_each(runs: Sequence[StoredRun]) -> list[StoredRun]:
    latest: dict[tuple[RunKind, str, str], StoredRun] = {}
    for run in runs:
        latest.setdefault(run.key, run)
    return list(latest.values())


def choose_run(repo: Repo, run: str | None) -> Path:
    """Return the directory of the run that `--run` names or, without that, of the only one that can be meant.

    Raises a Refusal that lists the choices. It cannot be called from a running event loop.
    """
    if run:
        return find_run(repo.state_dir, run)
    runs = list_runs(repo.state_dir)
    wanted = [find_last_run(runs), *find_open_runs(repo, runs)]
    candidates = [each for each in runs if each in wanted]
    if len({each.started.branch for each in candidates}) == 1:
        return candidates[0].directory
    checked_out, _ = asyncio.run(repo.read_head())
    here = [each for each in candidates if each.started.branch == checked_out]
    elsewhere = [each for each in candidates if each not in here]
    if here and not any(each.started.base_branch == checked_out for each in elsewhere):
        return here[0].directory
    raise _ambiguous("Runs on several branches could be meant.", candidates)


def find_run(store: Path, run: str | None) -> Path:
    """Return the directory of the run with this number or name, or of the last run to have done anything."""
    return find_run_among(list_runs(store), run)


def find_run_among(runs: Sequence[StoredRun], run: str | None) -> Path:
    """Return a run's directory as `find_run` does, from runs that have been listed already."""
    if not run or not runs:
        return find_last_run(runs).directory
    if is_number(run):
        matches = [each for each in runs if run_number(each.directory) == run.lstrip("0")]
    else:
        matches = _match_name(runs, run)
    if not matches:
        known = [f"{run_number(r.directory)} ({r.started.kind} {one_line(r.started.name, 40)})" for r in runs]
        remedy = f"The runs, latest first, are {join_items(known, 20)}."
        raise Refusal(Problem(f"There is no run {one_line(run)}.", remedy, "--run", code="unknown-run"))
    choices = _latest_of_each(matches)
    if len(choices) > 1:
        choices = _latest_of_each([each for each in matches if not _had_nothing_to_do(each)]) or choices
    if len(choices) > 1:
        raise _ambiguous(f"--run {one_line(run)} could mean several runs.", choices)
    return find_last_run([each for each in matches if each.key == choices[0].key]).directory


def _match_name(runs: Sequence[StoredRun], name: str) -> list[StoredRun]:
    """Return the features' and relays' runs that a name fits. The name that frontier prints for a run fits best."""
    building = [run for run in runs if run.started.kind in _BUILDING_KINDS]
    if exact := [run for run in building if name == _feature_on_branch(run.started, run.started.name)]:
        return exact
    return [run for run in building if name.rstrip("/") in _list_names(run.started)]


def _list_names(started: Started) -> list[str]:
    features = [started.name, started.subject]
    return [started.branch, *features, *(f"{feature}@{started.branch}" for feature in features)]


def _feature_on_branch(started: Started, feature: str) -> str:
    if feature == started.branch and not is_number(feature):
        return feature
    return f"{feature}@{started.branch}"


def _ambiguous(what: str, choices: Sequence[StoredRun]) -> Refusal:
    flags = [feature_flag(run.directory, run.started, choices) for run in choices]
    width = max(map(len, flags))
    lines = [f"\n {flag:<{width}}  # {describe_run(run.started)}" for flag, run in zip(flags, choices, strict=True)]
    return Refusal(Problem(what, f"Add one of these:{''.join(lines)}", code="ambiguous-run"))


def find_last_run(runs: Sequence[StoredRun]) -> StoredRun:
    """Return the latest of these runs to have done anything. Raises a Refusal if there are no runs."""
    if not runs:
        remedy = "Start with `frontier run PATH`."
        raise Refusal(Problem("Nothing has run in this repository yet.", remedy, code="no-runs"))
    return next((run for run in runs if not _had_nothing_to_do(run)), runs[0])


def find_run_to_steer(store: Path, run: str | None) -> Path:
    """Return a run's directory as `find_run` does, but by default skip runs with no tickets of their own to steer."""
    if not run:
        for directory, first in storage.list_runs(store):
            if first.kind is not RunKind.UNDO and _has_tickets(directory):
                return directory
    return find_run(store, run)


def list_same_feature(directory: Path) -> list[Path]:
    """Return the other runs of a run's feature on its branch, the latest first."""
    runs = list_runs(directory.parents[1])
    keys = [run.key for run in runs if run.directory == directory]
    return [run.directory for run in runs if run.key in keys and run.directory != directory]


def has_other_runs(history: History) -> bool:
    """Return whether a run's feature has had another run, on any branch."""
    own = history.started
    return any(
        directory != history.directory and (first.kind, first.subject) == (own.kind, own.subject)
        for directory, first in storage.list_runs(history.directory.parents[1])
    )


def _has_tickets(directory: Path) -> bool:
    return any(isinstance(record, TicketPlanned) for _, record in storage.Reader(directory).records())


def _had_nothing_to_do(run: StoredRun) -> bool:
    """Return whether a run found everything done. Such a run must not hide the run that did the work."""
    if not run.is_complete or any(run.directory.glob("logs/*")):
        return False
    return not storage.read(run.directory).jobs


def load(directory: Path) -> History:
    """Read a run's history. A run that died gets the ending that it never wrote, so only a live run has none."""
    history = storage.read(directory)
    while not history.ended and not storage.is_live(history):
        seen = history.last_active
        history = storage.read(directory)  # the run may have ended, or been resumed, this moment
        if not history.ended and history.last_active == seen:
            history.apply(history.last_active, DEAD)
    return history


def is_number(run: str | None) -> bool:
    """Return whether the value of `--run` is a number, which stands for one run alone."""
    return run is not None and run.isdecimal()


def run_number(directory: Path) -> str:
    return directory.name.lstrip("0")


def run_flag(directory: Path) -> str:
    """Return the flag by which another command finds this run, such as " --run 3"."""
    return f" --run {run_number(directory)}"


def feature_flag(directory: Path, started: Started, others: Sequence[StoredRun] = ()) -> str:
    """Return the flag that names a run's feature on its branch, such as " --run cart@main".

    A feature that has the name of one of the `others` goes by its path. A run of no feature goes by its number.
    """
    if not is_of_feature(started):
        return run_flag(directory)
    is_name_shared = any(run.started.name == started.name and run.started.subject != started.subject for run in others)
    name = _feature_on_branch(started, started.subject if is_name_shared else started.name)
    return f" --run {shlex.quote(name)}" if name == printable(name) else run_flag(directory)


def is_of_feature(started: Started) -> bool:
    """Return whether a run builds a feature's tickets, so that its subject is the feature's path."""
    return started.kind is RunKind.RUN and not started.subject.startswith((GOAL_SUBJECT, REVISION_SUBJECT))
