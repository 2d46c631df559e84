"""The two cross-checks of a candidate that changes test files: the old tests on the new code, and the reverse.

Each runs on a scratch commit, and they take turns in one lane, since every further lane costs an install.
Neither can make a candidate red: they only give results.
"""

from dataclasses import dataclass, replace

from msgspec import structs

from frontier.errors import GitError
from frontier.git.objects import Change
from frontier.model import project_files
from frontier.model.events import Rejection
from frontier.model.facts import CommandPurpose
from frontier.model.results import SuiteResult
from frontier.steps.branch.incoming import write_plain_merge
from frontier.steps.effects import Effects, JobContext
from frontier.steps.lane.candidate_request import CandidateRequest
from frontier.steps.lane_jobs import lane_context, set_up_lane
from frontier.steps.project import Project
from frontier.workspace.lanes import Lane


@dataclass(frozen=True)
class CrossCheck:
    """A tree on which to run the tests, and the test files to which the check may narrow that run."""

    tree: str
    test_files: tuple[str, ...] = ()


async def narrow_to_agents_work(request: CandidateRequest, project: Project) -> CandidateRequest:
    """Return the request to inspect. A merge is compared with the plain merge, to leave out other people's work."""
    if not request.assignment.incoming:
        return request
    if not request.had_agent:
        return replace(request, candidate=structs.replace(request.candidate, changed=()))
    plain = await write_plain_merge(project, request.assignment, request.candidate.parent)
    changed = tuple(project.repo.objects.changed_paths(plain, request.candidate.commit))
    return replace(request, candidate=structs.replace(request.candidate, parent=plain, start=plain, changed=changed))


def plan_old_tests_on_new_code(request: CandidateRequest, project: Project) -> CrossCheck | None:
    """Return the candidate with its parent's test files, or None if running that could show nothing."""
    tests, has_code = _split_change(request, project)
    # A new file of settings, such as a conftest.py, can change what the old tests do.
    if not has_code or not any(change.old or project_files.affects_check(change.path) for change in tests):
        return None
    undone = [Change(change.path, change.new, change.old) for change in tests]
    return CrossCheck(project.repo.objects.write_amended_tree(request.candidate.commit, undone), _narrow_to(undone))


def plan_new_tests_on_old_code(request: CandidateRequest, project: Project) -> CrossCheck | None:
    """Return the parent with the candidate's test files, or None if there are no such files."""
    tests, has_code = _split_change(request, project)
    if not any(change.new for change in tests):
        return None
    if not has_code:  # then that is the candidate itself, whose results are known
        return CrossCheck(request.candidate.tree)
    return CrossCheck(project.repo.objects.write_amended_tree(request.candidate.start, tests), _narrow_to(tests))


def list_test_files(request: CandidateRequest, project: Project) -> list[str]:
    """Return the changed files that the cross-checks take for part of the tests."""
    tests, _ = _split_change(request, project)
    return [change.path for change in tests]


async def cross_check_early(
    request: CandidateRequest, project: Project, lane: Lane, effects: Effects, tries_new_tests: bool
) -> None:
    """Run the old tests, and perhaps the new ones, while the check runs, so that INSPECT finds their results stored."""
    if not project.test_results.reporting_commands or request.assignment.incoming:
        return
    new_tests = plan_new_tests_on_old_code(request, project) if tries_new_tests else None
    for check in (plan_old_tests_on_new_code(request, project), new_tests):
        if check and check.tree != request.candidate.tree:
            await get_results(check, request, project, lane, effects)


async def get_results(
    check: CrossCheck, request: CandidateRequest, project: Project, lane: Lane, effects: Effects
) -> SuiteResult:
    """Return what the tests do on a tree, from the store or else by running the commands that give results."""
    store = project.test_results
    key = check if check.test_files else check.tree
    result = store.get(key)
    if result is None:
        commands = [script for script in project.config.check if script in store.reporting_commands]
        result = await _run_tests(check, commands, request, project, lane, effects)
        if result.is_empty and commands != _list_commands_up_to_results(project):
            result = await run_as_check(check.tree, request, project, lane, effects)
        store.put(key, result)
    return result


async def get_commit_results(
    tree: str, request: CandidateRequest, project: Project, lane: Lane, effects: Effects
) -> SuiteResult:
    """Return what the tests do on the tree of a real commit, from the store or else by running the check."""
    result = project.test_results.get(tree)
    if result is None:
        result = await run_as_check(tree, request, project, lane, effects)
        project.test_results.put(tree, result)
    return result


async def run_as_check(
    tree: str, request: CandidateRequest, project: Project, lane: Lane, effects: Effects
) -> SuiteResult:
    """Run the check on a tree, up to its last command that gives results, since an earlier one may build."""
    return await _run_tests(CrossCheck(tree), _list_commands_up_to_results(project), request, project, lane, effects)


def _list_commands_up_to_results(project: Project) -> list[str]:
    commands = list(project.config.check)
    while commands and commands[-1] not in project.test_results.reporting_commands:
        commands.pop()
    return commands


async def _run_tests(
    check: CrossCheck, commands: list[str], request: CandidateRequest, project: Project, lane: Lane, effects: Effects
) -> SuiteResult:
    """Run `setup` and these commands on a tree, and return their results, whatever their exit codes."""
    commit = project.repo.objects.write_scratch_commit(check.tree, request.candidate.parent)
    try:
        await lane.reset(commit)
        context = lane_context(lane, request.assignment)
        await set_up_lane(project, lane, effects, context, project.feature_files(request.assignment))
    except (Rejection, GitError):  # the mixture may not even install, and then no test has run
        return SuiteResult(stopped_early=True)
    results = [await _run_narrowed(script, check, context, effects) for script in commands]
    if not project.config.lanes_keep_files:  # so the deletion is over before anything needs the machine
        await lane.make_cold()
    return SuiteResult.combine(results)


async def _run_narrowed(script: str, check: CrossCheck, context: JobContext, effects: Effects) -> SuiteResult:
    """Run a command on the files that matter or, if it finds no test in those, on all."""
    result = await effects.run(replace(context, test_files=check.test_files), script, CommandPurpose.CROSS_CHECK)
    if check.test_files and result.tests.is_empty and not result.exit.timed_out:
        result = await effects.run(context, script, CommandPurpose.CROSS_CHECK)
    if result.exit.timed_out or (result.tests.is_empty and not result.exit.ok):
        return replace(result.tests, stopped_early=True)
    return result.tests


def _split_change(request: CandidateRequest, project: Project) -> tuple[list[Change], bool]:
    """Return a candidate's changes to test files, and whether it changes anything else."""
    if not project.config.cross_check:
        return [], False
    changes = project.repo.objects.changes(request.candidate.start, request.candidate.commit)
    tests = [change for change in changes if project_files.is_part_of_tests(change.path)]
    code = [change.path for change in changes if not project_files.is_part_of_tests(change.path)]
    if any(map(project_files.affects_build, code)):  # manifests and lock files that change together must agree
        tests = [change for change in tests if not project_files.affects_build(change.path)]
    return tests, bool(code)


def _narrow_to(changes: list[Change]) -> tuple[str, ...]:
    """Return the test files that exist after these changes, or none if a helper or a fixture is among the changes."""
    if not all(project_files.is_runnable_test(change.path) for change in changes):
        return ()
    return tuple(change.path for change in changes if change.new)
