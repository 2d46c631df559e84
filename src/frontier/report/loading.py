"""Loading the view of a run or of its whole feature, checked against git. None of this works in a running loop."""

import asyncio
from pathlib import Path, PurePosixPath

from msgspec import structs

from frontier.git.repo import Repo
from frontier.ledger.history import History
from frontier.model.facts import RunKind, Started
from frontier.presence import recheck_landed
from frontier.presence.feature_record import read_feature_record
from frontier.report import stored_runs
from frontier.report.run.builder import add_advice, build_run_facts
from frontier.report.run.feature import add_feature_record
from frontier.report.view import RunView
from frontier.tickets.layout import SPECS

MAX_SPEC_BYTES = 32_000  # only its opening is wanted


def load_run_view(repo: Repo, directory: Path) -> RunView:
    """Return the view of one run alone. Work that has since left the branch is not shown as done."""
    history = stored_runs.load(directory)
    asyncio.run(recheck_landed.update_history(repo, history))
    spec = asyncio.run(_read_spec(repo, history.started))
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
        spec=asyncio.run(_read_spec(repo, history.started)),
        report_flag=stored_runs.feature_flag(history.directory, history.started),
    )
    if survey:
        record = read_feature_record(repo.objects, history, survey.landings)
        run = add_feature_record(run, history, record, repo.objects, survey.landings.ancestry.tip)
    return add_advice(run, history)


async def _read_spec(repo: Repo, started: Started) -> str:
    """Return the opening of the feature's spec: from the run's branch, or from the checkout if git ignores it."""
    if not stored_runs.is_of_feature(started):
        return ""
    folder = PurePosixPath(started.subject)
    _, tip = await recheck_landed.find_branch(repo, started)
    content = None
    if tip and (name := _choose_spec(repo.objects.list_directory(tip, str(folder)))):
        content = repo.objects.read_file(tip, str(folder / name))
    elif name := _choose_spec([path.name for path in Path(started.root, folder).glob("*") if path.is_file()]):
        path = Path(started.root, folder, name)
        if await repo.run_or_empty("check-ignore", "--", str(path), cwd=Path(started.root)):
            content = path.read_bytes()
    return (content or b"")[:MAX_SPEC_BYTES].decode(errors="replace")


def _choose_spec(names: list[str]) -> str:
    return next((name for spec in SPECS for name in sorted(names) if name.lower() == spec), "")
