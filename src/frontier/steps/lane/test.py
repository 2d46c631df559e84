"""Testing a candidate: the check, its own Validation, and that of the tickets that it touches."""

from frontier.errors import GitError
from frontier.git import worktrees
from frontier.git.objects import Objects
from frontier.model.events import Candidate, Cause, Passed, Rejection
from frontier.model.facts import FileStat, Measured
from frontier.steps.effects import Effects, run_check, run_setup
from frontier.steps.lane.common import CandidateRequest, site_in
from frontier.steps.project import Project
from frontier.workspace.lanes import Lane

MOST_MEASURED = 2000  # files in a diffstat


async def test(request: CandidateRequest, project: Project, lane: Lane, effects: Effects) -> Passed:
    repo = project.repo
    site = site_in(lane, request.assignment)
    held_to = (request.assignment, *request.touched)
    lane.distrust()
    try:
        await worktrees.fill_submodules(repo, lane.path, repo.root)
    except GitError as error:
        raise Rejection(Cause.RED, "It points a submodule at a commit that cannot be fetched.", error.output) from None
    if repo.has_hooks:  # what is tested is the commit, not a hook's edits
        await worktrees.switch(repo, lane.path, request.candidate.commit)
    await lane.set_up(project.feature_files(*held_to), lambda: run_setup(project, effects, site))
    effects.record(_measure(repo.objects, request.candidate))
    for script in project.commands(*held_to):
        await run_check(project, effects, site, script)
    return request.passed()


def _measure(objects: Objects, candidate: Candidate) -> Measured:
    changes = objects.changes(candidate.parent, candidate.commit)[:MOST_MEASURED]
    return Measured(candidate.id, tuple(FileStat(change.path, *objects.line_counts(change)) for change in changes))
