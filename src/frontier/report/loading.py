"""Loading the view of a run or of its whole feature, checked against git. None of this works in a running loop."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from frontier.git.repo import Repo
from frontier.ledger.history import History
from frontier.model.facts import RunKind
from frontier.presence import recheck_landed
from frontier.presence.feature_record import FeatureRecord, read_feature_record
from frontier.presence.recheck_landed import BranchSurvey
from frontier.presence.survey import survey_run
from frontier.report import stored_runs
from frontier.report.run.builder import add_advice, add_needs, build_run_facts
from frontier.report.run.feature import add_feature_record
from frontier.report.run.spec import read_spec
from frontier.report.stored_runs import StoredRun
from frontier.report.view import RunView


def load_run_view(repo: Repo, directory: Path) -> RunView:
    """Return the view of one run alone. Work that has since left the branch is not shown as done."""
    return _build_checked_run_view(repo, stored_runs.load(directory))


def load_feature_view(repo: Repo, directory: Path) -> RunView:
    """Return the view of a run, with all the other work of its feature that is on its branch."""
    history = stored_runs.load(directory)
    survey = asyncio.run(recheck_landed.survey_branch(repo, history)) if history.started.kind is RunKind.RUN else None
    if survey is None:
        return _build_checked_run_view(repo, history)
    return add_advice(build_feature_facts(repo, history, survey), history)


def build_feature_facts(repo: Repo, history: History, survey: BranchSurvey) -> RunView:
    """Return the view of a run and of its feature's other work on a surveyed branch, as yet with no advice."""
    recheck_landed.hold_missing_work(history, survey)
    record = read_feature_record(repo.objects, history, survey.landings)
    return _add_feature(repo, history, build_run_facts(history), record, survey.landings.ancestry.tip)


def widen_to_feature(repo: Repo, history: History, alone: RunView) -> RunView:
    """Return the view of a feature, given that of its run, which this process has just ended and checked."""
    _, tip = asyncio.run(recheck_landed.find_branch(repo, history.started))
    if not tip:
        return alone
    record = FeatureRecord([], [], [])
    if stored_runs.has_other_runs(history):
        record = read_feature_record(repo.objects, history, asyncio.run(survey_run(repo, history, tip)))
    return add_needs(_add_feature(repo, history, alone, record, tip))


def load_open_views(repo: Repo, runs: Sequence[StoredRun]) -> list[RunView]:
    """Return a view of each open run as its ledger has it, oldest first. Each names its feature for `status`."""
    views = []
    for run in sorted(stored_runs.find_open_runs(repo, runs), key=lambda run: run.directory):
        flag = stored_runs.feature_flag(run.directory, run.started, runs)
        views.append(structs.replace(build_run_facts(stored_runs.load(run.directory)), report_flag=flag))
    return views


def _build_checked_run_view(repo: Repo, history: History) -> RunView:
    asyncio.run(recheck_landed.update_history(repo, history))
    _, tip = asyncio.run(recheck_landed.find_branch(repo, history.started))
    spec = asyncio.run(read_spec(repo, history.started, tip))
    return add_advice(structs.replace(build_run_facts(history), spec=spec), history)


def _add_feature(repo: Repo, history: History, run: RunView, record: FeatureRecord, tip: str) -> RunView:
    spec = asyncio.run(read_spec(repo, history.started, tip))
    run = structs.replace(run, spec=spec, report_flag=stored_runs.feature_flag(history.directory, history.started))
    return add_feature_record(run, history, record, repo.objects, tip)
