"""Testing a candidate: the check, its own Validation, and that of the tickets that it touches."""

from dataclasses import replace

from frontier.errors import GitError
from frontier.git import worktrees
from frontier.git.objects import Objects, is_link
from frontier.model.events import Candidate, Cause, Passed, Rejection
from frontier.model.facts import ChangeMeasured, FileStat, KnownFailuresFound
from frontier.steps.effects import CommandFailed, Effects, reject_links, run_check
from frontier.steps.lane import cross_checks
from frontier.steps.lane.candidate_request import CandidateRequest
from frontier.steps.lane.check_files import find_check_files
from frontier.steps.lane_jobs import context_on_commit, run_project_check, set_up_lane
from frontier.steps.project import Project
from frontier.workspace.lanes import Lane

MAX_DIFFSTAT_FILES = 2000


async def test(request: CandidateRequest, project: Project, lane: Lane, effects: Effects) -> Passed:
    """Run `setup` and the checks on a candidate. Raises a Rejection if one fails."""
    order = request.order
    candidate = request.candidate
    repo = project.repo
    if order.holds and candidate.commit == candidate.parent:  # the branch will not move
        return request.passed()
    assignments = () if order.holds else (request.assignment, *request.touched)
    scripts = project.checks_for(*assignments)
    incoming = request.assignment.incoming
    if incoming and project.config.known_failures:
        await _inherit_failures(request, project, lane, effects)
    if order.red_at or repo.has_hooks or incoming:  # what is tested is the commit, not what was left in the lane
        await lane.reset(candidate.commit)
    context = context_on_commit(project, lane, candidate.commit, request.assignment)
    known = project.test_results.known_after(repo.objects.tree_id(candidate.parent), incoming)
    context = replace(context, known_failures=known)
    try:
        await worktrees.update_submodules(repo, lane.path, repo.root)
    except GitError as error:
        reason = "It points a submodule at a commit that cannot be fetched."
        raise Rejection(Cause.RED, reason, error.output, own=True) from None
    if order.cold or order.red_at:
        await lane.make_cold()
    cold = await set_up_lane(project, lane, effects, context, project.feature_files(*assignments))
    setup = project.setup_in(lane.path).script
    if not setup and _changes_a_link(repo.objects, candidate):  # after a `setup`, links are checked anyway
        await reject_links(project, context)
    agents_work = (await cross_checks.narrow_to_agents_work(request, project)).candidate
    checks = find_check_files(project, agents_work, [setup, *scripts]) if agents_work.changed else ()
    effects.record(ChangeMeasured(candidate.id, _diffstat(repo.objects, candidate), checks))
    await run_project_check(project, effects, context)
    for script in project.validation_for(*assignments):
        try:
            await run_check(project, effects, context, script)
        except CommandFailed as red:
            red.own = script not in project.checks_for(*request.touched) and script not in request.shared_commands
            owner = next((other for other in request.touched if script in other.validation), None)
            if owner and script not in project.checks_for(request.assignment):
                red.reason = f"The Validation of {owner.id} fails: {red.reason}"
                red.advice = project.prompts.render("earlier_validation", id=owner.id, title=owner.title)
            raise
    return Passed(order.order, order.ticket, order.step, cold=cold)


async def _inherit_failures(request: CandidateRequest, project: Project, lane: Lane, effects: Effects) -> None:
    """Excuse a merge the tests that have begun to fail on the commit that it takes in, since the two sides parted."""
    repo, store, incoming = project.repo, project.test_results, request.assignment.incoming

    async def find_failures(commit: str) -> dict[str, int]:
        tree = repo.objects.tree_id(commit)
        return (await cross_checks.get_commit_results(tree, request, project, lane, effects)).failed

    unknown = {id: times for id, times in (await find_failures(incoming)).items() if id not in store.known_now}
    if not unknown:
        return
    failed_at_fork = await find_failures(await repo.merge_base(incoming, request.candidate.parent))
    if inherited := {id: times for id, times in unknown.items() if id not in failed_at_fork}:
        store.inherited[incoming] = inherited
        hidden = tuple((project.secrets.hide(id), times) for id, times in store.known_for(incoming).items())
        effects.record(KnownFailuresFound(request.order.base, hidden))


def _changes_a_link(objects: Objects, candidate: Candidate) -> bool:
    return any(is_link(change.new) for change in objects.changes(candidate.start, candidate.commit))


def _diffstat(objects: Objects, candidate: Candidate) -> tuple[FileStat, ...]:
    changes = objects.changes(candidate.start, candidate.commit)[:MAX_DIFFSTAT_FILES]
    return tuple(FileStat(change.path, *objects.line_counts(change)) for change in changes)
