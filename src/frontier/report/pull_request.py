"""What a pull request says of the work on its branch. None of this works in a running loop."""

import asyncio
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from frontier.git.branches import list_copies
from frontier.git.repo import Repo
from frontier.ledger.history import History
from frontier.model.facts import REVISION_SUBJECT, Started
from frontier.presence.recheck_landed import BranchSurvey
from frontier.presence.survey import Survey, survey_run
from frontier.report import stored_runs
from frontier.report.export import pull_request_body
from frontier.report.export.portable import change_texts
from frontier.report.export.summary import render_description, render_summary
from frontier.report.export.title import MAX_TITLE_LENGTH, pull_request_title
from frontier.report.loading import build_feature_facts
from frontier.report.run.builder import add_needs
from frontier.report.view import RunView
from frontier.text import escape_for_forge, one_line

_CLOSES = re.compile(r"^Closes ((?:[\w.-]+/[\w.-]+)?#\d+)$", re.MULTILINE)


@dataclass(frozen=True)
class Description:
    """A pull request's title, and frontier's part of its body."""

    title: str
    body: str  # empty if frontier has no record of the branch's work
    is_whole: bool = True  # this clone's ledgers know every ticket that the features have landed
    views: tuple[RunView, ...] = ()  # those that the body was made from


def describe_branch(
    repo: Repo, runs: Iterable[tuple[Path, Started]], branch: str, tip: str, base: str, hide: Callable[[str], str]
) -> Description:
    """Describe a branch at a tip, given the latest run of each feature or goal on it. `hide` takes secrets out."""
    built = [(directory, first) for directory, first in runs if not first.subject.startswith(REVISION_SUBJECT)]
    if not built:
        last_commit = next(each for each in repo.objects.first_parents(tip) if len(each.parents) < 2)
        return Description(escape_for_forge(one_line(hide(last_commit.message.split("\n")[0]), MAX_TITLE_LENGTH)), "")
    built.sort(key=lambda run: not stored_runs.is_of_feature(run[1]))  # the first gives the title
    return describe_features(repo, [stored_runs.load(directory) for directory, _ in built], branch, tip, base, hide)


def describe_features(
    repo: Repo, histories: Sequence[History], branch: str, tip: str, base: str, hide: Callable[[str], str]
) -> Description:
    """Describe the work that the features of these runs have on a branch. Each feature is surveyed once."""
    views, surveys = [], []
    for history in histories:
        survey = asyncio.run(survey_run(repo, history, tip))
        views.append(change_texts(add_needs(build_feature_facts(repo, history, BranchSurvey(branch, survey))), hide))
        surveys.append(survey)
    issues = _list_closed_issues(surveys, asyncio.run(_list_own_merges(repo, branch, tip, base)))
    text = "\n".join([render_description(views[0]), *map(render_summary, views[1:])])
    is_whole = all(survey.is_wholly_in_ledgers() for survey in surveys)
    return Description(pull_request_title(views[0]), pull_request_body.compose(issues, text), is_whole, tuple(views))


async def _list_own_merges(repo: Repo, branch: str, tip: str, base: str) -> set[str]:
    """Return the merges that the tip has, and that no copy of the base branch has."""
    on_base = (f"^{commit}" for commit in await list_copies(repo, {base}, but=branch))
    return set((await repo.run_text("rev-list", "--merges", tip, *on_base, "--")).split())


def _list_closed_issues(surveys: Sequence[Survey], own_merges: set[str]) -> list[str]:
    """Return the issues that these merges close. A merge counts whichever job landed it, unless it has been undone."""
    merges = (delivery.merge for survey in surveys for delivery in reversed(survey.present))
    messages = (merge.message for merge in merges if merge and merge.id in own_merges)
    return list(dict.fromkeys(issue for message in messages for issue in _CLOSES.findall(message)))
