"""Loading the view of a run or of its whole feature, checked against git. None of this works in a running loop."""

import asyncio
from pathlib import Path

from msgspec import structs

from frontier.git.repo import Repo
from frontier.ledger.history import History
from frontier.model.facts import RunKind
from frontier.presence import recheck_landed
from frontier.presence.feature_record import read_feature_record
from frontier.report import stored_runs
from frontier.report.run.builder import add_advice, build_run_facts
from frontier.report.run.feature import add_feature_record
from frontier.report.run.spec import read_spec
from frontier.report.view import RunView


def load_run_view(repo: Repo, directory: Path) -> RunView:
    """Return the view of one run alone. Work that has since left the branch is not shown as done."""
    history = stored_runs.load(directory)
    asyncio.run(recheck_landed.update_history(repo, history))
    spec = asyncio.run(read_spec(repo, history.started))
    return add_advice(structs.replace(build_run_facts(history), spec=spec), history)


def load_feature_view(repo: Repo, directory: Path) -> RunView:
    """Return the view of a run, with all the other work of its feature that is on its branch."""
    history = stored_runs.load(directory)
    if history.started.kind is not RunKind.RUN:
        return load_run_view(repo, directory)
    survey = asyncio.run(recheck_landed.survey_branch(repo, history))
    if survey:
        recheck_landed.hold_missing_work(history, survey)
    return _build_view(repo, history, survey)


def build_feature_view(repo: Repo, history: History) -> RunView:
    """Return the same view as `load_feature_view`, for a feature's run that this process has just ended."""
    return _build_view(repo, history, asyncio.run(recheck_landed.survey_branch(repo, history)))


def load_open_views(repo: Repo) -> list[RunView]:
    """Return a view of each open run as its ledger has it, oldest first. Each names its feature for `status`."""
    runs = stored_runs.list_runs(repo.state_dir)
    views = []
    for run in sorted(stored_runs.find_open_runs(repo, runs), key=lambda run: run.directory):
        flag = stored_runs.feature_flag(run.directory, run.started, runs)
        views.append(structs.replace(build_run_facts(stored_runs.load(run.directory)), report_flag=flag))
    return views


def _build_view(repo: Repo, history: History, survey: recheck_landed.BranchSurvey | None) -> RunView:
    run = structs.replace(
        build_run_facts(history),
        spec=asyncio.run(read_spec(repo, history.started)),
        report_flag=stored_runs.feature_flag(history.directory, history.started),
    )
    if survey:
        record = read_feature_record(repo.objects, history, survey.landings)
        run = add_feature_record(run, history, record, repo.objects, survey.landings.ancestry.tip)
    return add_advice(run, history)
