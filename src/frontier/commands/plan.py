"""`frontier plan`: a feature as a run would find it."""

from dataclasses import replace
from pathlib import Path

from frontier.config import Config
from frontier.git.branches import find_target
from frontier.git.repo import Repo
from frontier.model.tickets import Feature
from frontier.presence import elsewhere, holding
from frontier.presence.survey import survey_feature
from frontier.tickets.feature import read_feature
from frontier.tickets.files import display_path


async def read_planned_feature(repo: Repo, path: Path, branch: str, config: Config) -> Feature:
    """Return a feature with the tickets held whose work is missing, and with a problem if it has landed elsewhere."""
    target = await find_target(repo, branch)
    if target.is_at_checkout:
        feature = read_feature(path, config.statuses)
    else:
        from frontier.commands.invocation.feature_source import read_feature_on  # slow to import

        feature = (await read_feature_on(repo, target, path, config)).feature
    if not target.tip or not feature.root.is_relative_to(repo.root):
        return feature
    survey = await survey_feature(repo, feature, target.tip)
    feature = holding.hold_missing(feature, survey, target.branch)
    found = {} if branch else await elsewhere.find_work_elsewhere(repo, feature, survey, target.branch)
    problems = elsewhere.explain(found, target.branch or "HEAD", ["frontier", "run", display_path(path)])
    return replace(feature, problems=(*feature.problems, *problems))
