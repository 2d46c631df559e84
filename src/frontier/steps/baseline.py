"""The baseline: the starting commit must be green, and git must take frontier's commits, in a clean lane."""

from dataclasses import dataclass, replace

from frontier.errors import GitError, Problem, Refusal
from frontier.git import merge, signing, with_hooks
from frontier.git.repo import Repo
from frontier.jobs.checkouts import Checkouts
from frontier.jobs.environment import Environment
from frontier.model.assignments import Assignment, fill_subject
from frontier.model.facts import CommandPurpose, KnownFailuresFound
from frontier.model.ids import fixes_id
from frontier.model.results import SuiteResult
from frontier.steps import checkout_isolation, remedies
from frontier.steps.effects import (
    CommandFailed,
    Effects,
    LinksIntoCheckout,
    NoTestPassed,
    reject_links,
    run_check,
)
from frontier.steps.lane import ticket_edits
from frontier.steps.lane_jobs import RunCheck, context_on_commit, run_project_check, set_up_lane
from frontier.steps.project import Project
from frontier.text import last_lines
from frontier.workspace.lanes import Lane

_NOT_MERGES = ("work", "close", "hold")  # the [subjects] that are not those of merges


@dataclass(frozen=True)
class BaselineRequest:
    """The starting commit, and what must be shown of it before any agent is paid."""

    commit: str
    commands: tuple[str, ...]  # empty if the commands are known to pass, or are skipped
    to_do: tuple[Assignment, ...] = ()
    unproven: tuple[Assignment, ...] = ()  # done blockers whose Validation is among the commands
    may_be_red: bool = False  # --skip-baseline
    reviews: bool = True  # a review follows, so a fix worker may commit
    fenced: bool = False
    passed_before: bool = False  # the same commands have passed on the same tree
    finds_known_failures: bool = False  # whichever tests fail are excused, and become the known failures


async def run_baseline(request: BaselineRequest, project: Project, lane: Lane, effects: Effects) -> None:
    """Try the commands, signing and hooks on the starting commit. Raises a Refusal if any of them fails."""
    await checkout_isolation.refuse_paths_into_checkout(project, project.checks_for(*request.to_do, *request.unproven))
    try:
        suspect_files = await _run_with_tickets_closed(request, project, lane, effects)
    except LinksIntoCheckout as error:
        raise Refusal(Problem(error.reason, error.detail, "baseline", code="links-into-checkout")) from None
    except CommandFailed as red:
        raise _build_refusal(red, request, project, lane) from None
    except NoTestPassed as error:
        what = f"Before any work, in a fresh worktree: {error.reason}"
        raise Refusal(Problem(what, remedies.FOR_NO_TESTS, "baseline", code="no-test-passed")) from None
    except GitError as error:
        raise Refusal(
            Problem(
                f"A worktree cannot be made. {error}\n", "Mend that, then run this again.", code="worktree-not-made"
            )
        ) from None
    if problem := await signing.find_problem(project.repo):
        raise Refusal(problem)
    if project.repo.has_hooks:
        await _try_hooks(request, project, lane)
    if suspect_files:  # last, since this trial spoils the lane
        files = project.feature_files(*request.unproven)
        trial = checkout_isolation.MentionTrial(request.commit, request.commands, files, suspect_files)
        await checkout_isolation.try_redirected_paths(trial, project, lane, effects)


async def _run_with_tickets_closed(
    request: BaselineRequest, project: Project, lane: Lane, effects: Effects
) -> list[str]:
    """Run the commands with the tickets marked done, and return the files that name the user's checkout.

    One run then shows both that the commit is green and that the commands accept what frontier will write. A red is
    repeated once, cold, before it is believed. A time-out is believed at once.
    """
    closed = (
        ticket_edits.commit_all_closed(project, request.to_do, request.commit) if request.commands else request.commit
    )
    try:
        return await _run_commands(request, project, lane, effects, closed, run_check)
    except CommandFailed as red:
        if red.timed_out:
            raise
    if closed == request.commit:
        return await _run_commands_cold(
            request, project, lane, effects, closed, checkout_isolation.run_check_with_control
        )
    try:
        return await _run_commands_cold(request, project, lane, effects, closed, run_check)
    except CommandFailed as red:
        what = f"{remedies.CLOSING_IS_RED} {red.reason}"
        evidence = last_lines(red.detail, 20)
    await _run_commands_cold(request, project, lane, effects, request.commit, checkout_isolation.run_check_with_control)
    raise Refusal(Problem(f"{what}\n{evidence}\n", remedies.FOR_CLOSING, "baseline", code="closing-is-red"))


async def _run_commands_cold(
    request: BaselineRequest, project: Project, lane: Lane, effects: Effects, commit: str, check: RunCheck
) -> list[str]:
    """Do as `_run_commands` does, in a lane that has kept nothing."""
    await lane.reset(commit)
    await lane.make_cold()
    return await _run_commands(request, project, lane, effects, commit, check)


async def _run_commands(
    request: BaselineRequest, project: Project, lane: Lane, effects: Effects, commit: str, check: RunCheck
) -> list[str]:
    """Run `setup` and the commands on a commit, and return the files that name the user's checkout."""
    await lane.reset(commit)
    context = context_on_commit(project, lane, commit)
    if request.finds_known_failures:
        context = replace(context, known_failures=None)
    is_untried = request.may_be_red and bool(request.to_do)  # the worktree's links are still checked
    if request.commands or project.repo.has_hooks or is_untried or request.finds_known_failures:
        try:
            await set_up_lane(project, lane, effects, context, project.feature_files(*request.unproven))
        except CommandFailed as red:
            if not request.may_be_red:  # `setup` has been retried already
                raise _build_refusal(red, request, project, lane) from None
    if not request.commands:
        if is_untried:
            await reject_links(project, context)
        if request.finds_known_failures:  # the check may be red in any way, and is run only for its results
            results = [await effects.run(context, script, CommandPurpose.CHECK) for script in project.config.check]
            _keep_results(request, project, effects, SuiteResult.combine(result.tests for result in results))
        return []
    tests = await run_project_check(project, effects, context, check)
    for script in project.validation_for(*request.unproven):
        await check(project, effects, context, script)
    _keep_results(request, project, effects, tests)
    # Links may also be committed, or be made by the check itself.
    await reject_links(project, context)
    return await checkout_isolation.find_files_naming_checkout(project, lane.path)


def _keep_results(request: BaselineRequest, project: Project, effects: Effects, tests: SuiteResult) -> None:
    """Store the starting commit's results for its first candidates to be compared with, and its known failures."""
    project.test_results.put(project.repo.objects.tree_id(request.commit), tests)
    if request.finds_known_failures:
        project.test_results.start_with(tests.failed)
        hidden = tuple((project.secrets.hide(id), times) for id, times in tests.failed.items())
        effects.record(KnownFailuresFound(request.commit, hidden))


def _build_refusal(red: CommandFailed, request: BaselineRequest, project: Project, lane: Lane) -> Refusal:
    """Return the Refusal for a red baseline, with its remedy."""
    what = f"Before any work, in a fresh worktree, {red.reason}\n{red.excerpt}\n"
    redirected = Environment(Checkouts(project.repo), project.repo.env).redirected_names(lane.path)
    return Refusal(
        Problem(
            what,
            remedies.for_red_baseline(red, project.config, request.fenced, redirected, request.passed_before),
            "baseline",
            code="baseline-red",
        )
    )


async def _try_hooks(request: BaselineRequest, project: Project, lane: Lane) -> None:
    """Show the hooks each kind of message that this run may write. Raises a Refusal if they reject one."""
    messages = _sample_messages(request, project)
    problems = []
    for setting, message in messages.items():
        merging = "" if setting in _NOT_MERGES else request.commit
        try:
            await merge.run_message_hooks(project.repo, lane.path, message, merging)
        except GitError as error:
            what = f"A hook rejects the commit {message.splitlines()[0]!r}:\n{last_lines(error.output, 8)}\n"
            if await _wants_sign_off(project.repo, lane, message, merging):
                remedy = (
                    "It wants a Signed-off-by line. Run `git config format.signOff true` to have frontier add yours."
                )
                raise Refusal(Problem(what, remedy, code="hook-wants-sign-off")) from None
            remedy = f'Set a subject that it takes: [subjects] {setting} = "chore: ticket {{id}}".'
            problems.append(Problem(what, remedy, code="hook-rejects-subject"))
    if problems:
        raise Refusal(*problems)
    if request.may_be_red:  # the pre-commit hook may well run the check
        return
    try:
        await with_hooks.commit(project.repo, lane.path, messages["work"], "--allow-empty")
    except GitError as error:
        what = f"A hook rejects even an empty commit, in a fresh worktree:\n{last_lines(error.output, 8)}\n"
        raise Refusal(
            Problem(what, "Mend the hook, or have `setup` install what it needs.", code="hook-fails")
        ) from None


async def _wants_sign_off(repo: Repo, lane: Lane, message: str, merging: str) -> bool:
    """Return whether the hooks take a message that they have rejected, once it is signed off."""
    try:
        await merge.run_message_hooks(
            replace(repo, sign_off=await signing.build_sign_off(repo)), lane.path, message, merging
        )
    except GitError:
        return False
    return True


def _sample_messages(request: BaselineRequest, project: Project) -> dict[str, str]:
    """Return each message that this run may write, by its key under [subjects], with the longest title."""
    longest = max(request.to_do, key=lambda assignment: len(assignment.subject), default=None)
    id, title = (longest.id, longest.title) if longest else (fixes_id(1), "Review fixes")
    settings = ["work", "catch_up"]
    if request.reviews:
        settings.append("fixes")
    if longest and longest.ticket and project.files.relative(longest.ticket.path) not in project.files.ignored:
        settings += ["close", "hold"]
    messages = {setting: fill_subject(getattr(project.config.subjects, setting), id, title) for setting in settings}
    if longest:
        messages[longest.subject_setting] = longest.merge_message(project.review_base)
    return messages
