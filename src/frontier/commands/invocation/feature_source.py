"""Reading the feature that the user has named, from the branch on which a command works."""

from dataclasses import dataclass
from pathlib import Path

from frontier.commands.invocation import preflight
from frontier.config import Config
from frontier.engine.plan.reading import path_policy_for, tickets_and_tasks
from frontier.errors import Problem, Refusal
from frontier.git.branches import Target
from frontier.git.repo import Repo, literal_pathspec
from frontier.model.tickets import Feature
from frontier.tickets import layout
from frontier.tickets.files import display_path
from frontier.workspace import committed_feature
from frontier.workspace.committed_feature import Documents
from frontier.workspace.path_policy import PathPolicy


@dataclass(frozen=True)
class FeatureSource:
    """A feature as a branch has it."""

    feature: Feature
    documents: Documents
    files: PathPolicy
    is_from_checkout: bool

    async def find_problems(self) -> list[Problem]:
        """Return the problems with files that were read from the checkout, and that agents would not get."""
        if not self.is_from_checkout:
            return []
        paths = [*self.files.tickets, *map(self.files.relative, self.feature.documents)]
        return await preflight.feature_problems(self.files, paths)


async def read_feature_on(repo: Repo, target: Target, path: Path, config: Config, whole: bool = False) -> FeatureSource:
    """Read a feature from the target branch or, if git ignores it, from the checkout. Raises a Refusal.

    With `whole`, all its tickets are in scope, even if `path` names one.
    """
    is_from_checkout = target.is_at_checkout or not await _is_in_branch(repo, target, layout.absolute_path(path))
    if is_from_checkout:
        feature, documents = committed_feature.read_in_checkout(path, config.statuses)
    else:
        feature, documents = await committed_feature.read_in_commit(
            repo, target.tip, layout.absolute_path(path), config.statuses
        )
    for file in (*(part.path for part in tickets_and_tasks(feature)), *feature.documents):
        if not file.is_relative_to(repo.root):
            raise Refusal(_outside_problem(repo, file))
    if whole and layout.absolute_path(path) != feature.root:
        return await read_feature_on(repo, target, feature.root, config)
    return FeatureSource(feature, documents, path_policy_for(repo, feature, target.tip), is_from_checkout)


async def find_unread_edits(repo: Repo, target: Target, source: FeatureSource) -> list[str]:
    """Return the feature's files that have been edited in the checkout since the target branch left it."""
    fork = "" if source.is_from_checkout else await repo.merge_base(target.tip, await repo.resolve("HEAD"))
    if not fork:
        return []
    folder = literal_pathspec(source.files.relative(source.feature.root))
    changed = await repo.run_fields("diff", "-z", "--name-only", "--no-renames", fork, "--", folder)
    documents = set(map(source.files.relative, source.feature.documents))
    return [path for path in changed if source.files.is_ticket(path) or path in documents]


async def _is_in_branch(repo: Repo, target: Target, path: Path) -> bool:
    """Return whether the target branch has this path. Raises a Refusal if it has not, unless git ignores it."""
    if not path.is_relative_to(repo.root):
        raise Refusal(_outside_problem(repo, path))
    relative = path.relative_to(repo.root).as_posix()
    if relative == "." or repo.objects.entry(target.tip, relative):
        return True
    if not await repo.run_fields(
        "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", literal_pathspec(relative)
    ):
        return False
    remedy = f"Commit it on {target.branch}, or merge it in there. Or give --branch a new name, to start from here."
    raise Refusal(Problem(f"The branch {target.branch} lacks this.", remedy, display_path(path), code="not-on-branch"))


def _outside_problem(repo: Repo, path: Path) -> Problem:
    remedy = "Move the feature into it; it may be git-ignored there."
    return Problem(f"This is outside the repository {repo.root}.", remedy, str(path), code="outside-repository")
